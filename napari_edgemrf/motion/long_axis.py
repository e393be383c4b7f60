"""A long-axis view beside the short axis: its frames in step, and its landmarks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .. import contours
from ..arrays import Array
from ..data.acquisition import Acquisition
from ..data.edits import LANDMARKS, Landmark, Landmarks
from ..data.study import Study
from ..data.work import Work, in_step
from ..geometry.planes import Plane
from ..geometry.sections import crossings
from .landmarks import follow

MAX_FRAMES, LONGEST_BEAT_MS = 200, 2500
SAMPLES_A_LENGTH = 90
# A view that misses the axis by more than this share of its length shows no true hinges or apex.
FARTHEST_MISS = 0.14


def is_one_beat(known: Acquisition) -> bool:
    """Whether a cine's frames can be matched with those of another."""
    count = known.shape[0]
    return known.linked and count <= MAX_FRAMES and count * (known.frame_ms or 0) <= LONGEST_BEAT_MS


@dataclass(frozen=True)
class Axis:
    """The left ventricle at ED: the middle of its base and its apex, in the patient.

    `top` is the basal slice, and `rim` its endocardium, which is `rise` short of the base.
    """

    base: Array
    apex: Array
    top: Plane
    rim: Array
    rise: Array

    @classmethod
    def of(cls, work: Work, ed: int) -> "Axis | None":
        """None if the model does not find the base, or the ventricle has under three slices."""
        work, known = in_step(work), work.acquisition
        endo, epi = work.of("endo"), work.of("epi")
        if not work.orientation or np.count_nonzero(endo.share[ed] >= 0.5) < 3:
            return None
        order = 1 if work.orientation.base_first else -1
        # A slice that hardly counts may show the atrium, which lies to one side.
        held = np.flatnonzero(epi.share[ed] >= 0.5)[::order]

        def end(z: int, inner: int) -> tuple[Array, Array]:
            plane = known.plane(z)
            step = plane.normal * known.plane(inner).height(np.array(plane.origin))
            beyond = step * (epi.share[ed, z] - 0.5)
            return plane.to_patient(contours.centroid(epi.outlines[ed, z])) + beyond, beyond

        (base, rise), (apex, _) = end(*held[:2]), end(*held[:-3:-1])
        return cls(base, apex, known.plane(held[0]), endo.outlines[ed, held[0]], rise)

    @property
    def length_mm(self) -> float:
        """From the base to the apex."""
        return float(np.linalg.norm(self.apex - self.base))

    def is_near(self, other: "Axis") -> bool:
        """Whether another axis is of the same ventricle, give or take a slice or two."""
        apart = np.linalg.norm([other.base - self.base, other.apex - self.apex], axis=1)
        return bool(apart.max() < self.length_mm / 3)

    def miss(self, plane: Plane) -> float:
        """How far a plane passes from the base or the apex, as a share of the length."""
        return float(np.abs(plane.height(np.array([self.base, self.apex]))).max() / self.length_mm)


@dataclass(frozen=True, eq=False)
class View:
    """One of `Study.views`, on the frames of the short axis, whose acquisition is `stack`."""

    name: str
    cine: Study
    stack: Acquisition

    @property
    def plane(self) -> Plane:
        """Its place in the patient."""
        return self.cine.acquisition.plane(0)

    @cached_property
    def images(self) -> Array:
        """(frame, row, col): for each frame of the short axis, the image nearest in the beat."""
        own, count = self.cine.acquisition, self.stack.shape[0]
        step = own.shape[0] / count
        if not (own.cyclic and self.stack.cyclic) and own.frame_ms and self.stack.frame_ms:
            step = self.stack.frame_ms / own.frame_ms
        frames = np.rint(step * np.arange(count)).astype(int)
        return self.cine.read_slice(0).take(frames, axis=0, mode="wrap" if own.cyclic else "clip")

    def proposal(self, axis: Axis, ed: int) -> Landmarks | None:
        """Landmarks tracked from the ends of the contours; None for a view that misses the axis."""
        hinges = crossings(axis.rim, axis.top, self.plane) + axis.rise
        if axis.miss(self.plane) > FARTHEST_MISS or np.isnan(hinges).any():
            return None
        tracks = [self._track({ed: place}, axis.length_mm) for place in (*hinges, axis.apex)]
        return Landmarks(self.name, np.stack(tracks, axis=1).tolist())

    def moved(self, landmarks: Landmarks, which: Landmark, frame: int, point: Array) -> Landmarks:
        """The landmarks with one placed at a (row, col), and tracked from its placed frames."""
        places, index = np.array(landmarks.places), LANDMARKS.index(which)
        length_mm = np.linalg.norm(places[:, :2].mean(axis=1) - places[:, 2], axis=-1).max()
        places[frame, index] = self.plane.to_patient(point)
        placed = sorted({*landmarks.placed, (frame, which)})
        known = {t: places[t, index] for t, each in placed if each == which}
        places[:, index] = self._track(known, length_mm)
        return replace(landmarks, places=places.tolist(), placed=placed)

    def _track(self, known: dict[int, Array], length_mm: float) -> Array:
        plane = self.plane
        pixel_mm = np.linalg.norm([plane.row_step, plane.col_step], axis=1)
        points = {frame: plane.from_patient(place) for frame, place in known.items()}
        cyclic = self.stack.cyclic and self.cine.acquisition.cyclic
        track = follow(self.images, points, length_mm / SAMPLES_A_LENGTH / pixel_mm, cyclic)
        return plane.to_patient(track).round(3)


def views_of(study: Study) -> dict[str, View]:
    """Those of a study's views that can be shown in step with it."""
    return {
        name: View(name, cine, study.acquisition)
        for name, cine in study.views.items()
        if is_one_beat(study.acquisition) and is_one_beat(cine.acquisition)
    }
