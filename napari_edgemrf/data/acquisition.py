"""Where and when a study's images were taken, and the limits on its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ..arrays import Array
from ..errors import EdgeMRFError, FileError
from ..geometry.planes import Plane
from .checking import Checked, Many

Timing = Literal["cycle", "open", "unlinked"]
Spacing = tuple[float, float, float]

MAX_SHAPE = {"frames": 2000, "slices": 128, "rows": 2048, "columns": 2048}
MAX_PIXELS = 2**32
MIN_SIDE = 16
PIXEL_RANGE_MM = (0.05, 10.0)
_FAR = 1000


def check_shape(shape: Sequence[int], name: object) -> None:
    """Refuse a (frame, slice, row, col) shape past the size limits, before any pixel is read."""
    for size, (axis, limit) in zip(shape, MAX_SHAPE.items(), strict=True):
        if not 0 < size <= limit:
            raise FileError(
                name,
                f"has {size} {axis}, where 1 to {limit} are allowed. "
                "The axes are read as (frame, slice, row, column).",
            )
    if math.prod(shape) > MAX_PIXELS:
        raise FileError(name, f"has {math.prod(shape):,} pixels; the limit is {MAX_PIXELS:,}.")
    if min(shape[2:]) < MIN_SIDE:
        raise FileError(
            name,
            f"has images of {shape[2]} × {shape[3]} pixels, too small to show a heart. "
            "The axes are read as (frame, slice, row, column).",
        )


@dataclass(frozen=True)
class Acquisition(Checked):
    """All that is known of a study but its pixels. It holds nothing that identifies a patient.

    Attributes
    ----------
    shape : (frames, slices, rows, columns)
    spacing : (slice, row, column) in mm, or None if unknown
    timing : whether the frames close a heartbeat, are an open sequence, or are unlinked phases
    positions_mm : of each slice along the stack, if the gaps may be uneven
    planes : the place of each slice in the patient, if the source gives each its own
    source_planes : for each slice that was brought onto the others' grid, where it was stored
    affine : 4 × 4, from (column, row, slice) to the patient's RAS axes in mm
    stored_axes : the axes of the source file that hold columns, rows and slices
    nifti_fields : the header fields by which a NIfTI source states its place
    frame_ms : time between frames, the mean over slices
    beat_ms : length of a beat, the mean over slices
    triggered : whether frame 0 is known to follow the R wave at once
    times_ms : by slice, each frame's time since the R wave; None where the image is missing
    instances : by slice, each frame's DICOM instance number; None where the image is missing
    missing : the (frame, slice) of each absent image
    notes : anything unusual that the reader met
    """

    shape: tuple[int, int, int, int]
    spacing: Spacing | None = None
    timing: Timing = "cycle"
    positions_mm: Many[float] | None = None
    planes: Many[Plane] | None = field(default=None, repr=False)
    source_planes: Many[Plane | None] | None = field(default=None, repr=False)
    affine: tuple[tuple[float, ...], ...] | None = None
    stored_axes: tuple[int, int, int] = (0, 1, 2)
    nifti_fields: Many[tuple[str, Many[float]]] = field(default=(), repr=False)
    frame_ms: float | None = None
    beat_ms: float | None = None
    triggered: bool = False
    times_ms: Many[Many[float | None]] | None = field(default=None, repr=False)
    instances: Many[Many[int | None]] | None = field(default=None, repr=False, compare=False)
    missing: Many[tuple[int, int]] = ()
    height_cm: float | None = None
    weight_kg: float | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_shape(self.shape, "The study")
        frames, slices = self.shape[:2]
        for frame, index in self.missing:
            if not (0 <= frame < frames and 0 <= index < slices):
                raise EdgeMRFError(
                    f"missing names frame {frame}, slice {index}, but the study has "
                    f"frames 0 to {frames - 1} and slices 0 to {slices - 1}."
                )
        for name in ("positions_mm", "planes", "source_planes", "times_ms", "instances"):
            if (values := getattr(self, name)) is not None and len(values) != slices:
                raise EdgeMRFError(f"{name} has {len(values)} entries for {slices} slices.")
        if self.spacing is not None:
            low, high = PIXEL_RANGE_MM
            if not (
                0 < self.spacing[0] <= 100 and all(low <= size <= high for size in self.spacing[1:])
            ):
                raise EdgeMRFError(
                    f"The spacing must be (slice, row, column) in mm, with pixels of {low} to "
                    f"{high} mm and slices up to 100 mm apart, not {self.spacing}."
                )
        ranges = {"frame_ms": (1, 3000), "height_cm": (20, 275), "weight_kg": (0.3, 700)}
        for name, (low, high) in ranges.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise EdgeMRFError(f"{name} must lie between {low} and {high}, not {value}.")

    @property
    def linked(self) -> bool:
        """Whether each frame follows the one before in time."""
        return self.timing != "unlinked" and self.shape[0] > 1

    @property
    def cyclic(self) -> bool:
        """Whether the first frame follows the last."""
        return self.timing == "cycle" and self.shape[0] > 2

    @property
    def has_image(self) -> Array:
        """(frame, slice), false where an image is missing."""
        present = np.ones(self.shape[:2], bool)
        for image in self.missing:
            present[image] = False
        return present

    @property
    def slice_positions(self) -> Array:
        """Position of each slice in mm, or in slices if the spacing is unknown."""
        if self.positions_mm is not None:
            return np.array(self.positions_mm)
        return np.arange(self.shape[1]) * (self.spacing[0] if self.spacing else 1.0)

    @property
    def pixel_mm(self) -> Array:
        """(row, col) size of a pixel; ones if the spacing is unknown."""
        return np.array((self.spacing or (1.0, 1.0, 1.0))[1:])

    @property
    def grid_affine(self) -> Array:
        """`affine`, or for a source that has no place in the patient, one from the spacing."""
        slice_mm, row_mm, column_mm = self.spacing or (1.0, 1.0, 1.0)
        return np.array(self.affine or np.diag([-column_mm, -row_mm, slice_mm, 1]))

    def plane(self, index: int) -> Plane:
        """The place of a slice in the patient."""
        return self.planes[index] if self.planes else Plane.of_slice(self.grid_affine, index)

    def stack_position(self, places: Array) -> Array:
        """Where (..., 3) places lie along the stack. Slice `z` spans `z` to `z + 1`."""
        count, first = self.shape[1], self.plane(0)
        heights = first.height(np.array([self.plane(z).origin for z in range(count)]))
        steps = np.gradient(heights) if count > 1 else np.ones(1)
        # The end slices' spacing goes on beyond the stack.
        heights = np.r_[heights[0] - _FAR * steps[0], heights, heights[-1] + _FAR * steps[-1]]
        positions = np.r_[-_FAR, np.arange(count), count - 1 + _FAR] + 0.5
        order = np.argsort(heights)
        return np.asarray(np.interp(first.height(places), heights[order], positions[order]))

    def to_source(self, index: int, points: Array) -> Array:
        """(..., 2) points of a slice, in the pixels of its images as they were stored."""
        source = self.source_planes and self.source_planes[index]
        return source.from_patient(self.plane(index).to_patient(points)) if source else points

    def with_facts(self, **known: Any) -> "Acquisition":
        """The same with other fields; a value of None changes nothing.

        Another slice distance stretches the positions, unless they are given too.
        """
        known = {name: value for name, value in known.items() if value is not None}
        if unknown := set(known) - set(vars(self)):
            raise EdgeMRFError(f"A study has no {unknown.pop()}; see Acquisition for what it has.")
        new = replace(self, **known)
        if new.spacing and new.spacing != self.spacing and new.positions_mm == self.positions_mm:
            gaps = np.abs(np.diff(self.slice_positions))
            if self.positions_mm and len(gaps):
                scale = new.spacing[0] / (self.spacing[0] if self.spacing else np.median(gaps))
                return replace(new, positions_mm=(self.slice_positions * scale).tolist())
        return new
