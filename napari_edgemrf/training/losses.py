"""What each network is penalised for. `examples` describes the targets."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..data.model import Model
from ..data.structures import rings
from ..geometry import polar

USUAL_RADIUS_MM = 50.0


def wall_loss(
    model: Model,
    outputs: tuple[Tensor, Tensor, Tensor],
    walls: Tensor,
    extent: Tensor,
    bearings: Tensor,
) -> Tensor:
    """The cross-entropy of radii, presence and bearings, with the crescents' and the depths'."""
    cost, guess, log_bearings = outputs
    count = len(rings(model.structures))
    known, extent = extent.isfinite(), extent.nan_to_num()
    there = functional.binary_cross_entropy_with_logits(
        guess[:, :-2], extent[:, :-2], reduction="none"
    )
    depth = functional.smooth_l1_loss(guess[:, -2:], extent[:, -2:], reduction="none", beta=0.5)
    return (
        (cost[:, :count] * walls[:, :count]).sum(-1).mean()
        + _crescent_loss(model, -cost[:, count:], walls[:, count:])
        + 0.3 * (there * known[:, :-2]).sum(-1).mean()
        + 0.25 * (depth * known[:, -2:]).mean()
        - 0.1 * (log_bearings * bearings).sum(-1).mean()
    )


def _crescent_loss(model: Model, logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy along each ray, and Dice over the area, on the images that show a crescent."""
    radii = model.grid.radius_mm(np.arange(polar.LABELS) - 0.5) / USUAL_RADIUS_MM
    length = torch.as_tensor(radii, dtype=logits.dtype, device=logits.device)
    misses = functional.binary_cross_entropy_with_logits(logits, masks, reduction="none")
    ours, theirs = logits.sigmoid() * length**2, masks * length**2
    dice = (2 * (ours * masks).sum((2, 3)) + 10) / ((ours + theirs).sum((2, 3)) + 10)
    each = 0.25 * (misses * length).sum(-1).mean(-1) + 0.75 * (1 - dice)
    return (each * (theirs.sum((2, 3)) > 0)).sum(-1).mean()


def locator_loss(logits: Tensor, bump: Tensor) -> Tensor:
    """The cross-entropy of the heat map."""
    return 100 * functional.binary_cross_entropy_with_logits(logits.float(), bump)
