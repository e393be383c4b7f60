"""Indices and contours as text."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ... import contours
from ...analysis.volumes import area_px, slab_thickness
from ...arrays import Array
from ...data.structures import legend
from ...data.work import in_step, is_corrected

if TYPE_CHECKING:
    from ...result import Result

_PROVENANCE = ("model", "model_digest", "theta", "version")
SUNNYBROOK_LETTERS = {"endo": "i", "epi": "o"}


def write_indices(result: Result, path: Path) -> None:
    """Write every index as JSON, with null for what is unknown, and what made them."""

    def listed(values: Array | None) -> object:
        return None if values is None else np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]

    indices, segments, strain = result.indices(), result.segments(), result.strain()
    facts = {
        **indices.scalars(),
        "status": result.status,
        "notes": result.notes,
        "confidence": result.overall_confidence,
        "edited": is_corrected(result),
        "volume_ml": listed(indices.volume_ml),
        "rv_volume_ml": listed(indices.rv_volume_ml),
        "area_mm2": listed(indices.area_mm2),
        "coverage": listed(result.coverage["endo"]),
        "rv_coverage": listed(result.coverage["rv"]),
        "shortening_percent": {wall: listed(curve) for wall, curve in result.shortening().items()},
        "segments": segments
        and {
            "names": segments.names,
            "ed_thickness_mm": listed(segments.ed_thickness_mm),
            "es_thickness_mm": listed(segments.es_thickness_mm),
            "thickening_percent": listed(segments.thickening_percent),
        },
        "strain": strain
        and {
            name: listed(value)
            for name, value in vars(strain).items()
            if isinstance(value, np.ndarray)
        },
        "labels": legend(result.contours),
        "papillary": result.papillary,
        **{name: getattr(result.provenance, name) for name in _PROVENANCE},
    }
    path.write_text(json.dumps(facts, indent=1, allow_nan=False) + "\n", "utf-8")


def _outlines(result: Result) -> Iterator[tuple[str, int, int, list[list[float]]]]:
    for name, found in result.contours.items():
        for frame, index in np.argwhere(contours.exists(found.points)).tolist():
            yield (
                name,
                frame,
                index,
                result.acquisition.to_source(index, found.points[frame, index]).tolist(),
            )


def write_contours_csv(result: Result, path: Path) -> None:
    """Write a row for each point of each contour, in the pixels of its source image."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("wall,frame,slice,point,row,col\n")
        for wall, frame, index, points in _outlines(result):
            start = f"{wall},{frame},{index}"
            file.writelines(f"{start},{n},{r:.3f},{c:.3f}\n" for n, (r, c) in enumerate(points))


def write_slices(result: Result, path: Path) -> None:
    """Write a row for each contour that counts. A volume is the sum of area × thickness × share."""
    work, known = in_step(result), result.acquisition
    thickness = slab_thickness(known)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("structure,frame,slice,area_mm2,thickness_mm,share\n")
        for name, found in work.contours.items():
            areas = area_px(work, name) * known.pixel_mm.prod()
            for t, z in np.argwhere(found.share > 0).tolist():
                sizes = f"{areas[t, z]:.7g},{thickness[z]:.7g}" if known.spacing else ","
                file.write(f"{name},{t},{z},{sizes},{found.share[t, z]:.6g}\n")


def write_sunnybrook(result: Result, folder: Path) -> None:
    """Write a file of `x y` lines for each contour, named by the image's instance number.

    Where those are not unique, images are counted from 1, frames first.
    """
    numbers = _instance_numbers(result)
    if result.acquisition.instances and not numbers:
        numbers = _instance_numbers(result.with_images())
    numbered = len(set(numbers.values())) == len(numbers) > 0
    folder.mkdir()
    for wall, frame, index, points in _outlines(result):
        number = numbers.get((frame, index)) if numbered else index * len(result.endo) + frame + 1
        if number is not None and wall in SUNNYBROOK_LETTERS:
            name = f"IM-0001-{number:04}-{SUNNYBROOK_LETTERS[wall]}contour-auto.txt"
            (folder / name).write_text("".join(f"{c:.3f} {r:.3f}\n" for r, c in points), "utf-8")


def _instance_numbers(result: Result) -> dict[tuple[int, int], int]:
    return {
        (frame, index): number
        for index, frames in enumerate(result.acquisition.instances or ())
        for frame, number in enumerate(frames)
        if number is not None
    }
