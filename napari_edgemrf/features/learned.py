"""The two small networks, run by onnxruntime."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .. import polar
from ..arrays import Array
from ..errors import reading

OVERVIEW_MM = 3.0
HEAT_MM = 2 * OVERVIEW_MM
DEPTH_UNIT_MM = 10.0
MAX_COST = 30.0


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
class Reading:
    """What the wall network makes of each frame of a slice.

    Attributes
    ----------
    cost : (frame, wall, ray, label), the negative log probability of each wall's radius
    presence : (frame, wall), the log odds that the wall is in this slice at all
    depth_mm : (frame, 2), how far the cavity goes on towards the base and towards the apex
    insertions : (frame, 2) complex: towards the anterior and the inferior insertion point, as
        `exp(1j * angle)` shortened by doubt
    """

    cost: Array
    presence: Array
    depth_mm: Array
    insertions: Array


def read_walls(network: bytes, views: Array, mirrored: bool = False) -> Reading:
    """Run the wall network on (frame, 3, ray, sample) views of a slice and its two neighbours.

    With `mirrored` the network sees the mirror image, and its answers are mirrored back.
    """
    rays: Any = -np.arange(polar.RAYS) if mirrored else slice(None)
    cost, extent, bearings = _run(network, views[:, :, rays])
    insertions = (np.exp(bearings[:, :, rays]) * np.exp(1j * polar.ANGLES)).sum(axis=-1)
    cost = np.minimum(cost[:, :, rays], MAX_COST, order="C")
    return Reading(cost, extent[:, :2], DEPTH_UNIT_MM * extent[:, 2:], insertions)


def center_heat(network: bytes, images: Array, pixel_mm: Array) -> Array:
    """For each image, the chance that the ventricle is centred in each cell of `HEAT_MM`.

    The cells are laid out about the middle of the image.
    """
    shape = np.array(images.shape[1:])
    rows, cols = 16 * np.clip(np.rint(shape * pixel_mm / OVERVIEW_MM / 16 + 0.25), 2, 14).astype(
        int
    )
    middle = np.tile((shape - 1) / 2, (len(images), 1))
    views = overview(polar.sample(images, middle, overview_grid((rows, cols)) / pixel_mm))
    return np.asarray(0.5 + 0.5 * np.tanh(_run(network, views[:, None])[0][:, 0] / 2))


def _run(network: bytes, inputs: Array) -> list[Array]:
    with reading("The model's network", "ONNX"):
        # One image at a time keeps the layers in the cache.
        answers = [_session(network).run(None, {"input": image[None]}) for image in inputs]
    return [np.concatenate(output) for output in zip(*answers, strict=True)]


@lru_cache(maxsize=6)
def _session(network: bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # slices run side by side instead
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
