"""How far each number may lie from a reader's: a floor, and the doubt about each slice."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..data.work import Work
from .indices import Indices, interval_names
from .volumes import MYOCARDIUM_G_PER_ML, area_px, ml_per_pixel, volume_of

READER_SCATTER = {
    "ef_percent": 4.6,
    "edv_ml": 0.06,
    "esv_ml": 0.12,
    "sv_ml": 0.1,
    "mass_g": 0.1,
    "rv_ef_percent": 7.0,
    "rv_edv_ml": 0.1,
    "rv_esv_ml": 0.16,
    "rv_sv_ml": 0.16,
}
"""What is assumed of each index's error before any study is seen, in the units of `Calibration`."""
BAD_AREA_ERROR = 0.3
"""How far the area of a contour with a Dice under 0.85 is off, as a share."""
SIGMAS = 1.645
WIDEST_STEP = 1.5
PREFIXES = {"endo": "", "rv": "rv_"}


def area_error_at(quality: Array) -> Array:
    """`Contours.area_error`, from the chance that each contour is good."""
    return np.asarray(BAD_AREA_ERROR * np.sqrt(np.clip(1 - quality, 0, 1)))


def unit_of(name: str, value: float) -> float:
    """What an index's scatter is a multiple of: a point for a percentage, or else its value."""
    return 1 if name.endswith("_percent") else value


def slice_ml(work: Work, name: str) -> Array:
    """(frame, slice): what each slice of a structure is worth if it counts whole.

    One with no contour, or a collapsed one between two others, is as large as its neighbours.
    One just past an end is not much larger than the last: its outline may be of fat or an atrium.
    """
    areas, counts = area_px(work, name), work.of(name).share > 0
    padded = np.pad(areas * counts, ((0, 0), (1, 1)))
    before, after = padded[:, :-2], padded[:, 2:]
    larger = np.maximum(before, after)
    areas = np.where(counts | (larger == 0), areas, np.minimum(areas, WIDEST_STEP * larger))
    likely = np.where(areas > 0, np.minimum(before, after), 0.7 * larger)
    return np.asarray(np.maximum(areas, likely) * ml_per_pixel(work.acquisition))


def slice_errors_ml(work: Work, name: str) -> tuple[Array, Array]:
    """(frame, slice) root mean square errors in ml: from the extent, and from the contour."""
    found, worth = work.of(name), slice_ml(work, name)
    return worth * found.share_error, worth * found.share * found.area_error


def points_per_ml(work: Work, name: str, ed: int, es: int) -> tuple[float, float]:
    """How far a millilitre at ED, and one at ES, moves a ventricle's ejection fraction."""
    volumes = np.maximum(volume_of(work, name), 1e-9)
    return float(100 * volumes[es] / volumes[ed] ** 2), float(100 / volumes[ed])


def doubt(work: Work, indices: Indices) -> dict[str, float]:
    """By index, the standard deviation that this study's own doubts add. A user can settle them."""
    ed, es = indices.key_frames[0], indices.key_frames[-1]
    found: dict[str, float] = {}
    for name, prefix in PREFIXES.items():
        at_ed, at_es = np.linalg.norm(np.hstack(slice_errors_ml(work, name))[[ed, es]], axis=1)
        fraction = np.hypot(*np.multiply(points_per_ml(work, name, ed, es), [at_ed, at_es]))
        own = {
            "edv_ml": at_ed,
            "esv_ml": at_es,
            "sv_ml": np.hypot(at_ed, at_es),
            "ef_percent": fraction,
        }
        found |= {prefix + index: float(value) for index, value in own.items()}
    outer = work.of("epi")
    muscle = np.maximum(outer.area_px - area_px(work, "endo"), 0) * ml_per_pixel(work.acquisition)
    errors = muscle * np.hypot(outer.share_error, outer.share * outer.area_error)
    return found | {"mass_g": MYOCARDIUM_G_PER_ML * float(np.linalg.norm(errors[ed]))}


def ends(work: Work, indices: Indices) -> dict[str, Any]:
    """The ends of each 90% interval, for the indices on which the model was calibrated."""
    own = doubt(work, indices)
    found: dict[str, Any] = {}
    for name, scatter in work.provenance.scatter.items():
        if name in own and (value := getattr(indices, name)) is not None:
            reach = SIGMAS * float(np.hypot(scatter * unit_of(name, value), own[name]))
            highest = 100 if name.endswith("_percent") else np.inf
            low, high = interval_names(name)
            found |= {low: max(value - reach, 0), high: min(value + reach, highest)}
    return found
