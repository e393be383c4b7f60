"""The `edgemrf` command. Nothing heavy is imported until the arguments are known to be good."""

import gc
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..errors import EdgeMRFError, one_line

MODEL_HELP = "default, sunnybrook, paper or a model file"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {one_line(message)} (see {self.prog} --help)\n")


def _weight(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise ArgumentTypeError(f"write it as NAME=NUMBER, not {text!r}") from None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"it must be a whole number, not {text!r}")
    return int(text)


def _parser() -> ArgumentParser:
    parser = _Parser("edgemrf", description="Outline both ventricles in cine cardiac MRI.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    segment = command("segment", "Segment studies into a results folder.")
    segment.add_argument(
        "paths", nargs="*", metavar="PATH", help="a study, a folder of them or a CSV list"
    )
    segment.add_argument("-o", "--output", required=True, metavar="DIR")
    segment.add_argument(
        "--workers", type=_count, metavar="N", help="processes (default: one a core)"
    )
    segment.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on this dask.distributed cluster"
    )
    segment.add_argument(
        "--also",
        action="append",
        default=[],
        choices=["images", "figure", "movie", "csv", "sunnybrook", "dicom-seg"],
        help="write this format too; may be repeated",
    )
    segment.add_argument(
        "--papillary",
        choices=["cavity", "mass"],
        default="cavity",
        help="what papillary muscles and trabeculae count as (default: cavity)",
    )

    view = command("view", "Open napari with the workbench.")
    view.add_argument(
        "path", nargs="?", metavar="PATH", help="a study, saved work or a results folder"
    )
    view.add_argument(
        "--images", metavar="PATH", help="the images of saved work, if they have moved"
    )

    evaluate = command("evaluate", "Score a model on a folder in Sunnybrook, ACDC or York layout.")
    evaluate.add_argument("folder")
    evaluate.add_argument("--json", metavar="FILE", help="also write every study's scores")

    for each in (segment, view, evaluate):
        each.add_argument("--model", default="default", help=MODEL_HELP)
    for each in (segment, evaluate):
        each.add_argument(
            "--theta",
            action="append",
            default=[],
            type=_weight,
            metavar="NAME=NUMBER",
            help="replace one of the model's weights; may be repeated",
        )
    segment.add_argument(
        "--center",
        action="append",
        nargs=3,
        type=float,
        metavar=("Z", "ROW", "COL"),
        help="a point in the cavity on frame 0; may be repeated",
    )
    for each in (segment, view):
        each.add_argument("--sample", action="store_true", help="take the generated sample")
        each.add_argument("--series", help="the DICOM series to take, if there are several stacks")
        each.add_argument(
            "--spacing",
            nargs=3,
            type=float,
            metavar=("SLICE", "ROW", "COL"),
            help="in mm, in place of what the file says",
        )

    train = command(
        "train", "Train a model on a labelled folder, or on a results folder's accepted studies."
    )
    train.add_argument("folder")
    train.add_argument("-o", "--output", required=True, help="the model file to write")
    origin = train.add_mutually_exclusive_group()
    origin.add_argument("--model", default="default", help=f"the model to start from: {MODEL_HELP}")
    origin.add_argument("--from-nothing", action="store_true", help="train new networks")
    origin.add_argument(
        "--shipped",
        action="store_true",
        help="rebuild all the shipped models from FOLDER/{acdc,sunnybrook}/train into a folder",
    )
    train.add_argument("--steps", type=_count, help="of gradient descent; 0 fits only the weights")
    train.add_argument("--iterations", type=_count, default=120, help="of the random search")
    train.add_argument("--seed", type=_count, default=0)

    train.add_argument(
        "--force", action="store_true", help="write the model even if it is worse than its start"
    )

    compare = command(
        "compare", "Agreement between two results folders, or with a labelled folder."
    )
    compare.add_argument("first")
    compare.add_argument("second")
    compare.add_argument(
        "-o",
        "--output",
        default="bland-altman.png",
        help="the plot to write; a .csv and a .html go beside it",
    )
    return parser


def run() -> NoReturn:
    """The program. Its many imports make no garbage, and sifting them takes a tenth of a run."""
    gc.set_threshold(200_000)
    # Our matrices are small, and BLAS's waiting threads would take cores from the slices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status: 1 if anything failed, 2 for bad arguments."""
    arguments = _parser().parse_args(argv)
    try:
        from . import commands

        return int(getattr(commands, arguments.command)(arguments) or 0)
    except (EdgeMRFError, OSError) as error:
        print(f"edgemrf: {one_line(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
