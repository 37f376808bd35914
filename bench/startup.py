"""The time and memory that a new process takes to open an INT8 model and run it once."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bench import peers
from bench.folder import Folder
from bench.report import print_table
from bench.runners import Quantizer, qcompile_command

# It prints the seconds and the kilobytes that the job took, without those of the interpreter and the imports.
PEER = """
import resource, sys, time, numpy, onnxruntime
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
before, start, options = peak(), time.perf_counter(), onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[3])
onnxruntime.InferenceSession(sys.argv[1], options).run(None, dict(numpy.load(sys.argv[2])))
print(time.perf_counter() - start, peak() - before)
"""


def _measure(command: Sequence[object]) -> tuple[float, float, str]:
    """A process's seconds, its peak kilobytes, and what it printed. GNU time keeps our own memory out of the peak."""
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *map(str, command)], capture_output=True, text=True, check=True)
    return time.perf_counter() - start, float(done.stderr.split()[-1]), done.stdout


def _round(ours: Path, theirs: Path, sample: Path, threads: int) -> list[float]:
    with tempfile.TemporaryDirectory() as out:
        our_process = _measure(qcompile_command("run", ours, "--data", sample, "--threads", threads, "-o", out))
    *their_process, job = _measure([sys.executable, "-c", PEER, theirs, sample, threads])
    return [*our_process[:2], *map(float, their_process), *map(float, job.split())]


def startup(folders: Sequence[Folder], quantizer: Quantizer, threads: int, rounds: int) -> None:
    def rows() -> Iterator[list[str]]:
        for folder in folders:
            ours, theirs = quantizer(folder), next(iter(peers.ort_files(folder).values()), folder.model)
            medians = np.median([_round(ours, theirs, folder.first_sample(), threads) for _ in range(rounds)], axis=0)
            yield [folder.name, *(f"{1000 * s:.0f} ms, {kb / 1024:.0f} MB" for s, kb in medians.reshape(-1, 2))]

    print_table(["Model", "qcompile's process", "ONNX Runtime's process", "That, less Python and its imports"], rows())
