"""The `.edgemrf` file: a zip of `work.json` and plain `.npy` arrays (docs/formats.md)."""

import json
import math
import zipfile
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from ..arrays import Array, PathLike
from ..data.acquisition import Acquisition
from ..data.edits import Edits
from ..data.lineage import Revision
from ..data.model import complete
from ..data.structures import StructureName
from ..data.work import Contours, Orientation, Provenance, Work, decisions_of
from ..errors import EdgeMRFError, reading
from . import migrations
from .atomic import writing

SUFFIX = ".edgemrf"
MAX_DESCRIPTION_BYTES = 256 * 2**20
MAX_POINTS = 1024


@dataclass(frozen=True)
class _Description:
    """What `work.json` holds: all but the arrays."""

    structures: tuple[StructureName, ...]
    has_papillary: bool
    has_tissue: bool
    signs: tuple[str, ...]
    revision: Revision
    acquisition: Acquisition
    provenance: Provenance
    edits: Edits
    orientation: Orientation | None
    findings: tuple[str, ...]
    lags: tuple[int, ...]
    images_digest: str


def write(path: PathLike, work: Work, revision: Revision) -> None:
    """Write the file, whole or not at all, over whatever is there."""
    facts: Any = {spec.name: getattr(work, spec.name) for spec in fields(_Description)[5:]}
    optional = {"papillary_pixels": work.papillary_pixels, "tissue": work.tissue}
    has_papillary, has_tissue = (array is not None for array in optional.values())
    description = _Description(
        tuple(work.contours), has_papillary, has_tissue, tuple(work.signs), revision, **facts
    )
    arrays = {"centers": work.centers} | {f"signs/{k}": sign for k, sign in work.signs.items()}
    arrays |= {name: array for name, array in optional.items() if array is not None}
    for name, found in work.contours.items():
        arrays |= {f"{name}/{spec.name}": getattr(found, spec.name) for spec in fields(found)}
    with writing(path) as draft, zipfile.ZipFile(draft, "w") as file:
        # A bare ZipInfo carries no date.
        text = json.dumps({"format": migrations.FORMAT, **asdict(description)})
        file.writestr(zipfile.ZipInfo("work.json"), text)
        for name, array in arrays.items():
            with file.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: PathLike) -> Work:
    """Read and check the file, in any released format."""
    with reading(path, "saved work"), zipfile.ZipFile(path) as file:
        if file.getinfo("work.json").file_size > MAX_DESCRIPTION_BYTES:
            raise ValueError(f"its description claims over {MAX_DESCRIPTION_BYTES >> 20} MiB")
        facts, array = migrations.work(
            json.loads(file.read("work.json")), lambda name, shape: _array(file, name, shape)
        )
        known: _Description = _parser().validate_python(facts)
        known.edits.check(known.acquisition.shape)
        complete(known.provenance.theta)
        if "endo" not in known.structures:
            raise ValueError("it holds no endocardium")
        if len(known.lags) not in (0, known.acquisition.shape[1]):
            raise ValueError("its lags do not fit its slices")
        images = known.acquisition.shape[:2]
        found = {
            name: Contours(
                array(f"{name}/outlines", (*images, None, 2)),
                array(f"{name}/share", images),
                array(f"{name}/confidence", images),
                array(f"{name}/share_error", images),
                array(f"{name}/area_error", images),
            )
            for name in known.structures
        }
        work = Work(
            found,
            array("centers", (*images, 2)),
            known.acquisition,
            known.provenance,
            known.edits,
            known.orientation,
            known.findings,
            _pixels(file, known.acquisition.shape) if known.has_papillary else None,
            {name: array(f"signs/{name}", images) for name in known.signs},
            known.lags,
            saved_digest=known.images_digest,
            tissue=array("tissue", (*images, 3, None, 2)) if known.has_tissue else None,
        )
    work.lineage.note(known.revision, decisions_of(work), work.step)
    return work


def is_same(first: Path, second: Path) -> bool:
    """Whether two files hold the same work.

    The tracks follow from the rest, and their last bits vary with the number of threads.
    """

    def members(path: Path) -> dict[str, bytes]:
        with zipfile.ZipFile(path) as file:
            return {name: file.read(name) for name in file.namelist() if name != "tissue.npy"}

    with suppress(EdgeMRFError), reading(first, "saved work"):
        return first.stat().st_size == second.stat().st_size and members(first) == members(second)
    return False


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


def _pixels(file: zipfile.ZipFile, shape: tuple[int, ...]) -> Array:
    if file.getinfo("papillary_pixels.npy").file_size > math.prod(shape) + 1024:
        raise ValueError("it claims more papillary muscle than the images could hold")
    with file.open("papillary_pixels.npy") as member:
        pixels = np.lib.format.read_array(member, allow_pickle=False).reshape(-1, len(shape))
    np.ravel_multi_index(tuple(pixels.T), shape)  # refuses a pixel outside the images
    return np.asarray(pixels)


@cache
def _parser() -> Any:
    return TypeAdapter(_Description)
