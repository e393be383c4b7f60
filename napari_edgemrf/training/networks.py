"""What each network is trained on, and for how long."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from ..arrays import PathLike
from ..io.readers.labelled import Case
from .architecture import Locator, WallNetwork, load_weights, to_onnx
from .descent import Pool, descend
from .examples import phantom_volumes, volumes_of

STEPS = {"walls": 22_000, "locator": 20_000}
TUNING_STEPS = 2_000
RATE, TUNING_RATE = 4e-3, 6e-4
PHANTOMS = 24


def from_nothing(
    cases: Sequence[Case],
    others: Sequence[Case],
    steps: int | None,
    seed: int,
    checkpoints: PathLike | None,
) -> dict[str, bytes]:
    """Both networks as ONNX, for the convention of `cases`. `others` are drawn another way."""
    pools, networks = _mix(cases, others, seed), {}
    for role, kind in {"walls": WallNetwork, "locator": Locator}.items():
        torch.manual_seed(seed)
        network = kind()
        checkpoint = Path(checkpoints, f"{role}.pt") if checkpoints else None
        descend(network, pools, steps or STEPS[role], RATE, seed, checkpoint)
        networks[role] = to_onnx(network)
    return networks


def fine_tuned(
    networks: Mapping[str, bytes],
    cases: Sequence[Case],
    steps: int | None,
    seed: int,
    checkpoints: PathLike | None,
) -> dict[str, bytes]:
    """`networks` with the wall network taught the convention of `cases`, and of those alone."""
    network = WallNetwork()
    load_weights(network, networks["walls"])
    checkpoint = Path(checkpoints, "tuning.pt") if checkpoints else None
    descend(network, _mix(cases, [], seed), steps or TUNING_STEPS, TUNING_RATE, seed, checkpoint)
    return {**networks, "walls": to_onnx(network)}


def _mix(cases: Sequence[Case], others: Sequence[Case], seed: int) -> list[Pool]:
    pools: list[Pool] = [
        ([volume for case in cases for volume in volumes_of(case)], 0.84),
        ([volume for case in others for volume in volumes_of(case, own_convention=False)], 0.13),
        (phantom_volumes(min(PHANTOMS, len(cases)), seed), 0.03),
    ]
    return [pool for pool in pools if pool[0]]
