"""Pins as a term of the energy.

A pin says how far the wall is from where the model put it. That correction is spread over nearby
rays and frames. There the image's say is turned down, and the corrected wall attracts instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from .. import contours
from ..arrays import Array
from ..data.edits import Drawing, Pin
from ..errors import EdgeMRFError
from ..geometry import polar
from ..mrf import Energy

REACH_FRAMES = 3.0
ATTRACTION = 2.0
FALLOFF = 3
FIRMNESS = 300.0
MAX_DRAWING_ERROR_MM = 2.0


class Scale(Protocol):
    """What labels mean in millimetres along a ray."""

    def radius_mm(self, label: Array | float) -> Array: ...

    def label_of(self, radius: Array | float) -> Array: ...


@dataclass(frozen=True)
class Reach:
    """How a correction spreads around the centre.

    With `tapering`, it also shrinks where the structure is thinner than at the pin.
    """

    radians: float
    tapering: bool


RING_REACH, CRESCENT_REACH = Reach(1.1, tapering=False), Reach(0.4, tapering=True)


@dataclass(frozen=True)
class Anchors:
    """The pinned nodes: (frame, wall, ray) labels and angles, NaN where a node is free."""

    labels: Array
    angles: Array


def ray_of(pin: Pin, center: Array, pixel_mm: Array) -> tuple[int, float, float]:
    """A pin's nearest ray, its own angle, and its distance from the centre in mm."""
    down, right = (np.array([pin.row, pin.col]) - center) * pixel_mm
    angle = float(np.arctan2(down, right))
    return round(angle / polar.ANGLES[1]) % polar.RAYS, angle, float(np.hypot(down, right))


def anchor(
    pins: Sequence[Pin | Drawing],
    walls: Sequence[str],
    centers: Array,
    pixel_mm: Array,
    grid: polar.Grid,
) -> Anchors:
    """Give each ring's pins their nearest rays. Of two that conflict, the newer stands."""
    labels, angles = np.full((2, len(centers), len(walls), polar.RAYS), np.nan)
    for pin in (pin for pin in pins if pin.wall in walls):
        wall, center = walls.index(pin.wall), centers[pin.frame]
        found: tuple[Any, Any, Any]
        if isinstance(pin, Drawing):
            outline_mm = (np.reshape(pin.points, (-1, 2)) - center) * pixel_mm
            found = slice(None), polar.ANGLES, _drawn_radii(outline_mm)
        else:
            found = ray_of(pin, center, pixel_mm)
        rays, turns, radii = found
        if grid.label_of(radii).max() > polar.LABELS - 1:
            raise EdgeMRFError(
                f"The pin on frame {pin.frame}, slice {pin.slice} lies too far from the centre "
                "for any wall. Move the centre first."
            )
        labels[pin.frame, wall, rays], angles[pin.frame, wall, rays] = grid.label_of(radii), turns
        crossed = labels[pin.frame, 0] > labels[pin.frame, -1]
        labels[pin.frame, -1 - wall, crossed] = angles[pin.frame, -1 - wall, crossed] = np.nan
    return Anchors(labels, angles)


def _drawn_radii(outline_mm: Array) -> Array:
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


def pinned(energy: Energy, free: Array, anchors: Anchors, scale: Scale, reach: Reach) -> Energy:
    """`energy` with the anchors added, given its solution `free` without them."""
    fixed = np.isfinite(anchors.labels)
    count = energy.unary.shape[-1]
    wanted = np.clip(anchors.labels, 0, count - 1)
    target, nearness = free.copy(), np.zeros(free.shape)
    for wall in np.flatnonzero(fixed.any(axis=(0, 2))):
        target[:, wall], nearness[:, wall] = _spread(
            energy, free[:, wall], wanted[:, wall], scale, reach
        )
    if free.shape[1] == 2:
        # Where the walls would cross, the one nearer to a pin pushes the other ahead of it.
        pushes = (nearness[:, 0] >= nearness[:, 1]) & ~fixed[:, 1]
        room = np.where(fixed.all(axis=1), 0, np.minimum(free[:, 1] - free[:, 0], 2))
        overlap = np.maximum(target[:, 0] + room - target[:, 1], 0)
        target = np.clip(target + overlap[:, None] * np.stack([pushes - 1, pushes], 1), 0, None)
        nearness = np.where(overlap[:, None] > 0, nearness.max(axis=1, keepdims=True), nearness)

    # The pull keeps pace with θ, so that no slider can outweigh a pin.
    stiffness = energy.spatial + energy.temporal + 0.01 * energy.intensity
    unit = max(float(np.ptp(energy.unary[:, 0, 0], axis=-1).mean()) / 30, stiffness, 1e-6)
    pull = unit * np.where(fixed, FIRMNESS, ATTRACTION * nearness**FALLOFF)
    misses = np.arange(count, dtype=np.float32) - target[..., None].astype(np.float32)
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


def _spread(
    energy: Energy, free: Array, wanted: Array, scale: Scale, reach: Reach
) -> tuple[Array, Array]:
    """One wall's (frame, ray) labels with the corrections interpolated, and nearness to a pin."""
    frames, rays = np.nonzero(np.isfinite(wanted))
    radii = scale.radius_mm(free)
    corrections = scale.radius_mm(wanted) - radii
    field, nearness = interpolated(corrections, energy.linked, energy.cyclic, reach.radians)
    if reach.tapering:
        field *= np.minimum((radii + 1) / (radii[frames, rays].min() + 1), 1)
    moved = radii + field
    moved = np.maximum(moved, np.minimum(radii, scale.radius_mm(wanted[frames, rays].min())) * 0.7)
    target = np.clip(scale.label_of(moved), 0, energy.unary.shape[-1] - 1)
    target[frames, rays] = wanted[frames, rays]
    return target, nearness


def interpolated(
    corrections: Array, linked: bool, cyclic: bool, radians: float
) -> tuple[Array, Array]:
    """A smooth (frame, ray) field through the corrections that are not NaN, and nearness to one."""
    frames, rays = np.nonzero(np.isfinite(corrections))
    known = corrections[frames, rays]
    in_time = nearness_in_time(len(corrections), frames, linked, cyclic)
    turn = polar.ANGLES[:, None] - polar.ANGLES[rays]
    around = _matern(2 * np.abs(np.sin(turn / 2)) / radians)
    likeness = in_time[frames] * around[rays] + 2e-3 * np.eye(len(rays))
    field = (in_time * np.linalg.solve(likeness, known)) @ around.T
    # Close pins that disagree would otherwise throw the wall far beyond either.
    field = np.clip(field, known.min(initial=0), known.max(initial=0))
    return field, np.array([(around * row).max(axis=1) for row in in_time])


def nearness_in_time(count: int, frames: Array, linked: bool, cyclic: bool) -> Array:
    """(frame, correction), from 0 to 1: how far corrections on some frames carry to each frame."""
    apart = np.arange(count)[:, None] - frames
    if not linked:
        return np.asarray(apart == 0, float)
    chord = count / np.pi * np.sin(np.pi * apart / count)
    return _matern(np.abs(chord if cyclic else apart) / REACH_FRAMES)


def _matern(distance: Array) -> Array:
    """Matérn's kernel of order 3/2: smooth at a pin, yet calm between close ones."""
    return np.asarray((1 + 3**0.5 * distance) * np.exp(-(3**0.5) * distance))


def place(labels: Array, anchors: Anchors) -> tuple[Array, Array]:
    """(frame, wall, ray) labels and angles, with a point on each pin."""
    labels = np.where(np.isfinite(anchors.labels), anchors.labels, labels)
    if labels.shape[1] == 2:
        inner_gives = np.isfinite(anchors.labels[:, 1]) & np.isnan(anchors.labels[:, 0])
        overlap = np.maximum(labels[:, 0] + 0.25 - labels[:, 1], 0)
        labels = labels + overlap[:, None] * np.stack([-1.0 * inner_gives, ~inner_gives], axis=1)
    # A ray turns to meet its pin, for both walls, so that they still cannot cross.
    angles = np.where(np.isfinite(anchors.angles), anchors.angles, anchors.angles[:, ::-1])
    turned = (angles - polar.ANGLES + np.pi) % (2 * np.pi) - np.pi
    return labels, polar.ANGLES + np.nan_to_num(turned)
