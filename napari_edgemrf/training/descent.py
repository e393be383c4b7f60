"""Gradient descent for one network, with checkpoints."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..arrays import Array
from ..io.atomic import writing
from .volumes import Volume

BATCH = 16
CHECKPOINT_STEPS = 500
WARM_UP_STEPS = 400
AVERAGED_STEPS, AVERAGE_EVERY = 1000, 10

Pool = tuple[Sequence[Volume], float]
"""Volumes, and their share of the examples."""


@dataclass(frozen=True)
class Batches:
    """The batch of each step, which follows from the seed and the step's number alone."""

    pools: Sequence[Pool]
    example: Callable[[Volume, np.random.Generator], tuple[Array, ...]]
    seed: int

    def __getitem__(self, step: int) -> list[Array]:
        rng = np.random.default_rng([self.seed, step])
        shares = np.array([share * bool(volumes) for volumes, share in self.pools])
        pools = [self.pools[i][0] for i in rng.choice(len(shares), BATCH, p=shares / shares.sum())]
        examples = [self.example(volumes[rng.integers(len(volumes))], rng) for volumes in pools]
        return [np.stack(part) for part in zip(*examples, strict=True)]


@dataclass(frozen=True)
class Schedule:
    """The rate rises to `rate`, and falls to 0 over the last share `decay` of the steps."""

    steps: int
    rate: float
    decay: float

    def rate_at(self, step: int) -> float:
        rising = (step + 1) / min(WARM_UP_STEPS, 0.02 * self.steps)
        falling = (1 - step / self.steps) / self.decay if self.decay else 1
        return self.rate * min(rising, 1, falling)


def descend(
    network: nn.Module,
    batches: Batches,
    loss_of: Callable[..., Tensor],
    schedule: Schedule,
    checkpoint: Path | None = None,
) -> nn.Module:
    """Train on a GPU if there is one, going on from any `checkpoint`.

    Gives the network with its weights averaged over the last steps.
    """
    device, steps = torch.device("cuda" if torch.cuda.is_available() else "cpu"), schedule.steps
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    kept = max(1 - AVERAGE_EVERY / min(AVERAGED_STEPS, steps / 20), 0)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(kept), use_buffers=True)
    parts: dict[str, Any] = {"network": network, "optimizer": optimizer, "average": average}
    start = 0
    if checkpoint and checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(state[name])
        start = state["step"]

    # bfloat16 is quicker only where the processor has it.
    halved = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    running = 0.0
    with _loading(batches, range(start, steps)) as loader:
        bar = tqdm(loader, type(network).__name__, steps, initial=start, mininterval=5)
        for done, batch in enumerate(bar, start + 1):
            inputs, *targets = (part.to(device) for part in batch)
            for group in optimizer.param_groups:
                group["lr"] = schedule.rate_at(done - 1)
            with torch.autocast("cpu", enabled=halved):
                outputs = network(inputs.contiguous(memory_format=torch.channels_last))
            loss = loss_of(outputs, *targets)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(network.parameters(), 3.0)
            optimizer.step()
            running += (loss.item() - running) / min(done - start, 200)
            bar.set_postfix_str(f"loss {running:.3f}", refresh=False)
            if done % AVERAGE_EVERY == 0 or done == steps:
                average.update_parameters(network)
            if checkpoint and (done % CHECKPOINT_STEPS == 0 or done == steps):
                state = {name: part.state_dict() for name, part in parts.items()}
                with writing(checkpoint) as draft, draft.open("wb") as file:
                    torch.save(state | {"step": done}, file)
    averaged: Any = average.module
    return averaged.to("cpu", memory_format=torch.contiguous_format).eval()


@contextmanager
def _loading(batches: Any, steps: range) -> Iterator[Any]:
    """In a long run, one core makes the examples, where a fork can share the images with it."""
    threads = torch.get_num_threads()
    apart = sys.platform == "linux" and len(steps) > CHECKPOINT_STEPS
    torch.set_num_threads(max(threads - apart, 1))
    torch.set_flush_denormal(True)
    try:
        options: Any = {"num_workers": 1, "multiprocessing_context": "fork", "prefetch_factor": 16}
        yield DataLoader(batches, batch_size=None, sampler=steps, **(options if apart else {}))
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)
