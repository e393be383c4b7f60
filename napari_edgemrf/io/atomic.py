"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..arrays import PathLike
from ..errors import FileError

DRAFTS = ".writing-"


@contextmanager
def writing(path: PathLike) -> Iterator[Path]:
    """Give a draft file or folder to write, which replaces `path` once it is safely on disk."""
    path = Path(path)
    # Inside another draft, leave the complaint to the one that knows the real name.
    nested = any(part.startswith(DRAFTS) for part in path.parts)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _draft_folder(path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            if draft.is_dir():
                _clear_like(path, draft)
            else:
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        if nested:
            raise
        raise FileError(path, "cannot be written", error.strerror or str(error)) from error


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    # On Windows, files made in one of tempfile's folders stay private to their writer.
    (folder := parent / f"{DRAFTS}{secrets.token_hex(4)}").mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _clear_like(folder: Path, draft: Path) -> None:
    """Make way for a draft folder, deleting nothing but an earlier export of the same kind."""
    kinds = {(file.name[:6], file.suffix) for file in draft.iterdir()}
    earlier = list(folder.glob("*"))
    if all((file.name[:6], file.suffix) in kinds for file in earlier):
        for file in earlier:
            file.unlink()
        with suppress(FileNotFoundError):
            folder.rmdir()


def write_text(path: PathLike, text: str, encoding: str = "utf-8") -> None:
    """Replace `path` with `text`."""
    with writing(path) as draft:
        draft.write_text(text, encoding=encoding, errors="replace", newline="")


@contextmanager
def locked(lock_file: Path) -> Iterator[None]:
    """Wait until no other thread or process holds a lock, which a killed one lets go of."""
    from filelock import FileLock

    lock = FileLock(lock_file, poll_interval=0.01)
    try:
        lock.acquire()
    except OSError as error:
        cause = error.strerror or str(error)
        raise FileError(lock_file.parent.parent, "cannot be written", cause) from error
    try:
        yield
    finally:
        lock.release()
