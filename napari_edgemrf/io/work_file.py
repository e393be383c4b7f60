"""The `.edgemrf` file: a zip of `work.json` and plain `.npy` arrays (docs/formats.md)."""

import json
import zipfile
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import numpy as np

from ..analysis.regional import Orientation
from ..arrays import Array
from ..data.edits import Edits
from ..data.model import checked
from ..data.study import Acquisition
from ..errors import reading
from .atomic import PathLike, writing

SUFFIX = ".edgemrf"
FORMAT = 1
MAX_RECORD_BYTES = 256 * 2**20
MAX_POINTS = 1024


@dataclass(frozen=True)
class Provenance:
    """What made a result: the model's name and digest, the weights and the package's version."""

    model: str
    model_digest: str
    theta: dict[str, float]
    version: str


@dataclass(frozen=True)
class Record:
    """All of a result but its arrays."""

    acquisition: Acquisition
    provenance: Provenance
    edits: Edits
    orientation: Orientation | None
    findings: tuple[str, ...]
    images_digest: str


def write(path: PathLike, record: Record, arrays: dict[str, Array]) -> None:
    """Write the file atomically."""
    with writing(path) as draft, zipfile.ZipFile(draft, "w") as file:
        # A bare ZipInfo carries no date.
        file.writestr(
            zipfile.ZipInfo("work.json"), json.dumps({"format": FORMAT, **asdict(record)})
        )
        for name, array in arrays.items():
            with file.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: PathLike) -> tuple[Record, dict[str, Array]]:
    """Read and check the file."""
    with reading(path, "saved work"), zipfile.ZipFile(path) as file:
        if file.getinfo("work.json").file_size > MAX_RECORD_BYTES:
            raise ValueError(f"its record claims over {MAX_RECORD_BYTES >> 20} MiB")
        facts = json.loads(file.read("work.json"))
        if (version := facts.pop("format")) != FORMAT:
            raise ValueError(f"its format is {version}; update napari-edgemrf")
        record: Record = _parser().validate_python(facts)
        record.edits.check(record.acquisition.shape)
        checked(record.provenance.theta)
        images = record.acquisition.shape[:2]
        shapes = {
            "endo": (*images, None, 2),
            "epi": (*images, None, 2),
            "wall_coverage": (2, *images),
            "confidence": images,
            "centers": (*images, 2),
        }
        return record, {name: _array(file, name, shape) for name, shape in shapes.items()}


def _array(file: zipfile.ZipFile, name: str, expected: tuple[int | None, ...]) -> Array:
    with file.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        fits = len(shape) == len(expected) and all(
            size == wanted if wanted else 3 <= size <= MAX_POINTS
            for size, wanted in zip(shape, expected, strict=True)
        )
        if not fits or dtype.kind != "f":
            raise ValueError(f"its {name} is {dtype} shaped {shape}, which does not fit the study")
        member.seek(0)
        return np.asarray(np.lib.format.read_array(member, allow_pickle=False))


@cache
def _parser() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(Record)
