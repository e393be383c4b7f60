"""A result as files for people and for other programs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from ...arrays import PathLike
from ...errors import EdgeMRFError
from ..atomic import writing
from .dicom_seg import write_dicom_seg
from .labels import write_labels
from .report import write_report
from .tables import write_contours_csv, write_indices, write_sunnybrook

if TYPE_CHECKING:
    from ...result import Result

WORK = "work.edgemrf"
FORMATS: dict[str, tuple[str, Callable[[Result, Path], None]]] = {
    "work": (WORK, Result.save),
    "labels": ("labels.nii.gz", write_labels),
    "indices": ("indices.json", write_indices),
    "report": ("report.html", write_report),
    "csv": ("contours.csv", write_contours_csv),
    "sunnybrook": ("contours-auto", write_sunnybrook),
    "dicom-seg": ("dicom-seg", write_dicom_seg),
}
USUAL = ("work", "labels", "indices", "report")


def export(
    result: Result, folder: PathLike, formats: Iterable[str] = USUAL, *, overwrite: bool = False
) -> list[Path]:
    """Write a result into `folder`, and give the paths. If one format fails, none is written.

    Parameters
    ----------
    formats : among "work", "labels", "indices", "report", "csv", "sunnybrook" and "dicom-seg"
    overwrite : replace saved work even if it holds corrections that `result` lacks
    """
    formats = [formats] if isinstance(formats, str) else list(dict.fromkeys(formats))
    if unknown := set(formats) - set(FORMATS):
        raise EdgeMRFError(f"There is no format {unknown.pop()!r}; use {', '.join(FORMATS)}.")
    if not overwrite:
        result.protect(Path(folder, WORK))
    paths = [Path(folder, FORMATS[name][0]) for name in formats]
    with ExitStack() as drafts:
        for name, path in zip(formats, paths, strict=True):
            FORMATS[name][1](result, drafts.enter_context(writing(path)))
    return paths


def export_as(result: Result, name: str, path: PathLike) -> None:
    """Write one of `FORMATS` to a path of the user's choice."""
    with writing(path) as draft:
        FORMATS[name][1](result, draft)
