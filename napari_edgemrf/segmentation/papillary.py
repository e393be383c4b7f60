"""Papillary muscles and trabeculae: the pixels inside the cavity that are darker than blood."""

import numpy as np

from ..arrays import Array
from ..geometry import polar

# The wall's own blurred edge is no trabecula.
MARGIN_PIXELS = 0.75
BLOOD_PERCENTILE = 75


def find(images: Array, centers: Array, pixel_mm: Array, endo_mm: Array, epi_mm: Array) -> Array:
    """The (pixel, 3) frame, row and column of those nearer in grey to the wall than to the blood.

    `images` is (frame, row, col), and the walls are (frame, ray) radii about the centres.
    """
    frames, last = np.arange(len(images))[:, None], np.array(images.shape[1:]) - 1

    def grey_at(radii_mm: Array) -> Array:
        points = polar.to_points(radii_mm, polar.ANGLES, centers, pixel_mm)
        rows, cols = np.moveaxis(np.clip(np.rint(points), 0, last).astype(int), -1, 0)
        return np.asarray(images[frames, rows, cols])

    muscle = np.median(grey_at((endo_mm + epi_mm) / 2), axis=-1)
    pool = grey_at(np.array([0.3, 0.55, 0.75])[:, None, None] * endo_mm)
    threshold = (muscle + np.percentile(pool, BLOOD_PERCENTILE, axis=(0, 2))) / 2

    reach = endo_mm.max() / pixel_mm
    top, left = np.clip(centers.min(axis=0) - reach, 0, last).astype(int)
    bottom, right = np.clip(centers.max(axis=0) + reach, 0, last).astype(int) + 1
    dark = np.argwhere(images[:, top:bottom, left:right] < threshold[:, None, None])
    dark += (0, top, left)
    down, across = ((dark[:, 1:] - centers[dark[:, 0]]) * pixel_mm).astype(np.float32).T
    rays = np.rint(np.arctan2(down, across) / np.float32(polar.ANGLES[1])).astype(int)
    limits = endo_mm[dark[:, 0], rays] - MARGIN_PIXELS * pixel_mm.max()
    return np.asarray(dark[np.hypot(down, across) < limits], np.int16)
