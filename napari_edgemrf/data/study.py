"""A short-axis cine: its pixels, and where and when they were taken."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from ..arrays import Array
from ..errors import EdgeMRFError, reading

if TYPE_CHECKING:
    import dask.array as da

Timing = Literal["cycle", "open", "unlinked"]
Spacing = tuple[float, float, float]

MAX_SHAPE = {"frames": 2000, "slices": 128, "rows": 2048, "columns": 2048}
MAX_PIXELS = 2**32
MIN_SIDE = 16
PIXEL_RANGE_MM = (0.05, 10.0)


def check_shape(shape: Sequence[int], name: object) -> None:
    """Refuse a (frame, slice, row, col) shape past the size limits, before any pixel is read."""
    for size, (axis, limit) in zip(shape, MAX_SHAPE.items(), strict=True):
        if not 0 < size <= limit:
            raise EdgeMRFError(
                f"{name} has {size} {axis}, where 1 to {limit} are allowed. "
                "The axes are read as (frame, slice, row, column)."
            )
    if math.prod(shape) > MAX_PIXELS:
        raise EdgeMRFError(f"{name} has {math.prod(shape):,} pixels; the limit is {MAX_PIXELS:,}.")
    if min(shape[2:]) < MIN_SIDE:
        raise EdgeMRFError(
            f"{name} has images of {shape[2]} × {shape[3]} pixels, too small to show a heart. "
            "The axes are read as (frame, slice, row, column)."
        )


@dataclass(frozen=True)
class Acquisition:
    """All that is known of a study but its pixels. It holds nothing that identifies a patient.

    Attributes
    ----------
    shape : (frames, slices, rows, columns)
    spacing : (slice, row, column) in mm, or None if unknown
    timing : whether the frames close a heartbeat, are an open sequence, or are unlinked phases
    positions_mm : of each slice along the stack, if the gaps may be uneven
    shifts_px : (row, column) of each slice's first pixel in the grid of slice 0, if not all zero
    affine : 4 × 4, from (column, row, slice) to the patient's RAS axes in mm
    stored_axes : the axes of the source file that hold columns, rows and slices
    frame_ms : time between frames, the mean over slices
    beat_ms : length of a beat, the mean over slices
    triggered : whether frame 0 is known to follow the R wave at once
    missing : the (frame, slice) of each absent image
    notes : anything unusual that the reader met
    """

    shape: tuple[int, int, int, int]
    spacing: Spacing | None = None
    timing: Timing = "cycle"
    positions_mm: tuple[float, ...] | None = None
    shifts_px: tuple[tuple[float, float], ...] | None = None
    affine: tuple[tuple[float, ...], ...] | None = None
    stored_axes: tuple[int, int, int] = (0, 1, 2)
    frame_ms: float | None = None
    beat_ms: float | None = None
    triggered: bool = False
    missing: tuple[tuple[int, int], ...] = ()
    height_cm: float | None = None
    weight_kg: float | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_shape(self.shape, "The study")
        if self.timing not in get_args(Timing):
            raise EdgeMRFError(f"timing must be one of {get_args(Timing)}, not {self.timing!r}.")
        if self.spacing is not None:
            low, high = PIXEL_RANGE_MM
            if not (
                len(self.spacing) == 3
                and 0 < self.spacing[0] <= 100
                and all(low <= size <= high for size in self.spacing[1:])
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


class Study:
    """A short-axis cine.

    Parameters
    ----------
    images : (frame, slice, row, col) numpy or dask array
        A (slice, row, col) array is one frame; a (row, col) array is one image.
    spacing : (slice, row, col) in mm, or None if unknown
    name : what the user calls the study
    path : where it was opened from
    **known : further fields of `Acquisition`, such as `timing`, `frame_ms` or `height_cm`

    Attributes
    ----------
    acquisition : Acquisition
    pixels : the array behind `images`, which is quicker to index one image at a time
    series : the `series=` that chose the stack
    sources : for DICOM, {(frame, slice): header of the image}
    """

    def __init__(
        self,
        images: Any,
        spacing: Sequence[float] | None = None,
        *,
        name: str = "study",
        path: Path | None = None,
        **known: Any,
    ) -> None:
        if not hasattr(images, "dtype"):
            images = np.asarray(images)
        if not 2 <= images.ndim <= 4 or np.dtype(images.dtype).kind not in "uif":
            raise EdgeMRFError(
                f"{name} must be real numbers shaped (frame, slice, row, column), "
                f"not {images.dtype} shaped {images.shape}."
            )
        if images.ndim < 4:
            images = np.asarray(images)[(None,) * (4 - images.ndim)]
        shape: Any = tuple(map(int, images.shape))
        check_shape(shape, name)
        known["spacing"] = None if spacing is None else tuple(map(float, np.ravel(spacing)))
        self.acquisition = Acquisition(shape, **known)
        self.name, self.path = name, path
        self.series: str | None = None
        self.sources: dict[tuple[int, int], Any] = {}
        self.pixels = images

    @cached_property
    def images(self) -> da.Array:
        """The pixels as a lazy (frame, slice, row, col) dask array."""
        import dask.array as da

        if isinstance(self.pixels, da.Array):
            return self.pixels
        meta = np.empty((0,) * 4, self.pixels.dtype)
        stack: da.Array = da.from_array(self.pixels, (-1, 1, -1, -1), name=False, meta=meta)
        return stack

    @property
    def spacing(self) -> Spacing | None:
        """(slice, row, col) in mm, or None if unknown."""
        return self.acquisition.spacing

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """(frames, slices, rows, columns)."""
        return self.acquisition.shape

    def read_slice(self, index: int) -> Array:
        """The (frame, row, col) pixels of one slice, as float32."""
        with reading(self.name, "images"):
            stored = np.asarray(self.pixels[:, index : index + 1])[:, 0]
        pixels = np.ascontiguousarray(stored, np.float32)
        if stored.dtype.kind == "f" and not np.isfinite(pixels).all():
            has_image = self.acquisition.has_image[:, index, None, None]
            if not np.isfinite(pixels, where=has_image, out=np.ones(pixels.shape, bool)).all():
                raise EdgeMRFError(f"{self.name} has NaN or infinite pixels in slice {index}.")
            pixels = np.nan_to_num(pixels, posinf=0, neginf=0)
        return pixels if pixels.flags.writeable else pixels.copy()

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the shape and pixel values, the same whichever format held them."""
        digest = hashlib.sha256(repr(self.shape).encode())
        for index in range(self.shape[1]):
            digest.update(self.read_slice(index).data)
        return digest.hexdigest()

    def with_facts(self, **known: Any) -> Study:
        """The same images with other `Acquisition` fields; a value of None changes nothing."""
        known = {name: value for name, value in known.items() if value is not None}
        if "spacing" in known:
            known["spacing"] = tuple(map(float, known["spacing"]))
            if self.acquisition.positions_mm is not None and self.spacing:
                scale = known["spacing"][0] / self.spacing[0]
                known["positions_mm"] = tuple((self.acquisition.slice_positions * scale).tolist())
        study = object.__new__(Study)
        study.__dict__ = {**self.__dict__, "acquisition": replace(self.acquisition, **known)}
        return study

    def _facts(self) -> dict[str, str]:
        frames, slices, rows, columns = self.shape
        spacing = self.spacing and " × ".join(f"{mm:.3g}" for mm in self.spacing) + " mm"
        return {
            "Study": self.name,
            "Images": f"{frames} frames × {slices} slices × {rows} × {columns}",
            "Spacing": spacing or "spacing unknown",
            "Frames": self.acquisition.timing,
        }

    def __repr__(self) -> str:
        return f"Study({', '.join(self._facts().values())})"

    def _repr_html_(self) -> str:
        from ..plots import pictures

        slices = np.unique(np.linspace(0, self.shape[1] - 1, 6)[1:-1].round().astype(int))
        picture = pictures.strip([self.read_slice(index)[0] for index in slices])
        return pictures.summary(picture, self._facts().items(), self.acquisition.notes)
