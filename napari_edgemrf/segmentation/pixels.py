"""A study's slices as the model should see them."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..data.study import Study

ReadSlice = Callable[[int], Array]


def slice_reader(study: Study, frames: Sequence[int] | None = None) -> ReadSlice:
    """Reads slices or some of their frames, and keeps the last few for their neighbours' sake."""
    wanted = np.arange(study.shape[0]) if frames is None else np.array(frames)

    @lru_cache(maxsize=5)
    def read(z: int) -> Array:
        seen = np.flatnonzero(study.acquisition.has_image[:, z])
        if len(seen) in (0, study.shape[0]):
            images = study.read_slice(z) if frames is None else study.read_slice(z, wanted)
        else:  # centres and extent still need something to look at: the nearest frame
            images = study.read_slice(z, seen[np.abs(seen - wanted[:, None]).argmin(axis=1)])
        return _without_hot_pixels(images)

    return read


def _without_hot_pixels(images: Array) -> Array:
    """Each pixel far outside the range of the tissues takes the median of its neighbours."""
    ranked = np.sort(images[:: -(-len(images) // 3), ::3, ::3], axis=None)
    low, high = ranked[[len(ranked) // 500, -1 - len(ranked) // 500]].astype(float)
    lowest, highest = low - 1.5 * (high - low), high + 1.5 * (high - low)
    if low == high or lowest <= images.min() <= images.max() <= highest:
        return images
    frames, rows, cols = np.nonzero((images < lowest) | (images > highest))
    down, right = np.indices((3, 3)).reshape(2, 9, 1) - 1
    around = (
        np.clip(rows + down, 0, images.shape[1] - 1),
        np.clip(cols + right, 0, images.shape[2] - 1),
    )
    cleaned = images.copy()
    cleaned[frames, rows, cols] = np.median(images[(frames, *around)], axis=0)
    return cleaned
