"""Labelled volumes as a stream of hard-augmented examples for the two networks."""

import numpy as np

from .. import contours
from ..arrays import Array
from ..data.model import Model
from ..data.structures import STRUCTURES, rings
from ..features.learned import DEPTH_UNIT_MM, HEAT_MM, overview, overview_grid
from ..geometry import polar
from .augment import degrade, relight, rotation, warp
from .volumes import Volume

WALL_SPREAD_LABELS = 0.6
CENTER_SPREAD_MM = 6.0
OVERVIEW_SIZE = (64, 64)
REACH_MM = 140


def wall_example(model: Model, volume: Volume, rng: np.random.Generator) -> tuple[Array, ...]:
    """A (3, ray, sample) input, then targets for the structures, the extent and the insertions.

    A target that teaches nothing is all zero for an image, and NaN for a number.
    """
    count, (first, last) = len(volume.images), volume.span
    ends = np.clip([first - 1, first, first + 1, last - 1, last, last + 1], 0, count - 1)
    z = int(rng.choice(ends) if rng.random() < 0.3 else rng.integers(count))
    decoy = rng.choice(["", "elsewhere", "elongated", "noise"], p=[0.955, 0.025, 0.017, 0.003])

    endo = volume.outlines["endo"]
    size_mm = np.sqrt(contours.area(endo[z]) / np.pi) * volume.pixel_mm[0] if z in endo else 16
    error_mm = rng.normal(size=2) * rng.choice([0.4 + 0.04 * size_mm, 0.8 + 0.16 * size_mm])
    if decoy == "elsewhere":
        error_mm = rotation(rng)[0] * rng.uniform(48, 90)
    center = volume.centers[z] + error_mm / volume.pixel_mm
    stretch = rng.uniform(1.9, 2.8) if decoy == "elongated" else np.exp(rng.normal(0, 0.08))
    to_pixels = warp(rng, stretch, 0.09 if rng.random() < 0.7 else 0.25) / volume.pixel_mm

    step = 2 if rng.random() < 0.12 else 1
    alone = rng.random() < 0.08
    views = np.zeros((3, polar.RAYS, polar.LABELS), np.float32)
    near = {0: z} | {
        channel: z + side * step
        for channel, side in zip((1, 2), rng.permutation([-1, 1]), strict=True)
        if 0 <= z + side * step < count and not alone and rng.random() > 0.12
    }
    images, origin = degrade(
        volume.images[list(near.values())],
        center,
        REACH_MM / volume.pixel_mm,
        rng,
        decoy == "noise",
    )
    breaths = rng.normal(0, 1.2, (len(near), 2)) * (np.arange(len(near)) > 0)[:, None]
    offsets = model.grid.samples_mm @ to_pixels
    sampled = polar.sample(images, center - origin + breaths, offsets)
    views[list(near)] = polar.scale_intensities(relight(sampled, model.grid.samples_mm, rng))

    walls = np.zeros((len(model.structures), polar.RAYS, polar.LABELS), np.float32)
    extent = np.full(len(model.structures) + 2, np.nan, np.float32)
    bearings = np.zeros((2, polar.RAYS), np.float32)
    if decoy:
        extent[: len(rings(model.structures))] = 0
        return views, walls, extent, bearings

    to_mm = np.linalg.inv(to_pixels)
    for wall, name in enumerate(model.structures):
        extent[wall] = volume.presence[name][z]
        if (outline := volume.outlines[name].get(z)) is None:
            continue
        if STRUCTURES[name].beside:
            mask = contours.fill(outline, volume.images.shape[1:]).astype(np.float32)
            walls[wall] = polar.sample(mask[None], center[None], offsets)[0]
            continue
        radii = contours.radii((outline - center) @ to_mm, np.zeros(2), polar.DIRECTIONS)
        if np.isfinite(radii).all():
            labels = np.clip(model.grid.label_of(radii), 0, polar.LABELS - 1)
            walls[wall] = _bell(np.arange(polar.LABELS) - labels[:, None], WALL_SPREAD_LABELS)
    extent[-2:] = np.minimum(volume.depth_mm[z] / DEPTH_UNIT_MM, 3.5)
    if z in volume.insertions:
        turns = ((volume.insertions[z] - center) @ to_mm) @ np.array([1j, 1])
        apart = np.angle(np.exp(1j * polar.ANGLES) / turns[:, None])
        bearings[:] = _bell(apart, polar.ANGLES[1])
    return views, walls, extent, bearings


def locator_example(volume: Volume, rng: np.random.Generator) -> tuple[Array, ...]:
    """A (1, row, col) overview, and a bump at the ventricle's centre if it shows one."""
    z = int(rng.integers(len(volume.images)))
    decoy = rng.choice(["", "elongated", "noise"], p=[0.93, 0.06, 0.01])
    offset_mm = rng.normal(0, rng.choice([30, 80]), 2)
    center = volume.centers[z] + offset_mm / volume.pixel_mm
    center = np.clip(center, 0, np.array(volume.images.shape[1:]) - 1)
    stretch = rng.uniform(1.9, 2.8) if decoy == "elongated" else np.exp(rng.normal(0, 0.07))
    to_pixels = warp(rng, stretch, 0.2) / volume.pixel_mm
    reach = 1.3 * REACH_MM / volume.pixel_mm
    images, origin = degrade(volume.images[[z]], center, reach, rng, decoy == "noise")
    grid = overview_grid(OVERVIEW_SIZE)
    sampled = polar.sample(images, (center - origin)[None], grid @ to_pixels)
    view = overview(relight(sampled, grid, rng))
    view *= np.float32(np.exp(rng.normal(0, 0.25)))

    rows, cols = ((np.arange(size // 2) - (size // 2 - 1) / 2) * HEAT_MM for size in OVERVIEW_SIZE)
    row, col = (volume.centers[z] - center) @ np.linalg.inv(to_pixels)
    bump = np.exp(-((rows[:, None] - row) ** 2 + (cols - col) ** 2) / (2 * CENTER_SPREAD_MM**2))
    shown = not decoy and (volume.span[0] <= z <= volume.span[1] or z in volume.outlines["epi"])
    return view, (bump[None] * shown).astype(np.float32)


def _bell(distance: Array, spread: float) -> Array:
    bell = np.exp(-0.5 * np.minimum((distance / spread) ** 2, 60))
    return np.asarray(bell / bell.sum(axis=-1, keepdims=True))
