"""Join saved work to its images."""

import copy
from dataclasses import replace
from typing import TypeVar

from ..arrays import PathLike
from ..data.study import Study
from ..data.work import Work
from ..errors import DifferentImagesError, MovedImagesError
from . import local_state
from .readers import open_study

AnyWork = TypeVar("AnyWork", bound=Work)


def with_images(work: AnyWork, study: Study | PathLike | None = None) -> AnyWork:
    """`work` with its images: those given, or those last seen on this machine."""
    if study is None and work.study:
        return work
    if study is None:
        if not (place := local_state.recall(work.images_digest)):
            raise MovedImagesError(
                "The images of this work have moved, or were never on this machine. "
                "Give them with study= or --images."
            )
        study = open_study(place[0], series=place[1])
    elif not isinstance(study, Study):
        study = open_study(study)
    if study.shape != work.acquisition.shape or study.digest != work.images_digest:
        raise DifferentImagesError(
            f"{study.name} holds different images from those that this work was made from."
        )
    if study.path:
        local_state.remember(study.digest, study.path, study.series)
    # What was known of the study then holds. The images only fill in what was not.
    saved = vars(work.acquisition)
    fillable = ("spacing", "height_cm", "weight_kg", "times_ms", "planes")
    unknown = {name: getattr(study.acquisition, name) for name in fillable if saved[name] is None}
    known = work.acquisition.with_facts(instances=study.acquisition.instances, **unknown)
    study = copy.copy(study)
    study.acquisition = known
    return replace(work, study=study, acquisition=study.acquisition)
