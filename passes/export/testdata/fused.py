"""Prints, as JSON, how ONNX Runtime runs the layers of each model in a folder."""

import json
import sys
from pathlib import Path

import onnx
import onnxruntime as ort

INTEGER = {"QLinearConv", "QLinearMatMul", "QGemm", "MatMulIntegerToFloat", "MatMulNBits"}
FLOAT = {"Conv", "FusedConv", "ConvTranspose", "Gemm", "FusedGemm", "MatMul", "RNN"}


def describe(model: Path) -> dict[str, object]:
    optimized = model.with_suffix(".optimized")
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(optimized)
    options.log_severity_level = 3
    ort.InferenceSession(model, options)
    graph = onnx.load_model_from_string(optimized.read_bytes()).graph
    constants = {tensor.name for tensor in graph.initializer}
    folded = [node.input[1] in constants for node in graph.node if node.op_type in FLOAT]
    return {
        "integer": sum(node.op_type in INTEGER for node in graph.node),
        "float": folded.count(True),
        "unfolded": folded.count(False),
        "operators": [node.op_type for node in graph.node],
    }


if __name__ == "__main__":
    print(json.dumps({model.stem: describe(model) for model in Path(sys.argv[1]).glob("*.onnx")}))
