"""Which contours deserve a look, and how far a whole result can be trusted."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..data.work import Work
from .indices import Indices, slab_thickness

DOUBTFUL = 0.6
LOW_CONFIDENCE = 0.8


@dataclass(frozen=True)
class Doubt:
    """A contour, or an absence of one, to look at, and the points of ejection fraction at stake."""

    frame: int
    slice: int
    confidence: float
    ef_at_stake: float
    left_out: bool
    structure: str = "endo"

    @property
    def place(self) -> tuple[int, int]:
        """Its (frame, slice)."""
        return self.frame, self.slice

    def __str__(self) -> str:
        what = "was left out" if self.left_out else "has a doubtful contour"
        stake = f"{self.ef_at_stake:.1f} points of ejection fraction are at stake"
        return f"Frame {self.frame}, slice {self.slice} {what}: {stake}."


def doubts(work: Work, indices: Indices) -> list[Doubt]:
    """The doubtful contours and left-out slices, most ejection fraction at stake first."""
    endo, stakes = work.of("endo"), _stakes(work, indices)
    found = [
        Doubt(t, z, float(endo.confidence[t, z]), float(stakes[t, z]), not endo.share[t, z])
        for t, z in np.argwhere(endo.confidence < DOUBTFUL).tolist()
    ]
    return sorted(found, key=lambda doubt: -doubt.ef_at_stake)


def overall_confidence(work: Work, indices: Indices) -> float:
    """The mean confidence at ED and ES, each slice weighed by its size."""
    endo, frames = work.of("endo"), indices.key_frames
    stakes, doubt = _stakes(work, indices)[frames], 1 - endo.confidence[frames]
    areas = (endo.area_px * (endo.share > 0))[frames]
    weights = np.where(areas > 0, areas, (stakes > 0) * doubt * areas.max())
    return float(1 - (doubt * weights).sum() / weights.sum()) if weights.any() else 0.0


def reasons_to_check(work: Work, indices: Indices) -> list[str]:
    """Why a reader must look before the numbers are used; empty if there is no reason."""
    unsure = overall_confidence(work, indices) < LOW_CONFIDENCE
    return [*indices.notes, *["The confidence is low."] * unsure]


def status(reasons: list[str]) -> str:
    """Either "ok", or "check" if there is any reason to."""
    return "check" if reasons else "ok"


def _stakes(work: Work, indices: Indices) -> Array:
    """(frame, slice) points of ejection fraction that each doubt could move."""
    endo = work.of("endo")
    areas = endo.area_px * (endo.share > 0)
    beside = np.pad(areas, ((0, 0), (1, 1)))
    # A slice that was left out would be about as large as its neighbour.
    sizes = np.where(areas > 0, areas, np.maximum(beside[:, :-2], beside[:, 2:]))
    thickness = slab_thickness(work.acquisition)
    volumes = (areas * endo.share * thickness).sum(axis=1)
    # Other frames matter only as far as they could become ED or ES.
    leverage = np.full(len(volumes), 0.05)
    ed, es = indices.key_frames[0], indices.key_frames[-1]
    leverage[ed], leverage[es] = volumes[es] / max(volumes[ed], 1e-9), 1
    shares = sizes * thickness / max(volumes[ed], 1e-9)
    return np.asarray(100 * (1 - endo.confidence) * shares * leverage[:, None])
