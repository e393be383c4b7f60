"""Solve one slice: from its costs, θ and pins to each structure's contour on every frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from ..arrays import Array
from ..data.edits import Drawing, Edits, Pin
from ..data.model import IMAGE_WEIGHTS, Theta
from ..data.structures import STRUCTURES, crescents
from ..features import pins
from ..geometry import polar
from ..mrf import Energy, Solution, solve
from . import crescent, outflow, papillary, signs
from .costs import Costs


@dataclass(frozen=True)
class Outline:
    """One slice on every frame, before it is decided which frames hold each structure.

    Attributes
    ----------
    presence, depth_mm, insertions : as in `features.learned.Prediction`
    points : by structure, (frame, point, 2); empty for a slice that was not solved
    evidence : by structure, (frame, 3) evidence of its quality: 1, the logarithm of the solver's
        expected error, and how little the network likes the contour
    papillary : as from `papillary.find`
    signs : by name, as in `signs`
    """

    centers: Array
    presence: dict[str, Array]
    depth_mm: Array
    insertions: Array
    points: dict[str, Array] = field(default_factory=dict)
    evidence: dict[str, Array] = field(default_factory=dict)
    papillary: Array = field(default_factory=lambda: np.zeros((0, 3), np.int16))
    signs: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def empty(cls, centers: Array, presence: dict[str, Array]) -> "Outline":
        """The outline of a slice that was not solved."""
        nothing = np.zeros((len(centers), 2))
        return cls(centers, presence, nothing, nothing.astype(complex))


def sweeps_for(theta: Theta, linked: bool) -> int:
    """The cap on sweeps over all labels. The network's costs are sharp, so they settle soonest.

    Lone frames have no neighbours to settle them, but their sweeps cost little.
    """
    return 40 if not linked else 1 if theta["learned"] else 8


def solve_rings(
    costs: Costs, theta: Theta, marks: Sequence[Pin | Drawing]
) -> tuple[Energy, Solution, pins.Anchors]:
    """The energy of a slice's rings with their pins, and the solution."""
    energy, grid = costs.energy(theta), costs.model.grid
    anchors = pins.anchor(marks, costs.rings, costs.centers, costs.pixel_mm, grid)
    if np.isfinite(anchors.labels).any():
        energy = pins.pinned(energy, _unpinned(costs, theta), anchors, grid, pins.RING_REACH)
    return energy, solve(energy, max_sweeps=sweeps_for(theta, costs.linked)), anchors


def _unpinned(costs: Costs, theta: Theta) -> Array:
    """The rings' labels without pins. Dragging a pin does not change them, so they are kept."""
    if costs.unpinned is None or costs.unpinned[0] != theta:
        costs.unpinned = dict(theta), solve_rings(costs, theta, ())[1].fine
    return costs.unpinned[1]


def _rings(
    costs: Costs, images: Array, theta: Theta, marks: Sequence[Pin | Drawing]
) -> tuple[Solution, Array, Array]:
    """The solution, its (wall, frame, ray) radii in mm, and the walls' points."""
    grid, opened = costs.model.grid, None
    closing: list[Pin] = []
    if marks and outflow.is_near(costs):
        free_mm = grid.radius_mm(_unpinned(costs, theta).swapaxes(0, 1))
        opened = outflow.openness(costs, images, free_mm, marks)
        closing = outflow.pins_on(opened, costs, marks)
    _, solution, anchors = solve_rings(costs, theta, [pin for pin in marks if pin not in closing])
    labels, angles = (each.swapaxes(0, 1) for each in pins.place(solution.fine, anchors))
    radii_mm = walls_mm = grid.radius_mm(labels)
    if opened is None and outflow.is_near(costs):
        opened = outflow.openness(costs, images, grid.radius_mm(solution.fine.swapaxes(0, 1)), ())
    if opened is not None and opened.any():
        walls_mm, angles = outflow.closed(radii_mm, angles, opened, anchors, closing, costs)
    # A crescent lies against the wall as it would be without the opening.
    radii_mm = np.array([*walls_mm[:-1], np.maximum(radii_mm, walls_mm)[-1]])
    return solution, radii_mm, polar.to_points(walls_mm, angles, costs.centers, costs.pixel_mm)


def outline(costs: Costs, images: Array, theta: Theta, edits: Edits) -> Outline:
    """Solve a slice whose (frame, row, col) pixels are `images`."""
    solution, radii_mm, walls = _rings(costs, images, theta, edits.pins)
    radii, points = (dict(zip(costs.rings, each, strict=True)) for each in (radii_mm, walls))
    evidence = {"endo": _evidence(costs, theta, solution, _cost_along(costs, solution))}
    seen = signs.motion(images, costs.centers, costs.pixel_mm)
    if not (predicted := costs.prediction):
        return replace(
            Outline.empty(costs.centers, {}), points=points, evidence=evidence, signs=seen
        )

    for name in crescents(costs.model.structures):
        ring = str(STRUCTURES[name].beside)
        own = [pin for pin in edits.pins if pin.wall == name]
        energy, sweeps = crescent.energy(costs, name, radii[ring], theta), sweeps_for(theta, True)
        solution = solve(energy, max_sweeps=sweeps)
        anchors = crescent.anchor(own, costs, radii[ring])
        scale = crescent.Thickness()
        if own:
            energy = pins.pinned(energy, solution.fine, anchors, scale, pins.CRESCENT_REACH)
            solution = solve(energy, max_sweeps=sweeps)
        thickness, turns = (each[:, 0] for each in pins.place(solution.fine, anchors))
        points[name] = crescent.to_contours(scale.radius_mm(thickness), turns, radii[ring], costs)
        for frame, newest in {pin.frame: pin for pin in own}.items():
            if isinstance(newest, Drawing):
                points[name][frame] = crescent.as_drawn(newest, points[ring][frame])
        evidence[name] = _evidence(costs, theta, solution, _haziness(predicted.cost[name]))

    greys = signs.Greys(images, costs.centers, costs.pixel_mm, radii["endo"], radii["epi"])
    seen |= signs.quality(greys, radii["epi"])
    seen["base_mm"] = predicted.depth_mm[:, 0]
    for name in (name for name in points if not STRUCTURES[name].inside):
        seen[f"{name}_margin"] = signs.margin(images, points[name])
    facts = predicted.presence, predicted.depth_mm, predicted.insertions
    return Outline(costs.centers, *facts, points, evidence, papillary.find(greys), seen)


def _evidence(costs: Costs, theta: Theta, solution: Solution, dislike: Array) -> Array:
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
