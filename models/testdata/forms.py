"""Write small models in forms that ONNX's node tests lack: old opsets, functions, and awkward graphs.

Usage: forms.py FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

IMAGE = "float[2,4,5,6] x"
ANY = "float[?,?,?,?] y"
NEAREST = 'coordinate_transformation_mode="tf_half_pixel_for_nn", mode="nearest"'

# Each is a name, an opset, and a graph in ONNX's text syntax.
FORMS = [
    ("slice", 9, f"({IMAGE}) => ({ANY}) {{ y = Slice<starts=[1,-3], ends=[3,1000], axes=[1,3]>(x) }}"),
    ("slice_leading", 7, f"({IMAGE}) => ({ANY}) {{ y = Slice<starts=[1,1], ends=[2,-1]>(x) }}"),
    ("pad", 10, f"({IMAGE}) => ({ANY}) {{ y = Pad<pads=[0,0,1,2,0,0,3,0], value=1.5>(x) }}"),
    ("clip", 10, f"({IMAGE}) => ({ANY}) {{ y = Clip<max=0.5>(x) }}"),
    ("topk", 9, f"({IMAGE}) => ({ANY}, int64[?,?,?,?] i) {{ y, i = TopK<k=2, axis=1>(x) }}"),
    ("split", 11, f"({IMAGE}) => ({ANY}) {{ a, b = Split<axis=1, split=[1,3]>(x) y, c = Split<axis=3>(b) }}"),
    ("squeeze", 11, f"({IMAGE}) => ({ANY}) {{ a = Unsqueeze<axes=[0,-1]>(x) y = Squeeze<axes=[5,0]>(a) }}"),
    ("reduce", 11, f"({IMAGE}) => ({ANY}) {{ a = ReduceSum<axes=[1]>(x) b = ReduceMax(x) y = Add(a, b) }}"),
    ("dropout", 7, f"({IMAGE}) => ({ANY}) {{ y, mask = Dropout<ratio=0.3>(x) }}"),
    ("softmax", 11, f"({IMAGE}) => ({ANY}) {{ a = Softmax(x) b = LogSoftmax<axis=2>(x) y = Add(a, b) }}"),
    ("hardmax", 11, f"({IMAGE}) => ({ANY}) {{ y = Hardmax<axis=2>(x) }}"),
    ("roi_align", 10, f"({IMAGE}) => ({ANY}) <float[1,4] r={{0,1,4,3}}, int64[1] i={{1}}> {{ y = RoiAlign(x, r, i) }}"),
    ("upsample", 7, f"({IMAGE}) => ({ANY}) {{ y = Upsample<scales=[1.0,1.0,1.7,3.0]>(x) }}"),
    ("upsample_linear", 9, f'({IMAGE}) => ({ANY}) <float[4] s={{1,1,2,1.5}}> {{ y = Upsample<mode="linear">(x, s) }}'),
    ("resize_down", 10, f"({IMAGE}) => ({ANY}) <float[4] s={{1,1,0.6,0.7}}> {{ y = Resize(x, s) }}"),
    ("resize_mixed", 10, f"({IMAGE}) => ({ANY}) <float[4] s={{1,1,0.6,1.7}}> {{ y = Resize(x, s) }}"),
    ("resize_linear", 10, f'({IMAGE}) => ({ANY}) <float[4] s={{1,1,0.6,2}}> {{ y = Resize<mode="linear">(x, s) }}'),
    *(
        (
            f"resize_tf_{rounding}",
            11,
            f"""({IMAGE}) => ({ANY}) <float[0] none={{}}, int64[4] s={{2,4,8,4}}>
            {{ y = Resize<{NEAREST}, nearest_mode="{rounding}">(x, none, none, s) }}""",
        )
        for rounding in ("floor", "round_prefer_floor")
    ),
    (
        "scatter",
        9,
        "(float[3] x, float[2] u) => (float[3] y) <int64[2] i={2,0}> { y = Scatter(x, i, u) }",
    ),
    (
        "norm_per_element",
        7,
        """(float[2,3,2] x, float[3,2] s, float[3,2] b, float[3,2] m) => (float[2,3,2] y)
        { v = Abs(s) y = BatchNormalization<spatial=0>(x, s, b, m, v) }""",
    ),
    (
        "group_norm",
        18,
        f"({IMAGE}, float[2] s, float[2] b) => ({ANY}) {{ y = GroupNormalization<num_groups=2>(x, s, b) }}",
    ),
    (
        "scan",
        8,
        """(float[2,3] s, float[2,4,3] x) => (float[2,3] last, float[2,4,3] y) {
            last, y = Scan<num_scan_inputs=1, directions=[1], body=b(float[3] a, float[3] e) => (float[3] c, float[3] d)
                { c = Add(a, e) d = Neg(c) }>("", s, x) }""",
    ),
    (
        "loop",
        16,
        """(float[3] x) => (float[3] y, float[?,3] all) <int64 n={3}> {
            y, all = Loop<body=b(int64 i, bool go, float[3] a) => (bool on, float[3] c, float[3] d)
                { on = Identity(go) c = Add(a, x) d = Identity(c) }>(n, "", x) }""",
    ),
    (
        "outputs",
        17,
        "(float[3] x) => (float[3] x, float[1] c, float[3] y, float[3] y) <float[1] c={2}> { y = Neg(x) }",
    ),
    (
        "functions",
        18,
        """(float[2,3] x) => (float[2,3] y) { a = local.Scale<by=3.0>(x) y = local.Twice(a) }
        <domain: "local", opset_import: ["": 18]> Scale<by: float=2.0>(v) => (w)
            { c = Constant<value_float: float=@by>() w = Mul(v, c) }
        <domain: "local", opset_import: ["": 18, "local": 1]> Twice(v) => (w)
            { u = local.Scale(v) w = local.Scale<by=0.25>(u) }""",
    ),
]


def models() -> Iterator[tuple[str, onnx.ModelProto]]:
    for name, opset, text in FORMS:
        yield name, onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}, "local": 1]> g {text}')


def main() -> None:
    random = np.random.default_rng(0)
    for name, model in models():
        folder = Path(sys.argv[1]) / f"form_{name}"
        (folder / "eval").mkdir(parents=True)
        onnx.save(model, folder / "model.onnx")
        shapes = {i.name: [d.dim_value for d in i.type.tensor_type.shape.dim] for i in model.graph.input}
        arrays = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
        np.savez(folder / "eval" / "0.npz", allow_pickle=False, **arrays)


if __name__ == "__main__":
    main()
