"""Wall thickness in the 16 AHA segments, the point they are counted from, and shortening."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import contours
from ..arrays import Array
from ..data.edits import Point
from ..data.work import Orientation, Work, in_step
from .indices import Indices

_SIX = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
SEGMENTS = (
    *(f"{level} {side}" for level in ("basal", "mid") for side in _SIX),
    *(f"apical {side}" for side in ("anterior", "septal", "inferior", "lateral")),
)
# Each ring's first segment, its number of segments, and the angle at which its anterior segment
# starts, counted from the anterior insertion point into the septum.
RINGS = ((0, 6, -60.0), (6, 6, -60.0), (12, 4, -75.0))
# Where a wall is thinner than this share of its usual thickness, it is the outflow tract.
OUTFLOW_SHARE = 0.05


@dataclass(frozen=True)
class Segments:
    """A value for each of the 16 AHA segments, in the order of `names`; NaN where unknown."""

    ed_thickness_mm: Array
    es_thickness_mm: Array
    names: tuple[str, ...] = SEGMENTS

    @property
    def thickening_percent(self) -> Array:
        """The gain in thickness from ED to ES."""
        return np.asarray(100 * (self.es_thickness_mm / self.ed_thickness_mm - 1))


def segments(work: Work, indices: Indices) -> Segments | None:
    """Wall thickness at ED and ES; None without the spacing, those phases or the orientation."""
    ed, es = indices.ed_frame, indices.es_frame
    if ed is None or es is None or work.orientation is None or indices.edv_ml is None:
        return None
    endo, epi = map(in_step(work).of, ("endo", "epi"))
    to_mm = np.where(endo.share >= 0.5, 1, np.nan)[..., None, None] * work.acquisition.pixel_mm
    at_ed, at_es = (
        segment_thickness(endo.points[t] * to_mm[t], epi.points[t] * to_mm[t], work.orientation)
        for t in (ed, es)
    )
    return Segments(at_ed, at_es)


def segment_thickness(endo_mm: Array, epi_mm: Array, orientation: Orientation) -> Array:
    """The mean thickness of each segment, from one frame's (slice, point, 2) contours.

    The slices with both walls are cut into equal thirds. A slice that straddles two counts
    in part in each.
    """
    slices = np.flatnonzero(contours.exists(endo_mm) & contours.exists(epi_mm))
    totals, weights = np.zeros((2, len(SEGMENTS)))
    for place, z in enumerate(slices if orientation.base_first else slices[::-1]):
        inner = contours.resample(endo_mm[z], 96)
        thickness = contours.distances(inner, epi_mm[z])
        is_wall = thickness > OUTFLOW_SHARE * np.median(thickness)
        bearings = np.arctan2(*(inner - contours.centroid(inner)).T)
        degrees = np.degrees(orientation.turn * (bearings - orientation.anterior))
        span = 3 * np.array([place, place + 1]) / len(slices)
        for ring, (first, count, start) in enumerate(RINGS):
            share = float(np.ptp(np.clip(span, ring, ring + 1)))
            segment = first + ((degrees - start) // (360 / count)).astype(int) % count
            np.add.at(totals, segment, share * thickness * is_wall)
            np.add.at(weights, segment, share * is_wall)
    if len(slices) < len(RINGS):
        weights[:] = 0
    return np.asarray(totals / np.where(weights > 0, weights, np.nan))


def shortening(wall_mm: Array, ed_frame: int) -> Array | None:
    """How much shorter than at ED the wall is on each frame, in percent.

    It is taken over the slices that have the wall on every frame.
    """
    lengths = contours.perimeter(wall_mm[:, contours.exists(wall_mm).all(axis=0)]).sum(axis=1)
    return np.asarray(100 * (1 - lengths / lengths[ed_frame])) if lengths[ed_frame] else None


def wall_shortening(work: Work, indices: Indices) -> dict[str, Array]:
    """`shortening` of each wall of the left ventricle that has it."""
    if indices.ed_frame is None:
        return {}
    curves = {
        name: shortening(
            in_step(work).of(name).points * work.acquisition.pixel_mm, indices.ed_frame
        )
        for name in ("endo", "epi")
    }
    return {name: curve for name, curve in curves.items() if curve is not None}


def insertions(work: Work, images: Any) -> Array:
    """(..., 2) anterior insertion points on the images that a (frame, slice) index picks."""
    angle = work.orientation.anterior if work.orientation else np.nan
    direction = np.array([np.sin(angle), np.cos(angle)]) / work.acquisition.pixel_mm
    middles = contours.centroid(work.of("endo").points[images])
    reach = contours.radii(work.of("epi").points[images], middles[..., None, :], direction[None])
    return np.asarray(middles + reach * direction)


def middle_insertion(work: Work, frame: int) -> Point | None:
    """The anterior insertion point in mid-ventricle."""
    points = insertions(work, np.s_[frame, :])
    if not len(known := np.flatnonzero(np.isfinite(points[:, 0]))):
        return None
    index = known[len(known) // 2]
    return Point(frame, index, *points[index])
