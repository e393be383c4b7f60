"""Follow a point of a long-axis view through the beat, from the frames on which it is known."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Array
from ..geometry import polar

# In samples, each about a millimetre of an adult's heart.
PATCH, REACH, FOCUS = 9, 7, 5.0
# The known frame's patch keeps this share of the template, which holds back the drift.
MEMORY = 0.2
# A step of the whole reach must match better by this much correlation.
STEP_COST = 0.1

_AROUND = np.moveaxis(np.indices((2 * (PATCH + REACH) + 1,) * 2) - PATCH - REACH, 0, -1)
_PATCH = _AROUND[REACH:-REACH, REACH:-REACH]
_WEIGHTS = np.exp(-(_PATCH**2).sum(axis=-1).ravel() / (2 * FOCUS**2), dtype=np.float32)
_WEIGHTS /= _WEIGHTS.sum()
_STEP_COSTS = STEP_COST * (_AROUND[PATCH:-PATCH, PATCH:-PATCH] ** 2).sum(axis=-1) / REACH**2


def follow(images: Array, known: Mapping[int, Array], sample_px: Array, cyclic: bool) -> Array:
    """The (frame, 2) track through some `known` (row, col), in (frame, row, col) images.

    Between two known frames it is followed forward from one and backward from the other, and each
    track counts for less the farther it has come.
    """
    count, frames = len(images), sorted(known)
    track = np.empty((count, 2))

    def chain(start: int, end: int) -> tuple[Array, Array]:
        step = 1 if end >= start else -1
        order = np.arange(start, end + step, step) % count
        return _chain(images, order, np.asarray(known[start % count]), sample_px)

    if not cyclic:
        track[frames[0] :: -1] = chain(frames[0], 0)[0]
        track[frames[-1] :] = chain(frames[-1], count - 1)[0]
    ends = [*frames, frames[0] + count] if cyclic else frames
    for start, end in pairwise(ends):
        (forward, come), (backward, to_go) = chain(start, end), chain(end, start)
        share = (come / (come + to_go[::-1]))[:, None]
        track[np.arange(start, end + 1) % count] = (1 - share) * forward + share * backward[::-1]
    return track


def _chain(images: Array, order: Array, start: Array, sample_px: Array) -> tuple[Array, Array]:
    """The point on each of some frames, and the mismatch that it has gathered on the way."""

    def patch_at(frame: int, point: Array) -> Array:
        return _scaled(polar.sample(images[frame][None], point[None], _PATCH * sample_px).ravel())

    points, mismatches = [start], [0.0]
    first = template = patch_at(order[0], start)
    for frame in order[1:]:
        around = polar.sample(images[frame][None], points[-1][None], _AROUND * sample_px)[0]
        patches = sliding_window_view(around, _PATCH.shape[:2]).reshape(*_STEP_COSTS.shape, -1)
        matches = _scaled(patches) @ (_WEIGHTS * template)
        points.append(points[-1] + (_peak(matches) - REACH) * sample_px)
        mismatches.append(1.01 - min(float(matches.max()), 1))
        template = _scaled(MEMORY * first + (1 - MEMORY) * patch_at(frame, points[-1]))
    return np.array(points), np.cumsum(mismatches)


def _scaled(patches: Array) -> Array:
    """(..., sample) patches with a weighted mean of 0 and a variance of 1."""
    patches = patches - (patches @ _WEIGHTS)[..., None]
    return np.asarray(patches / np.sqrt(patches**2 @ _WEIGHTS + 1e-20)[..., None])


def _peak(scores: Array) -> Array:
    """The (row, col) of the best step, refined on a parabola along each axis."""
    gains = (scores - _STEP_COSTS)[1:-1, 1:-1]
    row, col = np.unravel_index(gains.argmax(), gains.shape)
    before, at, after = np.transpose(
        [scores[row : row + 3, col + 1], scores[row + 1, col : col + 3]]
    )
    shift = (after - before) / np.maximum(2 * (2 * at - before - after), 1e-9)
    return np.asarray(np.array([row, col]) + 1 + np.clip(shift, -1, 1))
