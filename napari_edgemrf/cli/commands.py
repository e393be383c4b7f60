"""What each command does: one call into the library, and a few lines for the user."""

import json
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import EdgeMRFError
from ..io.atomic import write_text

SHOWN_ROWS = 20


@contextmanager
def _progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal; in a log, a line for each tenth of a long job."""
    from tqdm import tqdm

    with tqdm(desc=title, leave=False, disable=None, unit="") as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)
            if bar.disable and total >= 100 and done % (total // 10) == 0:
                print(f"{title}: {done} of {total}", flush=True)

        yield advance


def _announce_compiling() -> None:
    from ..mrf import is_compiled

    if not is_compiled():
        print("Compiling the solver, which takes about 10 s, once.", flush=True)


def segment(arguments: Namespace) -> int:
    """`edgemrf segment`."""
    from ..analysis.indices import Indices
    from ..cohort.run import segment_cohort

    if arguments.sample:
        from ..samples.studies import write_sample

        arguments.paths.append(write_sample(Path(arguments.output, "phantom.nii.gz")))
    if not arguments.paths:
        raise EdgeMRFError("Give the path of a study, a folder of them or a list; or --sample.")
    _announce_compiling()
    with _progress_bar("Segmenting") as progress:
        cohort = segment_cohort(
            arguments.paths,
            arguments.output,
            model=arguments.model,
            theta=dict(arguments.theta),
            center=arguments.center,
            papillary=arguments.papillary,
            series=arguments.series,
            spacing=arguments.spacing,
            formats=arguments.also,
            workers=arguments.workers,
            scheduler=arguments.scheduler,
            progress=progress,
        )
    for reason in cohort.failures:
        print(f"edgemrf: {reason}", file=sys.stderr)
    done = [row for row in cohort.rows if row["status"] != "failed"]
    for row in done if len(done) <= SHOWN_ROWS else []:
        headline = Indices.of_row(row).headline()
        print(f"{row['study']}: {row['status']}. {headline}. {row['message']}".strip())
    if done:
        doubted = sum(row["status"] == "check" for row in done)
        print(
            f"{len(done)} done ({cohort.skipped} of them earlier), {doubted} to check, "
            f"{len(cohort.failures)} failed. See {Path(arguments.output, 'index.html')}"
        )
    if cohort.left:
        print(f"{cohort.left} earlier studies are no longer listed, and have left the summary.")
    for warning in cohort.warnings:
        print(warning)
    return bool(cohort.failures)


def view(arguments: Namespace) -> None:
    """`edgemrf view`."""
    from .._napari.launch import run

    options = {name: getattr(arguments, name) for name in ("model", "series", "spacing", "images")}
    run(arguments.path, sample=arguments.sample, **options)


def evaluate(arguments: Namespace) -> None:
    """`edgemrf evaluate`."""
    from ..training import evaluation

    _announce_compiling()
    with _progress_bar("Evaluating") as progress:
        found = evaluation.evaluate(
            arguments.folder, arguments.model, dict(arguments.theta), progress
        )
    print(found)
    if arguments.json:
        write_text(arguments.json, json.dumps(found.studies, indent=1))


def train(arguments: Namespace) -> None:
    """`edgemrf train`. Checkpoints lie beside the output until it is written."""
    from ..training import recipes

    effort = {name: getattr(arguments, name) for name in ("steps", "iterations", "seed")}
    if arguments.shipped:
        recipes.rebuild(arguments.folder, arguments.output, **effort)
    else:
        if Path(arguments.output).is_dir():
            raise EdgeMRFError(f"{arguments.output} is a folder; give the model file to write.")
        checkpoints = os.fspath(arguments.output) + ".checkpoints"
        start = None if arguments.from_nothing else arguments.model
        model = recipes.train(
            arguments.folder, start=start, checkpoints=checkpoints, force=arguments.force, **effort
        )
        model.save(arguments.output)
        shutil.rmtree(checkpoints, ignore_errors=True)
    print(f"Wrote {arguments.output}")


def compare(arguments: Namespace) -> None:
    """`edgemrf compare`."""
    from ..cohort.compare import compare

    for name, agreement in compare(arguments.first, arguments.second, arguments.output).items():
        print(f"{name:24}{agreement}, ICC {agreement.icc:.2f}, CoV {agreement.cov_percent:.1f}%")
    print(f"Differences are second less first. Wrote {arguments.output}, and a .csv and a .html.")
