"""All that a user decided about a study, as one immutable value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from ..errors import EdgeMRFError

Wall = Literal["endo", "epi"]
WALLS: tuple[Wall, Wall] = ("endo", "epi")


class _Plain:
    """Stores numpy numbers as Python's, so that edits compare, hash and save alike."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            try:
                if name == "wall" and value not in WALLS:
                    raise ValueError
                if name in ("frame", "slice"):
                    if int(value) != value:
                        raise ValueError
                    value = int(value)
                elif name in ("row", "col"):
                    value = float(value)
                elif name == "points":
                    value = tuple((float(row), float(col)) for row, col in value)
            except (TypeError, ValueError, OverflowError):
                wanted = {"wall": '"endo" or "epi"', "points": "(row, col) pairs"}
                kind = "a number" if name in ("row", "col") else "a whole number"
                raise EdgeMRFError(
                    f"The {name} of a {type(self).__name__} must be "
                    f"{wanted.get(name, kind)}, not {value!r}."
                ) from None
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Pin(_Plain):
    """A point of the image that a wall, "endo" or "epi", must pass through."""

    wall: Wall
    frame: int
    slice: int
    row: float
    col: float


@dataclass(frozen=True)
class Drawing(_Plain):
    """A whole contour, as (row, col) points. It pins all of its wall on one image."""

    wall: Wall
    frame: int
    slice: int
    points: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Point(_Plain):
    """A place on one image."""

    frame: int
    slice: int
    row: float
    col: float


@dataclass(frozen=True)
class Edits:
    """A user's corrections.

    Attributes
    ----------
    pins : pins and drawn contours, oldest first; of two that conflict, the newer wins
    clicks : points in the cavity on frame 0, which say where the ventricle is
    centers : centres that the user moved; the rest of the slice's frames move with them
    added, dropped : the (frame, slice) of contours to count or to leave out
    ed_frame, es_frame : in place of the frames of largest and smallest volume
    insertion : the anterior right-ventricular insertion point
    """

    pins: Sequence[Pin | Drawing] = ()
    clicks: Sequence[Point] = ()
    centers: Sequence[Point] = ()
    added: Sequence[tuple[int, int]] = ()
    dropped: Sequence[tuple[int, int]] = ()
    ed_frame: int | None = None
    es_frame: int | None = None
    insertion: Point | None = None

    def __post_init__(self) -> None:
        for name in ("pins", "clicks", "centers"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        for name in ("added", "dropped"):
            images = {(int(frame), int(index)) for frame, index in getattr(self, name)}
            object.__setattr__(self, name, tuple(sorted(images)))
        for name in ("ed_frame", "es_frame"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, int(getattr(self, name)))

    def __bool__(self) -> bool:
        """Whether anything was corrected. A click that only finds the heart is no correction."""
        return replace(self, clicks=()) != Edits()

    def includes(self, other: Edits) -> bool:
        """Whether every decision in `other` is among these."""
        return all(
            set(theirs) <= set(ours) if isinstance(theirs, tuple) else theirs in (None, ours)
            for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
        )

    def on_slice(self, index: int) -> Edits:
        """The edits that shape the contours of one slice."""
        return Edits(
            pins=[pin for pin in self.pins if pin.slice == index],
            clicks=self.clicks,
            centers=[center for center in self.centers if center.slice == index],
            added=[image for image in self.added if image[1] == index],
            dropped=[image for image in self.dropped if image[1] == index],
        )

    def check(self, shape: tuple[int, int, int, int]) -> None:
        """Raise unless every edit lies within a study of this shape."""
        frames, slices, rows, cols = shape
        places: list[tuple[str, int, int, Any]] = []
        for name in (spec.name for spec in fields(self)):
            value = getattr(self, name)
            if name in ("ed_frame", "es_frame") and value is not None:
                places.append((name[:2].upper(), value, 0, (0, 0)))
            elif name in ("added", "dropped"):
                places += [(f"The {name} contour", t, z, (0, 0)) for t, z in value]
            elif value:
                what = {"pins": "The pin", "insertion": "The insertion"}.get(name, "The centre")
                for edit in [value] if name == "insertion" else value:
                    points = edit.points if isinstance(edit, Drawing) else (edit.row, edit.col)
                    places.append((what, edit.frame, edit.slice, points))
        for what, frame, index, points in places:
            if not (0 <= frame < frames and 0 <= index < slices):
                raise EdgeMRFError(
                    f"{what} on frame {frame}, slice {index} lies outside the study, which has "
                    f"frames 0 to {frames - 1} and slices 0 to {slices - 1}."
                )
            for row, col in np.reshape(points, (-1, 2)):
                if not (-0.5 <= row <= rows - 0.5 and -0.5 <= col <= cols - 0.5):
                    raise EdgeMRFError(
                        f"{what} at row {row:g}, column {col:g} lies outside the image, "
                        f"which is {rows} × {cols}."
                    )
        if self.ed_frame is not None and self.ed_frame == self.es_frame:
            raise EdgeMRFError(f"ED and ES cannot both be frame {self.ed_frame}.")
