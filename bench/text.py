"""Text, beside Hugging Face's `tokenizers` and ONNX Runtime. All is on one thread, and timed by the CPU's clock."""

import csv
import json
import os
import resource
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from scipy.stats import spearmanr

from bench import peers
from bench.folder import Folder, Sample, read_samples
from bench.report import cpu_name, print_table
from bench.runners import qcompile

BATCH_SIZES = (8, 32, 128)


def _pairs(data: Path, split: str) -> list[list[str]]:
    with (data / f"stsb/{split}.tsv").open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [[row["sentence1"], row["sentence2"]] for row in rows]


def read_sentences(data: Path, split: str) -> list[str]:
    return [sentence for pair in _pairs(data, split) for sentence in pair]


def _write(path: Path, lines: Sequence[str]) -> Path:
    path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    return path


def _tokenizer(file: Path) -> Any:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _seconds(work: Callable[[], object]) -> float:
    """The CPU time of this process and of those that it waits for."""

    def clock() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = clock()
    work()
    return clock() - start


def _race(ours: Callable[[Path], object], theirs: Callable[[], object], lines: Sequence[str], rounds: int) -> list[str]:
    """Each side's texts a second, and the speed-up. Our time is that of a command, less its time on a single line."""
    with tempfile.TemporaryDirectory() as scratch:
        whole, one = _write(Path(scratch, "all.txt"), lines), _write(Path(scratch, "one.txt"), lines[:1])
        times = [(_seconds(lambda: ours(whole)) - _seconds(lambda: ours(one)), _seconds(theirs)) for _ in range(rounds)]
    rates = (f"{len(lines) / statistics.median(side):,.0f}" for side in zip(*times, strict=True))
    return [*rates, f"{statistics.median(peer / own for own, peer in times):.2f}x"]


def tokenize(files: Sequence[Path], data: Path, rounds: int) -> None:
    """Ours also reads the lines and prints the ids. Theirs is the call that computes no offsets."""
    lines = read_sentences(data, "eval") * 20

    def row(file: Path) -> list[str]:
        theirs = partial(_tokenizer(file).encode_batch_fast, lines)
        return [str(file), *_race(partial(qcompile, "tokenize", file, "--data"), theirs, lines, rounds)]

    print(f"STS-B's sentences to token ids. {cpu_name()}.\n")
    print_table(["Tokenizer", "Ours, texts/s", "tokenizers, texts/s", "Speed-up"], map(row, files))


class _Encoder:
    """`tokenizers` and ONNX Runtime, with batches of sorted lengths."""

    def __init__(self, tokenizer: Any, model: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.tokenizer, self.session = tokenizer, onnxruntime.InferenceSession(model, options)

    def batches(self, lines: Sequence[str], size: int) -> Iterator[Sample]:
        rows = sorted((encoding.ids for encoding in self.tokenizer.encode_batch_fast(lines)), key=len)
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            ids, mask = np.zeros((2, len(batch), len(batch[-1])), np.int64)
            for i, row in enumerate(batch):
                ids[i, : len(row)], mask[i, : len(row)] = row, 1
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            yield {wanted.name: inputs[wanted.name] for wanted in self.session.get_inputs()}

    def embed(self, lines: Sequence[str], size: int) -> list[np.ndarray]:
        vectors = []
        for inputs in self.batches(lines, size):
            mask = inputs["attention_mask"][:, None].astype(np.float32)
            vectors.append((mask @ self.session.run(None, inputs)[0])[:, 0] / mask.sum(-1))
        return vectors


def _peer_forms(source: Path, work: Folder, calibration: Sequence[str]) -> dict[str, _Encoder]:
    tokenizer = _tokenizer(source / "tokenizer.json")
    if not work.model.exists():
        work.reset()
        shutil.copy(source / "model.onnx", work.model)
        work.write_samples(_Encoder(tokenizer, work.model).batches(calibration[:64], 8), [])
    files = {"fp32": work.model, **peers.ort_files(work), "fused-dynamic": peers.ort_fused_file(work)}
    return {name: _Encoder(tokenizer, file) for name, file in files.items()}


def embed(source: Path, out: Path, data: Path, rounds: int) -> None:
    work, calibration, lines = (
        Folder(out / f"text-{source.name}"),
        read_sentences(data, "calib"),
        read_sentences(data, "eval"),
    )
    forms, int8 = _peer_forms(source, work, calibration), work.cached("int8")
    qcompile("quantize", source, "--data", _write(work.cached("calib.txt"), calibration), "-o", int8)
    by_length = sorted(lines, key=lambda line: len(forms["fp32"].tokenizer.encode(line)))
    heat = by_length[len(lines) // 2 :][:256]  # As even as the batches of a long list.
    form = min(forms, key=lambda name: _seconds(partial(forms[name].embed, heat, 32)))
    size = min(BATCH_SIZES, key=lambda size: _seconds(partial(forms[form].embed, heat, size)))
    ours = partial(qcompile, "embed", int8, "--pooling=mean", "--threads=1", "-o", work.cached("v.npy"), "--data")
    figures = _race(ours, partial(forms[form].embed, lines, size), lines, rounds)
    print(f"STS-B's {len(lines)} sentences to vectors. {cpu_name()}.\n")
    header = ["Model", "Ours, texts/s", "Peer, texts/s", "Speed-up", "Peer's form"]
    print_table(header, [[source.name, *figures, f"{form}, batches of {size}"]])


def rerank(source: Path, data: Path) -> None:
    """How alike the float and the INT8 cross-encoder rank STS-B's pairs, and 20 candidates for each of 50 queries."""
    pairs = _pairs(data, "eval")
    candidates = [[pairs[i][0], pairs[j][1]] for i in range(0, len(pairs) - 20, 30) for j in range(i, i + 20)]
    with tempfile.TemporaryDirectory() as scratch:

        def table(name: str, rows: list[list[str]]) -> Path:
            return _write(Path(scratch, name + ".jsonl"), [json.dumps(row) for row in rows])

        def scores(model: Path, rows: list[list[str]]) -> np.ndarray:
            results = Path(tempfile.mkdtemp(dir=scratch))
            qcompile("run", model, "--data", table("eval", rows), "--batch-size", 10, "-o", results)
            return np.concatenate([result["logits"][:, -1] for result in read_samples(results)])

        int8 = Path(scratch, "int8")
        qcompile("quantize", source, "--data", table("calib", _pairs(data, "calib")), "-o", int8)
        overall = spearmanr(scores(source, pairs), scores(int8, pairs)).statistic
        exact, rounded = (scores(model, candidates).reshape(-1, 20) for model in (source, int8))
    by_query = np.mean([spearmanr(a, b).statistic for a, b in zip(exact, rounded, strict=True)])
    header = ["Model", "Spearman to FP32, all pairs", "Mean within a query"]
    print_table(header, [[source.name, f"{overall:.4f}", f"{by_query:.4f}"]])
