"""Base and apex: each end of a structure is a position along the stack, and a curve in time.

Slice `z` spans the positions `z` to `z + 1`, and counts for as much of that as lies between the
two ends. An end moves between its places at ED and at ES in step with the heart's contraction.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..data.acquisition import Acquisition
from ..features.pins import nearness_in_time

# No one image counts for more than these log odds.
SUREST = 12
# At ED and ES a slice counts in part between these two chances that it holds the structure.
PARTIAL = (0.2, 0.8)
# The frames within about this share of the contraction from ED or ES pool their odds.
PHASE_WIDTH = 0.15
# The odds that a slice holds a structure at ES though not at ED. Experts drew that on 2 slices of
# the training studies, and the reverse on over 200.
LENGTHENING = 0.01
# A decision about a slice that would move an end this far is about that image alone.
FARTHEST_SLICES = 2
# How much of a decision is local in time. Only decisions that disagree need it.
LOCAL = 0.02


@dataclass(frozen=True)
class Beat:
    """How each frame lies between the phases at which the ends are placed.

    Those are ED and ES. Unlinked frames are each a phase of their own.

    Attributes
    ----------
    blend : (frame, phase), the weight of each phase in each frame
    pool : (phase, frame), the weight of each frame's odds in each phase
    fullest : the phase that is ED
    """

    blend: Array
    pool: Array
    fullest: int
    acquisition: Acquisition

    @classmethod
    def of(cls, volumes: Array, acquisition: Acquisition) -> "Beat":
        """From the (frame,) volume of the slices that hold cavity throughout."""
        if not acquisition.linked or not np.ptp(volumes):
            own = np.eye(len(volumes))
            return cls(own, own, int(volumes.argmax()), acquisition)
        contraction = (volumes.max() - volumes) / np.ptp(volumes)
        blend = np.stack([1 - contraction, contraction], axis=1)
        pool = np.exp(-(((1 - blend.T) / PHASE_WIDTH) ** 2))
        return cls(blend, pool / pool.sum(axis=1, keepdims=True), 0, acquisition)

    @cached_property
    def emptier(self) -> Array:
        """(frame, other): whether the heart is known to have contracted at least as far."""
        if self.blend.shape[1] != 2 or not self.acquisition.linked:
            return np.eye(len(self.blend), dtype=bool)
        return np.asarray(self.blend[:, 1, None] >= self.blend[:, 1])

    def carry(self, frames: Array) -> Array:
        """(frame, decision): how far decisions on some frames carry to each frame."""
        known = self.acquisition
        local = nearness_in_time(len(self.blend), frames, known.linked, known.cyclic)
        return np.asarray(self.blend @ self.blend[frames].T + LOCAL * local)


@dataclass(frozen=True)
class Extent:
    """(frame, slice): each slice's share, the chance that to count it or not is wrong, and the
    root mean square by which a reader's share would differ."""

    share: Array
    wrong: Array
    error: Array


def chances(log_odds: Array, beat: Beat, temperature: float) -> Array:
    """The (phase, slice) chance of a structure, from each image's own (frame, slice) log odds."""
    alone = in_one_run(beat.pool @ np.clip(log_odds, -SUREST, SUREST) / temperature)
    return shortening(alone, beat.fullest)


def shortening(chance: Array, fullest: int) -> Array:
    """Each phase's own (phase, slice) chances, given that a ventricle shortens as it empties."""
    allowed = 1 - chance + LENGTHENING * chance
    allowed[fullest] = 1
    at_ed = chance[fullest] / (chance[fullest] + (1 - chance[fullest]) * allowed.prod(axis=0))
    together = at_ed * chance + (1 - at_ed) * LENGTHENING * chance / allowed
    together[fullest] = at_ed
    return np.asarray(together)


def in_one_run(log_odds: Array) -> Array:
    """The chance that each slice lies in the run, summed over every first and last slice."""
    totals = np.pad(np.cumsum(np.clip(log_odds, -6, 6), axis=1, dtype=float), ((0, 0), (1, 0)))
    opened = np.logaddexp.accumulate(-totals[:, :-1], axis=1)
    closed = np.logaddexp.accumulate(totals[:, :0:-1], axis=1)[:, ::-1]
    every_run = np.logaddexp(0, np.logaddexp.reduce(opened + totals[:, 1:], axis=1))
    return np.asarray(np.minimum(np.exp(opened + closed - every_run[:, None]), 1))


def extent(
    chance: Array, beat: Beat, decided: Mapping[tuple[int, int], bool], valve: Array | None = None
) -> Extent:
    """From (phase, slice) chances, and the user's word on whether some (frame, slice) count.

    `valve` is as from `analysis.valve.stack_ends`, and takes the place of the end that it knows.
    """
    low, high = PARTIAL
    at_phases = np.clip((chance - low) / (high - low), 0, 1)
    seen = (beat.blend @ _ends(at_phases, chance)).T
    first, last = seen if valve is None else np.where(np.isnan(valve), seen, valve)
    count = chance.shape[1]
    first = _bent(first, last, beat, decided)
    turned = {(frame, count - 1 - z): counts for (frame, z), counts in decided.items()}
    last = count - _bent(count - last, count - first, beat, turned)
    edges = np.arange(count)
    share = np.clip(
        np.minimum(last[:, None] - edges, 1) - np.maximum(first[:, None] - edges, 0), 0, 1
    )
    share = share.round(6)

    wrong = np.where(at_phases > 0, 1 - chance, chance)
    error = np.sqrt(chance * (1 - at_phases) ** 2 + (1 - chance) * at_phases**2)
    unsettled = np.ones_like(chance)
    for (frame, z), counts in decided.items():
        share[frame, z] = counts
        unsettled[:, z] *= beat.blend[frame] < 1 - 2 * PHASE_WIDTH
    wrong, error = beat.blend @ (wrong * unsettled), beat.blend @ (error * unsettled)
    if valve is not None:
        # The valve settles the slices beside it. Farther ones that tell against it stay in doubt.
        apart = np.abs(edges + 0.5 - np.fmax(*valve)[:, None])
        against = np.abs(beat.blend @ chance - (share > 0))
        against *= (apart > 1) & (against > 0.5)
        is_basal = apart < np.abs(last - first)[:, None] / 2
        wrong, error = np.where(is_basal, against, [wrong, error])
    for image in decided:
        wrong[image] = error[image] = 0
    return Extent(share, wrong, error)


def _ends(shares: Array, chance: Array) -> Array:
    """(phase, 2) first and last positions, which hold as much as the (phase, slice) shares."""
    middle = chance.argmax(axis=1)
    before = (shares * (np.arange(shares.shape[1]) < middle[:, None])).sum(axis=1)
    return np.stack([middle - before, middle - before + shares.sum(axis=1)], axis=1)


def _bent(
    position: Array, other_end: Array, beat: Beat, decided: Mapping[tuple[int, int], bool]
) -> Array:
    """The first end's (frame,) positions, bent as little as will honour the decisions about it."""
    if not decided:
        return position
    lowest, highest = np.full(len(position), -np.inf), np.full(len(position), np.inf)
    middle = (position + other_end) / 2
    for (frame, z), counts in sorted(decided.items()):
        if counts and position[frame] - FARTHEST_SLICES < z < middle[frame]:
            highest[frame] = min(highest[frame], z)
        reached = max(position[frame], lowest[frame])
        if not counts and z + 1 < reached + FARTHEST_SLICES and z + 0.5 <= middle[frame]:
            lowest[frame] = max(lowest[frame], z + 1)
    # A slice that counts, with one left out behind it, leaves a hole and does not move the end.
    lowest[lowest > highest] = -np.inf

    bent, binding = position, {}
    for _ in range(len(position)):
        misses = np.clip(bent, lowest, highest) - bent
        frame = int(np.abs(misses).argmax())
        if abs(misses[frame]) < 1e-3 or frame in binding:
            break
        binding[frame] = bent[frame] + misses[frame] - position[frame]
        frames, moves = np.array([*binding]), np.array([*binding.values()])
        carried = beat.carry(frames)
        shift = carried @ np.linalg.solve(carried[frames] + 1e-9 * np.eye(len(frames)), moves)
        bent = position + np.clip(shift, moves.min(initial=0), moves.max(initial=0))
    # A slice that the ventricle has left stays out as it empties, unless the user says otherwise.
    low = np.where(beat.emptier, lowest, -np.inf).max(axis=1)
    high = np.where(beat.emptier.T, highest, np.inf).min(axis=1)
    bent = np.where(low <= high, np.clip(bent, low, high), bent)
    return np.asarray(np.clip(bent, lowest, highest))


def starts_at_base(depth_mm: Array, weights: Array) -> bool:
    """Whether slice 0 is the basal end, from (frame, slice, 2) depths towards base and apex."""
    places = np.arange(weights.shape[1])
    offsets = places - (weights * places).sum() / max(weights.sum(), 1e-9)
    return bool((weights * offsets * (depth_mm[..., 0] - depth_mm[..., 1])).sum() >= 0)
