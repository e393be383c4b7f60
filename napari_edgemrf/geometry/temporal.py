"""Filters along the frame axis, which comes first, for cycles and for open sequences."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import convolve1d

from ..arrays import Array


def filtered(values: Array, taps: Array | list[float], cyclic: bool) -> Array:
    """A weighted running mean. An open sequence goes on past its ends as it was heading."""
    weights = np.divide(taps, np.sum(taps))
    if cyclic:
        return np.asarray(convolve1d(values, weights, axis=0, output=float, mode="wrap"))
    reach = len(taps) // 2
    margins = [(reach, reach)] + [(0, 0)] * (values.ndim - 1)
    padded = np.pad(values, margins, "reflect", reflect_type="odd")
    return np.asarray(convolve1d(padded, weights, axis=0, output=float)[reach:-reach])


def interpolated(values: Array, known: Array, frames: int, cyclic: bool) -> Array:
    """Values on every frame, from `values` on the frames `known`."""
    period = frames if cyclic else None
    columns = values.reshape(len(known), -1).T
    filled = [np.interp(np.arange(frames), known, column, period=period) for column in columns]
    return np.stack(filled, axis=1).reshape(frames, *values.shape[1:])


def delayed(values: Array, lags: Sequence[int]) -> Array:
    """(frame, slice, ...) values of a cycle, with each slice so many frames later."""
    if not any(lags):
        return values
    frames = (np.arange(len(values))[:, None] - np.array(lags)) % len(values)
    return np.asarray(values[frames, np.arange(len(lags))])
