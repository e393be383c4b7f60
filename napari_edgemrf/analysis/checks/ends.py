"""Whether a ventricle goes on past the last slice that holds it.

The weights and limits come from the training studies, whole and with slices cut off.
"""

import numpy as np

from ...arrays import Array
from ...data.work import Work
from ..volumes import slab_thickness

# Each sign of a missing base: its log odds for a unit, and the value at which it says nothing.
BASE_SIGNS = {
    "width": (16.0, 0.97),
    "wall": (2.0, 0.8),
    "rv_at_es": (1.8, 0.4),
    "depth_at_ed_mm": (0.15, 5.0),
    "depth_at_es_mm": (0.15, 3.0),
}
# Where the stack goes on, the next slice has been seen, and only a long way left counts.
FAR_FROM_BASE_MM = 18.0
# In radii of the widest slice: the half-length of the ellipsoid that the epicardium is taken for,
# and how much of its tip may be missing. Two apical slices are more than that.
HALF_LENGTH, LONGEST_TIP = 2.1, 0.45


def lacks_base(work: Work, held: Array, ed: int, es: int | None) -> bool:
    """Whether the cavity goes on above the slices `held` at ED, which run from base to apex."""
    if held[0] in (0, work.acquisition.shape[1] - 1):
        return _missing_base_log_odds(work, held, ed, es) > 0
    return bool(work.signs["base_mm"][ed, held[0]] > FAR_FROM_BASE_MM)


def _missing_base_log_odds(work: Work, held: Array, ed: int, es: int | None) -> float:
    """For a stack whose first slice holds cavity, as one does that was cropped to the ventricle.

    Towards its base the ventricle narrows, its wall thins at the outflow tract, and the right
    ventricle leaves the slice in systole. The network also judges how far it is to the base. No
    one of these is sure, and together they are right about four times in five.
    """
    top, below = held[0], held[min(1, len(held) - 1)]
    depth_mm, radii_mm = work.signs["base_mm"][:, top], _radii_mm(work, ed)
    thickness = np.linalg.norm(
        (work.of("epi").outlines[ed] - work.of("endo").outlines[ed]) * work.acquisition.pixel_mm,
        axis=-1,
    )
    signs = {
        "width": radii_mm[top] / max(radii_mm.max(), 1e-9),
        "wall": np.percentile(thickness[top], 10) / max(np.median(thickness[below]), 1e-9),
        "depth_at_ed_mm": depth_mm[ed],
    }
    if es is not None:
        signs["depth_at_es_mm"] = depth_mm[es] * work.of("endo").share[es, top]
        if "rv" in work.contours:
            signs["rv_at_es"] = work.of("rv").share[es, top]
    terms = [BASE_SIGNS[name][0] * (value - BASE_SIGNS[name][1]) for name, value in signs.items()]
    return float(np.nansum(terms))


def lacks_apex(work: Work, held: Array, ed: int) -> bool:
    """Whether the epicardium ends too wide, given the slices `held` at ED from base to apex."""
    radii_mm = _radii_mm(work, ed)
    if not len(shown := np.flatnonzero(radii_mm)):
        return False
    last, widest_mm = shown[-1] if held[0] <= held[-1] else shown[0], radii_mm.max()
    to_apex = HALF_LENGTH * (1 - np.sqrt(1 - (radii_mm[last] / widest_mm) ** 2))
    return bool(to_apex - slab_thickness(work.acquisition)[last] / 2 / widest_mm > LONGEST_TIP)


def _radii_mm(work: Work, frame: int) -> Array:
    """(slice,) radii of the epicardium; 0 where it does not count."""
    epi = work.of("epi")
    areas_mm2 = epi.area_px[frame] * (epi.share[frame] > 0) * work.acquisition.pixel_mm.prod()
    return np.asarray(np.sqrt(areas_mm2 / np.pi))
