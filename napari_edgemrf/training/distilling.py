"""A wall network cut down to about half its arithmetic, and taught by the whole one."""

import numpy as np
from scipy.special import expit
from torch import Tensor

from ..arrays import Array
from ..data.model import Model
from ..data.structures import rings
from ..features import learned
from .architecture import WallNetwork
from .examples import wall_example
from .volumes import Volume

NARROW_WIDTHS = (16, 48, 64, 96)
# The teacher's share of a target that a label also gives: for the walls, and for the rest.
WALL_SHARE, OTHER_SHARE = 0.6, 0.5

Weights = dict[str, Tensor]


def narrowed(wide: WallNetwork, rings: int, crescents: int) -> WallNetwork:
    """A network of `NARROW_WIDTHS`, from the channels of `wide` that matter most."""
    weights, (first, *_, last) = dict(wide.state_dict()), NARROW_WIDTHS
    _keep(weights, first, ["stem"], None, ["unet.first.layers.0"])
    source, norm = "unet.first.layers.0", "unet.first.layers.1"
    for level, width in enumerate(NARROW_WIDTHS[:-1]):
        rising = len(NARROW_WIDTHS) - 2 - level
        down, up = f"unet.down.{level}.layers", f"unet.up.{rising}.layers"
        readers = [f"unet.narrow.{rising + 1}"] if level else ["walls", "insertions"]
        # A level's features are added to those from below, so both keep the same channels.
        _keep(weights, width, [source, f"unet.narrow.{rising}"], norm, [f"{down}.0", f"{up}.0"])
        _keep(weights, NARROW_WIDTHS[level + 1], [f"{down}.0"], f"{down}.1", [f"{down}.3"])
        _keep(weights, width, [f"{up}.0"], f"{up}.1", readers)
        source, norm = f"{down}.3", f"{down}.4"
    summary = weights["summary.0.weight"].unflatten(1, (len(weights[f"{source}.weight"]), -1))
    readers = ["unet.narrow.0", "peaks"] if crescents else ["unet.narrow.0"]
    kept = _keep(weights, last, [source, "context"], norm, readers)
    weights["summary.0.weight"] = summary[:, kept].flatten(1)
    _keep(weights, last, ["summary.0"], None, ["extent", "context"])
    narrow = WallNetwork(rings, crescents, NARROW_WIDTHS)
    narrow.load_state_dict(weights)
    return narrow


def _keep(
    weights: Weights, count: int, writers: list[str], norm: str | None, readers: list[str]
) -> Tensor:
    """Cut the channels between some layers to the largest and most read, and give those."""
    kernels = [weights[f"{name}.weight"] for name in readers]
    uses = [(k / k.square().mean().sqrt()).transpose(0, 1).flatten(1).norm(dim=1) for k in kernels]
    worth = sum(uses[1:], uses[0])
    if norm:
        worth = worth * (weights[f"{norm}.weight"].abs() + weights[f"{norm}.bias"].clamp(min=0))
    kept = worth.argsort(descending=True)[:count].sort().values
    for key, values in weights.items():
        if key.rpartition(".")[0] in (*writers, norm) and values.ndim:
            weights[key] = values[kept]
    for name in readers:
        weights[f"{name}.weight"] = weights[f"{name}.weight"][:, kept]
    return kept


def taught_example(teacher: Model, volume: Volume, rng: np.random.Generator) -> tuple[Array, ...]:
    """A `wall_example` whose targets lean to the teacher's answers, which also fill their gaps."""
    views, walls, extent, bearings = wall_example(teacher, volume, rng)
    cost, guess, log_bearings = (each[0] for each in learned.run_walls(teacher, views[None]))
    count, structures = len(rings(teacher.structures)), len(walls)
    chances = np.concatenate([np.exp(-cost[:count]), expit(-cost[count:])])
    chances[chances < 1e-6] = 0
    guess[:structures] = expit(guess[:structures])
    is_seen = guess[:structures] > 0.5
    for index in range(structures):
        if walls[index].any():
            walls[index] += WALL_SHARE * (chances[index] - walls[index])
        elif is_seen[index] and extent[index] != 0:
            walls[index] = chances[index]
    if not is_seen[0] and np.isnan(extent[structures]):
        guess[structures:] = np.nan
    extent = np.where(np.isnan(extent), guess, extent + OTHER_SHARE * (guess - extent))
    if bearings.any():
        bearings += OTHER_SHARE * (np.exp(log_bearings) - bearings)
    elif is_seen[0]:
        bearings = np.exp(log_bearings)
    return views, walls, extent, bearings
