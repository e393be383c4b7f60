"""What each network is trained on, and for how long."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ..arrays import Array, PathLike
from ..data.model import QUICK_WALLS, Model
from ..data.structures import crescents, rings
from ..data.study import Study
from ..io.readers.labelled import Case
from .architecture import Locator, WallNetwork, from_onnx, to_onnx
from .descent import Batches, Pool, Schedule, descend
from .distilling import narrowed, taught_example
from .examples import locator_example, wall_example
from .losses import locator_loss, wall_loss
from .quantizing import in_8_bits
from .volumes import Volume, completed, model_labelled, phantom_volumes, volumes_of

SCHEDULES = {
    "locator": Schedule(14_000, 4e-3, decay=0.7),
    "first": Schedule(21_000, 3e-3, decay=0),
    "second": Schedule(20_000, 3e-3, decay=1),
    "narrow": Schedule(26_000, 2.5e-3, decay=0.8),
    "tuning": Schedule(2_000, 6e-4, decay=0.7),
}
PHANTOMS, RANGE_EXAMPLES = 24, 200
MODEL_LABELLED_FRAMES = 10


@dataclass(frozen=True)
class Effort:
    """How to run each stage: for `steps` in place of its own, and going on from `checkpoints`."""

    steps: int | None
    seed: int
    checkpoints: PathLike | None

    def schedule(self, stage: str) -> Schedule:
        return replace(SCHEDULES[stage], steps=self.steps or SCHEDULES[stage].steps)

    def checkpoint(self, stage: str) -> Path | None:
        return Path(self.checkpoints, f"{stage}.pt") if self.checkpoints else None


def from_nothing(
    blank: Model,
    cases: Sequence[Case],
    others: Sequence[Case],
    calibrated: Callable[[Model], Model],
    effort: Effort,
) -> Model:
    """`blank` with networks for the convention of `cases`. `others` are drawn another way.

    The wall network first learns from the experts. The model then labels more frames of the cines
    itself, and the network goes on with those too. Last, it teaches a narrower copy of itself.
    """
    own = [volume for case in cases for volume in volumes_of(case, blank.heart_mm)]
    foreign = [volume for case in others for volume in volumes_of(case, blank.heart_mm, False)]
    phantoms = _phantoms(blank, cases, effort)
    pools: list[Pool] = [(own, 0.84), (foreign, 0.13), phantoms]

    torch.manual_seed(effort.seed)
    batches = Batches(pools, locator_example, effort.seed)
    stage = effort.schedule("locator"), effort.checkpoint("locator")
    locator = to_onnx(descend(Locator(), batches, locator_loss, *stage))
    torch.manual_seed(effort.seed)
    network = WallNetwork(*_counts(blank))
    model = _taught(replace(blank, networks={"locator": locator}), network, pools, "first", effort)

    studies = [case.study for case in (*cases, *others) if case.study.acquisition.linked]
    pools = [(own, 0.78), (foreign, 0.06), (_cines(studies, calibrated(model)), 0.13), phantoms]
    model = _taught(model, _walls_of(model), pools, "second", replace(effort, seed=effort.seed + 1))

    teacher = calibrated(quantized(model, cases, effort.seed))
    pools = [(own, 0.74), (foreign, 0.05), (_cines(studies, teacher), 0.18), phantoms]
    narrow = narrowed(_walls_of(model), *_counts(model))
    last = replace(effort, seed=effort.seed + 2)
    return _taught(teacher, narrow, pools, "narrow", last, taught_example)


def fine_tuned(
    model: Model, cases: Sequence[Case], others: Sequence[Case], effort: Effort
) -> Model:
    """`model` taught the convention of `cases`. `others` teach only what `cases` never outline."""
    lacking = [name for name in model.structures if not any(case.drawn[name] for case in cases)]
    volumes = (volume for case in others for volume in volumes_of(case, model.heart_mm))
    pools: list[Pool] = [
        ([volume for case in cases for volume in completed(case, model)], 0.72),
        ([volume.blank().teaching(lacking, volume) for volume in volumes], 0.25),
        _phantoms(model, cases, effort),
    ]
    return _taught(model, _walls_of(model), pools, "tuning", effort)


def quantized(model: Model, cases: Sequence[Case], seed: int) -> Model:
    """`model` with an 8-bit copy of its wall network, whose ranges suit examples from `cases`."""
    volumes = [volume for case in cases for volume in volumes_of(case, model.heart_mm)]
    rng = np.random.default_rng(seed)
    chosen = rng.integers(len(volumes), size=RANGE_EXAMPLES)
    views = (wall_example(model, volumes[index], rng)[0] for index in chosen)
    quick = in_8_bits(model.networks["walls"], views)
    return replace(model, networks={**model.networks, QUICK_WALLS: quick})


def _phantoms(model: Model, cases: Sequence[Case], effort: Effort) -> Pool:
    return phantom_volumes(min(PHANTOMS, len(cases)), effort.seed, model.heart_mm), 0.03


def _cines(studies: Sequence[Study], teacher: Model) -> list[Volume]:
    volumes: list[Volume] = []
    for study in studies:
        frames = range(0, study.shape[0], max(study.shape[0] // MODEL_LABELLED_FRAMES, 1))
        volumes += model_labelled(study, frames, teacher).values()
    return volumes


def _counts(model: Model) -> tuple[int, int]:
    return len(rings(model.structures)), len(crescents(model.structures))


def _walls_of(model: Model) -> WallNetwork:
    return from_onnx(model.networks["walls"], *_counts(model))


def _taught(
    model: Model,
    network: WallNetwork,
    pools: list[Pool],
    stage: str,
    effort: Effort,
    example: Callable[..., tuple[Array, ...]] = wall_example,
) -> Model:
    batches = Batches(pools, partial(example, model), effort.seed)
    loss_of, schedule = partial(wall_loss, model), effort.schedule(stage)
    trained = descend(network, batches, loss_of, schedule, effort.checkpoint(stage))
    return replace(
        model, networks={"locator": model.networks["locator"], "walls": to_onnx(trained)}
    )
