"""Print, as JSON, how closely ONNX Runtime's integer kernels follow its float evaluation of the same files.

The folder has NAME.TARGET.onnx, and the float32 elements of its input in NAME.bin.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort


def run(file: Path, level: ort.GraphOptimizationLevel) -> tuple[np.ndarray, list[str]]:
    options, optimized = ort.SessionOptions(), file.with_suffix(".optimized")
    options.graph_optimization_level, options.optimized_model_filepath = level, str(optimized)
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = ort.InferenceSession(file, options)
    (port,) = session.get_inputs()
    x = np.fromfile(file.with_suffix("").with_suffix(".bin"), np.float32).reshape(port.shape)
    return session.run(None, {port.name: x})[0], [node.op_type for node in onnx.load(optimized).graph.node]


found = {}
for file in Path(sys.argv[1]).glob("*.onnx"):
    want, _ = run(file, ort.GraphOptimizationLevel.ORT_DISABLE_ALL)
    got, operators = run(file, ort.GraphOptimizationLevel.ORT_ENABLE_ALL)
    noise = float(np.square(got - want).mean()) + 1e-20
    found[file.stem] = {"sqnr": 10 * np.log10(float(want.var()) / noise), "operators": operators}
print(json.dumps(found))
