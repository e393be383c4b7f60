"""The paper's image-node features. Each maps (frame, ray, sample) intensities to costs.

The wall at label `m` lies between samples `m` and `m + 1`. Intensities run from 0 to 1, so the
draft's divisions by 255 are gone.
"""

from collections.abc import Callable

import numpy as np

from ..arrays import Array

SMOOTHING_LABELS = 5.0


def prepare(polar: Array) -> Array:
    """The paper's D: 0 at muscle and anything darker, 1 at dim blood and anything brighter.

    Unprepared, the sharp edges of fat and lung outbid the soft, trabeculated endocardium. The
    grid is dense near the centre, so its upper quartile is blood and its lower about muscle.
    """
    from scipy.ndimage import gaussian_filter1d

    muscle, blood = np.percentile(polar[:, ::4, ::2], [25, 75], axis=(1, 2), keepdims=True)
    windowed = np.clip((polar - muscle) / (0.6 * (blood - muscle) + 1e-3), 0, 1)
    return np.asarray(gaussian_filter1d(windowed, SMOOTHING_LABELS, truncate=3), np.float32)


def _outward(polar: Array) -> Array:
    return np.concatenate([polar[..., 1:], polar[..., -1:]], axis=-1)


def edge_cost(polar: Array) -> Array:
    """Low where light turns dark going outward (eq. 6)."""
    return np.asarray(1 + _outward(polar) - polar)


def spread_cost(polar: Array) -> Array:
    """The standard deviation of the samples inside the wall (eq. 7 to 9)."""
    count = np.arange(1, polar.shape[-1] + 1, dtype=np.float32)
    offsets = polar - polar[..., :1]
    mean = np.cumsum(offsets, axis=-1) / count
    return np.asarray(np.sqrt(np.maximum(np.cumsum(offsets**2, axis=-1) / count - mean**2, 0)))


def ratio_cost(polar: Array) -> Array:
    """Low where the intensity falls by a large factor (eq. 10, with its ratio inverted).

    Both sides are raised a little, or the noise in the lung would be the best edge of all.
    """
    return np.asarray((np.arctan2(_outward(polar) + 0.1, polar + 0.1) / (2 * np.pi)) ** 2)


def wall_intensity(polar: Array) -> Array:
    """The intensity on the wall at each label, which eq. 13 compares between rays."""
    return np.asarray((polar + _outward(polar)) / 2)


FEATURES: dict[str, Callable[[Array], Array]] = {
    "edge": edge_cost,
    "spread": spread_cost,
    "ratio": ratio_cost,
}
