"""The log-polar grid of section III: ray `n` and label `m` about a centre, in millimetres.

Ray 0 points along increasing columns, and rays turn towards increasing rows. Label `m` is a wall
at `grid.radius_mm(m)`, half-way between samples `m` and `m + 1` of its ray.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..kernels import kernel

RAYS = 64
LABELS = 128
ANGLES = np.arange(RAYS) * (2 * np.pi / RAYS)
DIRECTIONS = np.stack([np.sin(ANGLES), np.cos(ANGLES)], axis=-1)


@dataclass(frozen=True)
class Grid:
    """`LABELS` radii in a constant ratio, between two limits."""

    inner_mm: float
    outer_mm: float

    @property
    def log_step(self) -> float:
        """The logarithm of the ratio of one radius to the last."""
        return math.log(self.outer_mm / self.inner_mm) / LABELS

    @cached_property
    def samples_mm(self) -> Array:
        """(ray, sample, 2) offsets from the centre."""
        return np.asarray(DIRECTIONS[:, None] * self.radius_mm(np.arange(LABELS) - 0.5)[:, None])

    def radius_mm(self, label: Array | float) -> Array:
        """The radius of a wall at a whole or fractional label."""
        return np.asarray(self.inner_mm * np.exp((np.asarray(label, float) + 0.5) * self.log_step))

    def label_of(self, radius: Array | float) -> Array:
        """The fractional label of a wall at a radius in mm."""
        return np.asarray(np.log(np.maximum(radius, 1e-3) / self.inner_mm) / self.log_step - 0.5)


USUAL_GRID = Grid(2.0, 90.0)
"""It holds an adult's left ventricle. A model states the grid that it was made for."""


def unroll(images: Array, centers: Array, pixel_mm: Array, grid: Grid = USUAL_GRID) -> Array:
    """The (frame, ray, sample) log-polar images of (frame, row, col) about (frame, 2) centres."""
    return scale_intensities(sample(images, centers, grid.samples_mm / pixel_mm))


def to_contours(
    labels: Array, centers: Array, pixel_mm: Array, angles: Array = ANGLES, grid: Grid = USUAL_GRID
) -> Array:
    """(..., frame, ray) labels as (..., frame, ray, 2) points in the image."""
    return to_points(grid.radius_mm(labels), angles, centers, pixel_mm)


def to_points(radii_mm: Array, angles: Array, centers: Array, pixel_mm: Array) -> Array:
    """(..., frame, point) radii and angles as (..., frame, point, 2) points in the image."""
    directions = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return np.asarray(centers[:, None] + radii_mm[..., None] * (directions / pixel_mm))


def scale_intensities(images: Array, stride: int = 4) -> Array:
    """Map each image's 2nd and 98th percentiles to 0 and 1, in place; bright fat stops at 1.5.

    Each image is scaled alone because exports often scale each frame to its own maximum.
    """
    ranked = np.sort(images[:, ::stride, ::stride].reshape(len(images), -1))
    tail = ranked.shape[1] // 50
    low, high = ranked[:, tail, None, None], ranked[:, -1 - tail, None, None]
    images -= low
    images /= np.where(high > low, high - low, np.inf)
    return np.clip(images, 0, 1.5, out=images)


def sample(images: Array, centers: Array, offsets: Array) -> Array:
    """Bilinear samples of each image at its centre plus (a, b, 2) offsets; edges repeat."""
    rows, cols = (np.ascontiguousarray(offsets[..., axis], np.float32).ravel() for axis in (0, 1))
    out = np.empty((len(images), rows.size), np.float32)
    _sample(
        np.ascontiguousarray(images), np.ascontiguousarray(centers, np.float32), rows, cols, out
    )
    return out.reshape(len(images), *offsets.shape[:2])


@kernel
def _sample(images: Array, centers: Array, rows: Array, cols: Array, out: Array) -> None:
    _, height, width = images.shape
    zero, last_row, last_col = np.float32(0), np.float32(height - 1.001), np.float32(width - 1.001)
    corner = np.empty(rows.size, np.uint32)
    down, right = np.empty_like(rows), np.empty_like(rows)
    one, line = np.uint32(1), np.uint32(width)
    for t in range(len(images)):
        # Two loops, because the first vectorises and the second, which gathers, does not.
        center_row, center_col = centers[t]
        for i in range(rows.size):
            row = min(max(center_row + rows[i], zero), last_row)
            col = min(max(center_col + cols[i], zero), last_col)
            down[i], right[i] = row - np.floor(row), col - np.floor(col)
            corner[i] = np.int32(row) * np.int32(width) + np.int32(col)
        image = images[t].ravel()
        for i in range(rows.size):
            at = corner[i]
            top = image[at] + right[i] * (image[at + one] - image[at])
            bottom = image[at + line] + right[i] * (image[at + line + one] - image[at + line])
            out[t, i] = top + down[i] * (bottom - top)
