"""Whether the summary's SQNR holds on data that quantize never saw, over random splits of a folder's samples."""

import json
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.folder import Folder
from bench.report import print_table
from bench.runners import qcompile


def deal(folder: Folder, seed: int, most: int | None) -> tuple[list[Path], list[Path]]:
    """Return the samples that quantize gets and the new ones, at most so many of each."""
    files = sorted(folder.calib.glob("*.npz"))
    given = min(len(files), most or len(files))
    files += sorted(folder.eval.glob("*.npz"))
    random.Random(seed).shuffle(files)
    return files[:given], files[given:][:most]


def said_and_got(folder: Folder, given: list[Path], others: list[Path], threads: int) -> tuple[float, float, float]:
    """Return the summary's SQNR, the SQNR on the other samples, and the share of multiply-adds in int8."""
    with tempfile.TemporaryDirectory() as directory:
        calib, new, out = (Path(directory) / name for name in ("calib", "new", "int8.onnx"))
        for part, chosen in ((calib, given), (new, others)):
            part.mkdir()
            for i, file in enumerate(chosen):
                (part / f"{i:04}.npz").symlink_to(file)
        common = ("--threads", threads, "--json")
        summary = json.loads(qcompile("quantize", folder.model, "--data", calib, "-o", out, *common))
        comparison = json.loads(qcompile("compare", folder.model, out, "--data", new, "--layers", "none", *common))
    return summary["sqnr_db"], comparison["sqnr_db"], summary["int8_mac_percent"]


def span(values: Sequence[float]) -> str:
    return f"{min(values):.1f} to {max(values):.1f}"


def row(folder: Folder, count: int, most: int | None, threads: int) -> list[str]:
    deals = [deal(folder, seed, most) for seed in range(count)]
    said, got, integer = zip(*(said_and_got(folder, *each, threads) for each in deals), strict=True)
    shortfall = max(before - after for before, after in zip(said, got, strict=True))
    samples = " and ".join(str(len(part)) for part in deals[0])
    return [folder.name, samples, span(said), span(got), f"{shortfall:.1f}", f"{min(integer):.0f}%"]


def splits(folders: Sequence[Folder], count: int, most: int | None, threads: int) -> None:
    header = ["Model", "Given and new", "Summary, dB", "New data, dB", "Greatest shortfall, dB", "Least in int8"]
    print_table(header, (row(folder, count, most, threads) for folder in folders))
