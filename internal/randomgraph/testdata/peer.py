"""Check FOLDER/model.onnx and run it in ONNX Runtime, once for each line of input.

Usage: peer.py FOLDER. A line is "default", "on" or "off", for the optimizations, and the shape of the floats in
FOLDER/x. The answer is a line: "done", with each output in FOLDER/NAME.pb, or else an error.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort


def run(folder: Path, optimizations: str, shape: str) -> None:
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    if optimizations == "off":
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    elif optimizations == "on":
        options.add_session_config_entry("session.disable_double_qdq_remover", "1")  # it changes the ranges
    session = ort.InferenceSession(folder / "model.onnx", options)
    x = np.fromfile(folder / "x", np.float32).reshape(json.loads(shape))
    for output, result in zip(session.get_outputs(), session.run(None, {"x": x}), strict=True):
        onnx.save_tensor(onnx.numpy_helper.from_array(result), folder / f"{output.name}.pb")


def main() -> None:
    ort.set_default_logger_severity(4)
    for line in sys.stdin:
        try:
            run(Path(sys.argv[1]), *line.split())
            print("done", flush=True)
        except Exception as error:
            print(" ".join(str(error).split()), flush=True)


if __name__ == "__main__":
    main()
