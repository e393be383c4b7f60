"""Pins as a term of the energy.

A pin says how far the wall is from where the model put it. That correction is spread over nearby
rays and frames. There the image's say is turned down, and the corrected wall attracts instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import contours
from ..arrays import Array
from ..data.edits import Drawing, Pin
from ..data.structures import STRUCTURES
from ..errors import EdgeMRFError
from ..geometry import polar
from ..mrf import Energy

REACH_RADIANS = 1.1
REACH_FRAMES = 3.0
ATTRACTION = 2.0
FALLOFF = 3
FIRMNESS = 300.0
MAX_DRAWING_ERROR_MM = 2.0


@dataclass(frozen=True)
class Anchors:
    """The pinned nodes: (frame, wall, ray) labels and angles, NaN where a node is free."""

    labels: Array
    angles: Array


def anchor(pins: Sequence[Pin | Drawing], centers: Array, pixel_mm: Array, walls: int) -> Anchors:
    """Give each pin its nearest ray. It replaces an older pin there, or one that it would cross."""
    labels, angles = np.full((2, len(centers), walls, polar.RAYS), np.nan)
    for pin in pins:
        wall = list(STRUCTURES).index(pin.wall)
        if wall >= walls:
            raise EdgeMRFError("This model finds only the endocardium, so it takes no epi pins.")
        if isinstance(pin, Drawing):
            turns = polar.ANGLES
            radii = _drawn_radii((np.reshape(pin.points, (-1, 2)) - centers[pin.frame]) * pixel_mm)
        else:
            down, right = (np.array([pin.row, pin.col]) - centers[pin.frame]) * pixel_mm
            turns, radii = np.array([np.arctan2(down, right)]), np.array([np.hypot(down, right)])
        if radii.max() > polar.radius_mm(polar.LABELS - 1):
            raise EdgeMRFError(
                f"A wall must lie within {polar.OUTER_MM - 2:.0f} mm of the centre, "
                f"but the pin on frame {pin.frame}, slice {pin.slice} is {radii.max():.0f} mm "
                "away. Move the centre first."
            )
        rays = np.rint(turns / polar.ANGLES[1]).astype(int) % polar.RAYS
        labels[pin.frame, wall, rays], angles[pin.frame, wall, rays] = polar.label_of(radii), turns
        crossed = labels[pin.frame, 0] > labels[pin.frame, -1]
        labels[pin.frame, -1 - wall, crossed] = angles[pin.frame, -1 - wall, crossed] = np.nan
    return Anchors(labels, angles)


def _drawn_radii(outline_mm: Array) -> Array:
    if len(outline_mm) < 3:
        raise EdgeMRFError("A drawn contour needs at least three points.")
    radii = contours.radii(outline_mm, np.zeros(2), polar.DIRECTIONS)
    if np.isnan(radii).any():
        raise EdgeMRFError(
            "The drawn contour does not go around the centre. Move the centre first."
        )
    held = radii[:, None] * polar.DIRECTIONS
    if contours.distances(contours.resample(outline_mm, 256), held).max() > MAX_DRAWING_ERROR_MM:
        raise EdgeMRFError(
            "The model cannot hold the drawn contour, which folds back as seen from the centre. "
            "Draw it rounder, or move the centre."
        )
    return radii


def pinned(energy: Energy, free: Array, anchors: Anchors) -> Energy:
    """`energy` with the anchors added, given its solution `free` without them."""
    fixed = np.isfinite(anchors.labels)
    wanted = np.clip(anchors.labels, 0, polar.LABELS - 1)
    target, nearness = free.copy(), np.zeros(free.shape)
    for wall in np.flatnonzero(fixed.any(axis=(0, 2))):
        target[:, wall], nearness[:, wall] = _spread(energy, free[:, wall], wanted[:, wall])
    if free.shape[1] == 2:
        # Where the walls would cross, the one nearer to a pin pushes the other ahead of it.
        pushes = (nearness[:, 0] >= nearness[:, 1]) & ~fixed[:, 1]
        room = np.where(fixed.all(axis=1), 0, np.minimum(free[:, 1] - free[:, 0], 2))
        overlap = np.maximum(target[:, 0] + room - target[:, 1], 0)
        target = np.clip(target + overlap[:, None] * np.stack([pushes - 1, pushes], 1), 0, None)
        nearness = np.where(overlap[:, None] > 0, nearness.max(axis=1, keepdims=True), nearness)

    # The pull keeps pace with θ, so that no slider can outweigh a pin.
    stiffness = energy.spatial + energy.temporal + 0.01 * energy.intensity
    scale = max(float(np.ptp(energy.unary[:, 0, 0], axis=-1).mean()) / 30, stiffness, 1e-6)
    pull = scale * np.where(fixed, FIRMNESS, ATTRACTION * nearness**FALLOFF)
    misses = np.arange(polar.LABELS, dtype=np.float32) - target[..., None].astype(np.float32)
    unary = energy.unary * (1 - nearness[..., None]).astype(np.float32)
    unary += pull[..., None].astype(np.float32) * np.minimum(misses**2, 400)

    def widened(beam: Array | int, axis: int) -> Array:
        steps = np.ceil(np.abs(target - np.roll(target, 1, axis))) + 1
        return np.asarray(np.maximum(beam, steps * (nearness > 0.05)))

    return replace(
        energy,
        unary=unary,
        ray_beam=widened(energy.ray_beam, 2),
        frame_beam=widened(energy.frame_beam, 0),
    )


def _spread(energy: Energy, free: Array, wanted: Array) -> tuple[Array, Array]:
    """One wall's (frame, ray) labels with the corrections interpolated, and nearness to a pin."""
    frames, rays = np.nonzero(np.isfinite(wanted))
    apart = np.arange(len(free))[:, None] - frames
    if not energy.linked:
        in_time = (apart == 0).astype(float)
    else:
        chord = len(free) / np.pi * np.sin(np.pi * apart / len(free))
        in_time = _matern(np.abs(chord if energy.cyclic else apart) / REACH_FRAMES)
    turn = polar.ANGLES[:, None] - polar.ANGLES[rays]
    around = _matern(2 * np.abs(np.sin(turn / 2)) / REACH_RADIANS)

    radii = polar.radius_mm(free)
    corrections = polar.radius_mm(wanted[frames, rays]) - radii[frames, rays]
    likeness = in_time[frames] * around[rays] + 2e-3 * np.eye(len(rays))
    field = (in_time * np.linalg.solve(likeness, corrections)) @ around.T
    # Close pins that disagree would otherwise throw the wall far beyond either.
    moved = radii + np.clip(field, corrections.min(initial=0), corrections.max(initial=0))
    moved = np.maximum(moved, np.minimum(radii, polar.radius_mm(wanted[frames, rays].min())) * 0.7)
    target = np.clip(polar.label_of(moved), 0, polar.LABELS - 1)
    target[frames, rays] = wanted[frames, rays]
    nearness = np.array([(around * row).max(axis=1) for row in in_time])
    return target, nearness


def _matern(distance: Array) -> Array:
    """Matérn's kernel of order 3/2: smooth at a pin, yet calm between close ones."""
    return np.asarray((1 + 3**0.5 * distance) * np.exp(-(3**0.5) * distance))


def place(labels: Array, anchors: Anchors, centers: Array, pixel_mm: Array) -> Array:
    """(frame, wall, ray) labels as (wall, frame, ray, 2) contours with a point on each pin."""
    labels = np.where(np.isfinite(anchors.labels), anchors.labels, labels)
    if labels.shape[1] == 2:
        inner_gives = np.isfinite(anchors.labels[:, 1]) & np.isnan(anchors.labels[:, 0])
        overlap = np.maximum(labels[:, 0] + 0.25 - labels[:, 1], 0)
        labels = labels + overlap[:, None] * np.stack([-1.0 * inner_gives, ~inner_gives], axis=1)
    # A ray turns to meet its pin, for both walls, so that they still cannot cross.
    angles = np.where(np.isfinite(anchors.angles), anchors.angles, anchors.angles[:, ::-1])
    angles = np.where(np.isfinite(angles), angles, polar.ANGLES)
    return polar.to_contours(labels.swapaxes(0, 1), centers, pixel_mm, angles.swapaxes(0, 1))
