"""The long-axis views as every editor draws them, and the landmarks on them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.edits import Edits, Landmark, Landmarks
from ..data.study import Study
from ..errors import EdgeMRFError, one_line
from ..geometry import polar
from ..geometry.planes import Plane
from ..geometry.sections import crossings
from ..motion.long_axis import Axis, View, views_of
from ..plots import pictures
from ..result import Result

PIXELS, MAX_VIEWS = 256, 6
# A picture's side, in lengths of the ventricle; and how far down it the base lies.
SIDE, BASE_LEVEL = 1.7, 0.29
HELP = (
    "Drag the white rings to the two mitral hinges and the outer apex, at ED and again wherever "
    "they stray. Lines are the slices, and dots their contours."
)
OFF_AXIS = "This view does not pass through the left ventricle's base and apex."
_FRAME = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * PIXELS - 0.5


@dataclass(frozen=True)
class ViewScene:
    """One view, base upward. Points are (x, y) from 0 to 1 across the picture, or NaN.

    Attributes
    ----------
    pictures : (frame, row, col) bytes
    cuts : (slice, 2, 2), the ends of each short-axis slice's line
    crossings : by structure, (frame, slice, 2, 2) where its contours cross the view
    landmarks : (frame, landmark, 2); empty for a view that misses the ventricle's axis
    placed, confirmed : as in `Landmarks`
    """

    name: str
    title: str
    hint: str
    pictures: Array
    cuts: Array
    crossings: dict[str, Array]
    landmarks: Array
    placed: tuple[tuple[int, str], ...]
    confirmed: bool


class LongAxis:
    """A study's views. Pictures and proposals stay put, unless the ventricle is found elsewhere."""

    def __init__(self, study: Study) -> None:
        self._views = views_of(study)
        self._axis: Axis | None = None
        self._pictures: dict[str, tuple[Plane, Array]] = {}
        self._proposals: dict[str, Landmarks | None] = {}

    def scenes(self, result: Result, edits: Edits) -> list[ViewScene]:
        """The views that pass nearest to the ventricle's axis, and any with landmarks."""
        if not (self._views and (axis := self._axis_of(result))):
            return []
        nearest = sorted(self._views, key=lambda name: axis.miss(self._views[name].plane))
        shown = {*nearest[:MAX_VIEWS], *(each.view for each in edits.landmarks)}
        return [self._scene(name, axis, result, edits) for name in nearest if name in shown]

    def landmarks(self, name: str, result: Result, edits: Edits) -> Landmarks | None:
        """The user's landmarks on a view, or else those proposed for it."""
        if own := next((each for each in edits.landmarks if each.view == name), None):
            return own
        if name not in self._views:
            known = ", ".join(self._views) or "none"
            raise EdgeMRFError(f"There is no long-axis view {name!r}. This study has {known}.")
        axis, ed = self._axis_of(result), result.key_frames[0]
        if name not in self._proposals:
            self._proposals[name] = self._views[name].proposal(axis, ed) if axis else None
        return self._proposals[name]

    def placed(
        self, result: Result, edits: Edits, name: str, which: Landmark, frame: int, point: Array
    ) -> Edits:
        """The edits with a landmark at a (row, col) of a view."""
        landmarks = self._needed(name, result, edits)
        if name not in self._views:
            raise EdgeMRFError(f"The images of view {name} are not with this study.")
        view = self._views[name]
        count, size = len(view.images), view.images.shape[1:]
        if not (0 <= frame < count and (point + 0.5 >= 0).all() and (point + 0.5 <= size).all()):
            raise EdgeMRFError(
                f"Frame {frame}, row {point[0]:g}, column {point[1]:g} lies outside view {name}, "
                f"which has {count} frames of {size[0]} × {size[1]}."
            )
        return _with(edits, name, view.moved(landmarks, which, frame, point))

    def confirmed(self, result: Result, edits: Edits, name: str, confirmed: bool | None) -> Edits:
        """The edits with a view's landmarks in use or not; with None, without them."""
        own = replace(self._needed(name, result, edits), confirmed=bool(confirmed))
        return _with(edits, name, own if confirmed or (own.placed and confirmed is False) else None)

    def pixel_at(self, name: str, x: float, y: float) -> list[float]:
        """The (row, col) of a view at a point of its picture."""
        place = self._pictures[name][0].to_patient(np.clip([y, x], 0, 1) * PIXELS - 0.5)
        return list(self._views[name].plane.from_patient(place).tolist())

    def _axis_of(self, result: Result) -> Axis | None:
        axis, known = Axis.of(result, result.key_frames[0]), self._axis
        if not (axis and known and known.is_near(axis)):
            self._axis, self._pictures, self._proposals = axis, {}, {}
        return axis

    def _needed(self, name: str, result: Result, edits: Edits) -> Landmarks:
        if not (landmarks := self.landmarks(name, result, edits)):
            raise EdgeMRFError(f"View {name} does not pass through the ventricle's base and apex.")
        return landmarks

    def _scene(self, name: str, axis: Axis, result: Result, edits: Edits) -> ViewScene:
        view, known = self._views[name], result.acquisition
        try:
            if name not in self._pictures:
                self._pictures[name] = _upright(view, axis)
            (plane, greys), marks = self._pictures[name], self.landmarks(name, result, edits)
            hint = HELP if marks else OFF_AXIS
        except EdgeMRFError as error:
            plane, greys = view.plane, np.zeros((known.shape[0], 1, 1), np.uint8)
            hint, marks = one_line(error), None

        def across(places: Any) -> Array:
            return np.asarray((plane.from_patient(np.array(places))[..., ::-1] + 0.5) / PIXELS)

        slices = [known.plane(z) for z in range(known.shape[1])]
        crossed = {}
        for structure, found in result.contours.items():
            by_slice = [crossings(found.points[:, z], own, plane) for z, own in enumerate(slices)]
            crossed[structure] = across(by_slice).swapaxes(0, 1)
        return ViewScene(
            name,
            " ".join(dict.fromkeys([name, view.cine.name])),
            hint,
            greys,
            cuts=across([crossings(_FRAME, plane, own) for own in slices]),
            crossings=crossed,
            landmarks=across(marks.places if marks else np.zeros((0, 3, 3))),
            placed=tuple(marks.placed if marks else ()),
            confirmed=bool(marks and marks.confirmed),
        )


def _with(edits: Edits, name: str, landmarks: Landmarks | None) -> Edits:
    others = [each for each in edits.landmarks if each.view != name]
    kept = [*others, landmarks] if landmarks else others
    return replace(edits, landmarks=sorted(kept, key=lambda each: each.view))


def _upright(view: View, axis: Axis) -> tuple[Plane, Array]:
    """A square of a view with the apex downward, turned but not mirrored; and its pictures."""
    own = view.plane
    base, apex = own.to_patient(own.from_patient(np.array([axis.base, axis.apex])))
    down = (apex - base) / np.linalg.norm(apex - base) * SIDE * axis.length_mm / PIXELS
    right = np.cross(own.normal, down)
    origin = base - PIXELS * (BASE_LEVEL * down + right / 2)
    plane = Plane(*(tuple(vector.tolist()) for vector in (origin, down, right)))
    pixels = own.from_patient(plane.to_patient(np.moveaxis(np.indices((PIXELS, PIXELS)), 0, -1)))
    greys = polar.sample(view.images, np.zeros((len(view.images), 2)), pixels)
    return plane, pictures.to_bytes(greys, pictures.window(greys[0]))
