"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import EdgeMRFError

PathLike = str | os.PathLike[str]


@contextmanager
def writing(path: PathLike) -> Iterator[Path]:
    """Give a hidden sibling to write, which replaces `path` once it is safely on disk."""
    path = Path(path)
    # The draft keeps the ending, from which libraries choose the format.
    draft = path.with_name(f".{secrets.token_hex(4)}{''.join(path.suffixes[-2:])}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise EdgeMRFError(f"{path} cannot be written: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: PathLike, text: str, encoding: str = "utf-8") -> None:
    """Replace `path` with `text`."""
    with writing(path) as draft:
        draft.write_text(text, encoding=encoding, errors="replace", newline="")
