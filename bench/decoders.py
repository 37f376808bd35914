"""A language model at 8 and 4 bits, beside llama.cpp and ONNX Runtime: size, KL divergence and speed."""

import argparse
import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench import decoders_seeded
from bench.decoders_runners import PASSAGE_TOKENS, Decoder, LlamaDecoder, OrtDecoder, QcompileDecoder, Text, llama
from bench.report import cpu_name, print_table
from bench.runners import qcompile

LLAMA_TYPES = {8: ["Q8_0"], 4: ["Q4_0", "Q4_K_M"]}


def _stsb(data: Path, split: str) -> str:
    """The first sentence of each pair. Neighbours in the file are often alike, so they are sorted from their ends."""
    with (data / f"stsb/{split}.tsv").open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        backwards = sorted(row["sentence1"][::-1] for row in rows)
    return "".join(" ".join(sentence[::-1] for sentence in line) + "\n" for line in batched(backwards, 8))


TEXTS: dict[str, Callable[[Path], str]] = {
    "stsb": lambda data: _stsb(data, "eval"),
    "shakespeare": lambda data: (data / "text/tinyshakespeare.txt").read_text(encoding="utf-8")[:100_000],
}


@dataclass(frozen=True)
class Contest:
    """One model's files. Each is made when it is first needed, and then kept in `cache`."""

    export: Path
    gguf: Path
    data: Path
    cache: Path
    threads: int

    def _kept(self, name: str, make: Callable[[Path], object]) -> Path:
        path = self.cache / name
        if not path.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_stem("unfinished-" + path.stem)
            make(unfinished)
            unfinished.rename(path)
        return path

    def text(self, name: str) -> Text:
        from tokenizers import Tokenizer

        file = self._kept(f"{name}.txt", lambda path: path.write_text(TEXTS[name](self.data), encoding="utf-8"))
        tokenizer = Tokenizer.from_file(str(self.export / "tokenizer.json"))
        return Text(file, tokenizer, self.export / "model.onnx", self.gguf, self.threads)

    def calibration(self) -> Path:
        return self._kept("calib.txt", lambda path: path.write_text(_stsb(self.data, "calib"), encoding="utf-8"))

    def ours(self, bits: int) -> Path:
        flags = ("--data", self.calibration(), "--weight-bits", bits, "--threads", self.threads)
        return self._kept(f"int{bits}", lambda path: qcompile("quantize", self.export, *flags, "-o", path))

    def llama_file(self, kind: str) -> Path:
        flags = ("--model", self.gguf, "--file", self.calibration(), "--ctx-size", PASSAGE_TOKENS)
        importance = self._kept("imatrix.gguf", lambda path: llama("imatrix", *flags, "-o", path))
        return self._kept(
            f"{kind}.gguf", lambda path: llama("quantize", "--imatrix", importance, self.gguf, path, kind)
        )

    def ort_file(self, bits: int) -> Path:
        """ONNX Runtime's own fastest form: dynamic at 8 bits, and blocks with int8 activations at 4."""
        from onnxruntime.quantization import quantize_dynamic
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        source = self.export / "model.onnx"

        def blocks(path: Path) -> None:
            quantizer = MatMulNBitsQuantizer(str(source), block_size=32, is_symmetric=True, accuracy_level=4)
            quantizer.process()
            onnx.save(quantizer.model.model, path)

        return self._kept(f"ort{bits}.onnx", blocks if bits == 4 else lambda path: quantize_dynamic(source, path))

    def entrants(self, bits: int) -> dict[str, Decoder]:
        """Ours first."""
        ours = {f"qcompile, {bits} bits": QcompileDecoder(self.ours(bits) / "model.onnx", self.threads)}
        peers = {f"llama.cpp {kind}": LlamaDecoder(self.llama_file(kind), self.threads) for kind in LLAMA_TYPES[bits]}
        return {**ours, **peers}

    def quality(self, widths: Sequence[int], names: Sequence[str]) -> None:
        texts = [self.text(name) for name in names]

        def rows() -> Iterator[list[str]]:
            for bits in widths:
                abroad = OrtDecoder(self.ours(bits) / "model.onnx", self.threads)
                for name, decoder in (self.entrants(bits) | {f"Our {bits} bits in ONNX Runtime": abroad}).items():
                    megabytes = decoder.file.stat().st_size / 1e6
                    yield [name, f"{megabytes:.1f}", *(f"{decoder.divergence(text):.4f}" for text in texts)]

        print_table(["File", "MB", *(f"KL divergence on {name}" for name in names)], rows())

    def speed(self, widths: Sequence[int], rounds: int) -> None:
        """The entrants take turns. A speed-up is the median, over the rounds, of our rate to theirs."""
        text = self.text("stsb")

        def rows() -> Iterator[list[str]]:
            for bits in widths:
                theirs = OrtDecoder(self.ort_file(bits), self.threads)
                entrants = self.entrants(bits) | {f"ONNX Runtime, {bits} bits": theirs}
                rates = np.array([[decoder.rates(text) for decoder in entrants.values()] for _ in range(rounds)])
                medians, speedups = np.median(rates, axis=0), np.median(rates[:, :1] / rates, axis=0)
                for name, own, ratios in zip(entrants, medians, speedups, strict=True):
                    yield [name, *(f"{rate:.0f}" for rate in own), *(f"{ratio:.2f}x" for ratio in ratios)]

        print(f"{cpu_name()}, {self.threads} thread{'s' * (self.threads != 1)}.\n")
        print_table(["File", "Prompt, tokens/s", "Generation, tokens/s", "Our prompt", "Our generation"], rows())


def add_commands(commands: Any, at_least: Callable[[int], Callable[[str], int]]) -> None:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--bits", type=int, nargs="+", choices=LLAMA_TYPES, default=[8, 4], help="(default: both)")
    common.add_argument("--out", type=Path, default=Path(__file__).parent / "out", help="keeps the files that are made")
    racing = argparse.ArgumentParser(add_help=False, parents=[common])
    racing.add_argument("export", type=Path, help="a folder that optimum-cli exported")
    racing.add_argument("gguf", type=Path, help="the same model in float32, from llama.cpp's convert_hf_to_gguf.py")
    racing.add_argument("--data", type=Path, required=True, help="the data sets, laid out as in bench/README.md")
    racing.add_argument("--threads", type=at_least(1), default=1, help="(default 1)")

    def contest(args: argparse.Namespace) -> Contest:
        return Contest(
            args.export, args.gguf, args.data, args.out / f"{args.export.resolve().name}-cache", args.threads
        )

    command = commands.add_parser("decoder-quality", parents=[racing], help="print size and KL beside llama.cpp's")
    command.set_defaults(run=lambda args: contest(args).quality(args.bits, args.texts))
    command.add_argument("--texts", nargs="+", choices=TEXTS, default=list(TEXTS), help="(default: all)")

    command = commands.add_parser("decoder-speed", parents=[racing], help="print tokens a second beside the peers'")
    command.set_defaults(run=lambda args: contest(args).speed(args.bits, args.rounds))
    command.add_argument("--rounds", type=at_least(1), default=7, help="(default 7)")

    command = commands.add_parser("decoder-memory", parents=[common], help="print what quantizing 1B parameters takes")
    command.set_defaults(run=lambda args: decoders_seeded.memory(args.tokenizer, args.text, args.bits, args.out))
    command.add_argument("tokenizer", type=Path, metavar="TOKENIZER.json", help="gives the model its vocabulary")
    command.add_argument("text", type=Path, help="to fit it to")
