"""The phantom's shape at each moment of the beat, and the greys of its tissues."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array

BLOOD, MUSCLE, FAT, LIVER, LUNG = 0.85, 0.2, 0.95, 0.33, 0.04


@dataclass(frozen=True)
class Anatomy:
    radius_mm: float = 27.0
    wall_mm: float = 8.0
    shortening: float = 0.33
    descent_mm: float = 6.0
    oval: float = 0.04
    papillary: float = 1.0
    tissue: float = 1.0
    noise: float = 0.022


def contraction(phase: float) -> float:
    """0 at end-diastole, 1 at end-systole, then rapid filling, a pause and the atrial kick."""
    knots, values = [0, 0.35, 0.65, 0.8, 1], [0, 1, 0.2, 0.17, 0]
    piece = int(np.searchsorted(knots, phase, side="right")) - 1
    eased = (1 - np.cos(np.pi * (phase - knots[piece]) / (knots[piece + 1] - knots[piece]))) / 2
    return float(values[piece] + eased * (values[piece + 1] - values[piece]))


def section(heart: Anatomy, depth_mm: float, squeeze: float) -> tuple[float, float, bool, float]:
    """Cavity and outer radius, whether the cut is above the valve, and its level from 0 to 1."""
    base_mm, apex_mm = -7 + heart.descent_mm * squeeze, 78.0
    level = max(depth_mm - base_mm, 0) / (apex_mm - base_mm)
    relaxed = heart.radius_mm * max(1 - level**3, 0) ** 0.5
    outer = (heart.radius_mm + heart.wall_mm) * max(1 - (level / 1.09) ** 3, 0) ** 0.5
    cavity = relaxed * (1 - heart.shortening * squeeze)
    # Muscle keeps its volume, so the wall thickens as the cavity narrows.
    outer = ((outer**2 - relaxed**2) * (1 + 0.1 * squeeze) + cavity**2) ** 0.5
    return cavity if cavity > 3 else 0.0, outer if level < 1 else 0.0, depth_mm < base_mm, level


def oval(heart: Anatomy, angle: Array) -> Array:
    return np.asarray(1 - heart.oval * (np.cos(2 * angle - 0.4) - 0.3 * np.sin(3 * angle)))


def papillary_radius_mm(heart: Anatomy, level: float) -> float:
    return float(4.2 * heart.papillary * max(1 - ((level - 0.5) / 0.3) ** 2, 0) ** 0.5)


def right_bulge(angle: Array) -> Array:
    turn = (angle - np.radians(190) + np.pi) % (2 * np.pi) - np.pi
    return np.asarray(np.sqrt(np.clip(1 - (turn / np.radians(60)) ** 2, 0, 1)))


def right_width_mm(squeeze: float, level: float) -> float:
    return 30 * (1 - 0.35 * squeeze) * max(1 - level**2 / 0.85, 0)


def paint(image: Array, inside_mm: Array, value: Array | float, edge_mm: float = 2.0) -> None:
    """Blend `value` in where the signed distance `inside_mm` is positive."""
    image += np.clip(0.5 + inside_mm / edge_mm, 0, 1) * (value - image)


def ellipse(y: Array, x: Array, half_height: float, half_width: float) -> Array:
    reach = np.sqrt((y / half_height) ** 2 + (x / half_width) ** 2)
    return np.asarray((1 - reach) * min(half_height, half_width))
