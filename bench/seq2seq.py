"""Whisper and T5 beside CTranslate2, in greedy decoding on one thread. The reference is transformers in FP32."""

import json
import random
import re
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from scipy.io import wavfile
from scipy.signal import resample_poly

from bench.report import cpu_name, print_table
from bench.runners import qcompile
from bench.text import read_sentences

MAX_TOKENS = 64
RATE = 16_000
INSTRUCTIONS = (
    "Translate to German: {}",
    "Paraphrase this sentence: {}",
    "Write a question about this sentence: {}",
    "Summarize: {}",
)


@dataclass(frozen=True)
class Answer:
    text: str
    ms: float


class Family(Protocol):
    """A kind of encoder-decoder. A source is a prompt, or the path of a clip."""

    flag: str
    counts: tuple[int, int]  # of the samples to quantize with, and to judge on

    def write(self, lines: Sequence[str], folder: Path) -> tuple[Path, list[str]]:
        """Make samples of sentences. Return what --data takes, and the sources."""

    def reference(self, checkpoint: str, sources: Sequence[str]) -> list[str]: ...

    def open_peer(self, folder: Path) -> Any: ...

    def ask_peer(self, peer: Any, source: str) -> Answer: ...


class T5:
    flag, counts = "--prompt", (32, 100)

    def __init__(self, export: Path) -> None:
        import transformers

        self.tokenizer = transformers.AutoTokenizer.from_pretrained(export)

    def write(self, lines: Sequence[str], folder: Path) -> tuple[Path, list[str]]:
        prompts = [INSTRUCTIONS[i % len(INSTRUCTIONS)].format(line) for i, line in enumerate(lines)]
        (folder / "prompts.txt").write_text("\n".join(prompts) + "\n", encoding="utf-8")
        return folder / "prompts.txt", prompts

    def reference(self, checkpoint: str, sources: Sequence[str]) -> list[str]:
        import transformers

        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(checkpoint)
        batch = self.tokenizer(list(sources), padding=True, return_tensors="pt")
        return [self.decode(ids) for ids in model.generate(**batch, max_new_tokens=MAX_TOKENS)]

    def decode(self, ids: Any) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def open_peer(self, folder: Path) -> Any:
        import ctranslate2

        return ctranslate2.Translator(str(folder), compute_type="int8", intra_threads=1)

    def ask_peer(self, peer: Any, source: str) -> Answer:
        tokens = self.tokenizer.convert_ids_to_tokens(self.tokenizer.encode(source))
        start = time.perf_counter()
        (result,) = peer.translate_batch([tokens], beam_size=1, max_decoding_length=MAX_TOKENS, min_decoding_length=0)
        ms = 1e3 * (time.perf_counter() - start)
        return Answer(self.decode(self.tokenizer.convert_tokens_to_ids(result.hypotheses[0])), ms)


class Whisper:
    flag, counts = "--audio", (32, 48)
    prompt = ("<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>")

    def __init__(self, export: Path) -> None:
        import transformers

        self.processor = transformers.WhisperProcessor.from_pretrained(export)

    def write(self, lines: Sequence[str], folder: Path) -> tuple[Path, list[str]]:
        clips = [folder / f"{i:03}.wav" for i in range(len(lines))]
        for line, clip in zip(lines, clips, strict=True):
            subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", clip], input=line, text=True, check=True)
            spoken_rate, spoken = wavfile.read(clip)
            wavfile.write(clip, RATE, resample_poly(spoken / 2**15, RATE, spoken_rate).astype(np.float32))
        return folder, list(map(str, clips))

    def features(self, clip: str, kind: str) -> Any:
        return self.processor(wavfile.read(clip)[1], sampling_rate=RATE, return_tensors=kind).input_features

    def reference(self, checkpoint: str, sources: Sequence[str]) -> list[str]:
        import transformers

        model = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint)
        rows = (model.generate(self.features(clip, "pt"), language="en", max_new_tokens=MAX_TOKENS) for clip in sources)
        return [self.processor.decode(row[0], skip_special_tokens=True) for row in rows]

    def open_peer(self, folder: Path) -> Any:
        import ctranslate2

        return ctranslate2.models.Whisper(str(folder), compute_type="int8", intra_threads=1)

    def ask_peer(self, peer: Any, source: str) -> Answer:
        import ctranslate2

        features = ctranslate2.StorageView.from_array(self.features(source, "np"))
        start = time.perf_counter()
        (result,) = peer.generate(features, [list(self.prompt)], beam_size=1, max_length=2 * MAX_TOKENS)  # makes half
        ms = 1e3 * (time.perf_counter() - start)
        return Answer(self.processor.decode(result.sequences_ids[0], skip_special_tokens=True), ms)


def ask(family: Family, model: Path, source: str) -> Answer:
    flags = ["--threads=1", "--json", f"--max-tokens={MAX_TOKENS}", f"{family.flag}={source}"]
    if isinstance(family, Whisper):
        flags.append("--language=en")
    result = json.loads(qcompile("generate", model, *flags))
    return Answer(result["text"], result["total_ms"])


def changed_words(want: str, got: str) -> tuple[int, int]:
    """The edit distance in words, up to the number of those wanted, and that number."""
    wanted, given = (re.findall(r"[\w']+", text.lower()) for text in (want, got))
    distances = np.arange(len(given) + 1)
    for word in wanted:
        replaced = distances[:-1] + [word != other for other in given]
        distances = distances + 1
        for j, cost in enumerate(replaced):
            distances[j + 1] = min(distances[j + 1], distances[j] + 1, cost)
    return min(int(distances[-1]), len(wanted)), len(wanted)


def row(name: str, want: Sequence[str], got: Sequence[Answer], peer: Sequence[Answer]) -> list[str]:
    """The speed-up is the median over the sources for which both sides give the same text."""
    texts = [(a.strip(), b.text.strip()) for a, b in zip(want, got, strict=False)]
    changed, words = np.sum([changed_words(*pair) for pair in texts], axis=0)
    ratios = [b.ms / a.ms for a, b in zip(got, peer, strict=False) if a.text.strip() == b.text.strip()]
    return [
        name,
        f"{sum(a != b for a, b in texts)} of {len(texts)}",
        f"{100 * changed / max(words, 1):.1f}%",
        f"{statistics.median(answer.ms for answer in got):.0f}",
        f"{statistics.median(ratios):.2f}x" if ratios else "",
    ]


def samples(family: Family, data: Path, split: str, count: int, work: Path) -> tuple[Path, list[str]]:
    lines = sorted({line for line in read_sentences(data, split) if 9 <= len(line.split()) <= 24})
    random.Random(0).shuffle(lines)
    (work / split).mkdir(parents=True, exist_ok=True)
    return family.write(lines[:count], work / split)


def compare(export: Path, checkpoint: str, data: Path, out: Path, int8: Path | None, in_float: int) -> None:
    """Print how many answers change, and how fast. The two sides take turns on each source."""
    import ctranslate2

    family: Family = Whisper(export) if (export / "preprocessor_config.json").exists() else T5(export)
    work = out / f"seq2seq-{export.name}"
    calibration, _ = samples(family, data, "calib", family.counts[0], work)
    _, sources = samples(family, data, "eval", family.counts[1], work)
    reference = work / "reference.json"
    if not reference.exists():
        ctranslate2.converters.TransformersConverter(checkpoint).convert(str(work / "peer"), force=True)
        reference.write_text(json.dumps(family.reference(checkpoint, sources)))
    want = json.loads(reference.read_text())
    if int8 is None:
        int8 = work / "int8"
        qcompile("quantize", export, "--data", calibration, "-o", int8)
    peer = family.open_peer(work / "peer")
    turns = [(ask(family, int8, source), family.ask_peer(peer, source)) for source in sources]
    ours, theirs = zip(*turns, strict=True)
    sides = {"qcompile, INT8": ours, "CTranslate2, INT8": theirs}
    if in_float:
        sides["qcompile, FP32"] = tuple(ask(family, export, source) for source in sources[:in_float])
    print(f"{export.name}, against transformers in FP32. {cpu_name()}.\n")
    header = ["", "Texts changed", "Words changed", "Median ms", "Speed-up over CTranslate2"]
    print_table(header, (row(name, want, answers, theirs) for name, answers in sides.items()))
