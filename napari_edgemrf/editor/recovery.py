"""Unsaved corrections, kept on the user's machine until they are saved or discarded."""

import secrets
from contextlib import suppress
from pathlib import Path

from ..data.study import Study
from ..io.local_state import state_file
from ..result import Result


class Recovery:
    """One editor's autosave. Each has its own file, so none overwrites another's."""

    def __init__(self, study: Study) -> None:
        self._study, self._name = study, f"{secrets.token_hex(6)}.edgemrf"

    @property
    def _path(self) -> Path:
        return state_file("unsaved", self._study.digest, "") / self._name

    def keep(self, result: Result) -> None:
        """Autosave."""
        result.save(self._path, overwrite=True)

    def clear(self) -> None:
        """Forget this editor's autosave."""
        with suppress(OSError):
            self._path.unlink()

    def left_behind(self) -> Path | None:
        """The newest autosave that another editor left for the same images."""
        others = [path for path in self._path.parent.glob("*.edgemrf") if path != self._path]
        return max(others, key=lambda path: path.stat().st_mtime, default=None)
