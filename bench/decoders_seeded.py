"""A Llama-style decoder of a billion seeded parameters, and the memory that quantizing it takes."""

import json
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench.report import print_table
from bench.runners import qcompile_command

LAYERS, WIDTH, HIDDEN, HEADS, SHARED_HEADS, HEAD_SIZE, CONTEXT = 14, 2048, 8192, 32, 8, 64, 2048


class Decoder:
    """The graph, whose matrices go to a file as they are drawn."""

    def __init__(self, weights: BinaryIO, vocabulary: int) -> None:
        self.weights, self.random = weights, np.random.default_rng(0)
        self.graph = onnx.GraphProto(name="decoder")
        for name in ("input_ids", "position_ids"):
            self.graph.input.append(helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"]))
        angles = np.outer(np.arange(CONTEXT), 1e4 ** -np.linspace(0, 1, HEAD_SIZE // 2, endpoint=False))
        for name, array in {"cos": np.cos(angles), "sin": np.sin(angles), "gain": np.ones(WIDTH)}.items():
            self.graph.initializer.append(numpy_helper.from_array(array.astype(np.float32), name))

        x = self.node("Gather", self.matrix(vocabulary, WIDTH, 1), "input_ids")
        for layer in range(LAYERS):
            x = self.node("Add", x, self.attention(self.norm(x), layer))
            x = self.node("Add", x, self.feed_forward(self.norm(x)))
        self.graph.node.append(helper.make_node("MatMul", [self.norm(x), self.matrix(WIDTH, vocabulary)], ["logits"]))
        self.graph.output.insert(0, self.port("logits", [1, "tokens", vocabulary]))

    @staticmethod
    def port(name: str, shape: Sequence[int | str]) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def matrix(self, rows: int, columns: int, deviation: float = 0.01) -> str:
        tensor = self.graph.initializer.add(name=f"matrix_{len(self.graph.initializer)}", dims=[rows, columns])
        tensor.data_type, tensor.data_location = TensorProto.FLOAT, TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=Path(self.weights.name).name)
        tensor.external_data.add(key="offset", value=str(self.weights.tell()))
        self.weights.write((deviation * self.random.standard_normal((rows, columns), np.float32)).data)
        return str(tensor.name)

    def norm(self, x: str) -> str:
        return self.node("RMSNormalization", x, "gain")

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        return self.node("MatMul", x, self.matrix(inputs, outputs))

    def attention(self, x: str, layer: int) -> str:
        def rotated(heads: int) -> str:
            projection = self.dense(x, WIDTH, heads * HEAD_SIZE)
            return self.node("RotaryEmbedding", projection, "cos", "sin", "position_ids", num_heads=heads)

        past, present = ([f"{side}.{layer}.key", f"{side}.{layer}.value"] for side in ("past_key_values", "present"))
        self.graph.input.extend(self.port(name, [1, SHARED_HEADS, "past", HEAD_SIZE]) for name in past)
        self.graph.output.extend(self.port(name, [1, SHARED_HEADS, "all", HEAD_SIZE]) for name in present)
        operands = [rotated(HEADS), rotated(SHARED_HEADS), self.dense(x, WIDTH, SHARED_HEADS * HEAD_SIZE), "", *past]
        y = self.node("Attention", *operands, is_causal=1, q_num_heads=HEADS, kv_num_heads=SHARED_HEADS)
        self.graph.node[-1].output.extend(present)
        return self.dense(y, HEADS * HEAD_SIZE, WIDTH)

    def feed_forward(self, x: str) -> str:
        gate = self.dense(x, WIDTH, HIDDEN)
        swish = self.node("Mul", gate, self.node("Sigmoid", gate))
        return self.dense(self.node("Mul", swish, self.dense(x, WIDTH, HIDDEN)), HIDDEN, WIDTH)


def export(tokenizer: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(tokenizer, folder / "tokenizer.json")
    (folder / "config.json").write_text(json.dumps({"max_position_embeddings": CONTEXT}))
    file = json.loads(tokenizer.read_bytes())
    vocabulary = max([len(file["model"]["vocab"]), *(token["id"] + 1 for token in file["added_tokens"])])
    with (folder / "model.onnx.data").open("wb") as weights:
        graph = Decoder(weights, vocabulary).graph
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)]), folder / "model.onnx")


def memory(tokenizer: Path, text: Path, widths: Sequence[int], out: Path) -> None:
    """Print the peak memory of quantizing. It needs GNU time."""
    source = out / "seeded-1b"
    if not (source / "model.onnx").exists():
        export(tokenizer, source)
    size = (source / "model.onnx.data").stat().st_size

    def rows() -> Iterator[list[str]]:
        for bits in widths:
            flags = ("--data", text, "--weight-bits", bits, "--threads", 1, "-o", out / f"seeded-1b-int{bits}")
            usage = out / "seeded-1b.usage"
            timed = ["time", "--output", str(usage), "--format", "%M %U %S"]
            subprocess.run(timed + qcompile_command("quantize", source, *flags), stdout=subprocess.PIPE, check=True)
            kilobytes, user, system = map(float, usage.read_text().split())
            peak = 1024 * kilobytes
            yield [str(bits), f"{size / 1e9:.2f}", f"{peak / 1e9:.2f}", f"{peak / size:.2f}", f"{user + system:.0f}"]

    print_table(["Bits", "Float model, GB", "Peak memory, GB", "Ratio", "CPU seconds"], rows())
