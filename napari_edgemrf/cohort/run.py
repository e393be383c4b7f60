"""Segment many studies, on this machine's cores or on a dask cluster."""

import os
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from ..arrays import PathLike
from ..data.acquisition import Spacing
from ..data.checking import Many, checking_arguments
from ..data.edits import Edits, Papillary
from ..data.model import Model, Theta
from ..errors import EdgeMRFError
from ..io.exports import IN_EVERY_FOLDER, known_formats
from ..io.model_file import SHIPPED, load_model
from ..io.records import Row
from ..io.results_folder import ResultsFolder
from ..io.summary import mixed_methods
from ..segmentation import Progress, clicks_at
from .job import Job, Settings, images_digest
from .listing import Entry, list_studies
from .matching import assign
from .workers import Workers, in_this_process, on_cluster, on_cores


@dataclass(frozen=True)
class Cohort:
    """What a run did.

    Attributes
    ----------
    rows : the lines of `summary.csv` for the studies of this run
    failures : why each failed study failed, in full
    skipped : how many were done already
    left : how many earlier studies are no longer listed, and have left the summary
    warnings : each way in which the summary's rows were not made alike
    """

    rows: list[Row]
    failures: list[str]
    skipped: int
    left: int
    warnings: list[str]


@checking_arguments
def segment_cohort(
    paths: PathLike | Many[PathLike],
    output: PathLike,
    *,
    model: Model | PathLike = "default",
    theta: Theta | None = None,
    center: Any = None,
    papillary: Papillary = "cavity",
    series: str | int | None = None,
    spacing: Spacing | None = None,
    formats: str | Many[str] = (),
    workers: NonNegativeInt | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Cohort:
    """Segment studies into a results folder. A second run does only what has changed.

    Parameters
    ----------
    paths : studies, folders of them, or CSV lists
    model, theta, center, papillary : as for `segment`
    series, spacing : as for `open_study`
    formats : outputs besides the usual ones, as for `export`
    workers : the number of processes; by default, one a core
    scheduler : the address of a dask.distributed scheduler whose workers see the same paths

    Examples
    --------
    >>> em.segment_cohort("scans", "results").failures
    """
    folder, loaded = ResultsFolder(output), load_model(model)
    named = [paths] if isinstance(paths, str | os.PathLike) else paths
    sources = [Path(path).expanduser() for path in named]
    entries = list_studies(sources, folder.path)
    if series is not None:
        entries = [replace(entry, series=entry.series or str(series)) for entry in entries]
    if not entries:
        raise EdgeMRFError("The list names no studies.")
    if center is not None and len(entries) > 1:
        raise EdgeMRFError(f"A centre belongs to one study, but there are {len(entries)}.")
    settings = Settings(
        str(model) if model in SHIPPED else loaded,
        loaded.overridden(theta),
        Edits(clicks=() if center is None else clicks_at(center)),
        spacing,
        papillary,
        (*IN_EVERY_FOLDER, *known_formats(formats)),
    )
    alone = len(entries) == 1 and not scheduler
    with _workers(alone, workers, scheduler) as each:
        studies, left = assign(folder, sources, entries, partial(_images_digests, each))
        jobs = [Job(s.entry, s.files, s.record, settings, folder) for s in studies if s.record]
        waiting = [job for job in jobs if not job.is_done()]
        tasks = [partial(job.run, progress if alone else None) for job in waiting]
        failures = []
        try:
            for done, (place, outcome) in enumerate(each(tasks), 1):
                try:
                    failures.append(outcome())
                except Exception as error:
                    failures.append(waiting[place].fail(error))
                if progress and not alone:
                    progress(done, len(waiting))
        finally:
            rows = folder.summarize()
    ours = {job.record.folder for job in jobs}
    return Cohort(
        [row for row in rows if row["folder"] in ours],
        [reason for reason in failures if reason],
        len(jobs) - len(waiting),
        left,
        mixed_methods(rows),
    )


def _workers(
    alone: bool, count: int | None, scheduler: str | None
) -> AbstractContextManager[Workers]:
    if alone:
        return nullcontext(in_this_process)
    return on_cluster(scheduler) if scheduler else on_cores(count)


def _images_digests(each: Workers, entries: list[Entry]) -> list[str]:
    digests = [""] * len(entries)
    for place, outcome in each([partial(images_digest, entry) for entry in entries]):
        with suppress(Exception):  # the study's own job will meet it again, and record it
            digests[place] = outcome()
    return digests
