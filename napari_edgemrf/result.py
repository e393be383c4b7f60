"""The user's handle on a study's contours. Its methods only call `analysis`, `plots` and `io`."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from .analysis import checks, doubts, regional
from .analysis.doubts import Doubt
from .analysis.indices import Indices
from .analysis.labels import label_image
from .analysis.measurement import measure, with_wall_motion
from .analysis.regional import Segments
from .analysis.strain import Strain, strain_of
from .arrays import Array, PathLike
from .data.checking import Many, checking_arguments
from .data.edits import Papillary, Point
from .data.model import complete
from .data.structures import STRUCTURES
from .data.study import Study
from .data.work import Work
from .io import images, revisions, saving, work_file
from .io.exports import USUAL, known_formats
from .motion import can_track, with_tracks
from .plots import pictures, summaries


@dataclass(frozen=True, eq=False, repr=False)
class Result(Work):
    """What `segment` found.

    Attributes
    ----------
    contours : by structure, its `points`, and the `share` and `confidence` of each image
    centers : (frame, slice, 2), the origin of each image's rays
    edits, provenance : what made it
    study, model : the images and the model, if they are at hand

    Examples
    --------
    >>> result.status, result.notes, result.endo[0, 4]
    >>> result.save("work.edgemrf")
    """

    @property
    def endo(self) -> Array:
        """The endocardium: (frame, slice, point, 2) of (row, col), NaN where there is none."""
        return self.of("endo").points

    @property
    def epi(self) -> Array:
        """The epicardium, as `endo`."""
        return self.of("epi").points

    @property
    def rv(self) -> Array:
        """The right ventricle, as `endo`: a closed contour along its free wall and the septum."""
        return self.of("rv").points

    @property
    def coverage(self) -> dict[str, Array]:
        """By structure, the (frame, slice) share of each slice that counts."""
        return {name: self.of(name).share for name in STRUCTURES}

    @property
    def wall_coverage(self) -> Array:
        """(wall, frame, slice): the share of each slice that counts, for `endo` and `epi`.

        It is below 1 while the base or the apex passes through the slice.
        """
        return np.array([self.of("endo").share, self.of("epi").share])

    @property
    def confidence(self) -> Array:
        """(frame, slice), 0 to 1: that the endocardium, or its absence, is right."""
        return self.of("endo").confidence

    @property
    def theta(self) -> dict[str, float]:
        """The weights that were used."""
        return complete(self.provenance.theta)

    @property
    def notes(self) -> list[str]:
        """Why the `status` is "check": a missing slice, a basal slice in doubt."""
        return list(self._indices.notes)

    @property
    def status(self) -> str:
        """Either "ok", or "check" if a reader must look before the numbers are used."""
        return checks.status(self._indices.notes)

    @property
    def pixel_mm(self) -> Array:
        """(row, col) size of a pixel; ones if the spacing is unknown."""
        return self.acquisition.pixel_mm

    @property
    def key_frames(self) -> list[int]:
        """ED and ES, as far as they are known; otherwise frame 0."""
        return self._indices.key_frames

    @property
    def overall_confidence(self) -> float:
        """The mean confidence at ED and ES, each slice weighed by its size."""
        return doubts.overall_confidence(self, self._indices)

    @checking_arguments
    def indices(
        self, *, height_cm: float | None = None, weight_kg: float | None = None, strain: bool = True
    ) -> Indices:
        """Volumes, ejection fractions, mass, rates and strain; None for what cannot be known.

        `strain=False` leaves out the strain and the greatest thickness, and so tracks no tissue.
        """
        if height_cm is None and weight_kg is None:
            return self._all_indices if strain else self._indices
        tracked = self._tracked if strain else self
        return tracked.with_facts(height_cm=height_cm, weight_kg=weight_kg).indices(strain=strain)

    @cached_property
    def _indices(self) -> Indices:
        return measure(self)

    @cached_property
    def _tracked(self) -> Self:
        return with_tracks(self)

    @cached_property
    def _all_indices(self) -> Indices:
        return with_wall_motion(self._tracked, self._indices)

    def tracks(self) -> Array:
        """(frame, slice, layer, point, 2) of (row, col): the same tissue on every frame.

        The layers are the endocardium, the mid-wall and the epicardium. It is NaN where there is no
        cavity, and throughout if the frames are unlinked.
        """
        if not can_track(self):
            return np.full((*self.confidence.shape, 3, self.endo.shape[2], 2), np.nan)
        tissue = self._tracked.tissue
        return self.with_images().tracks() if tissue is None else tissue

    def strain(self) -> Strain | None:
        """Circumferential and radial strain by frame and AHA segment; None for unlinked frames."""
        return strain_of(self._tracked, self._indices)

    def labels(self, frame: int | None = None) -> Array:
        """A (frame, slice, row, col) image, or one frame of it.

        1 is the cavity, 2 the myocardium and 3 the right ventricle. A slice that counts for
        less than half is left empty.
        """
        return label_image(self, frame)

    def segments(self) -> Segments | None:
        """Wall thickness by AHA segment; None without spacing, ED, ES or both walls."""
        return regional.segments(self, self._indices)

    def shortening(self) -> dict[str, Array]:
        """Circumferential shortening since ED on each frame, in percent, for each known wall."""
        return regional.wall_shortening(self, self._indices)

    def insertion(self) -> Point | None:
        """The anterior insertion point, on the epicardium in mid-ventricle at ED."""
        return regional.middle_insertion(self, self.key_frames[0])

    def insertions(self, images: Any) -> Array:
        """(..., 2) anterior insertion points on the images that a (frame, slice) index picks.

        They are NaN where an image lacks a wall, or the orientation is unknown.
        """
        return regional.insertions(self, images)

    def doubts(self) -> list[Doubt]:
        """The slices worth a look, each once for a run of frames, the gravest first.

        Each has its `structure`, `slice`, `frame` and `frames`, and the points of `ef_at_stake`.
        """
        return doubts.doubts(self, self._indices)

    def view_box(self) -> tuple[Array, Array]:
        """The first pixel and the size of a box around the heart, for pictures."""
        return pictures.view_box(self, self.key_frames)

    def with_facts(self, **known: Any) -> Self:
        """The same contours with another spacing or body size."""
        study = self.study and self.study.with_facts(**known)
        return replace(self, study=study, acquisition=self.acquisition.with_facts(**known))

    def with_papillary(self, papillary: Papillary) -> Self:
        """The same contours with the papillary muscles counted as "cavity" or as "mass"."""
        return replace(self, provenance=replace(self.provenance, papillary=papillary))

    @checking_arguments
    def with_images(self, study: Study | PathLike | None = None) -> "Result":
        """This result with its images: those given, or those last seen on this machine."""
        return images.with_images(self, study)

    @checking_arguments
    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write an `.edgemrf` file, which holds no pixels, patient identifier or path.

        Unless `overwrite`, it is refused as by `protect`. `versions` has the file that it replaces.
        In a results folder, the study's other outputs and the summary are renewed too.
        """
        return saving.save(self, path, ["work"], overwrite)

    @checking_arguments
    def protect(self, path: PathLike) -> None:
        """Raise a `ConflictError` if `path` is of other images, or has corrections unseen here."""
        revisions.protect(Path(path), self)

    def __repr__(self) -> str:
        return f"Result({'; '.join([self._indices.headline(), *self.notes])})"

    def _repr_html_(self) -> str:
        return summaries.result_summary(self, self.indices())


@checking_arguments
def load(path: PathLike, study: Study | PathLike | None = None) -> Result:
    """Open saved work. Contours and indices need no images; `study` supplies them for editing.

    Examples
    --------
    >>> em.load("work.edgemrf").indices().ef_percent
    """
    result = Result(**vars(work_file.read(path)))
    return result if study is None else result.with_images(study)


@checking_arguments
def export(
    result: Result, folder: PathLike, formats: str | Many[str] = USUAL, *, overwrite: bool = False
) -> list[Path]:
    """Write a result into `folder`, and give the paths. If one format fails, none is written.

    Parameters
    ----------
    formats : among "work", "labels", "indices", "report", "slices", "figure", "movie", "images",
        "csv", "sunnybrook" and "dicom-seg"
    overwrite : as for `Result.save`

    Examples
    --------
    >>> em.export(result, "out", ["labels", "csv"])
    """
    return saving.export(result, folder, known_formats(formats), overwrite)
