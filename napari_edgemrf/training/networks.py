"""What each network is trained on, and for how long."""

from collections.abc import Sequence
from pathlib import Path

import torch

from ..readers.labelled import Case
from .architecture import Locator, WallNetwork, load_weights, to_onnx
from .descent import Pool, descend
from .examples import phantom_volumes, volumes_of

WALL_STEPS, LOCATOR_STEPS, TUNING_STEPS = 22_000, 20_000, 2_000
RATE, TUNING_RATE = 4e-3, 6e-4
PHANTOMS = 24


def mix(cases: Sequence[Case], others: Sequence[Case], seed: int) -> list[Pool]:
    """The cases whose convention is taught, a few drawn another way, and some phantoms."""
    pools: list[Pool] = [
        ([volume for case in cases for volume in volumes_of(case)], 0.84),
        ([volume for case in others for volume in volumes_of(case, own_convention=False)], 0.13),
        (phantom_volumes(min(PHANTOMS, len(cases)), seed), 0.03),
    ]
    return [pool for pool in pools if pool[0]]


def train_network(
    kind: type[WallNetwork] | type[Locator],
    pools: Sequence[Pool],
    steps: int,
    seed: int,
    checkpoint: Path | None,
    start: bytes | None = None,
) -> bytes:
    """Train a network from nothing, or go on gently from `start`; give it as ONNX."""
    torch.manual_seed(seed)
    network = kind()
    if start:
        load_weights(network, start)
    descend(network, pools, steps, TUNING_RATE if start else RATE, seed, checkpoint)
    return to_onnx(network)
