"""Export reference models, and compare qcompile with other tools. The binary is $QCOMPILE, or qcompile on PATH."""

import argparse
import logging
import shlex
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench import decoders, seq2seq, targets, text
from bench.accuracy import COLUMNS, accuracy
from bench.folder import Folder
from bench.race import CONTESTS, Race
from bench.runners import Quantizer
from bench.splits import splits
from bench.startup import startup


def run_export(args: argparse.Namespace) -> None:
    from bench import recipes  # Slow to import, and only this command needs it.

    if unknown := [name for name in args.names if name not in recipes.RECIPES]:
        sys.exit(f"bench: no recipe for {', '.join(unknown)}; choose from {', '.join(recipes.RECIPES)}")
    if not args.data.is_dir():
        sys.exit(f"bench: --data {args.data} is not a folder")
    for name in args.names or recipes.RECIPES:
        recipes.export(name, args.out, args.data)
        print(args.out / name, flush=True)


def run_accuracy(args: argparse.Namespace) -> None:
    accuracy(args.folders, args.columns, Quantizer(args.int8, args.flags), args.threads)


def run_race(args: argparse.Namespace) -> None:
    race = Race(CONTESTS[args.against], Quantizer(args.int8, args.flags), args.threads, args.rounds, args.slice)
    race.run(args.folders, args.svg)


def run_startup(args: argparse.Namespace) -> None:
    startup(args.folders, Quantizer(args.int8, args.flags), args.threads, args.rounds)


def run_seq2seq(args: argparse.Namespace) -> None:
    seq2seq.compare(args.export.resolve(), args.checkpoint, args.data, args.out, args.int8, args.in_float)


def run_splits(args: argparse.Namespace) -> None:
    splits(args.folders, args.count, args.samples, args.threads)


def run_targets(args: argparse.Namespace) -> None:
    if faults := targets.check(args.folders, args.min_sqnr, args.threads, args.reuse):
        sys.exit("\n".join(faults))


def model_folder(path: str) -> Folder:
    folder = Folder(Path(path).resolve())
    if not folder.model.is_file() or not any(folder.eval.glob("*.npz")):
        raise argparse.ArgumentTypeError(f"{path} must hold model.onnx and eval/*.npz")
    return folder


def at_least(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be {least} or more")
        return int(text)

    return count


def parser() -> argparse.ArgumentParser:
    running = argparse.ArgumentParser(add_help=False)
    running.add_argument("folders", type=model_folder, nargs="+", metavar="FOLDER")
    running.add_argument("--threads", type=at_least(1), default=1, help="(default 1)")
    measuring = argparse.ArgumentParser(add_help=False, parents=[running])
    source = measuring.add_mutually_exclusive_group()
    source.add_argument("--flags", type=shlex.split, default=[], help="for qcompile quantize: --flags='--min-sqnr 0'")
    source.add_argument("--int8", type=Path, metavar="FILE", help="a file quantized already, relative to each FOLDER")
    last = Path("cache/qcompile.onnx")
    source.add_argument("--reuse", dest="int8", action="store_const", const=last, help="use the last run's INT8 file")

    root = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    commands = root.add_subparsers(required=True)

    command = commands.add_parser("export", help="write reference models with their samples")
    command.set_defaults(run=run_export)
    command.add_argument("names", nargs="*", metavar="NAME", help="(default: every model)")
    command.add_argument("--data", type=Path, required=True, help="the data sets, laid out as in bench/README.md")
    command.add_argument("--out", type=Path, default=Path(__file__).parent / "out", help="OUT/NAME is replaced")

    command = commands.add_parser("accuracy", parents=[measuring], help="print task metrics, agreement and SQNR")
    command.set_defaults(run=run_accuracy)
    command.add_argument("--columns", nargs="+", choices=COLUMNS, default=list(COLUMNS), help="(default: all)")

    command = commands.add_parser("race", parents=[measuring], help="print speed beside a peer")
    command.set_defaults(run=run_race)
    contests = "; ".join(f"{name}: {contest.title}" for name, contest in CONTESTS.items())
    command.add_argument("--against", choices=CONTESTS, default="ort", help=f"{contests} (default ort)")
    command.add_argument("--rounds", type=at_least(2), default=21, help="(default 21)")
    command.add_argument("--slice", type=float, default=0.25, metavar="SECONDS", help="each turn (default 0.25)")
    command.add_argument("--svg", type=Path, metavar="FILE", help="write a bar chart")

    command = commands.add_parser("startup", parents=[measuring], help="print the cost of opening and one run")
    command.set_defaults(run=run_startup)
    command.add_argument("--rounds", type=at_least(1), default=11, help="(default 11)")

    command = commands.add_parser("splits", parents=[running], help="print the summary's SQNR beside that on new data")
    command.set_defaults(run=run_splits)
    command.add_argument("--count", type=at_least(1), default=5, help="random splits of the samples (default 5)")
    command.add_argument("--samples", type=at_least(1), help="the most in each share (default all)")

    command = commands.add_parser("targets", parents=[running], help="check each target's file in other runtimes")
    command.set_defaults(run=run_targets)
    command.add_argument("--min-sqnr", type=float, default=20, metavar="DB", help="the budget (default 20)")
    command.add_argument("--reuse", action="store_true", help="use the last run's INT8 files")
    add_text_commands(commands)
    decoders.add_commands(commands, at_least)
    return root


def add_text_commands(commands: Any) -> None:
    reading = argparse.ArgumentParser(add_help=False)
    reading.add_argument("--data", type=Path, required=True, help="the data sets, laid out as in bench/README.md")
    timing = argparse.ArgumentParser(add_help=False, parents=[reading])
    timing.add_argument("--rounds", type=at_least(1), default=5, help="(default 5)")

    command = commands.add_parser("tokenize", parents=[timing], help="print speed beside the tokenizers library")
    command.set_defaults(run=lambda args: text.tokenize(args.files, args.data, args.rounds))
    command.add_argument("files", type=Path, nargs="+", metavar="TOKENIZER.json")

    command = commands.add_parser("embed", parents=[timing], help="print speed from text to vectors, beside a peer")
    command.set_defaults(run=lambda args: text.embed(args.export.resolve(), args.out, args.data, args.rounds))
    command.add_argument("export", type=Path, help="a folder that optimum-cli exported")
    command.add_argument("--out", type=Path, default=Path(__file__).parent / "out", help="keeps the peer's files")

    command = commands.add_parser("rerank", parents=[reading], help="print how alike INT8 and FP32 rank")
    command.set_defaults(run=lambda args: text.rerank(args.export, args.data))
    command.add_argument("export", type=Path, help="a cross-encoder's folder")

    command = commands.add_parser("seq2seq", parents=[reading], help="print Whisper's or T5's words and speed")
    command.set_defaults(run=run_seq2seq)
    command.add_argument("export", type=Path, help="a folder that optimum-cli exported")
    command.add_argument("--checkpoint", required=True, metavar="HUB_ID", help="the model that it was exported from")
    command.add_argument("--int8", type=Path, metavar="FOLDER", help="a folder quantized already")
    command.add_argument("--in-float", type=at_least(0), default=20, metavar="N", help="samples in FP32 (default 20)")
    command.add_argument("--out", type=Path, default=Path(__file__).parent / "out", help="keeps samples and the peer")


def main() -> None:
    args = parser().parse_args()
    # The exporters and the peers' quantizers warn at length about ordinary models.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    try:
        args.run(args)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
