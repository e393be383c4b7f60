"""A short-axis cine: its pixels, and where and when they were taken."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array
from ..errors import EdgeMRFError, reading
from .acquisition import Acquisition, Spacing, check_shape
from .checking import Opaque

if TYPE_CHECKING:
    import dask.array as da

FRAMES_AT_ONCE = 100
_ALL = slice(None)


class Study(Opaque):
    """A short-axis cine.

    Parameters
    ----------
    images : (frame, slice, row, col) numpy or dask array. A (slice, row, col) array is one frame,
        and a (row, col) array is one image.
    spacing : (slice, row, col) in mm, or None if unknown
    name : what the user calls the study
    path : where it was opened from
    **known : further facts, such as `frame_ms`, `height_cm`, `weight_kg`, the (frame, slice) of
        `missing` images, or a `timing` of "cycle" (the default), "open" or "unlinked"

    Attributes
    ----------
    acquisition : all that is known of it but its pixels
    pixels : the array behind `images`, which is quicker to index one image at a time
    series : the `series=` that chose the stack
    sources : for DICOM, {(frame, slice): header of the image}
    views : the exam's long-axis cines by name, each a study of one slice

    Examples
    --------
    >>> em.Study(study.images[:, 2:6], study.spacing, frame_ms=40).read_slice(0).shape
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
        self.acquisition = Acquisition(shape).with_facts(spacing=spacing, **known)
        self.name, self.path = name, path
        self.series: str | None = None
        self.sources: dict[tuple[int, int], Any] = {}
        self.views: dict[str, Study] = {}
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

    def read_slice(self, index: int, frames: Array | slice = _ALL) -> Array:
        """The (frame, row, col) pixels of one slice, or of some `frames` of it, as float32."""
        with reading(self.name, "images"):
            stored = np.asarray(self.pixels[frames, index])
        pixels = np.array(stored, np.float32, order="C")
        if stored.dtype.kind == "f" and not np.isfinite(pixels).all():
            has_image = self.acquisition.has_image[frames, index, None, None]
            if not np.isfinite(pixels, where=has_image, out=np.ones(pixels.shape, bool)).all():
                raise EdgeMRFError(f"{self.name} has NaN or infinite pixels in slice {index}.")
            pixels = np.nan_to_num(pixels, posinf=0, neginf=0)
        return pixels

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the shape and pixel values, the same whichever format held them."""
        digest = hashlib.sha256(repr(self.shape).encode())
        for index, first in product(range(self.shape[1]), range(0, self.shape[0], FRAMES_AT_ONCE)):
            digest.update(self.read_slice(index, slice(first, first + FRAMES_AT_ONCE)).data)
        return digest.hexdigest()

    def with_facts(self, **known: Any) -> Study:
        """The same images with other `Acquisition` fields; a value of None changes nothing."""
        study = copy.copy(self)
        study.acquisition = self.acquisition.with_facts(**known)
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
        from ..plots.summaries import study_summary

        return study_summary(self, self._facts())
