"""Base and apex: which slices hold ventricle in each frame."""

import numpy as np

from ..arrays import Array
from ..data.acquisition import Acquisition
from ..geometry import temporal

# A slice counts in part between these two chances that it holds ventricle.
PARTIAL = (0.2, 0.8)
# The network is surer of itself than it has a right to be.
TEMPERATURE = 1.7
BASE_CUT_MM, APEX_CUT_MM = 8.0, 12.0


def chances(log_odds: Array, acquisition: Acquisition) -> Array:
    """The (frame, slice) chance of a wall, from each image's own log odds.

    The ventricle is one unbroken run of slices, and a slice leaves it at most once a beat.
    """
    log_odds = np.clip(log_odds, -8, 8) / TEMPERATURE
    if acquisition.linked and len(log_odds) >= 10:
        log_odds = temporal.filtered(log_odds, [1, 4, 6, 4, 1], acquisition.cyclic)
    chance = in_one_run(log_odds)
    if acquisition.cyclic and len(chance) <= 60:
        return np.stack([temporal.one_bump(column) for column in chance.T], axis=1)
    return chance


def in_one_run(log_odds: Array) -> Array:
    """The chance that each slice lies in the run, summed over every first and last slice."""
    totals = np.pad(np.cumsum(np.clip(log_odds, -6, 6), axis=1, dtype=float), ((0, 0), (1, 0)))
    opened = np.logaddexp.accumulate(-totals[:, :-1], axis=1)
    closed = np.logaddexp.accumulate(totals[:, :0:-1], axis=1)[:, ::-1]
    every_run = np.logaddexp(0, np.logaddexp.reduce(opened + totals[:, 1:], axis=1))
    return np.asarray(np.minimum(np.exp(opened + closed - every_run[:, None]), 1))


def coverage(chance: Array) -> Array:
    """The share of each slice's thickness that counts."""
    low, high = PARTIAL
    return np.clip((chance - low) / (high - low), 0, 1)


def starts_at_base(depth_mm: Array, weights: Array) -> bool:
    """Whether slice 0 is the basal end, from (frame, slice, 2) depths towards base and apex."""
    places = np.arange(weights.shape[1])
    offsets = places - (weights * places).sum() / max(weights.sum(), 1e-9)
    return bool((weights * offsets * (depth_mm[..., 0] - depth_mm[..., 1])).sum() >= 0)


def cut_short(depth_mm: Array, covered: Array, base_first: bool, slice_mm: float) -> list[str]:
    """Notes for each end at which the last contour at ED shows that the ventricle goes on."""
    held = np.flatnonzero(covered.mean(axis=0) >= 0.5)
    ends = [(held[0], 0), (held[-1], covered.shape[1] - 1)] if len(held) else []
    notes = []
    for side, (last, edge) in enumerate(ends if base_first else ends[::-1]):
        name, limit_mm = [("base", BASE_CUT_MM), ("apex", APEX_CUT_MM)][side]
        # Inside the stack, leaving out one doubtful slice is a decision, not an accident.
        if depth_mm[:, last, side].mean() > limit_mm + (last != edge) * min(slice_mm, 10):
            what = "stack seems" if last == edge else f"contours, which end at slice {last}, seem"
            notes.append(
                f"The {what} to stop short of the {name}, so the volumes and the mass may be too "
                "small and the ejection fraction wrong."
            )
    return notes
