"""A study's contours with all that made them: what a result holds, and what is saved."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import contours
from ..arrays import Array
from ..geometry.temporal import delayed
from .acquisition import Acquisition
from .checking import Opaque
from .edits import Decisions, Edits, Papillary
from .lineage import Lineage
from .model import Model, Theta, complete
from .study import Study


@dataclass(frozen=True, eq=False)
class Contours:
    """One structure on every frame and slice.

    Attributes
    ----------
    outlines : (frame, slice, point, 2) of (row, col), also on images that are left out; NaN where
        none was found
    share : (frame, slice), how much of each slice's thickness counts
    confidence : (frame, slice), the chance that the contour, or its absence, is right
    share_error : (frame, slice), the root mean square by which a reader's share would differ
    area_error : (frame, slice), the same for the area, as a share of it, beyond a good contour's
    """

    outlines: Array
    share: Array
    confidence: Array
    share_error: Array
    area_error: Array

    @classmethod
    def whole(cls, points: Array) -> "Contours":
        """Contours that are certain, and count for all of their slices."""
        none = np.zeros(points.shape[:2])
        return cls(points, 1.0 * contours.exists(points), none + 1, none, none)

    @cached_property
    def points(self) -> Array:
        """The outlines that count, with NaN for the others."""
        return np.where(self.share[..., None, None] > 0, self.outlines, np.nan)

    @cached_property
    def area_px(self) -> Array:
        """(frame, slice) area inside each outline, in pixels."""
        return contours.area(self.outlines)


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
    """What made a result.

    Attributes
    ----------
    model, model_digest, theta, version : the model, its weights and the package
    papillary : what the papillary muscles count as, unless the edits say otherwise
    scatter : the model's, as in `Calibration`
    adjusted : those of the `settings` that a user chose for this study alone
    """

    model: str
    model_digest: str
    theta: dict[str, float]
    version: str
    papillary: Papillary = "cavity"
    scatter: dict[str, float] = field(default_factory=dict)
    adjusted: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Work(Opaque):
    """The values of a result.

    Attributes
    ----------
    contours : by structure, for those that the model finds
    centers : (frame, slice, 2), the origin of each image's rays
    orientation : where the base and the septum lie, if that is known
    findings : the notes that segmenting gave rise to
    papillary_pixels : (pixel, 4) frame, slice, row and column of the muscle inside the cavity;
        None if it was not sought
    signs : by name, (frame, slice) measures of the images, as in `segmentation.signs`
    lags : for each slice, how many frames it runs behind the others; empty if none does
    tissue : as `Result.tracks` gives it; None until it has been tracked
    study, model : the images and the model, if they are at hand
    saved_digest : the digest of the images, for work that was opened without them
    lineage, step : the saved versions that it knows, and how many changes its editor had made
    """

    contours: Mapping[str, Contours]
    centers: Array
    acquisition: Acquisition
    provenance: Provenance
    edits: Edits
    orientation: Orientation | None
    findings: tuple[str, ...]
    papillary_pixels: Array | None = None
    signs: Mapping[str, Array] = field(default_factory=dict)
    lags: tuple[int, ...] = ()
    study: Study | None = None
    model: Model | None = None
    saved_digest: str = ""
    lineage: Lineage = field(default_factory=Lineage)
    step: int = 0
    tissue: Array | None = None

    @property
    def images_digest(self) -> str:
        """The digest of the images that this work was made from."""
        return self.saved_digest or (self.study.digest if self.study else "")

    @property
    def papillary(self) -> Papillary:
        """Whether papillary muscles and trabeculae count as "cavity" or as "mass"."""
        return self.edits.papillary or self.provenance.papillary

    def of(self, structure: str) -> Contours:
        """A structure's contours, which are all absent if the model does not find it."""
        if structure in self.contours:
            return self.contours[structure]
        return Contours.whole(np.full_like(self.contours["endo"].outlines, np.nan))


def in_step(work: Work) -> Work:
    """Work in which each frame is the same moment of the beat on every slice."""
    if not work.lags:
        return work
    ahead = [-lag for lag in work.lags]
    found = {
        name: Contours(*(delayed(getattr(each, spec.name), ahead) for spec in fields(each)))
        for name, each in work.contours.items()
    }
    if (pixels := work.papillary_pixels) is not None:
        frames = (pixels[:, 0] + np.take(ahead, pixels[:, 1])) % work.acquisition.shape[0]
        pixels = np.c_[frames, pixels[:, 1:]]
    signs = {name: delayed(sign, ahead) for name, sign in work.signs.items()}
    tissue = None if work.tissue is None else delayed(work.tissue, ahead)
    facts: Any = {"papillary_pixels": pixels, "signs": signs, "tissue": tissue}
    return replace(work, contours=found, lags=(), **facts)


def settings(model_digest: str, theta: Theta, acquisition: Acquisition) -> dict[str, object]:
    """What a user can choose besides the edits, by name."""
    return {
        "model": model_digest,
        "theta": tuple(complete(theta).items()),
        "spacing": acquisition.spacing,
        "body": (acquisition.height_cm, acquisition.weight_kg),
    }


def settings_of(work: Work) -> dict[str, object]:
    """The `settings` that made some work."""
    return settings(work.provenance.model_digest, work.provenance.theta, work.acquisition)


def decisions_of(work: Work) -> Decisions:
    """All that a user decided: the edits, and the settings that they adjusted."""
    chosen = {(k,): v for k, v in settings_of(work).items() if k in work.provenance.adjusted}
    return work.edits.decisions() | chosen


def is_corrected(work: Work) -> bool:
    """Whether a user decided anything that bears on the contours or the volumes."""
    return bool(decisions_of(work).keys() - {("body",)})


def fingerprint(work: Work) -> str:
    """A digest of all that a reviewer accepts: the contours, their scale and the phases."""
    facts = work.acquisition.spacing, work.edits.ed_frame, work.edits.es_frame, work.orientation
    digest = hashlib.sha256(ascii(facts).encode())
    for found in work.contours.values():
        digest.update(found.outlines.tobytes() + found.share.tobytes())
    return digest.hexdigest()[:24]
