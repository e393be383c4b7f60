"""The one way by which a user's work reaches a file, from Python, napari or a notebook."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..arrays import PathLike
from . import revisions
from .atomic import locked
from .exports import FILES, WORK, drafting
from .results_folder import ResultsFolder

if TYPE_CHECKING:
    from ..result import Result


def save(result: Result, path: PathLike, formats: list[str], overwrite: bool) -> Path:
    """Write some `formats`: the work to `path`, and the others beside it. Gives the work's path.

    A study of a results folder gets all its outputs and its row renewed, in whichever folder it
    now has.
    """
    path = Path(path).expanduser()
    path = path.resolve() if path.is_symlink() else path
    if found := ResultsFolder.holding(path, result.images_digest):
        folder, record = found
        return folder.save(record, result, formats, overwrite)
    with drafting(result, path.parent, formats), locked(path.parent / revisions.VERSIONS / "lock"):
        if not overwrite:
            revisions.protect(path, result)
        if "work" in formats:
            revisions.write(path, result)
    return path


def export(result: Result, folder: PathLike, formats: list[str], overwrite: bool) -> list[Path]:
    """Write some `formats` under their usual names, and give the paths."""
    written = save(result, Path(folder, WORK), formats, overwrite).parent
    return [written / FILES[name] for name in formats]
