"""Solve one slice: from its costs, θ and pins to each structure's contour on every frame."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from ..arrays import Array
from ..data.edits import Drawing, Edits
from ..data.model import IMAGE_WEIGHTS, Theta
from ..data.structures import STRUCTURES, crescents
from ..features import pins
from ..geometry import polar
from ..mrf import Energy, Solution, solve
from . import crescent, papillary
from .costs import Costs


@dataclass(frozen=True)
class Outline:
    """One slice on every frame, before it is decided which frames hold each structure.

    Attributes
    ----------
    presence, depth_mm, insertions : as in `features.learned.Prediction`
    points : by structure, (frame, point, 2); empty for a slice that was not solved
    signs : by structure, (frame, 3) signs of its quality: 1, the logarithm of the solver's
        expected error, and how little the network likes the contour
    papillary : as from `papillary.find`
    """

    centers: Array
    presence: dict[str, Array]
    depth_mm: Array
    insertions: Array
    points: dict[str, Array] = field(default_factory=dict)
    signs: dict[str, Array] = field(default_factory=dict)
    papillary: Array = field(default_factory=lambda: np.zeros((0, 3), np.int16))

    @classmethod
    def empty(cls, centers: Array, presence: dict[str, Array]) -> "Outline":
        """The outline of a slice that was not solved."""
        nothing = np.zeros((len(centers), 2))
        return cls(centers, presence, nothing, nothing.astype(complex))


def sweeps_for(theta: Theta, linked: bool) -> int:
    """The cap on sweeps. The network's costs are sharp, so they settle sooner than the paper's.

    Lone frames have no neighbours to settle them, but their sweeps cost little.
    """
    return 40 if not linked else 2 if theta["learned"] else 8


def solve_rings(costs: Costs, theta: Theta, edits: Edits) -> tuple[Energy, Solution, pins.Anchors]:
    """The energy of a slice's rings with their pins, and the solution."""
    energy, sweeps, grid = costs.energy(theta), sweeps_for(theta, costs.linked), costs.model.grid
    anchors = pins.anchor(edits.pins, costs.rings, costs.centers, costs.pixel_mm, grid)
    if np.isfinite(anchors.labels).any():
        # Dragging a pin does not change the solution without pins, so that one is kept.
        if costs.unpinned is None or costs.unpinned[0] != theta:
            costs.unpinned = dict(theta), solve(energy, max_sweeps=sweeps).fine
        energy = pins.pinned(energy, costs.unpinned[1], anchors, grid, pins.RING_REACH)
    return energy, solve(energy, max_sweeps=sweeps), anchors


def outline(costs: Costs, images: Array, theta: Theta, edits: Edits) -> Outline:
    """Solve a slice whose (frame, row, col) pixels are `images`."""
    _, solution, anchors = solve_rings(costs, theta, edits)
    labels, angles = (each.swapaxes(0, 1) for each in pins.place(solution.fine, anchors))
    radii_mm = costs.model.grid.radius_mm(labels)
    walls = polar.to_points(radii_mm, angles, costs.centers, costs.pixel_mm)
    radii, points = (dict(zip(costs.rings, each, strict=True)) for each in (radii_mm, walls))
    signs = {"endo": _signs(costs, theta, solution, _cost_along(costs, solution))}
    if not (predicted := costs.prediction):
        return replace(Outline.empty(costs.centers, {}), points=points, signs=signs)

    for name in crescents(costs.model.structures):
        ring = str(STRUCTURES[name].beside)
        own = [pin for pin in edits.pins if pin.wall == name]
        energy, sweeps = crescent.energy(costs, name, radii[ring], theta), sweeps_for(theta, True)
        solution, anchors = (
            solve(energy, max_sweeps=sweeps),
            crescent.anchor(own, costs, radii[ring]),
        )
        scale = crescent.Thickness()
        if own:
            energy = pins.pinned(energy, solution.fine, anchors, scale, pins.CRESCENT_REACH)
            solution = solve(energy, max_sweeps=sweeps)
        thickness, turns = (each[:, 0] for each in pins.place(solution.fine, anchors))
        points[name] = crescent.to_contours(scale.radius_mm(thickness), turns, radii[ring], costs)
        for frame, newest in {pin.frame: pin for pin in own}.items():
            if isinstance(newest, Drawing):
                points[name][frame] = crescent.as_drawn(newest, points[ring][frame])
        signs[name] = _signs(costs, theta, solution, _haziness(predicted.cost[name]))

    muscle = papillary.find(images, costs.centers, costs.pixel_mm, radii["endo"], radii["epi"])
    facts = predicted.presence, predicted.depth_mm, predicted.insertions
    return Outline(costs.centers, *facts, points, signs, muscle)


def _signs(costs: Costs, theta: Theta, solution: Solution, dislike: Array) -> Array:
    # The same θ times any number gives the same contours, and must give the same confidence.
    own = costs.model.theta
    unit = np.mean([theta[name] / own[name] for name in IMAGE_WEIGHTS if own[name]] or 1)
    spread = solution.spread(float(unit) or max(theta.values()))[:, 0].mean(axis=-1)
    return np.stack([np.ones_like(spread), np.log(spread + 0.1), dislike], axis=1)


def _cost_along(costs: Costs, solution: Solution) -> Array:
    """(frame,): the network's mean cost along the endocardium."""
    if not costs.prediction:
        return np.ones(len(costs.centers))
    chosen = solution.labels[:, 0, :, None]
    return np.asarray(np.take_along_axis(costs.prediction.cost["endo"], chosen, -1).mean((1, 2)))


def _haziness(cost: Array) -> Array:
    """(frame,): the logarithm of the share of a crescent that the network is unsure of."""
    chance = expit(-cost[:, ::2, ::2])
    return np.log(((chance * (1 - chance)).sum((1, 2)) + 0.1) / (chance.sum((1, 2)) + 0.1))
