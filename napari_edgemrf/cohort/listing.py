"""From what the user named (studies, folders of them, CSV lists) to one entry a study."""

import csv
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ..arrays import PathLike
from ..errors import EdgeMRFError, reading
from ..io.readers import is_study_file, study_name

MAX_DEPTH = 8
_COLUMNS = {"path": "path", "pseudonym": "name", "series": "series"} | {
    f"{name}{unit}": f"{name}_{suffix}"
    for name, suffix in [("height", "cm"), ("weight", "kg")]
    for unit in ("", suffix)
}


@dataclass(frozen=True)
class Entry:
    """One study to segment, under the name that the user gave it, and its list or folder."""

    path: Path
    name: str
    series: str | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    listed_in: Path | None = field(default=None, compare=False)


def list_studies(paths: Iterable[PathLike], ignored: Path) -> list[Entry]:
    """The studies that `paths` name, each once, leaving out the folder `ignored`."""
    entries: list[Entry] = []
    for path in (Path(path).expanduser() for path in paths):
        if path.suffix.lower() == ".csv":
            named = list(_read_list(path))
        else:
            found = _studies_in(path, ignored.resolve(), MAX_DEPTH)
            named = [Entry(study.absolute(), study_name(study)) for study in found]
        entries += [e if e.path == path.absolute() else replace(e, listed_in=path) for e in named]
    return list(dict.fromkeys(entries))


def enclosing_study(file: Path) -> Path:
    """The study that a file is, or is a part of: its ACDC folder, or its DICOM exam's folder."""
    if (file.parent / "Info.cfg").exists():
        return file.parent
    if not (exam := _exam([file])):
        return file
    # With a series a slice, the rest of the stack lies in the folders beside this one.
    folders = (folder for folder in file.parent.parent.iterdir() if folder.is_dir())
    exams = [
        _exam(sorted(filter(Path.is_file, folder.glob("*")))) for folder in islice(folders, 500)
    ]
    return (
        file.parent.parent if exams.count(exam) > 1 and set(exams) <= {exam, None} else file.parent
    )


def _studies_in(path: Path, ignored: Path, depth: int) -> list[Path]:
    """A folder is one study if it is ACDC's, or holds one DICOM exam; otherwise look inside."""
    if not depth or not path.is_dir() or is_study_file(path) or any(path.glob("Info.cfg")):
        return [path]
    try:
        children = sorted(
            child for child in path.iterdir() if not child.name.startswith((".", "__"))
        )
    except OSError:
        return [path]
    files = [child for child in children if is_study_file(child)]
    folders = [c for c in children if c.is_dir() and c not in files and c.resolve() != ignored]
    patients = {re.sub(r"_(frame\d+|4d)\.nii.*", "", file.name) for file in files}
    if len(patients) == 1 and not folders:
        return [path]
    if _exam([child for child in children if child.is_file()]):
        return [path]
    kinds = [set(_kinds(folder)) for folder in folders]
    exams = set().union(*kinds) - {"file", "damaged"}
    holders = sum(bool(kind & exams) for kind in kinds)
    if len(exams) == 1 and (holders > 1 or not (files or set().union(*kinds) - exams)):
        return [path]
    if not files and not any(kinds):
        return [path]
    # A folder with nothing in it that could be a study is not a failed one.
    studies = [folder for folder, kind in zip(folders, kinds, strict=True) if kind]
    return files + [
        found for folder in studies for found in _studies_in(folder, ignored, depth - 1)
    ]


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
    """Whose exam the first DICOM image among `files` belongs to."""
    import pydicom

    for file in islice((file for file in files if not is_study_file(file)), 30):
        try:
            with reading(file, "DICOM"), warnings.catch_warnings(action="ignore"):
                header = pydicom.dcmread(file, specific_tags=["StudyInstanceUID", "PatientID"])
                if "StudyInstanceUID" in header:
                    return f"{header.StudyInstanceUID} {header.get('PatientID')}"
        except EdgeMRFError:
            continue
    return None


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
    rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    for number, cells in enumerate(rows, start + 2):
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise EdgeMRFError(f"{path}, line {number} has more cells than the header.")
        row = {
            k: cell.strip() for k, cell in zip(columns, cells, strict=False) if k and cell.strip()
        }
        if not row or cells == titles:
            continue
        if "path" not in row or ("name" in columns and "name" not in row):
            raise EdgeMRFError(f"{path}, line {number} lacks its path or its pseudonym.")
        body: dict[str, Any] = {}
        for key in ("height_cm", "weight_kg"):
            if row.get(key, "NA").upper() not in ("NA", "N/A", "NAN", "-"):
                if not (match := re.fullmatch(rf"(\d+([.,]\d*)?)\s*({key[-2:]})?", row[key])):
                    raise EdgeMRFError(
                        f"{path}, line {number}: {key} is {row[key]!r}, not a number."
                    )
                body[key] = float(match[1].replace(",", "."))
        study = (path.parent / Path(row["path"]).expanduser()).absolute()
        yield Entry(study, row.get("name") or study_name(study), row.get("series"), **body)
