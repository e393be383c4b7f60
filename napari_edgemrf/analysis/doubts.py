"""Which slices deserve a look, and what deciding each would change."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..data.structures import VENTRICLES
from ..data.work import Work, in_step
from . import intervals
from .indices import Indices
from .volumes import area_px, ml_per_pixel, volume_of

DOUBTFUL = 0.6
# By ventricle, the root mean square points of ejection fraction that are worth a visit.
WORTH_A_VISIT = {"endo": 0.5, "rv": 2.5}


@dataclass(frozen=True)
class Doubt:
    """A slice to look at, on a run of frames.

    Attributes
    ----------
    frame, frames : the frame to decide it on, and the run that the decision carries to
    ef_at_stake : the points of its ventricle's ejection fraction that deciding it could move
    left_out : whether the slice does not count now
    structure : "endo" for the left ventricle, or "rv"
    extent : whether the doubt is that the slice counts, and not where its contour lies
    ef_error : the root mean square of that change, by which doubts are ordered
    """

    frame: int
    slice: int
    confidence: float
    ef_at_stake: float
    left_out: bool
    structure: str = "endo"
    extent: bool = False
    frames: tuple[int, ...] = ()
    ef_error: float = 0

    @property
    def place(self) -> tuple[str, int, int]:
        """Its (structure, frame, slice)."""
        return self.structure, self.frame, self.slice

    def __str__(self) -> str:
        name = VENTRICLES[self.structure]
        what = (
            f"may or may not count for the {name}"
            if self.extent
            else f"has a doubtful {name} contour"
        )
        stake = f"{self.ef_at_stake:.1f} points of its ejection fraction are at stake"
        return f"Frame {self.frame}, slice {self.slice} {what}: {stake}."


def doubts(work: Work, indices: Indices) -> list[Doubt]:
    """One doubt for a slice and a run of frames: the left ventricle's first, the gravest first."""
    stepped, found = in_step(work), []
    for name in (name for name in VENTRICLES if name in work.contours):
        found += sorted(_doubts(stepped, name, indices), key=lambda doubt: -doubt.ef_error)
    if not work.lags:
        return found
    count, lags = work.acquisition.shape[0], work.lags
    return [
        replace(
            each,
            frame=(each.frame + lags[each.slice]) % count,
            frames=tuple((frame + lags[each.slice]) % count for frame in each.frames),
        )
        for each in found
    ]


def overall_confidence(work: Work, indices: Indices) -> float:
    """The mean confidence at ED and ES, each slice weighed by the size that it should have."""
    work, frames = in_step(work), indices.key_frames
    endo = work.of("endo")
    doubt = 1 - endo.confidence[frames]
    weights = intervals.slice_ml(work, "endo")[frames] * np.where(endo.share[frames], 1, doubt)
    return float(1 - (doubt * weights).sum() / weights.sum()) if weights.any() else 0.0


def _doubts(work: Work, name: str, indices: Indices) -> list[Doubt]:
    found, ed, es = work.of(name), indices.key_frames[0], indices.key_frames[-1]
    if not volume_of(work, name)[ed]:
        return []
    extent, contour = intervals.slice_errors_ml(work, name)
    leverage = dict(zip((ed, es), intervals.points_per_ml(work, name, ed, es), strict=True))
    doubts = []
    for z in range(found.share.shape[1]):
        errors = np.hypot(extent[:, z], contour[:, z])
        frames = [t for t in leverage if errors[t] * leverage[t] > WORTH_A_VISIT[name]]
        # Other frames move only the curve, so a slice gets one visit for them, if it is poor.
        poor = (found.confidence[:, z] < DOUBTFUL) & (contour[:, z] > extent[:, z])
        if (
            not frames
            and poor.any()
            and (errors * poor).max() * leverage[es] > 2 * WORTH_A_VISIT[name]
        ):
            frames = [int((errors * poor).argmax())]
        for t in frames:
            about_extent = bool(extent[t, z] > contour[t, z])
            error = float(errors[t] * leverage.get(t, 0))
            stake = (
                _deciding(work, name, (t, z), ed, es) if about_extent else intervals.SIGMAS * error
            )
            run = _run(errors > errors[t] / 2, t, work)
            facts = float(found.confidence[t, z]), stake, not found.share[t, z]
            doubts.append(Doubt(t, z, *facts, name, about_extent, run, error))
    return doubts


def _deciding(work: Work, name: str, image: tuple[int, int], ed: int, es: int) -> float:
    """The farther that counting a slice whole, or leaving it out, moves the ejection fraction."""
    volumes, (frame, z) = volume_of(work, name), image
    worth = area_px(work, name)[image] * ml_per_pixel(work.acquisition)[z]
    worth = worth or intervals.slice_ml(work, name)[image]
    changes = worth * (np.array([0, 1]) - work.of(name).share[image])
    edv, esv = (volumes[phase] + changes * (phase == frame) for phase in (ed, es))
    return float(100 * np.abs(esv / np.maximum(edv, 1e-9) - volumes[es] / volumes[ed]).max())


def _run(alike: Array, frame: int, work: Work) -> tuple[int, ...]:
    """The frames on either side of one for which `alike` holds without a break."""
    known, run = work.acquisition, {frame}
    for step in (-1, 1) if known.linked else ():
        other = frame + step
        while (known.cyclic or 0 <= other < len(alike)) and alike[other := other % len(alike)]:
            if other in run:
                break
            run.add(other)
            other += step
    return tuple(sorted(run))
