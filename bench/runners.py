"""The runtimes, behind one interface."""

import functools
import json
import os
import statistics
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from bench.folder import Folder, Sample, read_samples

onnxruntime.set_default_logger_severity(3)  # Errors only.


class Racer(ABC):
    """One model in one runtime, which can be timed."""

    @abstractmethod
    def median_ms(self, sample: Path, seconds: float) -> float:
        """The median time of a warm call, over about that many seconds."""


class Runner(Racer):
    """One that can be scored too."""

    @abstractmethod
    def outputs(self, data: Path) -> list[np.ndarray]:
        """The model's first output for each sample in a directory."""


def qcompile_command(*arguments: object) -> list[str]:
    """The command line that gives these arguments to $QCOMPILE, or to qcompile on PATH."""
    return [os.environ.get("QCOMPILE", "qcompile"), *map(str, arguments)]


def qcompile(*arguments: object) -> str:
    """Run qcompile, and return what it prints. Its errors go to the terminal."""
    return subprocess.run(qcompile_command(*arguments), stdout=subprocess.PIPE, text=True, check=True).stdout


@dataclass(frozen=True)
class Quantizer:
    """Where qcompile's INT8 file comes from: `existing`, relative to the model's folder, or a new run with `flags`."""

    existing: Path | None = None
    flags: Sequence[str] = ()

    def __call__(self, folder: Folder) -> Path:
        if self.existing:
            return (folder.path / self.existing).resolve(strict=True)
        out = folder.cached("qcompile.onnx")
        qcompile(
            "quantize", folder.model, "--data", folder.calib, "-o", out, *folder.case.get("flags", ()), *self.flags
        )
        return out


@dataclass(frozen=True)
class Qcompile(Runner):
    model: Path
    threads: int = 1

    def outputs(self, data: Path) -> list[np.ndarray]:
        name = onnx.load(self.model, load_external_data=False).graph.output[0].name
        with tempfile.TemporaryDirectory() as out:
            qcompile("run", self.model, "--data", data, "-o", out)
            return [result[name] for result in read_samples(Path(out))]

    def median_ms(self, sample: Path, seconds: float) -> float:
        flags = ("--data", sample, "--threads", self.threads, "--time", f"{seconds}s", "--json")
        return float(json.loads(qcompile("bench", self.model, *flags))["median_ms"])


@dataclass(frozen=True)
class Gorgonia(Racer):
    """onnx-go's pure-Go backend."""

    model: Path
    threads: int = 1

    def median_ms(self, sample: Path, seconds: float) -> float:
        command = [str(_gorgonia()), str(self.model), str(sample), f"{seconds}s"]
        return float(subprocess.check_output(command, env={**os.environ, "GOMAXPROCS": str(self.threads)}))


@functools.cache
def _gorgonia() -> Path:
    root = Path(__file__).parent.parent
    subprocess.run(["go", "build", "-o", "bin/", "./bench/gorgonia"], cwd=root, check=True)
    return root / "bin" / "gorgonia"


class InProcess(Runner):
    @abstractmethod
    def run(self, sample: Sample) -> np.ndarray:
        """The model's first output."""

    def outputs(self, data: Path) -> list[np.ndarray]:
        return [self.run(sample) for sample in read_samples(data)]

    def median_ms(self, sample: Path, seconds: float) -> float:
        inputs = dict(np.load(sample))
        self.run(inputs)
        marks = [time.perf_counter()]
        while len(marks) <= 3 or marks[-1] - marks[0] < seconds:
            self.run(inputs)
            marks.append(time.perf_counter())
        return 1000 * float(statistics.median(np.diff(marks)))


class OnnxRuntime(InProcess):
    def __init__(self, model: Path, threads: int = 1, optimize: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        if not optimize:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = threads
        # Otherwise its workers go on spinning through the other side's slice.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(self, sample: Sample) -> np.ndarray:
        return self.session.run(None, sample)[0]


class OpenVino(InProcess):
    def __init__(self, model: Path, threads: int = 1) -> None:
        import openvino

        # Without the precision hint, float layers run in bfloat16 on the CPUs that have it.
        settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
        self.request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()

    def run(self, sample: Sample) -> np.ndarray:
        return self.request.infer(sample, share_inputs=True)[0]
