"""Papillary muscles and trabeculae: the pixels inside the cavity that are darker than blood."""

import numpy as np

from ..arrays import Array
from ..kernels import kernel
from .signs import Greys

# The wall's own blurred edge is no trabecula.
MARGIN_PIXELS = 0.75


def find(greys: Greys) -> Array:
    """The (pixel, 3) frame, row and column of those nearer in grey to the wall than to blood."""
    images, centers, pixel_mm, endo_mm = greys.images, greys.centers, greys.pixel_mm, greys.endo
    threshold = (greys.muscle + greys.blood) / 2
    limits_mm = endo_mm - MARGIN_PIXELS * pixel_mm.max()
    reach = endo_mm.max(axis=1, keepdims=True) / pixel_mm
    boxes = np.clip([centers - reach, centers + reach + 1], 0, images.shape[1:]).astype(int)
    found = np.empty(((boxes[1] - boxes[0]).prod(axis=1).sum(), 3), np.int16)
    places = map(np.ascontiguousarray, (boxes, centers, pixel_mm, limits_mm, threshold))
    return found[: _dark(images, *places, found)].copy()


@kernel
def _dark(
    images: Array,
    boxes: Array,
    centers: Array,
    pixel_mm: Array,
    limits_mm: Array,
    threshold: Array,
    found: Array,
) -> int:
    count, rays = 0, limits_mm.shape[1]
    for frame in range(len(images)):
        for row in range(boxes[0, frame, 0], boxes[1, frame, 0]):
            for col in range(boxes[0, frame, 1], boxes[1, frame, 1]):
                if images[frame, row, col] < threshold[frame]:
                    down = (row - centers[frame, 0]) * pixel_mm[0]
                    across = (col - centers[frame, 1]) * pixel_mm[1]
                    ray = round(np.arctan2(down, across) * rays / (2 * np.pi))
                    if np.sqrt(down**2 + across**2) < limits_mm[frame, ray]:
                        found[count, 0], found[count, 1], found[count, 2] = frame, row, col
                        count += 1
    return count
