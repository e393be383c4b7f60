"""The phantom's two long-axis views."""

from functools import partial

import numpy as np

from ..arrays import Array
from ..data.acquisition import Acquisition
from ..data.study import Study
from ..geometry.planes import Plane
from ..io.readers.lazy import LazySlices
from . import anatomy
from .anatomy import BLOOD, FAT, LUNG, MUSCLE, Anatomy, ellipse, paint

# By name, the (row, col) direction in the short axis along which each view's columns run.
DIRECTIONS = {"4ch": (0, 1), "2ch": (1, 0)}
FIELD_MM, MIDDLE_MM = 200.0, 25.0


def views(heart: Anatomy, stack: Acquisition, first_depth_mm: float) -> dict[str, Study]:
    """Cines through the axis, which are drawn when first read. Slice 0 is at `first_depth_mm`."""
    (frames, _, size, _), pixel_mm = stack.shape, float(stack.pixel_mm[0])
    count = max(round(FIELD_MM / pixel_mm), 16)
    offsets = (np.arange(count) - (count - 1) / 2) * pixel_mm
    depths, axis = MIDDLE_MM + offsets, anatomy.center_mm(36, 0.5)
    found = {}
    for name, direction in DIRECTIONS.items():
        line_mm = axis + np.outer(offsets, direction)
        first, second = stack.plane(0).to_patient(line_mm[:2] / pixel_mm + (size - 1) / 2)
        down = np.array([0, 0, 1.0])
        vectors = first + (depths[0] - first_depth_mm) * down, pixel_mm * down, second - first
        draw = partial(_cine, heart, line_mm, depths[:, None], frames)
        found[name] = Study(
            LazySlices((frames, 1, count, count), np.uint16, draw),
            (8, pixel_mm, pixel_mm),
            name=name,
            planes=[Plane(*(tuple(vector.tolist()) for vector in vectors))],
            frame_ms=stack.frame_ms,
        )
    return found


def _cine(heart: Anatomy, line_mm: Array, depths: Array, frames: int, _: int) -> Array:
    squeezes = [anatomy.contraction(frame / frames) for frame in range(frames)]
    images = np.array([_image(heart, line_mm, depths, squeeze) for squeeze in squeezes])
    noise = heart.noise * np.random.default_rng(0).standard_normal((2, *images.shape))
    return np.asarray(1000 * np.hypot(images + noise[0], noise[1]))


def _image(heart: Anatomy, line_mm: Array, depths: Array, squeeze: float) -> Array:
    y, x = line_mm.T[:, None] - anatomy.center_mm(depths, squeeze)
    angle = np.arctan2(y, x)
    reach, bulge = np.hypot(y, x) / anatomy.oval(heart, angle), anatomy.right_bulge(angle)
    cavity, outer, level = anatomy.profile(heart, depths, squeeze)
    below = depths - anatomy.base_mm(heart, squeeze)
    length = anatomy.APEX_MM - anatomy.base_mm(heart, squeeze)
    free_wall = outer + bulge * anatomy.right_width_mm(squeeze, level)

    def within(radius: Array, apex_mm: float) -> Array:
        return np.asarray(np.minimum(np.minimum(radius - reach, below), apex_mm - below))

    image = np.full(reach.shape, LUNG)
    paint(image, np.minimum(free_wall + 6 - reach, 92 - np.abs(depths)), 0.7 * heart.tissue, 2.5)
    paint(image, np.minimum(depths - 92, 100 - depths), FAT)
    # The atrium's roof stays where it is, and its floor is the valve.
    atrium = ellipse(depths + 22 - 0.5 * heart.descent_mm * squeeze, reach, 30, cavity[0, 0] + 3)
    paint(image, np.minimum(atrium + 2, -below), MUSCLE)
    paint(image, np.minimum(atrium, -below), 0.9 * BLOOD)
    paint(image, within(free_wall + 3 * bulge**0.3, anatomy.OUTER_APEX * length), MUSCLE)
    paint(image, np.minimum(within(free_wall, length), reach - outer), 0.92 * BLOOD)
    paint(image, within(cavity, length), BLOOD * (1 - 0.15 * level**2))
    paint(image, np.minimum(0.8 - np.abs(below), cavity - reach), 0.45)
    return image
