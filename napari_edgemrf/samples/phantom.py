"""A generated beating heart in short axis, with contours that are known exactly."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..data.study import Study
from .anatomy import (
    BLOOD,
    FAT,
    LIVER,
    LUNG,
    MUSCLE,
    Anatomy,
    base_mm,
    cavity_ml,
    center_mm,
    contraction,
    ellipse,
    oval,
    paint,
    papillary_radius_mm,
    right_bulge,
    right_width_mm,
    section,
)
from .long_axis import views

BEAT_MS = 900.0
POINTS = 128
FIELD_MM = 270.0


@dataclass(frozen=True)
class Phantom:
    """A study and its truth.

    Attributes
    ----------
    endo, epi, rv : (frame, slice, point, 2) contours, NaN beyond the base and the apex
    center : (slice, row, col) of a point in the cavity on frame 0
    insertions : angles of the anterior and inferior insertion points, as in `polar`
    papillary_mm2 : (frame, slice) area of the papillary muscles
    volume_ml, valve : on each frame, the cavity's volume, and the place of the valve as a
        fractional slice
    """

    study: Study
    endo: Array
    epi: Array
    center: tuple[int, float, float]
    insertions: tuple[float, float]
    rv: Array
    papillary_mm2: Array
    volume_ml: Array
    valve: Array


def make_phantom(
    frames: int = 20, slices: int = 10, size: int = 192, *, seed: int | None = None
) -> Phantom:
    """Draw a cine from base to apex, with end-diastole on frame 0.

    It has papillary muscles, a right ventricle, an atrium, lung, liver, chest wall, coil shading,
    noise and in-plane drift, and two long-axis views of its descending valve.
    With no `seed` it is the sample; a seed draws another anatomy.

    Examples
    --------
    >>> em.make_phantom(frames=8, size=96, seed=1).volume_ml.max()
    """
    from scipy.ndimage import gaussian_filter, zoom

    rng = np.random.default_rng(0 if seed is None else [1, seed])
    heart = Anatomy()
    if seed is not None:
        heart = Anatomy(
            *rng.uniform([19, 5, 0.1, 3, 0, 0, 0, 0.005], [36, 13, 0.42, 13, 0.09, 1.3, 1.4, 0.05])
        )
    pixel_mm, slice_mm = FIELD_MM / size, 100 / max(slices, 5)
    first_depth_mm = 36 - (slices - 1) / 2 * slice_mm
    axis = ((np.arange(size) - (size - 1) / 2) * pixel_mm).astype(np.float32)
    y, x = axis[:, None], axis[None, :]
    shading = 1 - 0.0016 * x - 0.0018 * y
    angles = np.arange(POINTS) * (2 * np.pi / POINTS)
    directions = np.stack([np.sin(angles), np.cos(angles)], axis=-1)

    images = np.empty((frames, slices, size, size), np.uint16)
    walls = np.full((3, frames, slices, POINTS, 2), np.nan)
    papillary_mm2 = np.zeros((frames, slices))
    centers = np.empty((frames, slices, 2))
    for index in range(slices):
        depth_mm = first_depth_mm + index * slice_mm
        texture = zoom(gaussian_filter(rng.normal(size=(64, 64)), 1.0), size / 64, order=1)
        body = _chest(y, x, depth_mm, texture.astype(np.float32), heart.tissue)
        breath_mm = rng.normal(0, 0.7, 2)
        for frame in range(frames):
            squeeze = contraction(frame / frames)
            center = center_mm(depth_mm, squeeze) + breath_mm
            cut = section(heart, depth_mm, squeeze)
            image = body.copy()
            box = tuple(slice(*np.searchsorted(axis, [mm - 100, mm + 70])) for mm in center)
            dy, dx = y[box[0]] - float(center[0]), x[:, box[1]] - float(center[1])
            _draw_heart(image[box], dy, dx, heart, cut, squeeze, pixel_mm)
            noise = heart.noise * rng.standard_normal((2, size, size), np.float32)
            images[frame, index] = 1000 * np.hypot(image * shading + noise[0], noise[1])
            centers[frame, index] = center / pixel_mm + (size - 1) / 2
            for wall, radius in enumerate(cut[:2]):
                if radius > 0 and not cut[2]:
                    outline = (radius * oval(heart, angles))[:, None] * directions
                    walls[wall, frame, index] = centers[frame, index] + outline / pixel_mm
            if (crescent := _right_ventricle(heart, cut, squeeze)) is not None:
                walls[2, frame, index] = centers[frame, index] + crescent / pixel_mm
            if cut[1] and not cut[2]:
                papillary_mm2[frame, index] = 2 * np.pi * papillary_radius_mm(heart, cut[3]) ** 2
    study = Study(
        images, (slice_mm, pixel_mm, pixel_mm), name="phantom", frame_ms=max(BEAT_MS / frames, 1)
    )
    study.views = views(heart, study.acquisition, first_depth_mm)
    row, col = centers[0, slices // 2].tolist()
    insertions = (float(np.radians(250)), float(np.radians(130)))
    endo, epi, rv = walls
    squeezes = [contraction(frame / frames) for frame in range(frames)]
    volume_ml = np.array([cavity_ml(heart, squeeze) for squeeze in squeezes])
    valve = (np.array([base_mm(heart, each) for each in squeezes]) - first_depth_mm) / slice_mm
    truth = insertions, rv, papillary_mm2, volume_ml, valve
    return Phantom(study, endo, epi, (slices // 2, row, col), *truth)


def _right_ventricle(
    heart: Anatomy, cut: tuple[float, float, bool, float], squeeze: float
) -> Array | None:
    """Its outline in mm from the centre: along the free wall, and back along the septum."""
    _, outer, above_valve, level = cut
    width = right_width_mm(squeeze, level)
    if above_valve or not outer or width < 4:
        return None
    angles = np.radians(190 - 60 * np.cos(np.linspace(0, np.pi, POINTS // 2)))
    radii = np.r_[outer + right_bulge(angles) * width, np.full(len(angles), outer)]
    angles = np.r_[angles, angles[::-1]]
    directions = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return np.asarray((radii * oval(heart, angles))[:, None] * directions)


def _chest(y: Array, x: Array, depth_mm: float, texture: Array, tissue: float) -> Array:
    image = np.zeros(texture.shape, np.float32)
    skin = ellipse(y - 42, x - 34, 132, 142) + 3 * texture
    layers: dict[int, Array | float] = {0: FAT, 9: MUSCLE + 0.1 * texture, 22: 0.6, 26: LUNG}
    for inset_mm, value in layers.items():
        paint(image, skin - inset_mm, value)
    paint(image, np.minimum(6 * (texture - 0.55), skin - 30), 0.4)
    dome = ellipse(y - 103 + 0.12 * depth_mm, x + 25, 66, 105) + 4 * texture
    paint(image, np.minimum(dome, skin - 24), LIVER + 0.1 * texture)
    paint(image, ellipse(y - 70, x - 62, 20, 26) + 6 * texture, 0.6 + 0.3 * texture)
    return image * min(tissue, 1.2)


def _draw_heart(
    image: Array,
    y: Array,
    x: Array,
    heart: Anatomy,
    cut: tuple[float, float, bool, float],
    squeeze: float,
    pixel_mm: float,
) -> None:
    cavity, outer, above_valve, level = cut
    if not outer:
        paint(image, ellipse(y, x, 14, 18), 0.5 * heart.tissue, 12)
        return
    edge_mm = max(1.4 * pixel_mm, 1.5)
    angle = np.arctan2(y, x)
    reach = np.sqrt(y**2 + x**2) / oval(heart, angle)
    # The right ventricle is a crescent on the septum, between the insertion points.
    bulge = right_bulge(angle)
    free_wall = outer + bulge * right_width_mm(squeeze, level)
    paint(image, free_wall + 4 + 2 * np.sin(angle - 2.5) - reach, 0.7 * heart.tissue, 2.5)
    paint(image, free_wall + 3 * bulge**0.3 - reach, MUSCLE, edge_mm)
    paint(image, np.minimum(free_wall - reach, 40 * bulge - 1), 0.92 * BLOOD, edge_mm)
    if above_valve:
        paint(image, outer - reach, 0.45, edge_mm)
        for row, col, height, width in [(9, 9, 21, 27), (-20, -14, 14, 14)]:
            chamber = ellipse(y - row, x - col, height, width) + 1.5 * squeeze
            paint(image, chamber + 2, MUSCLE, edge_mm)
            paint(image, chamber, 0.9 * BLOOD, edge_mm)
        return
    paint(image, outer - reach, MUSCLE, edge_mm)
    if cavity:
        paint(image, cavity - reach, BLOOD * (1 - 0.15 * level**2), edge_mm)
    papillary_mm = papillary_radius_mm(heart, level)
    if papillary_mm > 0.5:
        for bearing in np.radians([-35, 70]):
            row, col = 0.66 * cavity * np.array([np.sin(bearing), np.cos(bearing)])
            paint(image, ellipse(y - row, x - col, papillary_mm, papillary_mm), MUSCLE, edge_mm)
