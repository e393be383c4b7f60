"""A study's contours with all that made them: what a result holds, and what is saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import contours
from ..arrays import Array
from .acquisition import Acquisition
from .checking import Opaque
from .edits import Edits
from .model import Model
from .study import Study


@dataclass(frozen=True, eq=False)
class Contours:
    """One structure on every frame and slice.

    Attributes
    ----------
    points : (frame, slice, point, 2) of (row, col); NaN where the structure is absent
    share : (frame, slice), how much of each slice's thickness counts
    confidence : (frame, slice), the chance that the contour, or its absence, is right
    """

    points: Array
    share: Array
    confidence: Array

    @classmethod
    def whole(cls, points: Array) -> "Contours":
        """Contours that are certain, and count for all of their slices."""
        return cls(points, 1.0 * contours.exists(points), np.ones(points.shape[:2]))

    @cached_property
    def area_px(self) -> Array:
        """(frame, slice) enclosed area, in pixels."""
        return contours.area(self.points)


@dataclass(frozen=True)
class Orientation:
    """How the heart lies in the stack.

    Attributes
    ----------
    base_first : whether slice 0 is the basal end
    anterior : the angle of the anterior insertion point, from the column axis towards the row axis
    turn : 1 if the septum lies at larger angles than that, else -1
    """

    base_first: bool
    anterior: float
    turn: int


@dataclass(frozen=True)
class Provenance:
    """What made a result: the model's name and digest, the weights and the package's version."""

    model: str
    model_digest: str
    theta: dict[str, float]
    version: str


@dataclass(frozen=True, eq=False, repr=False)
class Work(Opaque):
    """The values of a result.

    Attributes
    ----------
    contours : by structure, for those that the model finds
    centers : (frame, slice, 2), the origin of each image's rays
    orientation : where the base and the septum lie, if that is known
    findings : the notes that segmenting gave rise to
    study, model : the images and the model, if they are at hand
    saved_digest : the digest of the images, for work that was opened without them
    """

    contours: Mapping[str, Contours]
    centers: Array
    acquisition: Acquisition
    provenance: Provenance
    edits: Edits
    orientation: Orientation | None
    findings: tuple[str, ...]
    study: Study | None = None
    model: Model | None = None
    saved_digest: str = ""

    @property
    def images_digest(self) -> str:
        """The digest of the images that this work was made from."""
        return self.saved_digest or (self.study.digest if self.study else "")

    def of(self, structure: str) -> Contours:
        """A structure's contours, which are all absent if the model does not find it."""
        if structure in self.contours:
            return self.contours[structure]
        return Contours.whole(np.full_like(self.contours["endo"].points, np.nan))
