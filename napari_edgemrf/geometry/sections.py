"""Where contours and planes meet another plane."""

import numpy as np

from ..arrays import Array
from .planes import Plane


def crossings(outlines: Array, own: Plane, other: Plane) -> Array:
    """(..., 2, 3): the two farthest places where (..., point, 2) outlines cross another plane.

    They come in the same order for any outline in a plane parallel to `own`, and are NaN where an
    outline does not reach the other plane.
    """
    places = own.to_patient(outlines)
    heights = other.height(places)
    next_places, next_heights = np.roll(places, 1, axis=-2), np.roll(heights, 1, axis=-1)
    crosses = (heights > 0) != (next_heights > 0)
    share = heights / np.where(crosses, heights - next_heights, np.nan)
    crossed = places + share[..., None] * (next_places - places)
    along = crossed @ np.cross(own.normal, other.normal)
    ends = [np.where(crosses, sign * along, np.inf).argmin(axis=-1) for sign in (1, -1)]
    return np.take_along_axis(crossed, np.stack(ends, axis=-1)[..., None], axis=-2)
