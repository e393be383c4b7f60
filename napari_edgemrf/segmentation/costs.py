"""One slice's image costs about given centres, and their weighted sum (eq. 4)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import expit

from ..arrays import Array
from ..data.acquisition import Acquisition
from ..data.model import IMAGE_WEIGHTS, Model, Theta
from ..data.structures import rings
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
    pixel_mm : the size of a pixel at the scale that the model works at
    index : which slice of `acquisition` this is. A missing image costs nothing.
    """

    def __init__(
        self,
        model: Model,
        views: Sequence[Array | None],
        centers: Array,
        pixel_mm: Array,
        acquisition: Acquisition,
        index: int,
        mirrored: bool = False,
    ) -> None:
        self.model, self.centers, self.pixel_mm = model, centers, pixel_mm
        self.linked, self.cyclic = acquisition.linked, acquisition.cyclic
        self.has_image = acquisition.has_image[:, index]
        self.rings = rings(model.structures)
        unrolled = learned.unroll_views(views, centers, pixel_mm, model.grid)
        self.polar = np.minimum(unrolled[:, 0], 1)
        self.prediction = None
        if model.networks:
            found = learned.predict(model, unrolled, mirrored)
            if not self.linked:
                # With no frames beside it to steady it, an image is also seen in the mirror.
                found = learned.averaged(found, learned.predict(model, unrolled, not mirrored))
            self.prediction = learned.averaged_presence(
                model, found, views, centers, pixel_mm, mirrored, self.linked
            )
        self.unpinned: tuple[Theta, Array] | None = None
        self._features: dict[str, Array] = {}

    @cached_property
    def sparseness(self) -> float:
        """How much farther than usual a wall moves between frames, if a beat has few."""
        return max(USUAL_FRAMES / len(self.centers), 1) if self.cyclic else 1

    def feature(self, name: str) -> Array:
        """The (frame, ring, ray, label) cost of a feature, for as many rings as it knows."""
        if name not in self._features:
            if name == "learned" and self.prediction:
                each = [self.prediction.cost[ring] * self.image_weight(ring) for ring in self.rings]
                self._features[name] = np.stack(each, axis=1)
            else:
                cost = paper.FEATURES[name](self._prepared) * self.has_image[:, None, None]
                self._features[name] = cost[:, None]
        return self._features[name]

    def image_weight(self, structure: str) -> Array:
        """(frame, 1, 1). Where a structure has left the slice, it must not drag on other frames."""
        assert self.prediction
        trust = np.clip(2 * expit(self.prediction.presence[structure]), 0.1, 1)
        return np.asarray((trust * self.has_image)[:, None, None], np.float32)

    def energy(self, theta: Theta) -> Energy:
        """The MRF of the slice's rings under these weights."""
        frames = len(self.centers)
        unary = np.zeros((frames, len(self.rings), polar.RAYS, polar.LABELS), np.float32)
        for name in IMAGE_WEIGHTS:
            if theta[name]:
                cost = self.feature(name)
                unary[:, : cost.shape[1]] += np.float32(theta[name]) * cost
        image = None
        if theta["intensity"]:
            image = paper.wall_intensity(self.polar) * self.has_image[:, None, None]
        drift = self._drift if self.linked and theta["learned"] else np.zeros((frames, 1))
        usual_beam = round(FRAME_BEAM * self.sparseness)
        return Energy(
            unary,
            spatial=theta["spatial"],
            mu=np.array(self.model.mu or 0.0),
            intensity=theta["intensity"],
            image=image,
            temporal=theta["temporal"] / self.sparseness**2,
            drift=drift,
            ray_beam=RAY_BEAM,
            frame_beam=np.maximum(usual_beam, np.ceil(np.abs(drift)) + FRAME_BEAM // 2)[..., None],
            linked=self.linked,
            cyclic=self.cyclic,
        )

    def steps_of(self, sizes: Array, structure: str) -> Array:
        """The smooth change onto each frame of a structure's (frame,) sizes, where it is seen."""
        assert self.prediction
        seen = np.flatnonzero(self.has_image & (self.prediction.presence[structure] > -1))
        if not len(seen):
            return np.zeros(len(sizes))
        sizes = temporal.interpolated(sizes[seen], seen, len(sizes), self.cyclic)
        if len(sizes) >= 15:
            sizes = temporal.filtered(sizes, DRIFT_TAPS, self.cyclic)
        return np.asarray(sizes - np.roll(sizes, 1))

    @cached_property
    def _prepared(self) -> Array:
        return paper.prepare(self.polar)

    @cached_property
    def _drift(self) -> Array:
        """Eq. 14's μ(t) by (frame, ring): the contraction that all rays share.

        With μ(t) = 0, smoothing would shave the peaks off the beat, and so lower the EF.
        """
        assert self.prediction
        sizes = {ring: self.prediction.cost[ring].argmin(-1).mean(-1) for ring in self.rings}
        return np.stack([self.steps_of(size, ring) for ring, size in sizes.items()], axis=1)
