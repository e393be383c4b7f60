"""Solve one slice: from its costs, θ and pins to its walls on every frame."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..arrays import Array
from ..data.acquisition import Acquisition
from ..data.edits import Edits
from ..data.model import Theta
from ..features import pins
from ..geometry import polar
from ..mrf import Energy, Solution, solve
from .costs import Costs

# Log odds that a contour's Dice is at least 0.85: an intercept, then slopes on the log of the
# solver's expected error and on the network's cost along the contour. See docs/method.md.
QUALITY = (10.6, -2.6, -3.2)


@dataclass(frozen=True)
class Outline:
    """One slice on every frame, before it is decided which frames hold ventricle.

    `walls` is (wall, frame, ray, 2), and `quality` is the (frame,) chance that the endocardium is
    right. The other fields are as in `features.learned.Prediction`.
    """

    walls: Array
    centers: Array
    quality: Array
    presence: Array
    depth_mm: Array
    insertions: Array

    @classmethod
    def empty(cls, centers: Array, presence: Array) -> "Outline":
        """The outline of a slice that was not solved."""
        frames = len(centers)
        walls = np.full((2, frames, polar.RAYS, 2), np.nan)
        nothing = np.zeros((frames, 2))
        return cls(walls, centers, np.zeros(frames), presence, nothing, nothing.astype(complex))


def sweeps_for(theta: Theta, acquisition: Acquisition) -> int:
    """The cap on sweeps. The network's costs are sharp, so they settle sooner than the paper's.

    Lone frames have no neighbours to settle them, but their sweeps cost little.
    """
    return 40 if not acquisition.linked else 2 if theta["learned"] else 8


def solve_slice(
    costs: Costs, theta: Theta, edits: Edits, acquisition: Acquisition, pixel_mm: Array
) -> tuple[Energy, Solution, pins.Anchors]:
    """A slice's energy with its pins, and the solution."""
    energy = costs.energy(theta, acquisition.linked, acquisition.cyclic)
    sweeps = sweeps_for(theta, acquisition)
    anchors = pins.anchor(edits.pins, costs.centers, pixel_mm, costs.walls)
    if edits.pins:
        # Dragging a pin does not change the solution without pins, so that one is kept.
        if costs.unpinned is None or costs.unpinned[0] != theta:
            costs.unpinned = dict(theta), solve(energy, max_sweeps=sweeps).fine
        energy = pins.pinned(energy, costs.unpinned[1], anchors)
    return energy, solve(energy, max_sweeps=sweeps), anchors


def outline(
    costs: Costs, theta: Theta, edits: Edits, acquisition: Acquisition, pixel_mm: Array
) -> Outline:
    """Solve a slice, and turn its radii into contours."""
    _, solution, anchors = solve_slice(costs, theta, edits, acquisition, pixel_mm)
    blank = Outline.empty(costs.centers, np.full((len(costs.centers), 2), [np.inf, -np.inf]))
    blank.walls[: costs.walls] = pins.place(solution.fine, anchors, costs.centers, pixel_mm)
    predicted = costs.prediction or blank
    quality = expit(signs_of_quality(costs, solution) @ QUALITY)
    quality *= np.where(costs.has_image, 1 if costs.prediction else 0.5, 0.8)
    return Outline(
        blank.walls,
        costs.centers,
        quality,
        predicted.presence,
        predicted.depth_mm,
        predicted.insertions,
    )


def signs_of_quality(costs: Costs, solution: Solution) -> Array:
    """(frame, 3): the terms that `QUALITY` weighs."""
    spread = solution.spread()[:, 0].mean(axis=-1)
    evidence = np.ones_like(spread)
    if costs.prediction:
        along = np.take_along_axis(costs.prediction.cost[:, 0], solution.labels[:, 0, :, None], -1)
        evidence = along.mean(axis=(1, 2))
    return np.stack([np.ones_like(spread), np.log(spread + 0.1), evidence], axis=1)
