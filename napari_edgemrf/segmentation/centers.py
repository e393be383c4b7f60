"""First guesses at the centre: tracked from a click (section III), or read off a heat map."""

import itertools
from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Array
from ..geometry import polar

STEP_MM = 1.5
WEIGHT_SPREAD_MM = 18.0
PATCH_STEPS, SEARCH_STEPS = 22, 5
# How far the ventricle may lie from a click, and from where it is on the next slice or frame.
CLICK_SPREAD_MM, STEP_SPREAD_MM = 12.0, 8.0
BREATH_MM = 36.0
FAINT, STRONG = 0.05, 0.45


def align(before: Array, after: Array, center: Array, pixel_mm: Array) -> Array:
    """Where `center` in one image lies in the next: the shift of least Gaussian-weighted error."""
    reach = PATCH_STEPS + SEARCH_STEPS
    steps = np.arange(-reach, reach + 1) * STEP_MM
    grid = np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1)
    old, new = (
        polar.sample(image[None], center[None], grid / pixel_mm)[0] for image in (before, after)
    )
    inner = (slice(SEARCH_STEPS, -SEARCH_STEPS),) * 2
    weights = np.exp(-(grid[inner] ** 2).sum(-1) / (2 * WEIGHT_SPREAD_MM**2)).astype(np.float32)
    old, new = ((patch - patch.mean()) / (patch.std() + 1e-20) for patch in (old, new))
    misfit = sliding_window_view(new, weights.shape) - old[inner]
    errors = np.einsum("abij,abij,ij->ab", misfit, misfit, weights)
    if not np.ptp(errors):
        return center
    best = np.clip(np.unravel_index(errors.argmin(), errors.shape), 1, 2 * SEARCH_STEPS - 1)
    shift = best - float(SEARCH_STEPS)
    for axis, line in enumerate((errors[:, best[1]], errors[best[0]])):
        low, here, high = line[best[axis] - 1 : best[axis] + 2]
        shift[axis] += np.clip((low - high) / (2 * max(low - 2 * here + high, 1e-9)), -1, 1)
    return np.asarray(center + shift * STEP_MM / pixel_mm)


def track(frames: Array, start: Array, pixel_mm: Array, cyclic: bool) -> Array:
    """The (frame, 2) centres that follow `start` on frame 0 through (frame, row, col) images."""
    centers = [start]
    for before, after in itertools.pairwise(frames):
        centers.append(align(before, after, centers[-1], pixel_mm))
    if not cyclic:
        return np.array(centers)
    # What has built up when the beat comes round again is error: share it out.
    excess = align(frames[-1], frames[0], centers[-1], pixel_mm) - start
    return np.asarray(centers - np.arange(len(frames))[:, None] / len(frames) * excess)


def outward(count: int, starts: Mapping[int, object]) -> list[tuple[int, int]]:
    """Each slice not in `starts`, with the neighbour that it takes after, nearest first."""
    nearest = {z: min(starts, key=lambda start: abs(start - z)) for z in range(count)}
    order = sorted(set(nearest) - set(starts), key=lambda z: abs(nearest[z] - z))
    return [(z, z + (1 if nearest[z] > z else -1)) for z in order]


def carry(first_frames: Array, clicks: Mapping[int, Array], pixel_mm: Array) -> Array:
    """(slice, 2) centres on frame 0, carried from the clicked slices by the same alignment."""
    centers = dict(clicks)
    for z, source in outward(len(first_frames), clicks):
        centers[z] = align(first_frames[source], first_frames[z], centers[source], pixel_mm)
    return np.array([centers[z] for z in range(len(first_frames))])


def follow_heat(heat: Array, cell_mm: float, clicks_mm: Mapping[int, Array]) -> Array:
    """(slice, frame, 2) centres along the strongest column of a (slice, frame, row, col) heat map.

    Centres and clicks are in mm from the middle of the map. A click decides which column is
    followed, and stands on its own slice unless the heat is close by.
    """
    axes = [(np.arange(size) - (size - 1) / 2) * cell_mm for size in heat.shape[2:]]
    cells = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)

    def near(point: Array, spread_mm: float) -> Array:
        down, right = (
            np.exp(-0.5 * ((a - p) / spread_mm) ** 2) for a, p in zip(axes, point, strict=True)
        )
        return np.outer(down, right)

    def peak(chances: Array, guess: Array, spread_mm: float) -> Array:
        weighted = chances * near(guess, spread_mm)
        if weighted.max() < FAINT:
            return guess
        around = chances**2 * near(cells.reshape(-1, 2)[weighted.argmax()], 1.2 * cell_mm)
        return np.asarray((cells * around[..., None]).sum(axis=(0, 1)) / around.sum())

    def strongest(z: int, point: Array, within_mm: float) -> float:
        return float(steady[z][np.linalg.norm(cells - point, axis=-1) <= within_mm].max(initial=0))

    steady = heat.mean(axis=1)
    starts = dict(clicks_mm)
    if not starts:
        down, right = (np.exp(-0.5 * ((a[:, None] - a) / CLICK_SPREAD_MM) ** 2) for a in axes)
        column = cells.reshape(-1, 2)[(down @ (steady**2).sum(axis=0) @ right).argmax()]
        starts = {int((steady * near(column, CLICK_SPREAD_MM)).max(axis=(1, 2)).argmax()): column}
    axis = {z: peak(steady[z], start, CLICK_SPREAD_MM) for z, start in starts.items()}
    for z, source in outward(len(heat), starts):
        axis[z] = peak(steady[z], axis[source], STEP_SPREAD_MM)
        # Another breath-hold can move the heart by its own radius. A far peak is believed if
        # the ventricle goes on behind it, which a right ventricle at the apex does not.
        far, onward = peak(steady[z], axis[source], BREATH_MM / 2), 2 * z - source
        goes_on = 0 <= onward < len(heat) and strongest(onward, far, BREATH_MM) > STRONG
        if goes_on and strongest(z, far, cell_mm) > max(STRONG, 2 * strongest(z, axis[z], cell_mm)):
            axis[z] = far
    return np.array(
        [[peak(frame, axis[z], STEP_SPREAD_MM) for frame in heat[z]] for z in range(len(heat))]
    )
