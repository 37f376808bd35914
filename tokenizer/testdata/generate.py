"""Write small tokenizers of each family, and what the `tokenizers` library makes of some texts with each.

Run it in this folder. With paths of tokenizer.json files as arguments it prints the results for those instead, for
`go test ./tokenizer -run Reference -reference FILE`.
"""

# ruff: noqa: RUF001

import json
import random
import struct
import sys
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

CORPUS = [
    "The cat sleeps on the warm café table, and the other cats don't.",
    "They'll sell 120 tables in São Paulo for 3.50 each!",
    "東京の猫 한국 привет naïve cafe\u0301 the then there",
]
TEXTS = [
    *CORPUS,
    "",
    "  Two  spaces,\ta tab\r\n\n and more   ",
    "İ ΣΑΣ ß ﬁne ① ｆｕｌｌ a\u0323\u0307 a\u0307\u0323 \u1100\u1161\u11a8",
    "ok 👍🏽 no\u00a0break\u200b\x07\ufffd I'M x=f(a[0])",
    "<s>the <mask>  cat</s> Kitten kittens  <sep>  the",
    "a\u166db\u1734c\u1885d\ua9bde\U000111c9f\u1cf2g\u2e43h\u08e2i\u32ffj",  # recategorized, or young
    "a" * 30 + " e" + "\u0301" * 32,
]
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPECIAL = ["<unk>", "<s>", "</s>"]


def charsmap(rules: dict[str, str]) -> bytes:
    """Pack rules as SentencePiece does, but with a block of 256 units for each node."""
    keys = {key.encode(): value.encode() + b"\0" for key, value in rules.items()}
    prefixes = sorted({key[:length] for key in keys for length in range(len(key) + 1)})
    units, replacements = [0] * 256 * len(prefixes), b""
    for block, prefix in enumerate(prefixes):
        at = 256 * prefixes.index(prefix[:-1]) + prefix[-1] if prefix else 0
        units[at] = (at ^ 256 * block) << 10 | (prefix in keys) << 8 | at % 256
        if prefix in keys:
            units[256 * block] = 1 << 31 | len(replacements)
            replacements += keys[prefix]
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + replacements


def train(kind: str, stages: dict[str, Any], **settings: Any) -> Any:
    options: dict[str, Any] = {"special_tokens": SPECIAL, "show_progress": False, "vocab_size": 90}
    if kind == "Unigram":
        options |= {"unk_token": "<unk>", "vocab_size": 70}
    tokenizer = Tokenizer(getattr(models, kind)(**settings))
    for name, stage in stages.items():
        setattr(tokenizer, name, stage)
    if isinstance(stages.get("decoder"), decoders.ByteLevel):
        options |= {"initial_alphabet": pre.ByteLevel.alphabet(), "vocab_size": 300}
    options |= {name: settings[name] for name in ["end_of_word_suffix"] if name in settings}
    tokenizer.train_from_iterator(CORPUS, getattr(trainers, kind.replace("BPE", "Bpe") + "Trainer")(**options))
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True), AddedToken("<sep>", rstrip=True)])
    tokenizer.add_tokens([AddedToken("kitten", single_word=True, normalized=True)])
    return tokenizer


def with_byte_tokens(tokenizer: Any) -> Any:
    file = json.loads(tokenizer.to_str())
    vocab, tokens = file["model"]["vocab"], [f"<0x{byte:02X}>" for byte in range(256)]
    if isinstance(vocab, list):
        vocab += [[token, 0.0] for token in tokens]
    else:
        vocab |= {token: len(vocab) + i for i, token in enumerate(tokens)}
    file["model"]["byte_fallback"] = True
    return Tokenizer.from_str(json.dumps(file))


def families() -> dict[str, Any]:
    def stages(normalizer: list[Any], pre_tokenizer: list[Any], post_processor: Any, decoder: Any) -> dict[str, Any]:
        return {
            "normalizer": normalizers.Sequence(normalizer),
            "pre_tokenizer": pre.Sequence(pre_tokenizer),
            "post_processor": post_processor,
            "decoder": decoder,
        }

    ends = ("</s>", 2), ("<s>", 1)
    template = processors.TemplateProcessing("<s> $A", "<s> $A </s> $B:1 </s>:1", list(ends))
    spaces = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    unspell = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    precompiled = normalizers.Precompiled(charsmap({"ﬁ": "fi", "e\u0301": "é", "\t": " ", "\x07": ""}))
    bare_bytes = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    bert = stages(
        [normalizers.BertNormalizer()], [pre.BertPreTokenizer()], processors.BertProcessing(*ends), decoders.WordPiece()
    )
    roberta = stages([], [pre.ByteLevel()], processors.RobertaProcessing(*ends), decoders.ByteLevel())
    llama3 = stages(
        [normalizers.NFC()],
        [pre.Split(Regex(LLAMA3_WORDS), "isolated"), bare_bytes],
        processors.Sequence([processors.ByteLevel(trim_offsets=False), template]),
        decoders.ByteLevel(),
    )
    t5 = stages(
        [precompiled, normalizers.Replace(Regex(" {2,}"), " ")], [pre.Metaspace()], template, decoders.Metaspace()
    )
    first = stages(
        [normalizers.Nmt(), normalizers.NFKC()], [pre.Metaspace(prepend_scheme="first", split=False)], None, unspell
    )
    suffixed = stages(
        [normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase(), normalizers.Strip()],
        [pre.Whitespace(), pre.Digits(individual_digits=True), pre.Punctuation("contiguous")],
        None,
        decoders.BPEDecoder(),
    )
    words = stages(
        [],
        [
            pre.Split(Regex(r"[^(\s|[.,!])]+"), "removed", invert=True),
            pre.Split("'", "merged_with_previous"),
            pre.CharDelimiterSplit("="),
            pre.Digits(),
        ],
        None,
        decoders.CTC(pad_token="<unk>"),
    )
    return {
        "bert": train("WordPiece", bert, unk_token="<unk>", max_input_chars_per_word=20),
        "roberta": train("BPE", roberta),
        "llama2": with_byte_tokens(train("BPE", stages(spaces, [], template, unspell), unk_token="<unk>")),
        "llama3": train("BPE", llama3, ignore_merges=True),
        "t5": train("Unigram", t5),
        "unigram-bytes": with_byte_tokens(train("Unigram", first)),
        "suffixed": train("BPE", suffixed, unk_token="<unk>", fuse_unk=True, end_of_word_suffix="</w>"),
        "words": train("WordLevel", words, unk_token="<unk>"),
    }


def results(path: str, texts: list[str]) -> list[dict[str, Any]]:
    tokenizer = Tokenizer.from_file(path)
    tokenizer.no_padding()
    cases = [([text], 0) for text in texts] + [([texts[0], texts[1]], 0), ([texts[0], texts[2]], 15), ([texts[1]], 8)]
    rows = []
    for given, limit in cases:
        tokenizer.no_truncation()
        if limit:
            tokenizer.enable_truncation(limit)
        encoding = tokenizer.encode(*given)
        rows.append(
            {
                "file": path,
                "texts": given,
                "limit": limit,
                "ids": encoding.ids,
                "types": encoding.type_ids,
                "offsets": encoding.offsets,
                "decoded": tokenizer.decode(encoding.ids),
            }
        )
    return rows


def mixtures(count: int) -> list[str]:
    rng, texts = random.Random(0), [text for text in TEXTS if text]

    def part() -> str:
        text = rng.choice(texts)
        return text[rng.randrange(len(text)) :][: rng.randint(1, 12)]

    return ["".join(part() for _ in range(4)) for _ in range(count)]


def lines(rows: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)


def main() -> None:
    for path in sys.argv[1:]:
        print(lines(results(str(Path(path).resolve()), TEXTS + mixtures(1000))), end="")
    if len(sys.argv) == 1:
        rows = []
        for name, tokenizer in families().items():
            tokenizer.save(f"{name}.json", pretty=False)
            rows += results(f"{name}.json", TEXTS)
        Path("reference.jsonl").write_text(lines(rows))


if __name__ == "__main__":
    main()
