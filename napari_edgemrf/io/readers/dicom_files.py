"""The files of a DICOM export, in a folder or in a zip."""

import io
import os
import zipfile
from pathlib import Path
from typing import BinaryIO

from ...errors import FileError, reading

MAX_FILES = 300_000
MAX_ZIP_BYTES = 32 * 2**30
MAX_MEMBER_BYTES = 4 * 2**30

File = Path | zipfile.Path


def is_dicom(start: bytes) -> bool:
    """From a file's first 132 bytes. Old archives leave out the preamble, and start with a tag."""
    return start[128:] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00")


def open_file(file: File) -> BinaryIO:
    """A seekable stream of a file on disk or in a zip."""
    return file.open("rb") if isinstance(file, Path) else io.BytesIO(file.read_bytes())


def files_in(path: Path) -> list[File]:
    """Every file of a folder or a zip, or a lone file, in order of name."""
    files: list[File] = []
    if path.is_dir():
        visited = set()
        for folder, subfolders, names in os.walk(path, followlinks=True):
            visited.add(os.path.realpath(folder))
            subfolders[:] = [
                name for name in subfolders if os.path.realpath(Path(folder, name)) not in visited
            ]
            files += (file for name in names if (file := Path(folder, name)).is_file())
            if len(files) > MAX_FILES:
                break
    elif path.suffix.lower() == ".zip":
        with reading(path, "a zip archive"):
            root = zipfile.Path(path)
        members = [member for member in root.root.infolist() if not member.is_dir()]
        sizes = [member.file_size for member in members]
        if sum(sizes) > MAX_ZIP_BYTES or max(sizes, default=0) > MAX_MEMBER_BYTES:
            raise FileError(
                path,
                f"claims to unpack to {sum(sizes) / 2**30:.0f} GiB; the limit is "
                f"{MAX_ZIP_BYTES >> 30} GiB, and {MAX_MEMBER_BYTES >> 30} GiB a file.",
            )
        files += (zipfile.Path(root.root, member.filename) for member in members)
    else:
        files.append(path)
    if len(files) > MAX_FILES:
        raise FileError(path, f"holds more than {MAX_FILES:,} files, the limit for one study.")
    return sorted(files, key=str)
