"""Unsaved work, kept on the user's machine until it is saved or discarded."""

import secrets
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ..data.lineage import Revision, digests
from ..data.work import Work, decisions_of
from ..errors import EdgeMRFError, FileError
from . import work_file
from .local_state import state_file


class Autosave:
    """One editor's file. It holds a lock for as long as it lives, so no other deletes it."""

    def __init__(self, images_digest: str) -> None:
        self.path = _folder(images_digest) / f"{secrets.token_hex(6)}{work_file.SUFFIX}"
        self._lock = _lock_of(self.path)

    def keep(self, work: Work) -> None:
        """Autosave."""
        inherited = digests(work.lineage.saved)
        withdrawn = inherited - digests(decisions_of(work))
        try:
            if not self._lock.is_locked:
                self._lock.acquire()
        except OSError as error:
            raise FileError(self.path, "cannot be written", str(error.strerror)) from error
        work_file.write(self.path, work, Revision("", tuple(withdrawn), tuple(inherited)))

    def clear(self) -> None:
        """Forget it."""
        self._lock.release()
        discard(self.path)


def left_behind(images_digest: str) -> list[tuple[Path, float, Work]]:
    """Every autosave of some images with its time, newest first."""
    found = []
    for path in _folder(images_digest).glob(f"*{work_file.SUFFIX}"):
        with suppress(OSError, EdgeMRFError):
            found.append((path, path.stat().st_mtime, work_file.read(path)))
    return sorted(found, key=lambda each: -each[1])


def discard(path: Path) -> None:
    """Delete an autosave, unless its editor is still open."""
    with suppress(OSError):
        if path.with_suffix(".lock").exists():
            with _lock_of(path):
                pass
        path.unlink(missing_ok=True)
        path.with_suffix(".lock").unlink(missing_ok=True)


def forget_saved(work: Work) -> None:
    """Delete the autosaves that hold nothing but what was just saved."""
    saved = digests(decisions_of(work))
    for path, _, unsaved in left_behind(work.images_digest):
        withdrawn = unsaved.lineage.revision.withdrawn
        if digests(decisions_of(unsaved)) <= saved and saved.isdisjoint(withdrawn):
            with suppress(OSError):
                path.unlink()


def _folder(images_digest: str) -> Path:
    return state_file("unsaved", images_digest, "")


def _lock_of(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), timeout=0, thread_local=False)
