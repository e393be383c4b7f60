"""Labelled studies as a stream of hard-augmented examples for the two networks."""

from dataclasses import dataclass
from io import BytesIO

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from .. import contours
from ..arrays import Array
from ..features.learned import DEPTH_UNIT_MM, HEAT_MM, overview, overview_grid
from ..geometry import polar
from ..io.readers.labelled import Case
from ..samples.phantom import make_phantom

WALL_SPREAD_LABELS = 0.6
CENTER_SPREAD_MM = 6.0
OVERVIEW_SIZE = (64, 64)
REACH_MM = 125


@dataclass
class Volume:
    """One labelled frame. Contours, centres and points are in pixels."""

    images: Array
    pixel_mm: Array
    slice_mm: float
    walls: tuple[dict[int, Array], dict[int, Array]]
    insertions: dict[int, Array]
    centers: Array
    base_first: bool
    own_convention: bool


def volumes_of(case: Case, own_convention: bool = True) -> list[Volume]:
    """A case's labelled frames.

    One that is drawn by another convention teaches the epicardium and the clear cases of
    extent, but neither the endocardium nor exactly where the ventricle ends.
    """
    study = case.study
    slice_mm, *pixel_mm = study.spacing or (8.0, 1.4, 1.4)
    pixels = np.stack([study.read_slice(z)[case.frames] for z in range(study.shape[1])], axis=1)
    outer = case.epi or case.endo
    sizes = [float(contours.area(outline)) for outline in outer.values()]
    base_first = bool(np.cov([z for _, z in outer], sizes, ddof=0)[0, 1] <= 0)
    volumes = []
    for frame, images in zip(case.frames, pixels, strict=True):
        endo, epi, insertions = (
            {z: points for (t, z), points in drawn.items() if t == frame}
            for drawn in (case.endo, case.epi, case.insertions)
        )
        outlines = dict(sorted((epi | endo).items()))
        known = np.array([contours.centroid(outline) for outline in outlines.values()])
        centers = np.stack([np.interp(range(len(images)), list(outlines), a) for a in known.T], 1)
        volumes.append(
            Volume(
                images / np.percentile(images, 99.5).astype(np.float32),
                np.array(pixel_mm),
                slice_mm,
                (endo, epi),
                insertions,
                centers,
                base_first,
                own_convention,
            )
        )
    return volumes


def phantom_volumes(count: int, seed: int) -> list[Volume]:
    """Phantoms of random anatomy, none of which is the sample."""
    volumes = []
    for index in range(count):
        phantom = make_phantom(3, 9 + index % 5, seed=seed + index)
        case = Case(phantom.study, "phantom")
        for drawn, truth in [(case.endo, phantom.endo), (case.epi, phantom.epi)]:
            drawn |= {(t, z): truth[t, z] for t, z in np.argwhere(contours.exists(truth)).tolist()}
        ends = np.rint(np.array(phantom.insertions) / (2 * np.pi) * phantom.epi.shape[2])
        case.insertions = {place: case.epi[place][ends.astype(int)] for place in case.endo}
        volumes += volumes_of(case)
    return volumes


def wall_example(volume: Volume, rng: np.random.Generator) -> tuple[Array, ...]:
    """A (3, ray, sample) input, then targets for the walls, the extent and the insertions.

    A target that teaches nothing is all zero for a distribution, and NaN for a number.
    """
    endo, epi = volume.walls
    count, first, last = len(volume.images), min(endo), max(endo)
    ends = np.clip([first - 1, first, first + 1, last - 1, last, last + 1], 0, count - 1)
    z = int(rng.choice(ends) if rng.random() < 0.25 else rng.integers(count))
    decoy = rng.choice(["", "elsewhere", "elongated", "noise"], p=[0.94, 0.03, 0.025, 0.005])

    size_mm = np.sqrt(contours.area(endo[z]) / np.pi) * volume.pixel_mm[0] if z in endo else 12
    error_mm = rng.normal(size=2) * rng.choice([0.4 + 0.04 * size_mm, 0.8 + 0.16 * size_mm])
    if decoy == "elsewhere":
        error_mm = _rotation(rng)[0] * rng.uniform(48, 90)
    center = volume.centers[z] + error_mm / volume.pixel_mm
    stretch = rng.uniform(1.9, 2.8) if decoy == "elongated" else np.exp(rng.normal(0, 0.07))
    to_pixels = _warp(rng, stretch) / volume.pixel_mm

    step = 2 if rng.random() < 0.15 else 1
    alone = rng.random() < 0.12
    views = np.zeros((3, polar.RAYS, polar.LABELS), np.float32)
    near = {0: z} | {
        channel: z + side * step
        for channel, side in zip((1, 2), rng.permutation([-1, 1]), strict=True)
        if 0 <= z + side * step < count and not alone and rng.random() > 0.15
    }
    images, origin = _degrade(volume, list(near.values()), center, rng, decoy == "noise")
    breaths = rng.normal(0, 1.2, (len(near), 2)) * (np.arange(len(near)) > 0)[:, None]
    sampled = polar.sample(images, center - origin + breaths, polar.GRID_MM @ to_pixels)
    views[list(near)] = polar.scale_intensities(_relight(sampled, polar.GRID_MM, rng))

    walls = np.zeros((2, polar.RAYS, polar.LABELS), np.float32)
    extent = np.full(4, np.nan, np.float32)
    bearings = np.zeros((2, polar.RAYS), np.float32)
    if decoy:
        extent[:2] = 0
        return views, walls, extent, bearings

    to_mm = np.linalg.inv(to_pixels)
    for wall, drawn in enumerate(volume.walls):
        if z in drawn and (wall or volume.own_convention):
            radii = contours.radii((drawn[z] - center) @ to_mm, np.zeros(2), polar.DIRECTIONS)
            if np.isfinite(radii).all():
                labels = np.clip(polar.label_of(radii), 0, polar.LABELS - 1)
                walls[wall] = _bell(np.arange(polar.LABELS) - labels[:, None], WALL_SPREAD_LABELS)
    clear = first < z < last or not first - 1 <= z <= last + 1
    if (volume.own_convention or clear) and (z in endo or not first < z < last):
        extent[:2] = z in endo, z in endo or z in epi
    if z in endo and volume.own_convention:
        depths = np.array([z - first, last - z]) * volume.slice_mm / DEPTH_UNIT_MM
        extent[2:] = np.minimum(depths if volume.base_first else depths[::-1], 3.5)
    if z in volume.insertions:
        turns = ((volume.insertions[z] - center) @ to_mm) @ np.array([1j, 1])
        apart = np.angle(np.exp(1j * polar.ANGLES) / turns[:, None])
        bearings[:] = _bell(apart, polar.ANGLES[1])
    return views, walls, extent, bearings


def locator_example(volume: Volume, rng: np.random.Generator) -> tuple[Array, ...]:
    """A (1, row, col) overview, and a bump at the ventricle's centre if it shows one."""
    endo, epi = volume.walls
    z = int(rng.integers(len(volume.images)))
    decoy = rng.choice(["", "elongated", "noise"], p=[0.93, 0.06, 0.01])
    offset_mm = rng.normal(0, rng.choice([30, 80]), 2)
    center = volume.centers[z] + offset_mm / volume.pixel_mm
    center = np.clip(center, 0, np.array(volume.images.shape[1:]) - 1)
    stretch = rng.uniform(1.9, 2.8) if decoy == "elongated" else np.exp(rng.normal(0, 0.07))
    to_pixels = _warp(rng, stretch) / volume.pixel_mm
    images, origin = _degrade(volume, [z], center, rng, decoy == "noise", 1.5 * REACH_MM)
    grid = overview_grid(OVERVIEW_SIZE)
    sampled = polar.sample(images, (center - origin)[None], grid @ to_pixels)
    view = overview(_relight(sampled, grid, rng))
    view *= np.float32(np.exp(rng.normal(0, 0.25)))

    rows, cols = ((np.arange(size // 2) - (size // 2 - 1) / 2) * HEAT_MM for size in OVERVIEW_SIZE)
    row, col = (volume.centers[z] - center) @ np.linalg.inv(to_pixels)
    bump = np.exp(-((rows[:, None] - row) ** 2 + (cols - col) ** 2) / (2 * CENTER_SPREAD_MM**2))
    shown = not decoy and (z in endo or z in epi)
    return view, (bump[None] * shown).astype(np.float32)


def _bell(distance: Array, spread: float) -> Array:
    bell = np.exp(-0.5 * np.minimum((distance / spread) ** 2, 60))
    return np.asarray(bell / bell.sum(axis=-1, keepdims=True))


def _rotation(rng: np.random.Generator) -> Array:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _warp(rng: np.random.Generator, stretch: float) -> Array:
    """A random rotation, flip, change of size and stretch."""
    axes = np.diag([stretch**0.4, rng.choice([-1, 1]) / stretch**0.6])
    scale = np.exp(np.clip(rng.normal(0.02, 0.16), -0.35, 0.55))
    return np.asarray(_rotation(rng) @ axes @ _rotation(rng) * scale)


def _degrade(
    volume: Volume,
    slices: list[int],
    center: Array,
    rng: np.random.Generator,
    noise_only: bool,
    reach_mm: float = REACH_MM,
) -> tuple[Array, Array]:
    """Crop, blur or sharpen, add noise to and compress slices; give them and the crop's corner."""
    reach = (rng.uniform(45, 90, (2, 2)) if rng.random() < 0.15 else reach_mm) / volume.pixel_mm
    corners = np.rint(center + np.array([[-1], [1]]) * reach).astype(int)
    shape = np.array(volume.images.shape[1:])
    low = np.clip(corners[0], 0, shape - 16)
    high = np.clip(corners[1], low + 16, shape)
    images = volume.images[slices, low[0] : high[0], low[1] : high[1]]
    if noise_only:
        spread = rng.uniform(0, 6)
        return gaussian_filter(rng.random(images.shape, np.float32), (0, spread, spread)), low
    if rng.random() < 0.35:
        blurred = gaussian_filter(images, (0, *rng.uniform(0.4, 1.3, 2)), truncate=2.5)
        images = blurred if rng.random() < 0.65 else np.abs(2 * images - blurred)
    if rng.random() < 0.35:
        level = np.float32(rng.uniform(0, 0.09) * 2 * images.mean())
        images = np.abs(images + level * rng.standard_normal(images.shape, np.float32))
    if rng.random() < 0.08:
        file, peak = BytesIO(), images[0].max() * rng.uniform(1, 2) + 1e-6
        grey = Image.fromarray((images[0] * (255 / peak)).astype(np.uint8))
        grey.save(file, "JPEG", quality=int(rng.integers(60, 95)))
        images[0] = np.asarray(Image.open(file)) * (peak / 255)
    return images, low


def _relight(views: Array, grid_mm: Array, rng: np.random.Generator) -> Array:
    """Coil shading, local patches of lost signal, and another contrast."""
    grid_mm = grid_mm.astype(np.float32)
    field = grid_mm @ rng.normal(0, 0.004, 2).astype(np.float32)
    for wavelength_mm, depth in [(140, 0.14), (50, 0.07)]:
        wave = grid_mm @ (_rotation(rng)[0] * 2 * np.pi / wavelength_mm).astype(np.float32)
        field += float(rng.normal(0, depth)) * np.sin(wave + float(rng.uniform(0, 7)))
    views = np.maximum(views * np.exp(field), 1e-6) ** float(np.exp(rng.normal(0, 0.27)))
    if rng.random() < 0.15:
        np.minimum(views, np.quantile(views[0, ::4, ::4], rng.uniform(0.8, 0.99)), out=views)
    return views
