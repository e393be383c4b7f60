"""The phantom's shape at each moment of the beat, and the greys of its tissues."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array

BLOOD, MUSCLE, FAT, LIVER, LUNG = 0.85, 0.2, 0.95, 0.33, 0.04
# The cavity ends at this depth, and the muscle at this many times the cavity's length.
APEX_MM, OUTER_APEX = 78.0, 1.09


@dataclass(frozen=True)
class Anatomy:
    """One heart: its size at ED, how far it contracts, and how it is imaged."""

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


def base_mm(heart: Anatomy, squeeze: float) -> float:
    """The depth of the valve."""
    return -7 + heart.descent_mm * squeeze


def center_mm(depth_mm: Array | float, squeeze: float) -> Array:
    """(2, ...): how far down and to the right the ventricle's axis lies at some depths."""
    return np.array(np.broadcast_arrays(2 - 1.5 * squeeze, 10 - 2.5 * squeeze + 0.04 * depth_mm))


def profile(heart: Anatomy, depth_mm: Array | float, squeeze: float) -> tuple[Array, Array, Array]:
    """The cavity's radius and the outer one at some depths, and their levels from 0 to 1."""
    base = base_mm(heart, squeeze)
    level = np.maximum(depth_mm - base, 0) / (APEX_MM - base)
    relaxed = heart.radius_mm * np.maximum(1 - level**3, 0) ** 0.5
    outer = (heart.radius_mm + heart.wall_mm) * np.maximum(1 - (level / OUTER_APEX) ** 3, 0) ** 0.5
    cavity = relaxed * (1 - heart.shortening * squeeze)
    # Muscle keeps its volume, so the wall thickens as the cavity narrows.
    return cavity, ((outer**2 - relaxed**2) * (1 + 0.1 * squeeze) + cavity**2) ** 0.5, level


def section(heart: Anatomy, depth_mm: float, squeeze: float) -> tuple[float, float, bool, float]:
    """Cavity and outer radius, whether the cut is above the valve, and its level from 0 to 1."""
    cavity, outer, level = map(float, profile(heart, depth_mm, squeeze))
    above_valve = depth_mm < base_mm(heart, squeeze)
    return cavity if cavity > 3 else 0.0, outer if level < 1 else 0.0, above_valve, level


def cavity_ml(heart: Anatomy, squeeze: float) -> float:
    """The cavity's volume, from the valve to the apex."""
    depths = np.linspace(base_mm(heart, squeeze), APEX_MM, 400)
    roundness = np.mean(oval(heart, np.arange(64) * np.pi / 32) ** 2)
    areas = np.pi * profile(heart, depths, squeeze)[0] ** 2 * roundness
    return float(np.trapezoid(areas, depths) / 1000)


def oval(heart: Anatomy, angle: Array) -> Array:
    """What a radius is multiplied by at each angle."""
    return np.asarray(1 - heart.oval * (np.cos(2 * angle - 0.4) - 0.3 * np.sin(3 * angle)))


def papillary_radius_mm(heart: Anatomy, level: float) -> float:
    """The radius of each papillary muscle."""
    return float(4.2 * heart.papillary * max(1 - ((level - 0.5) / 0.3) ** 2, 0) ** 0.5)


def right_bulge(angle: Array) -> Array:
    """The share of its width that the right ventricle has at each angle."""
    turn = (angle - np.radians(190) + np.pi) % (2 * np.pi) - np.pi
    return np.asarray(np.sqrt(np.clip(1 - (turn / np.radians(60)) ** 2, 0, 1)))


def right_width_mm(squeeze: float, level: Array | float) -> Array:
    """From the septum to the right ventricle's free wall, where that is farthest."""
    return np.asarray(30 * (1 - 0.35 * squeeze) * np.maximum(1 - level**2 / 0.85, 0))


def paint(image: Array, inside_mm: Array, value: Array | float, edge_mm: float = 2.0) -> None:
    """Blend `value` in where the signed distance `inside_mm` is positive."""
    image += np.clip(0.5 + inside_mm / edge_mm, 0, 1) * (value - image)


def ellipse(y: Array, x: Array, half_height: float, half_width: float) -> Array:
    """About the distance inside an ellipse, for `paint`."""
    reach = np.sqrt((y / half_height) ** 2 + (x / half_width) ** 2)
    return np.asarray((1 - reach) * min(half_height, half_width))
