"""Hold the contrib operators to ONNX Runtime.

contrib.py write DIR   writes a folder for each case, laid out like ONNX's node tests, with ONNX Runtime's outputs
contrib.py check DIR   checks that each case's standard.onnx is standard ONNX, and gives those outputs there too
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

rng = np.random.default_rng(0)


class Fed:
    """An operand that is an input of the graph. Its first axis has no fixed size."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array


Operand = Fed | np.ndarray | None
Case = tuple[str, list[Operand], int, dict[str, object]]


def case(op: str, *operands: Operand, outputs: int = 1, **attrs: object) -> Case:
    return op, list(operands), outputs, attrs


def real(*shape: int) -> np.ndarray:
    return np.asarray(rng.standard_normal(shape), np.float32)


def fed(*shape: int) -> Fed:
    return Fed(real(*shape))


def scales(*shape: int) -> np.ndarray:
    return np.asarray(rng.uniform(0.01, 0.02, shape), np.float32)


def codes(*shape: int, dtype: type = np.uint8, low: int = 0, high: int = 256) -> np.ndarray:
    return np.asarray(rng.integers(low, high, shape)).astype(dtype)


def weights(*shape: int) -> np.ndarray:
    """Small enough that no pair of products saturates on AVX2."""
    return codes(*shape, dtype=np.int8, low=-60, high=60)


def ints(values: object, dtype: type = np.int32) -> Fed:
    return Fed(np.array(values, dtype))


def fused() -> Iterator[Case]:
    yield case("Gelu", fed(2, 8))
    yield case("BiasGelu", fed(2, 8), real(8))
    yield case("FastGelu", fed(2, 8))
    yield case("FastGelu", fed(2, 8), real(8))
    yield case("QuickGelu", fed(2, 8), alpha=1.3)
    yield case("FusedMatMul", fed(2, 4, 3), fed(2, 5, 4), transA=1, transB=1, alpha=0.5)
    yield case("FusedMatMul", fed(3, 2, 6, 4), fed(5, 2, 6, 4), transBatchA=1, transBatchB=1, transB=1)
    image, filters = fed(1, 2, 5, 5), real(3, 2, 3, 3)
    yield case("FusedConv", image, filters, real(3), activation="Relu", pads=[1] * 4)
    yield case("FusedConv", image, filters, None, fed(1, 3, 3, 3), activation="Clip", activation_params=[-1.0, 2.0])
    yield case("FusedConv", image, filters, activation="HardSigmoid", activation_params=[0.3, 0.4])
    yield case("FusedGemm", fed(2, 4), real(3, 4), real(3), transB=1, activation="LeakyRelu", activation_alpha=0.2)


def norms() -> Iterator[Case]:
    yield case("SkipLayerNormalization", fed(2, 3, 8), fed(2, 3, 8), real(8))
    yield case("SkipLayerNormalization", fed(2, 3, 8), real(3, 8), real(8), real(8), real(8), outputs=4, epsilon=0.1)
    yield case("SkipSimplifiedLayerNormalization", fed(2, 3, 8), fed(2, 3, 8), real(8), real(8), outputs=4)
    yield case("SimplifiedLayerNormalization", fed(2, 3, 8), real(3, 8), axis=1, outputs=2)
    ids, segments, mask = ints([[1, 4, 2], [3, 0, 0]]), ints([[0, 0, 1], [0, 1, 1]]), ints([[1, 1, 1], [1, 0, 0]])
    words, places, kinds, gamma, beta = real(5, 8), real(6, 8), real(2, 8), real(8), real(8)
    yield case("EmbedLayerNormalization", ids, segments, words, places, kinds, gamma, beta, mask, outputs=3)
    yield case(
        "EmbedLayerNormalization", ids, None, words, places, None, gamma, beta, None, ints([[5, 2, 3]]), outputs=2
    )
    tables = [codes(5, 8), codes(6, 8), codes(2, 8), codes(8), codes(8)]
    grids = [scales() for _ in tables] + [codes() for _ in tables]
    yield case("QEmbedLayerNormalization", ids, segments, *tables, mask, *grids, outputs=2)


def attention() -> Iterator[Case]:
    x, w, bias, raw = fed(2, 3, 8), real(8, 24) / 2, real(24), ints([[1, 1, 1], [1, 0, 0]])
    for mask in (
        None,
        raw,
        ints([3, 1]),
        ints([3, 2, 1, 0]),
        ints(rng.integers(0, 2, (2, 3, 3)) | np.eye(3, dtype=int)),
    ):
        yield case("Attention", x, w, bias, mask, num_heads=2)
    yield case("Attention", x, w, bias, raw, None, fed(1, 2, 3, 3), num_heads=2, scale=0.3, mask_filter_value=-2.0)
    yield case("Attention", x, real(8, 20) / 2, real(20), num_heads=2, qkv_hidden_sizes=[8, 8, 4])
    longer, past = ints([[0, 1, 1, 1, 1], [1, 1, 1, 1, 0]]), fed(2, 2, 2, 2, 4)
    yield case("Attention", x, w, bias, longer, past, num_heads=2, unidirectional=1, outputs=2)
    grid = [scales(), scales(24), raw, codes(low=120, high=130), np.zeros(24, np.int8)]
    yield case("QAttention", Fed(codes(2, 3, 8)), weights(8, 24), bias, *grid, num_heads=2)

    k, v = fed(2, 5, 8), fed(2, 5, 4)
    yield case("MultiHeadAttention", x, k, v, real(20), longer, num_heads=2)
    yield case("MultiHeadAttention", x, k, v, None, ints([2, 5]), fed(2, 1, 3, 5), num_heads=2, scale=0.2)
    yield case("MultiHeadAttention", x, fed(2, 2, 5, 4), fed(2, 2, 5, 4), num_heads=2)
    for length in (1, 3):
        qkv, cache = [fed(2, length, 8) for _ in range(3)], [fed(2, 2, 2, 4), fed(2, 2, 2, 4)]
        yield case("MultiHeadAttention", *qkv, bias, None, None, *cache, num_heads=2, unidirectional=1, outputs=3)

    cos, sin, positions = real(9, 2), real(9, 2), ints([[0, 1, 2], [4, 5, 8]], np.int64)
    yield case("RotaryEmbedding", x, positions, cos, sin)
    yield case("RotaryEmbedding", fed(2, 2, 3, 4), ints([3], np.int64), cos, sin, interleaved=1)
    yield case("RotaryEmbedding", fed(2, 3, 16), positions, cos, sin, num_heads=2, rotary_embedding_dim=4)


def grouped() -> Iterator[Case]:
    def step(new: int, stored: int, totals: list[int], *more: Operand, packed: bool = False, **attrs: object) -> Case:
        batch = len(totals)
        qkv: list[Operand] = [fed(batch, new, heads * 16) for heads in (4, 2, 2)]
        if packed:
            qkv = [fed(batch, new, 128), None, None]
        cache = [fed(batch, 2, stored, 16) for _ in range(2)]
        lengths = ints([total - 1 for total in totals]), ints(max(totals))
        return case(
            "GroupQueryAttention", *qkv, *cache, *lengths, *more, outputs=3, num_heads=4, kv_num_heads=2, **attrs
        )

    cos, sin = real(12, 8), real(12, 8)
    yield step(3, 0, [3, 3])
    yield step(3, 0, [3, 2], cos, sin, do_rotary=1)
    yield step(1, 4, [5, 3], cos, sin, do_rotary=1, rotary_interleaved=1, packed=True)
    yield step(1, 8, [5, 3], scale=0.1, softcap=2.0)
    yield step(3, 4, [7], cos, sin, do_rotary=1, local_window_size=2)
    yield step(1, 4, [5, 5], cos, sin, ints([[7], [2]], np.int64), fed(2, 1, 1, 5), do_rotary=1)
    yield step(3, 0, [3, 3], cos, sin, ints([[4, 5, 6], [1, 1, 9]], np.int64), do_rotary=1)
    yield step(2, 3, [5], None, None, None, None, real(4))
    yield step(2, 3, [5], smooth_softmax=1)
    yield step(3, 0, [3], causal=0)


def quantized() -> Iterator[Case]:
    b, zeros = weights(8, 5), np.zeros(5, np.int8)
    yield case("DynamicQuantizeMatMul", fed(2, 3, 8), b, scales(5), zeros, real(5))
    yield case("DynamicQuantizeMatMul", fed(3, 8), codes(8, 5), scales(), codes())
    yield case("MatMulIntegerToFloat", Fed(codes(3, 8)), b, scales(), scales(5), codes(), zeros, real(5))
    for shape in ((2,), (2, 12)):
        grid = [scales(*shape) / 2, np.zeros(shape, np.int8)]
        layer = [weights(2, 5, 12), weights(2, 3, 12), real(2, 24), None, real(2, 2, 3) / 2, None, None]
        both = {"hidden_size": 3, "direction": "bidirectional"}
        yield case("DynamicQuantizeLSTM", fed(4, 2, 5), *layer, *grid, *grid, outputs=3, **both)

    def coded(*shape: int) -> list[Operand]:
        return [Fed(codes(*shape)), scales(), codes()]

    out = [np.array(0.04, np.float32), np.array(128, np.uint8)]
    yield case("QLinearWhere", ints([1, 0, 1], np.bool_), *coded(2, 3), *coded(2, 3), *out)
    yield case("QLinearAdd", *coded(2, 3), *coded(2, 3), *out)
    yield case("QLinearGlobalAveragePool", *coded(1, 3, 3, 2), *out, channels_last=1)
    yield case("QLinearAveragePool", *coded(1, 4, 5, 2), *out, channels_last=1, kernel_shape=[2, 3])
    filters = [weights(3, 2, 2, 2), scales(), np.array(0, np.int8)]
    yield case("QLinearConv", *coded(1, 4, 5, 2), *filters, *out, channels_last=1)


def blocks() -> Iterator[Case]:
    for bits in (2, 4, 8):
        packed, shape = codes(5, 3, 2 * bits), {"K": 40, "N": 5, "bits": bits, "block_size": 16}
        yield case("MatMulNBits", fed(2, 3, 40), packed, scales(15), **shape)
        zeros = codes(5, -(-3 * bits // 8))
        yield case("MatMulNBits", fed(3, 40), packed, scales(5, 3), zeros, None, real(5), **shape)
        for zeros_or_none in (None, zeros):
            table, rows = codes(5, 6 * bits), ints([[4, 0], [-1, 2]], np.int64)
            yield case("GatherBlockQuantized", table, rows, scales(5, 3), zeros_or_none, bits=bits, block_size=16)
    yield case("MatMulNBits", fed(3, 40), codes(5, 3, 8), scales(5, 3), real(5, 3) + 8, K=40, N=5, block_size=16)
    for dtype, low in ((ml_dtypes.int4, -8), (ml_dtypes.uint4, 0)):
        for width, axis in ((40, 0), (41, 0), (40, 1)):
            table, zeros = (codes(5, size, dtype=dtype, low=low, high=low + 16) for size in (width, 3))
            for zeros_or_none in (None, zeros):
                operands = table, ints([4, 0, 2]), scales(5, 3), zeros_or_none
                yield case("GatherBlockQuantized", *operands, block_size=16, gather_axis=axis)


def run(model: Path, feed: dict[str, np.ndarray]) -> list[np.ndarray]:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return list(ort.InferenceSession(model, options).run(None, feed))


def write(folder: Path, op: str, operands: list[Operand], outputs: int, attrs: dict[str, object]) -> None:
    names = [f"x{i}" if operand is not None else "" for i, operand in enumerate(operands)]
    feed = {name: o.array for name, o in zip(names, operands, strict=True) if isinstance(o, Fed)}
    constants = [
        numpy_helper.from_array(o, n) for n, o in zip(names, operands, strict=True) if isinstance(o, np.ndarray)
    ]
    results = [f"y{i}" for i in range(outputs)]
    if op.startswith("Skip") and outputs == 4:
        results[1:3] = "", ""  # the statistics are for training
    domain = "" if op == "SimplifiedLayerNormalization" else "com.microsoft"
    node = helper.make_node(op, names, results, domain=domain)
    node.attribute.extend(helper.make_attribute(name, value) for name, value in attrs.items())
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [None, *x.shape[1:]][: x.ndim])
        for name, x in feed.items()
    ]
    graph = helper.make_graph([node], op, inputs, [onnx.ValueInfoProto(name=y) for y in results if y], constants)
    imports = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    (folder / "test_data_set_0").mkdir(parents=True)
    onnx.save(helper.make_model(graph, opset_imports=imports, ir_version=10), folder / "model.onnx")
    for kind, arrays in ("input", list(feed.values())), ("output", run(folder / "model.onnx", feed)):
        for i, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), folder / "test_data_set_0" / f"{kind}_{i}.pb")


def check(folder: Path) -> None:
    def read(kind: str) -> list[np.ndarray]:
        return [numpy_helper.to_array(onnx.load_tensor(f)) for f in sorted(folder.glob(f"*/{kind}_*.pb"))]

    model = onnx.load(folder / "standard.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [i.domain for i in model.opset_import] == [""], folder.name
    feed = {v.name: x for v, x in zip(model.graph.input, read("input"), strict=True)}
    for got, want in zip(run(folder / "standard.onnx", feed), read("output"), strict=True):
        slack = 1 if want.dtype == np.uint8 else 0.02 if "LSTM" in folder.name else 1e-4
        np.testing.assert_allclose(got.astype(float), want.astype(float), 1e-3, slack, err_msg=folder.name)


if __name__ == "__main__":
    root = Path(sys.argv[2])
    if sys.argv[1] == "write":
        for number, c in enumerate(
            c for group in (fused, norms, attention, grouped, quantized, blocks) for c in group()
        ):
            write(root / f"{c[0]}_{number}", *c)
    else:
        for path in sorted(root.iterdir()):
            check(path)
