"""Gradient descent for one network, with checkpoints."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from ..io.atomic import writing
from .architecture import WallNetwork
from .examples import Volume, locator_example, wall_example

BATCH = 16
CHECKPOINT_STEPS = 500

Pool = tuple[Sequence[Volume], float]
"""Volumes, and their share of the examples."""


def descend(
    network: nn.Module,
    pools: Sequence[Pool],
    steps: int,
    rate: float,
    seed: int,
    checkpoint: Path | None = None,
) -> None:
    """Train `network` in place, on a GPU if there is one, going on from any `checkpoint`."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_flush_denormal(True)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    walls = isinstance(network, WallNetwork)
    example = wall_example if walls else locator_example
    loss_of: Callable[..., Tensor] = _wall_loss if walls else _locator_loss
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    start = 0
    if checkpoint and checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
        start = state["step"]

    shares = np.array([share for _, share in pools])
    name = type(network).__name__
    bar = tqdm(range(start, steps), name, steps, initial=start, mininterval=5)
    running = 0.0
    for step in bar:
        rng = np.random.default_rng([seed, step])
        chosen = [pools[i][0] for i in rng.choice(len(pools), BATCH, p=shares / shares.sum())]
        examples = [example(volumes[rng.integers(len(volumes))], rng) for volumes in chosen]
        inputs, *targets = (torch.from_numpy(np.stack(a)).to(device) for a in zip(*examples))  # noqa: B905
        for group in optimizer.param_groups:
            group["lr"] = rate * min((step + 1) / (0.02 * steps), 1, (1 - step / steps) / 0.7)
        loss = loss_of(network(inputs.contiguous(memory_format=torch.channels_last)), *targets)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 3.0)
        optimizer.step()
        running += (loss.item() - running) / min(step - start + 1, 200)
        bar.set_postfix_str(f"loss {running:.3f}", refresh=False)
        if checkpoint and ((step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == steps):
            state = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
            with writing(checkpoint) as draft, draft.open("wb") as file:
                torch.save(state | {"step": step + 1}, file)
    torch.set_flush_denormal(False)
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def _wall_loss(
    outputs: tuple[Tensor, Tensor, Tensor], walls: Tensor, extent: Tensor, bearings: Tensor
) -> Tensor:
    cost, guess, log_bearings = outputs
    known, extent = extent.isfinite(), extent.nan_to_num()
    there = functional.binary_cross_entropy_with_logits(
        guess[:, :2], extent[:, :2], reduction="none"
    )
    depth = functional.smooth_l1_loss(guess[:, 2:], extent[:, 2:], reduction="none", beta=0.5)
    return (
        (cost * walls).sum(-1).mean()
        + 0.6 * (there * known[:, :2]).mean()
        + 0.25 * (depth * known[:, 2:]).mean()
        - 0.1 * (log_bearings * bearings).sum(-1).mean()
    )


def _locator_loss(logits: Tensor, bump: Tensor) -> Tensor:
    return 100 * functional.binary_cross_entropy_with_logits(logits, bump)
