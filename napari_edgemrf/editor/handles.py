"""What the mouse can take hold of, and what dragging it does to the edits."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from .. import contours
from ..data.edits import Drawing, Edits, Pin, Point
from ..data.structures import STRUCTURES, around, rings, within
from ..features.pins import anchor
from ..geometry.polar import USUAL_GRID
from ..result import Result

DRAWING_POINTS, BEND_SHARPNESS = 96, 4.0

Handle = Callable[[float, float], Edits]
"""The edits with the thing that is held put at (row, col)."""


def pin_near(edits: Edits, at: Point, reach: float) -> Pin | None:
    """The nearest pin on an image, within `reach` pixels."""
    here = [
        p for p in edits.pins if isinstance(p, Pin) and (p.frame, p.slice) == (at.frame, at.slice)
    ]
    return min((p for p in here if _apart(p, at) <= reach), key=partial(_apart, at), default=None)


def drawing_near(edits: Edits, at: Point, reach: float) -> Drawing | None:
    """The newest contour drawn on an image that passes within `reach` pixels."""
    place = np.array([[at.row, at.col]])
    drawn = (pin for pin in reversed(edits.pins) if isinstance(pin, Drawing))
    here = (pin for pin in drawn if (pin.frame, pin.slice) == (at.frame, at.slice))
    return next((p for p in here if contours.distances(place, np.array(p.points)) <= reach), None)


def bent(edits: Edits, drawing: Drawing, at: Point, row: float, col: float) -> Edits:
    """The edits with the part of a drawn contour near `at` pulled smoothly to (row, col)."""
    points = contours.resample(np.array(drawing.points), DRAWING_POINTS)
    held = np.linalg.norm(points - (at.row, at.col), axis=1).argmin()
    turns = 2 * np.pi * (np.arange(DRAWING_POINTS) - held) / DRAWING_POINTS
    points += np.exp(BEND_SHARPNESS * (np.cos(turns) - 1))[:, None] * ((row, col) - points[held])
    return replace(
        edits, pins=[*without(edits, drawing).pins, replace(drawing, points=points.tolist())]
    )


def grab(result: Result, edits: Edits, at: Point, reach: float) -> Handle | None:
    """Take hold of a pin, a drawing, the insertion, the centre or a wall within `reach` pixels."""
    image = at.frame, at.slice
    if pin := pin_near(edits, at, reach):
        return partial(pinned, without(edits, pin), pin.wall, *image)
    if drawing := drawing_near(edits, at, reach):
        return partial(bent, edits, drawing, at)
    place = np.array([[at.row, at.col]])
    to_insertion = np.linalg.norm(result.insertions(image) - place)
    if at.frame == result.key_frames[0] and to_insertion <= 0.7 * reach:
        return lambda row, col: replace(edits, insertion=Point(*image, row, col))
    # Where two contours run together, it is the earlier in the table that moves.
    gaps = {
        name: float(contours.distances(place, outline)[0]) + 0.25 * order
        for order, (name, found) in enumerate(result.contours.items())
        if contours.exists(outline := found.points[image])
    }
    to_wall = min(gaps.values(), default=np.inf)
    if np.linalg.norm(result.centers[image] - place) <= min(reach, to_wall):
        return partial(centered, edits, *image)
    if to_wall <= reach:
        return partial(pinned, edits, min(gaps, key=gaps.__getitem__), *image)
    return None


def pinned(edits: Edits, wall: str, frame: int, index: int, row: float, col: float) -> Edits:
    """The edits with one more pin."""
    return replace(edits, pins=(*edits.pins, Pin(wall, frame, index, row, col)))


def centered(edits: Edits, frame: int, index: int, row: float, col: float) -> Edits:
    """The edits with one image's centre moved."""
    others = [point for point in edits.centers if (point.frame, point.slice) != (frame, index)]
    return replace(edits, centers=(*others, Point(frame, index, row, col)))


def without(edits: Edits, *gone: object) -> Edits:
    """The edits less some pins or drawings."""
    return replace(edits, pins=[pin for pin in edits.pins if pin not in gone])


def included(
    edits: Edits, frames: Iterable[int], index: int, counted: bool | None, structure: str | None
) -> Edits:
    """The edits with a structure, or else the left ventricle, counted, left out or automatic."""
    if structure is None:
        names = rings(STRUCTURES)
    else:
        names = around(structure) if counted else within(structure)
    about = [(name, frame, index) for name in names for frame in frames]
    others = {key: counts for key, counts in edits.counted().items() if key not in about}
    return edits.counting(others if counted is None else others | dict.fromkeys(about, counted))


def tidied(edits: Edits, result: Result) -> Edits:
    """The edits less what the newest pin overrules: that its wall is left out, and other pins."""
    newest = edits.pins[-1]
    image = newest.frame, newest.slice
    if edits.counted().get((newest.wall, *image)) is False:
        edits = included(edits, [newest.frame], newest.slice, True, newest.wall)
    earlier = [pin for pin in edits.pins[:-1] if (pin.frame, pin.slice) == image]
    if isinstance(newest, Drawing):
        return without(edits, *(pin for pin in earlier if pin.wall == newest.wall))
    if not result.acquisition.spacing or STRUCTURES[newest.wall].beside:
        return edits
    place = partial(
        anchor,
        walls=rings(STRUCTURES),
        centers=result.centers[:, newest.slice],
        pixel_mm=result.pixel_mm,
        grid=result.model.grid if result.model else USUAL_GRID,
    )
    overruled = [
        pin
        for pin in earlier
        if not STRUCTURES[pin.wall].beside
        and not (place([pin]).labels == place([pin, newest]).labels).any()
    ]
    return without(edits, *overruled)


def _apart(first: Pin | Point, second: Pin | Point) -> float:
    return float(np.hypot(first.row - second.row, first.col - second.col))
