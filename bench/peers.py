"""The files that other quantizers write, from the same calibration samples. They are cached in the model's folder."""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import onnx
from onnxruntime import quantization

from bench.folder import Folder, Sample, read_samples
from bench.runners import OnnxRuntime


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, samples: Iterator[Sample]) -> None:
        self.samples = samples

    def get_next(self) -> Sample | None:
        return next(self.samples, None)


def _static(folder: Folder, out: Path, **options: object) -> None:
    prepared = out.with_name("prepared.onnx")
    quantization.quant_pre_process(folder.model, prepared, skip_symbolic_shape=True)
    reader = _Reader(read_samples(folder.calib))
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(prepared, out, reader, per_channel=True, activation_type=unsigned, **options)


def _dynamic(folder: Folder, out: Path, **options: object) -> None:
    kinds, extra = ["MatMul", "LSTM"], {"EnableSubgraph": True}
    quantization.quantize_dynamic(folder.model, out, op_types_to_quantize=kinds, extra_options=extra, **options)


# Static forms are all per channel. 7-bit weights avoid the saturation of ONNX Runtime's kernels on CPUs without VNNI.
ORT_SETTINGS: dict[str, Callable[[Folder, Path], None]] = {
    "static": _static,
    "static-7bit": partial(_static, reduce_range=True),
    "static-products": partial(_static, op_types_to_quantize=["Conv", "Gemm", "MatMul"]),
    "dynamic": _dynamic,
    "dynamic-7bit": partial(_dynamic, per_channel=True, reduce_range=True),
}


def ort_files(folder: Folder) -> dict[str, Path]:
    """ONNX Runtime's INT8 files, by setting. Those that fail, or quantize nothing, are left out."""
    files = {}
    for setting, quantize in ORT_SETTINGS.items():
        file, refusal = folder.cached(f"ort-{setting}.onnx"), folder.cached(f"ort-{setting}.txt")
        if not file.exists() and not refusal.exists():
            with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
                draft = Path(scratch) / file.name
                try:
                    quantize(folder, draft)
                    _check(draft, folder)
                    draft.rename(file)
                except Exception as error:  # The quantizer has no error type of its own.
                    refusal.write_text(f"{type(error).__name__}: {error}\n")
        if file.exists():
            files[setting] = file
        else:
            print(f"{folder.name}: ONNX Runtime has no {setting} form: see {refusal}", file=sys.stderr)
    return files


def ort_fused_file(folder: Folder) -> Path:
    """A BERT model after ONNX Runtime's optimizer for transformers, with its fused attention quantized too."""
    file = folder.cached("ort-fused-dynamic.onnx")
    if not file.exists():
        from onnxruntime.transformers.optimizer import optimize_model

        fused = optimize_model(str(folder.model), "bert").model
        extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantization.quantize_dynamic(fused, file, op_types_to_quantize=["MatMul", "Attention"], extra_options=extra)
    return file


def _check(model: Path, folder: Folder) -> None:
    OnnxRuntime(model).run(next(read_samples(folder.calib)))
    if b"Quantize" not in model.read_bytes():
        raise ValueError("nothing was quantized")


def nncf_file(folder: Folder) -> Path:
    """NNCF's default quantization in OpenVINO's format, in the transformer mode that its manual asks for on those."""
    file = folder.cached("nncf.xml")
    if not file.exists():
        import nncf
        import openvino

        nodes = onnx.load(folder.model, load_external_data=False).graph.node
        attends = any(node.op_type in ("Softmax", "Attention") for node in nodes)
        samples = list(read_samples(folder.calib))
        with contextlib.redirect_stdout(sys.stderr):  # Its progress bars would break the table.
            quantized = nncf.quantize(
                openvino.Core().read_model(folder.model),
                nncf.Dataset(samples),
                subset_size=len(samples),
                model_type=nncf.ModelType.TRANSFORMER if attends else None,
            )
        openvino.save_model(quantized, file, compress_to_fp16=False)
    return file
