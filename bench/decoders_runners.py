"""A quantized language model in each runtime, behind one interface."""

import json
import re
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import log_softmax

from bench.folder import Sample, read_samples
from bench.runners import OnnxRuntime, qcompile

PASSAGES, PASSAGE_TOKENS, NEW_TOKENS = 8, 256, 64


def llama(program: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    """Run one of llama.cpp's programs, from PATH."""
    return subprocess.run([f"llama-{program}", *map(str, arguments)], capture_output=True, text=True, check=True)


@dataclass(frozen=True)
class Text:
    """The first passages of a file, and what the float model makes of them in each runtime's own way."""

    file: Path
    tokenizer: Any
    onnx: Path
    gguf: Path
    threads: int

    @cached_property
    def passages(self) -> np.ndarray:
        ids = self.tokenizer.encode(self.file.read_text(encoding="utf-8")).ids
        return np.reshape(ids[: PASSAGES * PASSAGE_TOKENS], (PASSAGES, PASSAGE_TOKENS))

    @cached_property
    def source(self) -> "OrtDecoder":
        return OrtDecoder(self.onnx, self.threads)

    @cached_property
    def expected(self) -> list[np.ndarray]:
        return [_predictions(logits) for logits in self.source.logits(self)]

    def divergence(self, logits: Iterable[np.ndarray]) -> float:
        pairs = zip(self.expected, map(_predictions, logits), strict=True)
        return float(np.mean([np.sum(np.exp(p) * (p - q), axis=1) for p, q in pairs]))

    @cached_property
    def perplexity_flags(self) -> list[object]:
        """Those that have llama-perplexity read these passages, and name its record of the float model's logits."""
        flags = ["--file", self.file, "--ctx-size", PASSAGE_TOKENS, "--batch-size", PASSAGE_TOKENS]
        flags += ["--chunks", PASSAGES, "--threads", self.threads, "--kl-divergence-base", f"{self.file}.logits"]
        llama("perplexity", "--model", self.gguf, *flags)
        return flags


def _predictions(logits: np.ndarray) -> np.ndarray:
    """Log-probabilities at the positions that llama-perplexity scores: from the middle to the last but one."""
    return np.asarray(log_softmax(logits[0, PASSAGE_TOKENS // 2 : -1].astype(np.float64), axis=1))


@dataclass(frozen=True)
class Decoder(ABC):
    file: Path
    threads: int

    @abstractmethod
    def divergence(self, text: Text) -> float:
        """The mean KL divergence from the float model, in nats."""

    @abstractmethod
    def rates(self, text: Text) -> tuple[float, float]:
        """Tokens a second, in reading the first passage and in going on from it."""


class QcompileDecoder(Decoder):
    def divergence(self, text: Text) -> float:
        with tempfile.TemporaryDirectory() as inputs, tempfile.TemporaryDirectory() as outputs:
            for i, passage in enumerate(text.passages):
                np.savez(Path(inputs, f"{i}.npz"), allow_pickle=False, **text.source.inputs(passage, {}))
            qcompile("run", self.file, "--data", inputs, "--threads", self.threads, "-o", outputs)
            return text.divergence(result["logits"] for result in read_samples(Path(outputs)))

    def rates(self, text: Text) -> tuple[float, float]:
        prompt = text.tokenizer.decode(text.passages[0])
        flags = ("--max-tokens", 1 + NEW_TOKENS, "--ignore-eos", "--threads", self.threads, "--json")
        report = json.loads(qcompile("generate", self.file, "--prompt", prompt, *flags))
        return report["prompt_tokens_per_s"], report["tokens_per_s"]


class OrtDecoder(Decoder):
    @cached_property
    def session(self) -> Any:
        return OnnxRuntime(self.file, self.threads).session

    def inputs(self, ids: np.ndarray, earlier: Sample) -> Sample:
        """Those for some tokens, after the run that gave the earlier outputs, if there was one."""
        past = earlier["present.0.key"].shape[2] if earlier else 0
        positions = np.arange(past + len(ids))[np.newaxis]
        plain = {"input_ids": ids[np.newaxis], "position_ids": positions[:, past:]}
        plain["attention_mask"] = np.ones_like(positions)

        def value(port: Any) -> np.ndarray:
            if port.name in plain:
                return plain[port.name]
            empty = np.empty((1, port.shape[1], 0, port.shape[3]), np.float32)
            return earlier.get("present" + port.name.removeprefix("past_key_values"), empty)

        return {port.name: value(port) for port in self.session.get_inputs()}

    def run(self, ids: np.ndarray, earlier: Sample) -> Sample:
        values = self.session.run(None, self.inputs(ids, earlier))
        return {port.name: value for port, value in zip(self.session.get_outputs(), values, strict=True)}

    def logits(self, text: Text) -> Iterator[np.ndarray]:
        return (self.run(passage, {})["logits"] for passage in text.passages)

    def divergence(self, text: Text) -> float:
        return text.divergence(self.logits(text))

    def rates(self, text: Text) -> tuple[float, float]:
        self.run(text.passages[0, :1], {})  # Opens the session.
        start = time.perf_counter()
        outputs = self.run(text.passages[0], {})
        middle = time.perf_counter()
        for _ in range(NEW_TOKENS):
            outputs = self.run(outputs["logits"][:, -1].argmax(axis=1), outputs)
        return PASSAGE_TOKENS / (middle - start), NEW_TOKENS / (time.perf_counter() - middle)


class LlamaDecoder(Decoder):
    def divergence(self, text: Text) -> float:
        done = llama("perplexity", "--model", self.file, "--kl-divergence", *text.perplexity_flags)
        (mean,) = re.findall(r"^Mean +KLD: +([\d.]+)", done.stdout + done.stderr, re.MULTILINE)
        return float(mean)

    def rates(self, text: Text) -> tuple[float, float]:
        def rate(prompt: int, new: int, depth: int) -> float:
            flags = ("--n-prompt", prompt, "--n-gen", new, "--n-depth", depth, "--repetitions", 1, "--output", "json")
            (test,) = json.loads(llama("bench", "--model", self.file, "--threads", self.threads, *flags).stdout)
            return float(test["avg_ts"])

        return rate(PASSAGE_TOKENS, 0, 0), rate(0, NEW_TOKENS, PASSAGE_TOKENS)
