"""Whether the summary's SQNR holds on data that quantize never saw, over random splits of a folder's samples."""

import json
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.folder import Folder
from bench.report import print_table
from bench.runners import qcompile


def said_and_got(folder: Folder, seed: int, threads: int) -> tuple[float, float, float]:
    """Return the summary's SQNR, the SQNR on the other samples, and the share of multiply-adds in int8."""
    files = sorted(folder.calib.glob("*.npz"))
    given = len(files)
    files += sorted(folder.eval.glob("*.npz"))
    random.Random(seed).shuffle(files)
    with tempfile.TemporaryDirectory() as directory:
        calib, new, out = (Path(directory) / name for name in ("calib", "new", "int8.onnx"))
        for part, chosen in ((calib, files[:given]), (new, files[given:])):
            part.mkdir()
            for i, file in enumerate(chosen):
                (part / f"{i:04}.npz").symlink_to(file)
        common = ("--threads", threads, "--json")
        summary = json.loads(qcompile("quantize", folder.model, "--data", calib, "-o", out, *common))
        comparison = json.loads(qcompile("compare", folder.model, out, "--data", new, "--layers", "none", *common))
    return summary["sqnr_db"], comparison["sqnr_db"], summary["int8_mac_percent"]


def span(values: Sequence[float]) -> str:
    return f"{min(values):.1f} to {max(values):.1f}"


def row(folder: Folder, count: int, threads: int) -> list[str]:
    said, got, integer = zip(*(said_and_got(folder, seed, threads) for seed in range(count)), strict=True)
    shortfall = max(before - after for before, after in zip(said, got, strict=True))
    samples = len(list(folder.calib.glob("*.npz")))
    return [folder.name, str(samples), span(said), span(got), f"{shortfall:.1f}", f"{min(integer):.0f}%"]


def splits(folders: Sequence[Folder], count: int, threads: int) -> None:
    header = ["Model", "Samples", "Summary, dB", "New data, dB", "Greatest shortfall, dB", "Least in int8"]
    print_table(header, (row(folder, count, threads) for folder in folders))
