"""Find the labels of least energy (eq. 17)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Array
from .decoding import (
    backtrack,
    cheapest_closed_path,
    energy_of,
    expected_error,
    refine,
)
from .energy import Energy
from .lanes import NARROW, WIDTH, aligned
from .messages import FILLER, pass_messages
from .windows import settle

IN_DOUBT, SWEEPS_IN_DOUBT = 0.3, 3
"""Beyond this `Solution.gap`, so many more sweeps are made, and then a second start is tried."""


@dataclass(frozen=True)
class Solution:
    """The labels found, and how good they are known to be.

    Attributes
    ----------
    labels, fine : (frame, wall, ray) whole labels, and the same refined below one label
    energy, bound : the energy of `labels`, and a value that no labels can beat
    floor : the sum of each node's least cost
    beliefs : (frame, wall, ray, label) min-marginals, each up to a constant
    """

    labels: Array
    fine: Array
    energy: float
    bound: float
    floor: float
    beliefs: Array
    sweeps: int

    @property
    def gap(self) -> float:
        """The most that the energy could still fall, as a share of what it is above the floor."""
        return max(self.energy - self.bound, 0) / max(self.energy - self.floor, 1e-9)

    def spread(self, unit: float = 1.0) -> Array:
        """(frame, wall, ray): how many labels off each node expects to be.

        A label that costs `unit` more than another is taken as e times less likely.
        """
        out = np.empty(self.fine.size)
        expected_error(_padded(self.beliefs, FILLER), self.fine.ravel(), unit, out)
        return out.reshape(self.fine.shape)


def solve(
    energy: Energy, *, reweighted: bool = True, max_sweeps: int = 1, tolerance: float = 1e-3
) -> Solution:
    """Minimise `energy` by loopy min-sum, one frame at a time, forward and back.

    Parameters
    ----------
    reweighted : use tree reweighting (Kolmogorov 2006), which converges and gives a lower bound.
        If the sweeps run out first, cheaper ones go on in a window about each label; before
        that, an answer far above its bound gets a few more.
        Without it this is the paper's algorithm, which always runs `max_sweeps`.
    tolerance : stop once `Solution.gap` is this small
    """
    *shape, count = energy.unary.shape
    graph = energy.graph
    unary = _padded(energy.unary, FILLER)
    image = np.zeros((1, 1), np.float32)
    if graph.contrast.any() and energy.image is not None:
        seen = np.broadcast_to(energy.image[:, None], energy.unary.shape)
        image = np.pad(_padded(seen, 0), ((1, 1), (0, 0)))
    messages = aligned(len(graph.weight), unary.shape[1])
    messages[:] = 0
    beliefs = aligned(*unary.shape)
    chosen = np.empty(len(unary), np.int32)
    floor = float(np.take_along_axis(unary, unary.argmin(axis=1)[:, None], 1).sum(dtype=float))

    best, lowest, bound, sweeps = chosen, np.inf, floor, 0
    settled = in_doubt = False
    while sweeps < max(max_sweeps, 1) + SWEEPS_IN_DOUBT * in_doubt and not settled:
        sweeps += 1
        pass_messages(unary, image, graph, messages, beliefs, 0, reweighted)
        reached = pass_messages(unary, image, graph, messages, beliefs, 1, reweighted)
        backtrack(unary, image, graph, messages, chosen)
        if (found := energy_of(unary, image, graph, chosen)) < lowest:
            best, lowest = chosen.copy(), found
        if reweighted:
            bound = max(bound, reached)
            settled = lowest - bound <= tolerance * (lowest - floor)
            in_doubt = lowest - bound > IN_DOUBT * (lowest - floor)
    if shape[:2] == [1, 1]:
        lowest = bound = cheapest_closed_path(unary, image, graph, best)
    elif reweighted and not settled:
        best, lowest = settle(unary, image, graph, messages, best, count, floor)
        # Where the image says little, all frames can settle on one wrong wall together.
        if in_doubt:
            still = _still_labels(energy)
            elsewhere = np.abs((best - still).reshape(shape).mean(axis=0)).max() > NARROW // 2
            if elsewhere or energy_of(unary, image, graph, still) < lowest:
                messages[:] = 0
                other = settle(unary, image, graph, messages, still, count, floor)
                best, lowest = other if other[1] < lowest else (best, lowest)

    fine = best.astype(float)
    refine(unary, graph, best, count, fine)
    marginals = beliefs.reshape(*shape, -1)[..., :count]
    return Solution(
        best.reshape(shape), fine.reshape(shape), lowest, bound, floor, marginals, sweeps
    )


def _still_labels(energy: Energy) -> Array:
    """For each node, its label on the best wall that does not move at all."""
    walls, beam = [], int(np.min(energy.ray_beam))
    for unary in energy.unary.mean(axis=0):
        ring = Energy(unary[None, None], spatial=energy.spatial, mu=energy.mu, ray_beam=beam)
        walls.append(solve(ring).labels.ravel())
    in_order = np.minimum.accumulate(walls[::-1])[::-1]
    return np.tile(in_order.ravel(), len(energy.unary))


def _padded(costs: Array, value: float | np.float32) -> Array:
    """(..., label) as (node, label) float32, filled up to whole lanes."""
    costs = np.require(costs.reshape(-1, costs.shape[-1]), np.float32, ["C", "W"])
    spare = -costs.shape[1] % WIDTH
    return np.pad(costs, ((0, 0), (0, spare)), constant_values=value) if spare else costs


def is_compiled() -> bool:
    """Whether an earlier run left the kernels in numba's cache, so that this one starts at once."""
    folder = pass_messages.stats.cache_path
    on_disk = folder and any(Path(folder).glob("messages.pass_messages*.nbi"))
    return bool(pass_messages.signatures or on_disk)
