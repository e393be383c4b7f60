"""The mitral valve's plane and motion, from the landmarks that a user confirmed."""

import numpy as np

from ..arrays import Array
from ..data.acquisition import Acquisition

# Views that span a direction less well than this, against the best, leave the plane level in it.
WEAKEST_SPAN = 0.25


def stack_ends(valve: Array, known: Acquisition, centers: Array) -> Array:
    """(2, frame): the ventricle's first and last `stack_position`. The apical one is NaN.

    The base is where the hinges' plane meets the ventricle's axis. However that plane is tilted,
    it cuts off as much of a round cavity as a level one through the same point.

    Parameters
    ----------
    valve : as `Edits.valve`
    centers : (frame, slice, 2) of the cavity
    """
    hinges = valve[:, :, :2].reshape(len(valve), -1, 3)
    positions, apex = known.stack_position(hinges), known.stack_position(valve[:, :, 2]).mean()
    basal = int(np.clip(0.75 * positions.mean() + 0.25 * apex, 0, known.shape[1] - 1))
    offsets = (known.plane(basal).from_patient(hinges) - centers[:, basal, None]) * known.pixel_mm
    middle, level = offsets.mean(axis=1, keepdims=True), positions.mean(axis=1, keepdims=True)
    tilt = np.linalg.pinv(offsets - middle, rtol=WEAKEST_SPAN) @ (positions - level)[..., None]
    ends = np.full((2, len(valve)), np.nan)
    ends[int(apex < positions.mean())] = (level - (middle @ tilt)[:, 0])[:, 0]
    return ends


def motion(valve: Array, ed: int) -> dict[str, float]:
    """The peaks of the annulus's excursion and of long-axis shortening, as means over the views."""
    annulus, apex = valve[:, :, :2].mean(axis=2), valve[:, :, 2]
    lengths = np.maximum(np.linalg.norm(apex - annulus, axis=-1), 1e-9)
    towards_apex = (apex - annulus)[ed] / lengths[ed, :, None]
    excursion = ((annulus - annulus[ed]) * towards_apex).sum(axis=-1).mean(axis=1)
    shortening = (lengths / lengths[ed] - 1).mean(axis=1)
    return {
        "mapse_mm": float(excursion.max()),
        "long_axis_shortening_percent": float(100 * shortening.min()),
    }
