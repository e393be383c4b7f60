"""Tissue, followed through the beat."""

from dataclasses import replace
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from .. import contours
from ..analysis.beat import is_closed
from ..analysis.volumes import volume_of
from ..arrays import Array
from ..data.study import Study
from ..data.work import Work, in_step

AnyWork = TypeVar("AnyWork", bound=Work)

# By study and slice, the last tracks and what they were made from. So only a corrected slice is
# tracked again.
_tracked: WeakKeyDictionary[Study, dict[int, tuple[object, Array]]] = WeakKeyDictionary()


def can_track(work: Work) -> bool:
    """Whether the frames follow one another, and have both walls."""
    return work.acquisition.linked and work.acquisition.shape[0] > 2 and "epi" in work.contours


def with_tracks(work: AnyWork) -> AnyWork:
    """`work` with its tissue tracked, if that is not done and its images allow it."""
    if work.tissue is not None or not (study := work.study) or not can_track(work):
        return work
    from . import tracking

    known, stepped = _tracked.setdefault(study, {}), in_step(work)
    closed, endo = is_closed(stepped, volume_of(stepped, "endo")), work.of("endo")
    tissue = np.full((*endo.share.shape, 3, tracking.POINTS, 2), np.nan, np.float32)
    for z in np.flatnonzero(endo.share.any(axis=0)).tolist():
        walls = np.array([endo.outlines[:, z], work.of("epi").outlines[:, z]])
        if contours.exists(walls).all():
            if known.get(z, (None,))[0] != (inputs := (hash(walls.tobytes()), closed)):
                pixel_mm = work.acquisition.pixel_mm
                tracked = tracking.track(study.read_slice(z), walls, pixel_mm, closed)
                known[z] = inputs, tracked.astype(np.float32)
            tissue[:, z] = known[z][1]
    tissue[endo.share == 0] = np.nan
    return replace(work, tissue=tissue)
