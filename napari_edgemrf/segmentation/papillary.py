"""Papillary muscles and trabeculae: the pixels inside the cavity that are darker than blood."""

import numpy as np

from ..arrays import Array
from ..geometry import polar
from .signs import Greys

# The wall's own blurred edge is no trabecula.
MARGIN_PIXELS = 0.75


def find(greys: Greys) -> Array:
    """The (pixel, 3) frame, row and column of those nearer in grey to the wall than to blood."""
    images, centers, pixel_mm, endo_mm = greys.images, greys.centers, greys.pixel_mm, greys.endo
    threshold, last = (greys.muscle + greys.blood) / 2, np.array(images.shape[1:]) - 1
    reach = endo_mm.max() / pixel_mm
    top, left = np.clip(centers.min(axis=0) - reach, 0, last).astype(int)
    bottom, right = np.clip(centers.max(axis=0) + reach, 0, last).astype(int) + 1
    dark = np.argwhere(images[:, top:bottom, left:right] < threshold[:, None, None])
    dark += (0, top, left)
    down, across = ((dark[:, 1:] - centers[dark[:, 0]]) * pixel_mm).astype(np.float32).T
    rays = np.rint(np.arctan2(down, across) / np.float32(polar.ANGLES[1])).astype(int)
    limits = endo_mm[dark[:, 0], rays] - MARGIN_PIXELS * pixel_mm.max()
    return np.asarray(dark[np.hypot(down, across) < limits], np.int16)
