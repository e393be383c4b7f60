"""Segment many studies, on this machine's cores or on a dask cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..arrays import PathLike
from ..data.edits import Edits
from ..data.model import Model, Theta
from ..errors import EdgeMRFError
from ..io.atomic import writing
from ..io.exports import USUAL
from ..io.model_file import SHIPPED, load_model
from ..io.results_folder import ResultsFolder, Row
from ..segmentation import Center, Progress, clicks_at
from .job import Job, Settings
from .listing import list_studies


@dataclass(frozen=True)
class Cohort:
    """What a run did.

    Attributes
    ----------
    rows : the lines of `summary.csv` for the studies of this run
    failures : why each failed study failed, in full
    skipped : how many were done already
    """

    rows: list[Row]
    failures: list[str]
    skipped: int


def segment_cohort(
    paths: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    model: Model | PathLike = "default",
    theta: Theta | None = None,
    center: Center | None = None,
    series: str | None = None,
    spacing: Sequence[float] | None = None,
    formats: Iterable[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Cohort:
    """Segment studies into a results folder. A second run does only what has changed.

    Parameters
    ----------
    paths : studies, folders of them, or CSV lists
    model, theta, center : as for `segment`
    series, spacing : as for `open_study`
    formats : outputs besides the usual four, as for `export`
    workers : the number of processes; by default, one a core
    scheduler : the address of a dask.distributed scheduler whose workers see the same paths
    """
    folder, loaded = ResultsFolder(output), load_model(model)
    paths = [Path(paths)] if isinstance(paths, str | Path) else list(paths)  # type: ignore[arg-type]
    entries = [replace(e, series=e.series or series) for e in list_studies(paths, folder.path)]
    if not entries:
        raise EdgeMRFError("The list names no studies.")
    if center is not None and len(entries) > 1:
        raise EdgeMRFError(f"A centre belongs to one study, but there are {len(entries)}.")
    settings = Settings(
        str(model) if model in SHIPPED else loaded,
        loaded.overridden(theta),
        Edits(clicks=() if center is None else clicks_at(center)),
        None if spacing is None else tuple(spacing),
        (*USUAL, *formats),
    )
    records = folder.assign(entries)
    jobs = [Job(*pair, settings, folder) for pair in zip(entries, records, strict=True)]
    jobs = [job for job in jobs if not job.is_done()]
    with writing(folder.path / ".records" / "format") as draft:
        draft.write_text("1\n")

    failures = []
    try:
        if len(jobs) == 1 and not scheduler:
            failures.append(jobs[0].run(progress))
        elif jobs:
            outcomes = _on_cluster(jobs, scheduler) if scheduler else _on_cores(jobs, workers)
            for done, (job, outcome) in enumerate(outcomes, 1):
                try:
                    failures.append(outcome())
                except Exception as error:  # its worker died
                    failures.append(job.fail(error))
                if progress:
                    progress(done, len(jobs))
    finally:
        rows = folder.summarize()
    ours = {record.folder for record in records}
    rows = [row for row in rows if row["folder"] in ours]
    return Cohort(rows, [reason for reason in failures if reason], len(entries) - len(jobs))


Outcomes = Iterator[tuple[Job, Callable[[], str]]]


def _run_alone(job: Job) -> str:
    """The cores are shared out between studies, so each keeps to one thread."""
    import dask

    dask.config.set(num_workers=1)
    return job.run()


def _on_cores(jobs: list[Job], workers: int | None) -> Outcomes:
    import loky

    count = min(workers or loky.cpu_count(), len(jobs))
    if count == 1:
        yield from ((job, job.run) for job in jobs)
        return
    # Unlike multiprocessing, loky does not run the user's script again in each worker.
    pool = loky.ProcessPoolExecutor(count, timeout=10, env={"OPENBLAS_NUM_THREADS": "1"})
    try:
        futures = {pool.submit(_run_alone, job): job for job in jobs}
        yield from ((futures[future], future.result) for future in as_completed(futures))
    finally:
        pool.shutdown(kill_workers=True)


def _on_cluster(jobs: list[Job], scheduler: str) -> Outcomes:
    try:
        import distributed
    except ImportError:
        raise EdgeMRFError("--scheduler needs the cluster extra of napari-edgemrf.") from None
    try:
        client: Any = distributed.Client(scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EdgeMRFError(f"No dask scheduler answers at {scheduler}: {error}") from error
    with client:
        futures = {client.submit(_run_alone, job, pure=False): job for job in jobs}
        for future in distributed.as_completed(list(futures), loop=client.loop):
            yield futures.pop(future), future.result
            # Or the loss of its worker would have the study computed again.
            future.release()
