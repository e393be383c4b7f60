"""A result as files for people and for other programs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ...arrays import PathLike
from ...errors import EdgeMRFError
from ..atomic import writing
from .dicom_seg import write_dicom_seg
from .labels import write_images, write_labels
from .report import write_figure, write_movie, write_report
from .tables import write_contours_csv, write_indices, write_slices, write_sunnybrook

if TYPE_CHECKING:
    from ...result import Result

WORK = "work.edgemrf"
DERIVED: dict[str, tuple[str, Callable[[Result, Path], None]]] = {
    "labels": ("labels.nii.gz", write_labels),
    "indices": ("indices.json", write_indices),
    "report": ("report.html", write_report),
    "slices": ("slices.csv", write_slices),
    "figure": ("overview.png", write_figure),
    "movie": ("overview.gif", write_movie),
    "images": ("images.nii.gz", write_images),
    "csv": ("contours.csv", write_contours_csv),
    "sunnybrook": ("contours-auto", write_sunnybrook),
    "dicom-seg": ("dicom-seg", write_dicom_seg),
}
"""By format, the file and the writer of each output that follows from the saved work."""
FILES = {"work": WORK} | {name: file for name, (file, _) in DERIVED.items()}
USUAL = ("work", "labels", "indices", "report")
IN_EVERY_FOLDER = (*USUAL, "slices")


def known_formats(formats: str | Iterable[str]) -> list[str]:
    """Each of some formats once, or an error for one that there is not."""
    formats = [formats] if isinstance(formats, str) else list(dict.fromkeys(formats))
    if unknown := set(formats) - set(FILES):
        raise EdgeMRFError(f"There is no format {unknown.pop()!r}; use {', '.join(FILES)}.")
    return formats


@contextmanager
def drafting(result: Result, folder: Path, formats: Iterable[str]) -> Iterator[None]:
    """Draft the derived ones among `formats`. They appear together, if the block raises nothing."""
    with ExitStack() as drafts:
        for file, write in (DERIVED[name] for name in formats if name in DERIVED):
            write(result, drafts.enter_context(writing(folder / file)))
        yield


def export_as(result: Result, name: str, path: PathLike) -> None:
    """Write one of `DERIVED` to a path of the user's choice."""
    with writing(path) as draft:
        DERIVED[name][1](result, draft)
