"""From what the user named (studies, folders of them, CSV lists) to one entry a study."""

import csv
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ..arrays import PathLike
from ..errors import EdgeMRFError, one_line, reading
from ..io.readers import holds_dicom, is_study_file, study_name
from ..io.readers.nifti_folders import is_nifti, nifti_studies
from ..io.summary import COLUMNS

MAX_DEPTH = 8
_COLUMNS = {"path": "path", "pseudonym": "name", "series": "series"} | {
    f"{name}{unit}": f"{name}_{suffix}"
    for name, suffix in [("height", "cm"), ("weight", "kg")]
    for unit in ("", suffix)
}
_IDENTIFYING = re.compile(
    r"name|birth|date|accession|address|phone|mail|file|folder|initials|patient|hospital n"
    r"|\b(dob|mrn|ssn|nhs|u?id|pid|no|nr|number|zip|postcode|comments?|notes?)\b",
    re.I,
)


@dataclass(frozen=True)
class Entry:
    """One study to segment, under the name that the user gave it, and its list or folder."""

    path: Path
    name: str
    series: str | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    own: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    parts: tuple[Path, ...] = field(default=(), compare=False)
    listed_in: Path | None = field(default=None, compare=False)


def list_studies(paths: Iterable[PathLike], ignored: Path) -> list[Entry]:
    """The studies that `paths` name, each once, leaving out the folder `ignored`."""
    entries: list[Entry] = []
    for path in (Path(path).expanduser() for path in paths):
        if path.suffix.lower() == ".csv":
            named = list(_read_list(path))
        else:
            named = _studies_in(path, ignored.resolve(), MAX_DEPTH)
        entries += [
            e if e.path == path.absolute() and not e.parts else replace(e, listed_in=path)
            for e in named
        ]
    return list(dict.fromkeys(entries))


def enclosing_study(file: Path) -> Path:
    """The study that a file is, or is a part of: its ACDC folder, or its DICOM exam's folder."""
    if (file.parent / "Info.cfg").exists():
        return file.parent
    beside = sorted(filter(Path.is_file, file.parent.iterdir()))
    if not holds_dicom(file) or not (exam := _exam([file, *set(beside[:3]) - {file}])):
        return file
    # With a series a slice, the rest of the stack lies in the folders beside this one.
    folders = (folder for folder in file.parent.parent.iterdir() if folder.is_dir())
    exams = [
        _exam(sorted(filter(Path.is_file, folder.glob("*")))) for folder in islice(folders, 500)
    ]
    return (
        file.parent.parent if exams.count(exam) > 1 and set(exams) <= {exam, None} else file.parent
    )


def _studies_in(path: Path, ignored: Path, depth: int) -> list[Entry]:
    """A folder is one study if it holds one, as files or as a DICOM exam; else look inside."""
    whole = [Entry(path.absolute(), study_name(path))]
    if not depth or not path.is_dir() or is_study_file(path) or any(path.glob("Info.cfg")):
        return whole
    try:
        children = sorted(c for c in path.iterdir() if not c.name.startswith((".", "__")))
    except OSError:
        return whole
    if _exam([child for child in children if child.is_file()]):
        return whole
    own = _in_files(path, children)
    folders = [
        c for c in children if c.is_dir() and not is_study_file(c) and c.resolve() != ignored
    ]
    kinds = [set(_kinds(folder)) for folder in folders]
    exams = set().union(*kinds) - {"file", "damaged"}
    holders = sum(bool(kind & exams) for kind in kinds)
    if len(exams) == 1 and (holders > 1 or not (own or set().union(*kinds) - exams)):
        return whole
    if len(own) <= 1 and not any(kinds):
        return whole
    # A folder with nothing in it that could be a study is not a failed one.
    studies = [folder for folder, kind in zip(folders, kinds, strict=True) if kind]
    return own + [found for folder in studies for found in _studies_in(folder, ignored, depth - 1)]


def _in_files(folder: Path, children: list[Path]) -> list[Entry]:
    """The studies that are files of a folder. One of several files is a `series` of the folder."""
    single = [child for child in children if is_study_file(child) and not is_nifti(child)]
    split = []
    for name, parts in nifti_studies(children).items():
        if len(parts) == 1:
            single += parts
        else:
            split.append(Entry(folder.absolute(), name, name, parts=tuple(parts)))
    return [Entry(file.absolute(), study_name(file)) for file in sorted(single)] + split


def _kinds(folder: Path) -> Iterator[str]:
    """For each folder under `folder`: its exam, or "file" or "damaged" if it has such things."""
    for parent, subfolders, names in os.walk(folder):
        files = [Path(parent, name) for name in sorted(names)]
        if exam := _exam(files):
            yield exam
        elif any(is_study_file(Path(name)) for name in names + subfolders):
            subfolders[:] = [name for name in subfolders if not is_study_file(Path(name))]
            yield "file"
        elif any(file.suffix.lower() in (".dcm", ".ima") for file in files):
            yield "damaged"


def _exam(files: list[Path]) -> str | None:
    """Whose exam the first DICOM images among `files` belong to."""
    import pydicom

    tags, found = ["StudyInstanceUID", "PatientID"], []
    for file in islice((file for file in files if not is_study_file(file)), 30):
        with (
            suppress(EdgeMRFError),
            reading(file, "DICOM"),
            warnings.catch_warnings(action="ignore"),
        ):
            if holds_dicom(file):
                header = pydicom.dcmread(
                    file, specific_tags=tags, force=True, stop_before_pixels=True
                )
                if "StudyInstanceUID" in header:
                    found.append([str(header.get(tag)) for tag in tags])
        if len(found) == 3:
            break
    # An anonymiser may have given each file an exam of its own.
    is_shared = len({exam for exam, _ in found}) < 3
    return " ".join(found[0] if is_shared else found[0][1:]) if found else None


def _own_title(title: str) -> str:
    """What a column of the user's is called in the summary; nothing if it may identify patients."""
    title = one_line(title)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", title)
    if _IDENTIFYING.search(words):
        return ""
    return f"list_{title}" if title.casefold() in COLUMNS else title


def _read_list(path: Path) -> Iterator[Entry]:
    with reading(path, "a CSV list in UTF-8"):
        lines = path.read_text("utf-8-sig").splitlines()
    for start, line in enumerate(lines):  # noqa: B007
        delimiter = next((mark for mark in ";\t" if mark in line), ",")
        titles = next(csv.reader([line], delimiter=delimiter), [])
        columns = [_COLUMNS.get(re.sub(r"[\W_]", "", title.lower())) for title in titles]
        if "path" in columns:
            break
    else:
        raise EdgeMRFError(f"{path} needs a header with a column named path.")
    for title, column in zip(titles, columns, strict=True):
        if column and columns.count(column) > 1:
            raise EdgeMRFError(f"{path} has two columns for {title.strip()}.")
        if not column and re.search("height|weight|pseud", title, re.I):
            raise EdgeMRFError(
                f"{path} has a column {title.strip()!r}. Name it pseudonym, height_cm or weight_kg."
            )
    own = [
        "" if column else _own_title(title) for title, column in zip(titles, columns, strict=True)
    ]
    rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    empty = True
    for number, cells in enumerate(rows, start + 2):
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise EdgeMRFError(f"{path}, line {number} has more cells than the header.")
        row = {
            k: cell.strip() for k, cell in zip(columns, cells, strict=False) if k and cell.strip()
        }
        if not row or cells == titles:
            continue
        empty = False
        if "path" not in row or ("name" in columns and "name" not in row):
            raise EdgeMRFError(f"{path}, line {number} lacks its path or its pseudonym.")
        body: dict[str, Any] = {}
        for key in ("height_cm", "weight_kg"):
            if row.get(key, "NA").upper() not in ("NA", "N/A", "NAN", "-"):
                if not (
                    match := re.fullmatch(
                        rf"(\d+([.,]\d*)?([eE][+-]?\d+)?)\s*({key[-2:]})?", row[key]
                    )
                ):
                    raise EdgeMRFError(
                        f"{path}, line {number}: {key} is {row[key]!r}, not a number."
                    )
                body[key] = float(match[1].replace(",", "."))
        study = (path.parent / Path(row["path"]).expanduser()).absolute()
        series = re.sub(r"^(\d+)\.0+$", r"\1", row.get("series", "")) or None
        given = {title: one_line(cell) for title, cell in zip(own, cells, strict=False) if title}
        # Under a pseudonym, a cell that repeats a part of the path would give the patient away.
        hidden = (
            {part.casefold() for part in (study.name, study_name(study), row["path"])}
            if "name" in row
            else set()
        )
        facts = tuple(
            (title, cell * (cell.casefold() not in hidden)) for title, cell in given.items()
        )
        yield Entry(study, row.get("name") or study_name(study), series, own=facts, **body)
    if empty:
        raise EdgeMRFError(f"{path} has a header but no rows.")
