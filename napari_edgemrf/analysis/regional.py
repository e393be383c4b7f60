"""Wall thickness in the 16 AHA segments, and circumferential shortening."""

from dataclasses import dataclass

import numpy as np

from .. import contours
from ..arrays import Array

_SIX = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
SEGMENTS = (
    *(f"{level} {side}" for level in ("basal", "mid") for side in _SIX),
    *(f"apical {side}" for side in ("anterior", "septal", "inferior", "lateral")),
)
# Each ring's first segment, its number of segments, and the angle at which its anterior segment
# starts, counted from the anterior insertion point into the septum.
RINGS = ((0, 6, -60.0), (6, 6, -60.0), (12, 4, -75.0))


@dataclass(frozen=True)
class Orientation:
    """How the heart lies in the stack.

    Attributes
    ----------
    base_first : whether slice 0 is the basal end
    anterior : the angle of the anterior insertion point, from the column axis towards the row axis
    turn : 1 if the septum lies at larger angles than that, else -1
    """

    base_first: bool
    anterior: float
    turn: int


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
        bearings = np.arctan2(*(inner - contours.centroid(inner)).T)
        degrees = np.degrees(orientation.turn * (bearings - orientation.anterior))
        span = 3 * np.array([place, place + 1]) / len(slices)
        for ring, (first, count, start) in enumerate(RINGS):
            share = float(np.ptp(np.clip(span, ring, ring + 1)))
            segment = first + ((degrees - start) // (360 / count)).astype(int) % count
            np.add.at(totals, segment, share * thickness)
            np.add.at(weights, segment, share)
    if len(slices) < len(RINGS):
        weights[:] = 0
    return np.asarray(totals / np.where(weights > 0, weights, np.nan))


def shortening(wall_mm: Array, ed_frame: int) -> Array | None:
    """How much shorter than at ED the wall is on each frame, in percent.

    It is taken over the slices that have the wall on every frame.
    """
    lengths = contours.perimeter(wall_mm[:, contours.exists(wall_mm).all(axis=0)]).sum(axis=1)
    return np.asarray(100 * (1 - lengths / lengths[ed_frame])) if lengths[ed_frame] else None
