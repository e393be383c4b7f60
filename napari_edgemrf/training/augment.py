"""Random changes that a scanner, a patient or an export could have made to an image."""

from io import BytesIO

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from ..arrays import Array


def rotation(rng: np.random.Generator) -> Array:
    """A 2 × 2 turn by any angle."""
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def warp(rng: np.random.Generator, stretch: float, size_spread: float) -> Array:
    """A random rotation, flip, change of size and stretch."""
    axes = np.diag([stretch**0.4, rng.choice([-1, 1]) / stretch**0.6])
    scale = np.exp(np.clip(rng.normal(0, size_spread), -0.5, 0.55))
    return np.asarray(rotation(rng) @ axes @ rotation(rng) * scale)


def degrade(
    images: Array, center: Array, reach_px: Array, rng: np.random.Generator, noise_only: bool
) -> tuple[Array, Array]:
    """Fold over, crop, blur or sharpen, add noise to and compress (slice, row, col) images.

    Gives them and the crop's corner.
    """
    if rng.random() < 0.07:
        axis = int(rng.integers(1, 3))
        folded = np.roll(images, round(images.shape[axis] * rng.uniform(0.25, 0.75)), axis)
        images = images + np.float32(rng.uniform(0.15, 1)) * folded
    reach = reach_px * (rng.uniform(0.35, 0.7, (2, 2)) if rng.random() < 0.15 else 1)
    corners = np.rint(center + np.array([[-1], [1]]) * reach).astype(int)
    shape = np.array(images.shape[1:])
    low = np.clip(corners[0], 0, shape - 16)
    high = np.clip(corners[1], low + 16, shape)
    images = images[:, low[0] : high[0], low[1] : high[1]]
    if noise_only:
        spread = rng.uniform(0, 6)
        return gaussian_filter(rng.random(images.shape, np.float32), (0, spread, spread)), low
    if rng.random() < 0.3:
        blurred = gaussian_filter(images, (0, *rng.uniform(0.4, 1.3, 2)), truncate=2.5)
        images = blurred if rng.random() < 0.65 else np.abs(2 * images - blurred)
    if rng.random() < 0.35:
        # Rician, as in a magnitude image. One in five is as noisy as real-time cine.
        level = np.float32(rng.uniform(0, 0.6 if rng.random() < 0.2 else 0.15) * images.mean())
        real, imaginary = level * rng.standard_normal((2, *images.shape), np.float32)
        images = np.sqrt((images + real) ** 2 + imaginary**2)
    if rng.random() < 0.08:
        file, peak = BytesIO(), images[0].max() * rng.uniform(1, 2) + 1e-6
        grey = Image.fromarray((images[0] * (255 / peak)).astype(np.uint8))
        grey.save(file, "JPEG", quality=int(rng.integers(60, 95)))
        images[0] = np.asarray(Image.open(file)) * (peak / 255)
    return images, low


def relight(views: Array, grid_mm: Array, rng: np.random.Generator) -> Array:
    """Coil shading, local patches of lost signal, and another contrast."""
    grid_mm = grid_mm.astype(np.float32)
    field = grid_mm @ rng.normal(0, 0.004, 2).astype(np.float32)
    for wavelength_mm, depth in [(140, 0.14), (50, 0.07)]:
        wave = grid_mm @ (rotation(rng)[0] * 2 * np.pi / wavelength_mm).astype(np.float32)
        field += float(rng.normal(0, depth)) * np.sin(wave + float(rng.uniform(0, 7)))
    views = np.maximum(views * np.exp(field), 1e-6) ** float(np.exp(rng.normal(0, 0.27)))
    if rng.random() < 0.15:
        np.minimum(views, np.quantile(views[0, ::4, ::4], rng.uniform(0.8, 0.99)), out=views)
    return views
