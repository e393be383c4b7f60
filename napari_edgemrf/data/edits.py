"""All that a user decided about a study, as one immutable value."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from ..arrays import Array
from ..errors import EdgeMRFError
from ..geometry.planes import Vector
from .checking import Checked, Many
from .structures import StructureName, around, within

Extent = tuple[int, int] | tuple[StructureName, int, int]
"""(structure, frame, slice), or (frame, slice) for the whole left ventricle."""
Papillary = Literal["cavity", "mass"]
Landmark = Literal["first hinge", "second hinge", "apex"]
LANDMARKS: tuple[Landmark, ...] = get_args(Landmark)
Counted = Mapping[tuple[str, int, int], bool]
Decisions = dict[tuple[Any, ...], Any]

# Adding the cavity adds the muscle around it, and dropping the muscle drops the cavity.
_LEFT_VENTRICLE = {"added": "endo", "dropped": "epi"}
_LISTS = ("pins", "clicks", "centers", "landmarks")
_SINGLE = ("ed_frame", "es_frame", "insertion", "papillary")


@dataclass(frozen=True)
class Pin(Checked):
    """A point of the image that a structure's wall, "endo", "epi" or "rv", must pass through.

    Examples
    --------
    >>> em.Edits(pins=[em.Pin("endo", frame=3, slice=4, row=58.5, col=68)])
    """

    wall: StructureName
    frame: int
    slice: int
    row: float
    col: float


@dataclass(frozen=True)
class Drawing(Checked):
    """A whole contour, as (row, col) points. It pins all of its wall on one image.

    Examples
    --------
    >>> em.Edits(pins=[em.Drawing("epi", 0, 4, result.epi[0, 4] + 0.5)])
    """

    wall: StructureName
    frame: int
    slice: int
    points: Many[tuple[float, float]]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(set(self.points)) < 3:
            raise EdgeMRFError("A drawn contour needs at least three points.")


@dataclass(frozen=True)
class Point(Checked):
    """A place on one image: a click, a moved centre or the insertion point.

    Examples
    --------
    >>> em.Edits(clicks=[em.Point(frame=0, slice=4, row=64, col=68)])
    """

    frame: int
    slice: int
    row: float
    col: float


@dataclass(frozen=True)
class Landmarks(Checked):
    """The two mitral hinges and the apex on one long-axis view, on every frame.

    They are kept whole, so what a user confirmed needs neither the view nor the tracker again.

    Attributes
    ----------
    view : its name in `Study.views`
    places : (frame, landmark, 3) in the patient, of the "first hinge", the "second hinge" and
        the "apex"
    placed : the (frame, landmark) of those that the user placed, from which the rest are tracked
    confirmed : whether they decide the base

    Examples
    --------
    >>> sample_editor = em.Editor(em.sample())
    >>> sample_editor.place_landmark("4ch", "first hinge", frame=0, row=48, col=52)
    >>> sample_editor.confirm_landmarks("4ch")
    >>> sample_editor.edits.landmarks[0].placed, sample_editor.result.indices().mapse_mm
    """

    view: str
    places: Many[tuple[Vector, Vector, Vector]]
    placed: Many[tuple[int, Landmark]] = ()
    confirmed: bool = False


@dataclass(frozen=True)
class Edits(Checked):
    """A user's corrections.

    Attributes
    ----------
    pins : pins and drawn contours, oldest first; of two that conflict, the newer wins
    clicks : points in the cavity on frame 0, which say where the ventricle is
    centers : centres that the user moved; the rest of the slice's frames move with them
    added, dropped : the (structure, frame, slice) of contours to count or to leave out.
        A (frame, slice) pair means the whole left ventricle.
    ed_frame, es_frame : in place of the frames of largest and smallest volume
    insertion : the anterior right-ventricular insertion point
    papillary : what the papillary muscles count as, in place of what `segment` was told
    landmarks : the mitral hinges and the apex, for each long-axis view that the user worked on

    Examples
    --------
    >>> em.segment(study, edits=em.Edits(dropped=[(4, 1), ("rv", 0, 1)], es_frame=4))
    """

    pins: Many[Pin | Drawing] = ()
    clicks: Many[Point] = ()
    centers: Many[Point] = ()
    added: Many[Extent] = ()
    dropped: Many[Extent] = ()
    ed_frame: int | None = None
    es_frame: int | None = None
    insertion: Point | None = None
    papillary: Papillary | None = None
    landmarks: Many[Landmarks] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, extents in _shortest(self.counted()).items():
            object.__setattr__(self, name, extents)

    def __bool__(self) -> bool:
        """Whether anything was decided."""
        return bool(self.decisions())

    @property
    def valve(self) -> Array | None:
        """(frame, view, landmark, 3): the confirmed landmarks, if there are any."""
        confirmed = [each.places for each in self.landmarks if each.confirmed]
        return np.stack(confirmed, axis=1) if confirmed else None

    def counted(self) -> dict[tuple[str, int, int], bool]:
        """Whether each (structure, frame, slice) counts, wherever the user has said."""
        counted: dict[tuple[str, int, int], bool] = {}
        for field, implied in [("added", around), ("dropped", within)]:
            for extent in getattr(self, field):
                name = extent[0] if len(extent) == 3 else _LEFT_VENTRICLE[field]
                frame, index = extent[-2:]
                counted |= {(each, frame, index): field == "added" for each in implied(name)}
        return counted

    def counting(self, counted: Counted) -> "Edits":
        """These edits with `counted` in place of what was added and dropped."""
        return replace(self, **_shortest(counted))

    def decisions(self) -> Decisions:
        """Each single decision, keyed by what it is about."""
        decisions: Decisions = {("pins", pin): pin for pin in self.pins}
        for field in ("clicks", "centers"):
            decisions |= {(field, at.frame, at.slice): at for at in getattr(self, field)}
        decisions |= {("counted", *contour): counts for contour, counts in self.counted().items()}
        decisions |= {("landmarks", each.view): each for each in self.landmarks}
        single = {(field,): getattr(self, field) for field in _SINGLE}
        return decisions | {key: value for key, value in single.items() if value is not None}

    @classmethod
    def of(cls, decisions: Decisions) -> "Edits":
        """The edits that some `decisions` make up. Those about anything else are passed over."""

        def about(field: str) -> Decisions:
            return {key[1:]: value for key, value in decisions.items() if key[0] == field}

        lists: Any = {field: [*about(field).values()] for field in _LISTS}
        single: Any = {field: decisions.get((field,)) for field in _SINGLE}
        return cls(**lists, **single).counting(about("counted"))

    def on_slice(self, index: int) -> "Edits":
        """The edits that shape the contours of one slice."""
        return Edits(
            pins=[pin for pin in self.pins if pin.slice == index],
            clicks=self.clicks,
            centers=[center for center in self.centers if center.slice == index],
            added=[extent for extent in self.added if extent[-1] == index],
            dropped=[extent for extent in self.dropped if extent[-1] == index],
        )

    def check(self, shape: tuple[int, int, int, int]) -> None:
        """Raise unless every edit lies within a study of this shape."""
        frames, slices, rows, cols = shape
        for what, frame, index, points in self._places():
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
        for each in self.landmarks:
            if len(each.places) != frames or not np.isfinite(each.places).all():
                raise EdgeMRFError(
                    f"The landmarks on view {each.view} must have a place on each of the "
                    f"study's {frames} frames."
                )
        if self.ed_frame is not None and self.ed_frame == self.es_frame:
            raise EdgeMRFError(f"ED and ES cannot both be frame {self.ed_frame}.")

    def _places(self) -> Iterator[tuple[str, int, int, Any]]:
        for phase, frame in [("ED", self.ed_frame), ("ES", self.es_frame)]:
            if frame is not None:
                yield phase, frame, 0, ()
        for (_, frame, index), counts in self.counted().items():
            yield f"The {'added' if counts else 'dropped'} contour", frame, index, ()
        marks = {
            "The pin": self.pins,
            "The centre": (*self.clicks, *self.centers),
            "The insertion": [self.insertion] if self.insertion else [],
        }
        for what, group in marks.items():
            for mark in group:
                points = mark.points if isinstance(mark, Drawing) else (mark.row, mark.col)
                yield what, mark.frame, mark.slice, points


def _shortest(counted: Counted) -> dict[str, Any]:
    """`added` and `dropped` in their one spelling, without what the others imply."""
    lists: dict[str, list[Extent]] = {"added": [], "dropped": []}
    for (name, frame, index), counts in sorted(counted.items()):
        field, implying = ("added", within) if counts else ("dropped", around)
        others = (other for other in implying(name) if other != name)
        if not any(counted.get((other, frame, index)) == counts for other in others):
            whole = name == _LEFT_VENTRICLE[field]
            lists[field].append((frame, index) if whole else (name, frame, index))
    return {field: tuple(extents) for field, extents in lists.items()}
