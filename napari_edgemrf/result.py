"""The contours of a study, and all that follows from them."""

from __future__ import annotations

import zipfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from . import contours
from .analysis import regional
from .analysis.indices import Indices, measure, slab_thickness
from .analysis.regional import Orientation, Segments
from .arrays import Array
from .data.edits import WALLS, Edits, Point
from .data.model import Model, checked
from .data.study import Acquisition, Study
from .errors import DifferentImagesError, EdgeMRFError, MovedImagesError
from .io import local_state, work_file
from .io.atomic import PathLike
from .io.readers import open_study
from .io.work_file import Provenance
from .plots import pictures

CAVITY, MYOCARDIUM = 1, 2
DOUBTFUL = 0.6
ARRAYS = ("endo", "epi", "wall_coverage", "confidence", "centers")


@dataclass(frozen=True)
class Doubt:
    """A contour, or an absence of one, to look at, and the points of ejection fraction at stake."""

    frame: int
    slice: int
    confidence: float
    ef_at_stake: float
    left_out: bool

    def __str__(self) -> str:
        what = "was left out" if self.left_out else "has a doubtful contour"
        stake = f"{self.ef_at_stake:.1f} points of ejection fraction are at stake"
        return f"Frame {self.frame}, slice {self.slice} {what}: {stake}."


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `segment` found.

    Attributes
    ----------
    endo, epi : (frame, slice, point, 2) of (row, col), pixel centres at whole numbers;
        NaN where there is no such wall
    wall_coverage : (wall, frame, slice), the share of each slice's thickness that counts.
        It is below 1 while the base or the apex passes through the slice.
    confidence : (frame, slice), 0 to 1: that the contour, or its absence, is right
    centers : (frame, slice, 2), the origin of each image's rays
    orientation : where the base and the septum lie, if that is known
    findings : the notes that segmenting gave rise to; `notes` has all of them
    study, model : the images and the model, if they are at hand
    """

    endo: Array
    epi: Array
    wall_coverage: Array
    confidence: Array
    centers: Array
    acquisition: Acquisition
    provenance: Provenance
    edits: Edits
    orientation: Orientation | None
    findings: tuple[str, ...]
    study: Study | None = None
    model: Model | None = None
    images_digest: str = ""

    @property
    def theta(self) -> dict[str, float]:
        """The weights that were used."""
        return checked(self.provenance.theta)

    @property
    def notes(self) -> list[str]:
        """What a careful reader must know: a missing slice, a stack cut short."""
        return list(self._indices.notes)

    @property
    def pixel_mm(self) -> Array:
        """(row, col) size of a pixel; ones if the spacing is unknown."""
        return np.array((self.acquisition.spacing or (1.0, 1.0, 1.0))[1:])

    def indices(self, *, height_cm: float | None = None, weight_kg: float | None = None) -> Indices:
        """Volumes, ejection fraction, mass and rates; None for what cannot be known."""
        if height_cm is None and weight_kg is None:
            return self._indices
        known = self.acquisition
        body = {
            "height_cm": height_cm or known.height_cm,
            "weight_kg": weight_kg or known.weight_kg,
        }
        return replace(self, acquisition=replace(known, **body))._indices  # type: ignore[arg-type]

    @cached_property
    def _indices(self) -> Indices:
        phases = self.edits.ed_frame, self.edits.es_frame
        found = measure(self.acquisition, self.endo, self.epi, self.wall_coverage, *phases)
        return replace(found, notes=self.acquisition.notes + self.findings + found.notes)

    @property
    def key_frames(self) -> list[int]:
        """ED and ES, as far as they are known; otherwise frame 0."""
        phases = self._indices.ed_frame, self._indices.es_frame
        return [frame for frame in phases if frame is not None] or [0]

    def labels(self, frame: int | None = None) -> Array:
        """A (frame, slice, row, col) image, or one frame of it: 1 cavity, 2 myocardium.

        A slice that counts for less than half is left empty.
        """
        if frame is None:
            frames = map(self.labels, range(len(self.endo)))
            return np.fromiter(frames, (np.uint8, self.acquisition.shape[1:]), len(self.endo))
        labels = np.zeros(self.acquisition.shape[1:], np.uint8)
        for wall, outlines, value in [(1, self.epi, MYOCARDIUM), (0, self.endo, CAVITY)]:
            for z in np.flatnonzero(self.wall_coverage[wall, frame] >= 0.5):
                labels[z][contours.fill(outlines[frame, z], labels.shape[1:])] = value
        return labels

    def segments(self) -> Segments | None:
        """Wall thickness by AHA segment; None without spacing, ED, ES or both walls."""
        ed, es = self._indices.ed_frame, self._indices.es_frame
        if ed is None or es is None or self.orientation is None or self._indices.edv_ml is None:
            return None
        counted = np.where(self.wall_coverage[0] >= 0.5, 1, np.nan)[..., None, None] * self.pixel_mm
        at_ed, at_es = (
            regional.segment_thickness(
                self.endo[t] * counted[t], self.epi[t] * counted[t], self.orientation
            )
            for t in (ed, es)
        )
        return Segments(at_ed, at_es)

    def shortening(self) -> dict[str, Array]:
        """Circumferential shortening since ED on each frame, in percent, for each known wall."""
        if (ed := self._indices.ed_frame) is None:
            return {}
        curves = {w: regional.shortening(getattr(self, w) * self.pixel_mm, ed) for w in WALLS}
        return {wall: curve for wall, curve in curves.items() if curve is not None}

    def insertion(self) -> Point | None:
        """The anterior insertion point, on the epicardium in mid-ventricle at ED."""
        frame = self.key_frames[0]
        points = self.insertions(np.s_[frame, :])
        if not len(known := np.flatnonzero(np.isfinite(points[:, 0]))):
            return None
        index = known[len(known) // 2]
        return Point(frame, index, *points[index])

    def insertions(self, images: Any) -> Array:
        """(..., 2) anterior insertion points on the images that a (frame, slice) index picks.

        They are NaN where an image lacks a wall, or the orientation is unknown.
        """
        angle = self.orientation.anterior if self.orientation else np.nan
        direction = np.array([np.sin(angle), np.cos(angle)]) / self.pixel_mm
        middles = contours.centroid(self.endo[images])
        reach = contours.radii(self.epi[images], middles[..., None, :], direction[None])
        return np.asarray(middles + reach * direction)

    @cached_property
    def _stakes(self) -> Array:
        """(frame, slice) points of ejection fraction that each doubt could move."""
        areas = contours.area(self.endo)
        beside = np.pad(areas, ((0, 0), (1, 1)))
        # A slice that was left out would be about as large as its neighbour.
        sizes = np.where(areas > 0, areas, np.maximum(beside[:, :-2], beside[:, 2:]))
        thickness = slab_thickness(self.acquisition)
        volumes = (areas * self.wall_coverage[0] * thickness).sum(axis=1)
        # Other frames matter only as far as they could become ED or ES.
        leverage = np.full(len(volumes), 0.05)
        ed, es = self.key_frames[0], self.key_frames[-1]
        leverage[ed], leverage[es] = volumes[es] / max(volumes[ed], 1e-9), 1
        shares = sizes * thickness / max(volumes[ed], 1e-9)
        return np.asarray(100 * (1 - self.confidence) * shares * leverage[:, None])

    def doubts(self) -> list[Doubt]:
        """The doubtful contours and left-out slices, most ejection fraction at stake first."""
        drawn = contours.exists(self.endo)
        found = [
            Doubt(t, z, float(self.confidence[t, z]), float(self._stakes[t, z]), not drawn[t, z])
            for t, z in np.argwhere(self.confidence < DOUBTFUL).tolist()
        ]
        return sorted(found, key=lambda doubt: -doubt.ef_at_stake)

    @property
    def overall_confidence(self) -> float:
        """The mean confidence at ED and ES, each slice weighed by its size."""
        stakes, doubt = self._stakes[self.key_frames], 1 - self.confidence[self.key_frames]
        areas = contours.area(self.endo[self.key_frames])
        weights = np.where(areas > 0, areas, (stakes > 0) * doubt * areas.max())
        return float(1 - (doubt * weights).sum() / weights.sum()) if weights.any() else 0.0

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write an `.edgemrf` file, which holds no pixels, patient identifier or path.

        An uncorrected result does not replace a file with corrections, unless `overwrite`.
        """
        if not overwrite and not self.edits:
            self.protect(path)
        digest = self.study.digest if self.study else self.images_digest
        record = work_file.Record(
            self.acquisition, self.provenance, self.edits, self.orientation, self.findings, digest
        )
        work_file.write(path, record, {name: getattr(self, name) for name in ARRAYS})
        if self.study and self.study.path:
            local_state.remember(digest, self.study.path, self.study.series)
        if self.model and self.model.path:
            local_state.remember(self.model.digest, self.model.path)

    def protect(self, path: PathLike) -> None:
        """Raise if `path` holds corrections that this result lacks."""
        if Path(path).is_file() and zipfile.is_zipfile(path):
            theirs = load(path).edits
            if theirs and not self.edits.includes(theirs):
                raise EdgeMRFError(
                    f"{path} holds corrections that would be lost. "
                    "Save under another name, or pass overwrite=True."
                )

    def with_images(self, study: Study | PathLike | None = None) -> Result:
        """This result with its images: those given, or those last seen on this machine."""
        if study is None and self.study:
            return self
        digest = self.study.digest if self.study else self.images_digest
        if study is None:
            if not (place := local_state.recall(digest)):
                raise MovedImagesError(
                    "The images of this work have moved, or were never on this machine. "
                    "Give them with study= or --images."
                )
            study = open_study(place[0], series=place[1])
        elif not isinstance(study, Study):
            study = open_study(study)
        if study.shape != self.acquisition.shape or study.digest != digest:
            raise DifferentImagesError(
                f"{study.name} holds different images from those that this work was made from."
            )
        if study.path:
            local_state.remember(digest, study.path, study.series)
        # What the user said of the study then, such as its spacing, holds unless it was unknown.
        saved = self.acquisition
        facts = {name: value for name, value in vars(saved).items() if name != "shape"}
        study = study.with_facts(**{**facts, "spacing": None}).with_facts(spacing=saved.spacing)
        return replace(self, study=study, acquisition=study.acquisition)

    def __repr__(self) -> str:
        return f"Result({'; '.join([self._indices.headline(), *self.notes])})"

    def _repr_html_(self) -> str:
        images = []
        walls: list[dict[str, Array]] = []
        held = np.flatnonzero(contours.exists(self.endo).all(axis=0))
        for z in held[[len(held) // 3, 2 * len(held) // 3]] if self.study and len(held) else []:
            for t in self.key_frames:
                corner, size = self.view_box()
                assert self.study
                images.append(self.study.read_slice(z)[t][tuple(map(slice, corner, corner + size))])
                walls.append({wall: getattr(self, wall)[t, z] - corner for wall in WALLS})
        picture = pictures.strip(images, walls) if images else ""
        return pictures.summary(picture, self._indices.rows(), self.notes)

    def view_box(self) -> tuple[Array, Array]:
        """The first pixel and the size of a box around the heart, for pictures."""
        shape = np.array(self.acquisition.shape[2:])
        points = np.concatenate([self.endo[self.key_frames], self.epi[self.key_frames]])
        points = points.reshape(-1, 2)[np.isfinite(points[..., 0]).ravel()]
        if not len(points):
            return np.zeros(2, int), shape
        side = 1.6 * (np.ptp(points, axis=0) * self.pixel_mm).max() / self.pixel_mm
        size = np.clip(side, 16, shape).astype(int)
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        return np.clip(np.rint(middle - size / 2), 0, shape - size).astype(int), size


def load(path: PathLike, study: Study | PathLike | None = None) -> Result:
    """Open saved work. Contours and indices need no images; `study` supplies them for editing."""
    record, arrays = work_file.read(path)
    result = Result(**arrays, **vars(record))  # type: ignore[arg-type]
    return result if study is None else result.with_images(study)
