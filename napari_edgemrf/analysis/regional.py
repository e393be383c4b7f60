"""Wall thickness in the 16 AHA segments, the point they are counted from, and shortening."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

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
    if len(slices) < len(RINGS):
        return np.full(len(SEGMENTS), np.nan)
    inner = np.array([contours.resample(endo_mm[z], 96) for z in slices])
    thickness = np.array([*map(contours.distances, inner, epi_mm[slices])])
    weights = segment_weights(inner, orientation) * is_wall(thickness)[..., None]
    return mean_by_segment(thickness, weights)


def is_wall(thickness: Array) -> Array:
    """For (..., point) thicknesses, false at the outflow tract."""
    return np.asarray(thickness > OUTFLOW_SHARE * np.median(thickness, axis=-1, keepdims=True))


def segment_weights(walls_mm: Array, orientation: Orientation) -> Array:
    """(slice, point, segment): how far each point of (slice, point, 2) contours is in each.

    Fewer than three slices are taken as mid-ventricular.
    """
    count = len(walls_mm)
    places = np.arange(count)[:: 1 if orientation.base_first else -1, None]
    spans = 3 * (places + np.array([0, 1])) / count if count >= len(RINGS) else [[1, 2]] * count
    bearings = np.angle((walls_mm - contours.centroid(walls_mm)[:, None]) @ np.array([1j, 1]))
    degrees = np.degrees(orientation.turn * (bearings - orientation.anterior))
    weights = np.zeros((*degrees.shape, len(SEGMENTS)))
    for ring, (first, parts, start) in enumerate(RINGS):
        share = np.ptp(np.clip(spans, ring, ring + 1), axis=1)
        segment = first + ((degrees - start) // (360 / parts)).astype(int) % parts
        weights += share[:, None, None] * (segment[..., None] == np.arange(len(SEGMENTS)))
    return weights


def mean_by_segment(values: Array, weights: Array) -> Array:
    """(..., segment) means of (..., slice, point) values; NaN for a segment with no point."""
    totals = weights.sum(axis=(0, 1))
    return np.asarray(np.tensordot(values, weights, 2) / np.where(totals > 0, totals, np.nan))


def greatest_thickness_mm(work: Work, frame: int) -> float | None:
    """The thickest twelfth of any slice's wall, but for the slices at the ends, cut obliquely."""
    endo, epi = map(in_step(work).of, ("endo", "epi"))
    found, pixel_mm = [], work.acquisition.pixel_mm
    for z in np.flatnonzero((endo.share[frame] >= 0.5) & (epi.share[frame] > 0))[1:-1]:
        inner = contours.resample(endo.points[frame, z] * pixel_mm, 60)
        thickness = contours.distances(inner, epi.points[frame, z] * pixel_mm)
        found.append(float(uniform_filter1d(thickness, 5, mode="wrap").max()))
    return max(found, default=None)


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
