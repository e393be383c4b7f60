"""Pixels that are decoded when first needed."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import Array


class LazySlices:
    """A (frame, slice, row, col) array that decodes each slice once, on first use."""

    ndim = 4

    def __init__(self, shape: tuple[int, ...], dtype: Any, decode: Callable[[int], Array]) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.size = math.prod(shape)
        self._decode = decode
        self._slices: dict[int, Array] = {}
        self._lock = threading.Lock()

    def _slice(self, index: int) -> Array:
        with self._lock:
            if index not in self._slices:
                self._slices[index] = np.asarray(self._decode(index), self.dtype)
            return self._slices[index]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> Array:
        frames, slices, *plane = (*np.index_exp[key], *[slice(None)] * 3)[:4]
        chosen = range(self.shape[1])[slices]
        if isinstance(chosen, int):
            return self._slice(chosen)[(frames, *plane)]
        parts = [self._slice(index)[(frames, *plane)] for index in chosen]
        return np.stack(parts, axis=int(not np.isscalar(frames)))
