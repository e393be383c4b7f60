"""One slice's image costs about given centres, and their weighted sum (eq. 4)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import expit

from ..arrays import Array
from ..data.model import Model, Theta
from ..features import learned, paper
from ..geometry import polar, temporal
from ..mrf import Energy

# Ratios of radii of 1.13 between rays and 1.43 between frames (docs/method.md).
RAY_BEAM, FRAME_BEAM = 4, 12
USUAL_FRAMES = 20
# Savitzky and Golay's five-point parabola: it calms noise, and keeps the turn at end-systole.
# Importing scipy.signal for it would take longer than segmenting a study.
DRIFT_TAPS = [-3.0, 12.0, 17.0, 12.0, -3.0]


class Costs:
    """The features of one slice. Each is computed when a weight first asks for it.

    Parameters
    ----------
    views : (frame, row, col) images of the slice, then of the neighbours towards the base and the
        apex, or None where there is none
    has_image : (frame,), false where the image is missing and so costs nothing
    """

    def __init__(
        self,
        model: Model,
        views: Sequence[Array | None],
        centers: Array,
        pixel_mm: Array,
        has_image: Array,
        mirrored: bool = False,
    ) -> None:
        self.model, self.centers, self.has_image = model, centers, has_image
        unrolled = learned.unroll_views(views, centers, pixel_mm)
        self.polar = np.minimum(unrolled[:, 0], 1)
        self.prediction = None
        if model.networks:
            self.prediction = learned.predict(model.networks["walls"], unrolled, mirrored)
        self.unpinned: tuple[Theta, Array] | None = None
        self._features: dict[str, Array] = {}

    @property
    def walls(self) -> int:
        """How many walls the model finds."""
        return 2 if self.prediction else 1

    @cached_property
    def _prepared(self) -> Array:
        return paper.prepare(self.polar)

    @cached_property
    def _sizes(self) -> Array:
        assert self.prediction
        return np.asarray(self.prediction.cost.argmin(axis=-1).mean(axis=-1))

    def feature(self, name: str) -> Array:
        """The (frame, wall, ray, label) cost of a feature, for as many walls as it knows."""
        if name not in self._features:
            image_weight = self.has_image.astype(np.float32)[:, None, None, None]
            if name == "learned" and self.prediction:
                # Where the wall has left the slice, its cost must not drag on the other frames.
                chance = expit(self.prediction.presence)
                trust = np.clip(2 * chance, 0.1, 1).astype(np.float32)
                cost = self.prediction.cost * (image_weight * trust[..., None, None])
            else:
                cost = paper.FEATURES[name](self._prepared)[:, None] * image_weight
            self._features[name] = cost
        return self._features[name]

    def energy(self, theta: Theta, linked: bool, cyclic: bool) -> Energy:
        """The slice's MRF under these weights."""
        frames = len(self.centers)
        unary = np.zeros((frames, self.walls, polar.RAYS, polar.LABELS), np.float32)
        for name in ("learned", *paper.FEATURES):
            if theta[name]:
                cost = self.feature(name)
                unary[:, : cost.shape[1]] += np.float32(theta[name]) * cost
        image = None
        if theta["intensity"]:
            image = paper.wall_intensity(self.polar) * self.has_image[:, None, None]
        # With few frames a beat, the wall moves farther between them.
        sparse = max(USUAL_FRAMES / frames, 1) if cyclic else 1
        drift = self._drift(cyclic) if linked and theta["learned"] else np.zeros((frames, 1))
        beam = np.maximum(round(FRAME_BEAM * sparse), np.ceil(np.abs(drift)) + FRAME_BEAM // 2)
        return Energy(
            unary,
            spatial=theta["spatial"],
            mu=np.array(self.model.mu or 0.0),
            intensity=theta["intensity"],
            image=image,
            temporal=theta["temporal"] / sparse**2,
            drift=drift,
            ray_beam=RAY_BEAM,
            frame_beam=beam[..., None],
            linked=linked,
            cyclic=cyclic,
        )

    def _drift(self, cyclic: bool) -> Array:
        """Eq. 14's μ(t) by (frame, wall): the contraction that all rays share.

        With μ(t) = 0, smoothing would shave the peaks off the beat, and so lower the EF.
        """
        assert self.prediction
        frames = len(self.centers)
        sizes = self._sizes.copy()
        for wall in range(2):
            seen = np.flatnonzero(self.has_image & (self.prediction.presence[:, wall] > -1))
            if not len(seen):
                seen = np.flatnonzero(self.has_image)
            sizes[:, wall] = temporal.interpolated(sizes[seen, wall], seen, frames, cyclic)
        if frames >= 15:
            sizes = temporal.filtered(sizes, DRIFT_TAPS, cyclic)
        return np.asarray(sizes - np.roll(sizes, 1, axis=0))
