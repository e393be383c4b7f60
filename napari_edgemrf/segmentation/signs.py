"""What the images of a slice show of their own quality, for `analysis.checks`.

Each sign has a value for each frame:

- motion, swing: how much the image differs from the frame before, and from the mean of all
- scrambling: one value for the whole study, as from `scrambling`
- contrast: how far the blood is brighter than the wall, as a share of the blood's brightness
- noise, unevenness: the noise, and the spread of the wall's brightness, as shares of that gap
- sharpness: how much of that gap lies within `EDGE_MM` of the endocardium
- epi_margin, rv_margin: pixels from that contour to the edge of the image
- base_mm: how far the network takes the cavity to go on towards the base
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..geometry import polar

EDGE_MM = 2.5
BLOOD_PERCENTILE = 75
HEART_STEP_MM, USUAL_SLICE_CHANGE = 2.4, 0.3
_GRID = np.moveaxis(np.indices((48, 48)) - 23.5, 0, -1)


def motion(images: Array, centers: Array, pixel_mm: Array) -> dict[str, Array]:
    """`motion` and `swing` of a slice's (frame, row, col) images."""
    middle = np.tile(centers.mean(axis=0), (len(centers), 1))
    heart = _coarse(polar.sample(images, middle, _GRID * HEART_STEP_MM / pixel_mm))
    return {
        "motion": np.abs(heart - np.roll(heart, 1, axis=0)).mean(axis=1),
        "swing": np.abs(heart - heart.mean(axis=0)).mean(axis=1),
    }


def scrambling(slices: Sequence[Array]) -> float:
    """How much distant frames differ against distant slices, from (frame, row, col) images.

    In a cine only the heart moves, so it is far below 1 unless the stack is short.
    """
    shape = np.array(slices[0].shape[1:])
    middle = np.tile((shape - 1) / 2, (len(slices[0]), 1))
    centre = np.array([_coarse(polar.sample(each, middle, _GRID * shape / 110)) for each in slices])
    across, along = (
        np.abs(centre - np.roll(centre, centre.shape[a] // 2, a)).mean() for a in (0, 1)
    )
    return float(along / max(across, USUAL_SLICE_CHANGE))


def _coarse(samples: Array) -> Array:
    """Means of nine samples, which calms noise, on a scale that each image sets for itself."""
    rows = samples[:, 0::3] + samples[:, 1::3] + samples[:, 2::3]
    blocks = (rows[..., 0::3] + rows[..., 1::3] + rows[..., 2::3]).reshape(len(samples), -1)
    blocks -= blocks.mean(axis=1, keepdims=True)
    return np.asarray(blocks / (np.abs(blocks).mean(axis=1, keepdims=True) + 1e-20))


class Greys:
    """A slice's (frame, row, col) images, sampled about its walls' (frame, ray) radii in mm."""

    def __init__(
        self, images: Array, centers: Array, pixel_mm: Array, endo: Array, epi: Array
    ) -> None:
        self.images, self.centers, self.pixel_mm, self.endo = images, centers, pixel_mm, endo
        self.wall = self.at((endo + epi) / 2)
        self.muscle = np.median(self.wall, axis=-1)
        pool = self.at(np.array([0.3, 0.55, 0.75])[:, None, None] * endo)
        self.blood = np.percentile(pool, BLOOD_PERCENTILE, axis=(0, 2))

    def at(self, radii_mm: Array, offset: tuple[int, int] = (0, 0)) -> Array:
        """The grey of the pixels at (..., frame, ray) radii, or of those `offset` from them."""
        points = polar.to_points(radii_mm, polar.ANGLES, self.centers, self.pixel_mm) + offset
        last = np.array(self.images.shape[1:]) - 1
        rows, cols = np.moveaxis(np.clip(np.rint(points), 0, last).astype(int), -1, 0)
        return np.asarray(self.images[np.arange(len(self.images))[:, None], rows, cols])


def quality(greys: Greys, epi_mm: Array) -> dict[str, Array]:
    """`contrast`, `noise`, `unevenness` and `sharpness`."""
    darkest = greys.images[:, ::4, ::4].min(axis=(1, 2))
    gap = np.maximum(greys.blood - greys.muscle, 0.01 * (greys.blood - darkest) + 1e-20)
    # A pixel less two of its neighbours, plus the one across: smooth anatomy cancels out.
    middle = (greys.endo + epi_mm) / 2
    across = (
        greys.wall + greys.at(middle, (1, 1)) - greys.at(middle, (0, 1)) - greys.at(middle, (1, 0))
    )
    edge = greys.at(greys.endo - EDGE_MM) - greys.at(greys.endo + EDGE_MM)
    low, high = np.percentile(greys.wall, [15, 85], axis=-1)
    return {
        "contrast": (greys.blood - greys.muscle) / (greys.blood - darkest + 1e-20),
        "noise": np.median(np.abs(across), axis=-1) / (2 * 0.6745) / gap,
        "unevenness": (high - low) / gap,
        "sharpness": np.percentile(edge, 70, axis=-1) / gap,
    }


def margin(images: Array, outline: Array) -> Array:
    """(frame,) pixels from (frame, point, 2) outlines to the image's edge, or to blank padding."""
    ends: list[Any] = []
    for axis in (1, 0):
        varied = np.flatnonzero(np.ptp(images[0], axis=axis))
        ends.append(varied[[0, -1]] if len(varied) else (0, images.shape[2 - axis] - 1))
    first, last = np.transpose(ends)
    return np.asarray(np.minimum(outline - first, last - outline).min(axis=(1, 2)))
