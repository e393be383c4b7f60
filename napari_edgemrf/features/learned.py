"""The two small networks, run by onnxruntime."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import expit

from ..arrays import Array
from ..data.model import QUICK_WALLS, Model
from ..data.structures import rings
from ..errors import EdgeMRFError, reading
from ..geometry import polar

OVERVIEW_MM = 3.0
HEAT_MM = 2 * OVERVIEW_MM
DEPTH_UNIT_MM = 10.0
MAX_COST = 30.0
BASAL_RADIUS_MM, SURE_LOG_ODDS, SHIFT_MM = 11.0, 5.0, 4.0
EXTRA_VIEWS, BATCH = 8, 4


@lru_cache(maxsize=4)
def overview_grid(size: tuple[int, int]) -> Array:
    """Offsets in mm of the four samples that are averaged into each pixel of an overview."""
    rows, cols = ((np.arange(2 * n) - (2 * n - 1) / 2) * (OVERVIEW_MM / 2) for n in size)
    return np.stack(np.meshgrid(rows, cols, indexing="ij"), axis=-1)


def overview(samples: Array) -> Array:
    """The locator's input from samples on an `overview_grid`."""
    rows = samples[:, 0::2] + samples[:, 1::2]
    return polar.scale_intensities(rows[:, :, 0::2] + rows[:, :, 1::2], stride=2)


@dataclass(frozen=True)
class Prediction:
    """What the wall network makes of each frame of a slice.

    Attributes
    ----------
    cost : by structure, (frame, ray, label). For a ring it is the negative log probability of each
        radius, and for a crescent the negative log odds that it holds each sample.
    presence : by structure, the (frame,) log odds that it is in this slice at all
    depth_mm : (frame, 2), how far the cavity goes on towards the base and towards the apex
    insertions : (frame, 2) complex: towards the anterior and the inferior insertion point, as
        `exp(1j * angle)` shortened by doubt
    """

    cost: dict[str, Array]
    presence: dict[str, Array]
    depth_mm: Array
    insertions: Array


def predict(model: Model, views: Array, mirrored: bool = False) -> Prediction:
    """Run the wall network on (frame, 3, ray, sample) views of a slice and its two neighbours.

    With `mirrored` the network sees the mirror image, and its answers are mirrored back.
    """
    rays: Any = -np.arange(polar.RAYS) if mirrored else slice(None)
    costs, extent, bearings = run_walls(model, views[:, :, rays])
    if costs.shape[1] != len(model.structures):
        raise EdgeMRFError(f"The network of {model.name} does not give the structures it states.")
    insertions = (np.exp(bearings[:, :, rays]) * np.exp(1j * polar.ANGLES)).sum(axis=-1)
    cost = {
        name: np.minimum(each[:, rays], MAX_COST, order="C")
        for name, each in zip(model.structures, costs.swapaxes(0, 1), strict=True)
    }
    for name in rings(model.structures):
        # The first labels also stand for every smaller radius, a spike that outbids a broad peak.
        cost[name][..., :3] = np.maximum(cost[name][..., :3], cost[name][..., 3:4])
    presence = dict(zip(model.structures, extent[:, :-2].T, strict=True))
    return Prediction(cost, presence, DEPTH_UNIT_MM * extent[:, -2:], insertions)


def run_walls(model: Model, views: Array) -> list[Array]:
    """The wall network's own outputs: its costs, its odds and depths, and its log bearings."""
    return _run(model.networks.get(QUICK_WALLS) or model.networks["walls"], views)


def unroll_views(
    views: Sequence[Array | None], centers: Array, pixel_mm: Array, grid: polar.Grid
) -> Array:
    """(frame, view, ray, sample) log-polar images; zeros for a view that is None."""
    unrolled = np.zeros((len(centers), len(views), polar.RAYS, polar.LABELS), np.float32)
    for channel, images in enumerate(views):
        if images is not None:
            unrolled[:, channel] = polar.unroll(images, centers, pixel_mm, grid)
    return unrolled


def averaged(first: Prediction, second: Prediction) -> Prediction:
    """The mean of two predictions about the same centres."""
    return Prediction(
        {name: (cost + second.cost[name]) / 2 for name, cost in first.cost.items()},
        {name: (odds + second.presence[name]) / 2 for name, odds in first.presence.items()},
        (first.depth_mm + second.depth_mm) / 2,
        (first.insertions + second.insertions) / 2,
    )


def averaged_presence(
    model: Model,
    prediction: Prediction,
    views: Sequence[Array | None],
    centers: Array,
    pixel_mm: Array,
    mirrored: bool,
    linked: bool,
) -> Prediction:
    """`prediction` with the presence of doubtful basal images averaged over more points of view.

    One such image is worth several points of ejection fraction, and a single answer swings with
    the centre and with mirroring. Linked frames take turns at the views, as their odds are pooled.
    """
    radii = prediction.cost["endo"].argmin(axis=-1).mean(axis=-1)
    large = radii > model.grid.label_of(BASAL_RADIUS_MM)
    doubtful = large & (np.abs(prediction.presence["endo"]) < SURE_LOG_ODDS)
    totals = {name: odds.copy() for name, odds in prediction.presence.items()}
    counts, turns = np.ones(len(centers)), np.arange(len(centers)) % (EXTRA_VIEWS // 2)
    for view in range(EXTRA_VIEWS):
        frames = np.flatnonzero(doubtful & ((turns == view % (EXTRA_VIEWS // 2)) | (not linked)))
        if len(frames):
            direction = polar.DIRECTIONS[view * polar.RAYS // EXTRA_VIEWS]
            moved = centers[frames] + SHIFT_MM * direction / pixel_mm
            some = [None if images is None else images[frames] for images in views]
            unrolled = unroll_views(some, moved, pixel_mm, model.grid)
            for name, odds in predict(model, unrolled, mirrored == view % 2).presence.items():
                totals[name][frames] += odds
            counts[frames] += 1
    return replace(prediction, presence={name: total / counts for name, total in totals.items()})


def center_heat(network: bytes, images: Array, pixel_mm: Array) -> tuple[Array, bool]:
    """For each image, the chance that the ventricle is centred in each cell of `HEAT_MM`.

    The cells are laid out about the middle of the image. The network sees the images turned so
    that their weight lies in one octant, so it answers alike however they were flipped or
    transposed. Also gives whether that turn was a mirroring.
    """
    shape = np.array(images.shape[1:])
    rows, cols = 16 * np.clip(np.rint(shape * pixel_mm / OVERVIEW_MM / 16 + 0.25), 2, 14)
    grid = overview_grid((int(rows), int(cols)))
    samples = polar.sample(images, np.tile((shape - 1) / 2, (len(images), 1)), grid / pixel_mm)
    weight = samples.sum(axis=0, dtype=float)
    weight -= weight.mean()
    down, right = weight.sum(axis=1) @ grid[:, 0, 0], weight.sum(axis=0) @ grid[0, :, 1]
    flips = tuple(axis for axis, moment in [(1, down), (2, right)] if moment < 0)
    order = (0, 2, 1) if abs(down) > abs(right) else (0, 1, 2)
    views = np.ascontiguousarray(overview(np.flip(samples, flips).transpose(order)))
    logits = np.flip(_run(network, views[:, None])[0][:, 0].transpose(order), flips)
    return expit(logits), bool((len(flips) + (order[1] == 2)) % 2)


def _run(network: bytes, inputs: Array) -> list[Array]:
    with reading("The model's network", "ONNX"):
        # A few images at a time keep the layers in the cache.
        batches = np.split(inputs, range(BATCH, len(inputs), BATCH))
        answers = [_session(network).run(None, {"input": batch}) for batch in batches]
    return [np.concatenate(output) for output in zip(*answers, strict=True)]


@lru_cache(maxsize=6)
def _session(network: bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # slices run side by side instead
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
