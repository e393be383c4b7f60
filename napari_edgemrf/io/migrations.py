"""Every released format of saved work, models and results folders, read as the present one."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis.intervals import READER_SCATTER, area_error_at
from ..arrays import Array
from ..data.work import Work, fingerprint
from ..errors import EdgeMRFError
from ..geometry.planes import Plane

FORMAT = 2

Facts = dict[str, Any]
ReadArray = Callable[[str, tuple[int | None, ...]], Array]
"""Gives the array of a name, which must have a shape; None stands for a number of points."""

_FORMAT_1_WALLS = ("endo", "epi")


def work(facts: Facts, array: ReadArray) -> tuple[Facts, ReadArray]:
    """The description and the arrays of saved work."""
    return _work_from_1(facts, array) if _format_of(facts) == 1 else (facts, array)


def model(facts: Facts) -> Facts:
    """The description of a model. In format 1, all shared one grid and one calibration."""
    if _format_of(facts) > 1:
        return facts
    walls = _FORMAT_1_WALLS if facts["networks"] else _FORMAT_1_WALLS[:1]
    return facts | {
        "structures": walls,
        "grid": {"inner_mm": 2.0, "outer_mm": 90.0},
        "heart_mm": None,
        "calibration": {
            "temperature": dict.fromkeys(walls, 1.7),
            "quality": {"endo": (10.6, -2.6, -3.2)},
            "scatter": READER_SCATTER if facts["networks"] else {},
        },
    }


def record(facts: Facts, name: str, path: Path, read: Callable[[Path], Work]) -> Facts:
    """A study's record in a results folder, given the name of its file and the path of its work.

    Format 1 knew a study by its path, and a user's work only by a change in the file's bytes.
    """
    if _format_of({"format": 1} | facts) > 1:
        return {key: value for key, value in facts.items() if key != "format"}
    known = {key: facts[key] for key in ("study", "source", "review", "review_reason", "values")}
    known |= {"folder": name}
    with suppress(FileNotFoundError, EdgeMRFError):
        changed = facts["work"] not in ("", hashlib.sha256(path.read_bytes()).hexdigest()[:24])
        saved = read(path)
        known["tuned"] = (facts["corrected"] or changed) and not saved.edits
        known["accepted"] = "" if changed else fingerprint(saved)
        known["images"] = saved.images_digest
    return known


def _format_of(facts: Facts) -> int:
    if (version := facts.pop("format")) not in range(1, FORMAT + 1):
        raise ValueError(f"its format is {version}; update napari-edgemrf")
    return int(version)


def _work_from_1(facts: Facts, stored: ReadArray) -> tuple[Facts, ReadArray]:
    """Format 1 had two walls with one confidence, and placed slices by their shifts."""

    def array(name: str, shape: tuple[int | None, ...]) -> Array:
        structure, _, part = name.partition("/")
        if part == "share_error":
            return np.zeros_like(stored("confidence", shape))
        if part == "area_error":
            return area_error_at(stored("confidence", shape))
        if part == "share":
            return stored("wall_coverage", (2, *shape))[_FORMAT_1_WALLS.index(structure)]
        return stored(part if part == "confidence" else structure, shape)

    known = facts["acquisition"]
    if (shifts := known.pop("shifts_px")) and known["affine"]:
        depths = np.divide(known["positions_mm"], known["spacing"][0])
        even = [Plane.of_slice(np.array(known["affine"]), depth) for depth in depths]
        known["planes"] = [
            asdict(replace(plane, origin=plane.to_patient(np.array(shift)).tolist()))
            for plane, shift in zip(even, shifts, strict=True)
        ]
    if known["positions_mm"]:  # only DICOM had these, and its instance numbers were not kept
        known["instances"] = [[None] * known["shape"][0]] * known["shape"][1]
    new = {"has_papillary": False, "has_tissue": False, "signs": (), "lags": (), "revision": {}}
    return facts | new | {"structures": _FORMAT_1_WALLS}, array
