"""Every released format of saved work, models and results folders, read as the present one."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ..arrays import Array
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
        },
    }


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
    return facts | {"structures": _FORMAT_1_WALLS, "has_papillary": False}, array
