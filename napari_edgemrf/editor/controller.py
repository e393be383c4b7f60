"""The editor: every change that a user can make, with undo."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from ..analysis.doubts import Doubt
from ..arrays import PathLike
from ..data.acquisition import Spacing
from ..data.checking import Many, checking_arguments
from ..data.edits import Drawing, Edits, Landmark, Papillary, Point
from ..data.model import Model, Theta
from ..data.structures import StructureName
from ..data.study import Study
from ..errors import EdgeMRFError
from ..io.model_file import load_model
from ..result import Result
from ..segmentation import Progress
from ..segmentation.fitting import fit_corrections
from . import handles
from .document import Document, Recoverable
from .earlier_work import with_earlier
from .history import History
from .long_axis import LongAxis
from .state import State
from .worker import Update, Worker


class Editor:
    """A study being corrected. Changes return at once, and are solved in the background.

    Parameters
    ----------
    source : a study, or a result to go on from
    model : as for `segment`; by default, a result keeps its own
    path : the file that `save` writes by default

    Attributes
    ----------
    latest : the newest result to show, or None; slices out of view may lag behind
    recoverable : work on the same images that was never saved, for `recover`

    Examples
    --------
    >>> editor = em.Editor(result, path="work.edgemrf")
    >>> editor.include([0], 1, False, "rv")  # on frame 0, slice 1 is not right ventricle
    >>> editor.undo()
    >>> editor.save()
    """

    _updated = Signal(Update)

    @checking_arguments
    def __init__(
        self,
        source: Study | Result,
        model: Model | PathLike | None = None,
        path: PathLike | None = None,
    ) -> None:
        if isinstance(source, Result):
            self._source: Result | None = source.with_images()
            start = State.of(self._source)
        else:
            self._source, loaded = None, load_model(model or "default")
            start = State(source, loaded, dict(loaded.theta), Edits())
        self._start, self._history = start, History(start)
        self._document = Document(start, self._source, Path(path) if path else None)
        self.latest = self._source and self._document.stamped(self._source, start, 0)
        self.long_axis = LongAxis(start.study)
        self.recoverable: Recoverable | None = None
        self.worker = Worker(start.study.shape[1] // 2, self._receive)
        self._solved = self._good = start if self.latest else None
        self._held: handles.Handle | None = None
        self._visited: set[object] = set()
        self._error: Exception | None = None
        self._offered = False
        self._lock = threading.RLock()
        if self._source and model and load_model(model) != start.model:
            self.set_model(model)

    # What there is

    @property
    def result(self) -> Result:
        """The result for the current θ and edits, once it is ready."""
        if not self.worker.busy and self._solved != self.state and not self._error:
            self.run()
        self.worker.wait()
        error, self._error = self._error, None
        if error:
            raise error
        if self.latest is None or self._solved != self.state:
            raise EdgeMRFError("Segmenting was cancelled.")
        return self.latest

    @property
    def state(self) -> State:
        """The current `study`, `model`, `theta` and `edits`."""
        return self._history.state

    @property
    def study(self) -> Study:
        """The images, with their current spacing and the body size."""
        return self.state.study

    @property
    def path(self) -> Path | None:
        """The file that `save` writes by default."""
        return self._document.path

    @property
    def edits(self) -> Edits:
        """The current edits."""
        return self.state.edits

    @property
    def papillary(self) -> Papillary:
        """What the papillary muscles count as."""
        return self.edits.papillary or self._document.papillary

    @property
    def hint(self) -> str:
        """What the user must do before there can be contours, if anything."""
        return "Click once inside the left ventricle." if self.state.needs_click else ""

    @property
    def unsaved(self) -> bool:
        """Whether anything has changed since the work was opened or saved."""
        return not self._document.is_saved(self.state)

    def subscribe(self, listener: Callable[[Update], None]) -> Callable[[], None]:
        """Call `listener` with each update, from whichever thread made it. Gives a way to stop.

        When the last view leaves, a correction still being solved is finished and autosaved.
        """

        def tell(update: Update) -> None:
            try:
                listener(update)
            except Exception:  # a broken view must not stop the solving thread
                logging.getLogger(__name__).exception("A view failed to update")

        def leave() -> None:
            self._updated.disconnect(tell)
            if not len(self._updated) and not self.unsaved:
                self.worker.cancel()

        self._updated.connect(tell)
        return leave

    def look_at(self, index: int) -> None:
        """Say which slice is visible, so that it is solved first."""
        moved, self.worker.focus = index != self.worker.focus, index
        if moved and self.worker.explaining and self.latest:
            self.run()

    def next_doubt(self) -> Doubt | None:
        """The unvisited doubtful image with most at stake; after the last, the first again."""
        doubts = self.latest.doubts() if self.latest else []
        if self._visited.issuperset(doubt.place for doubt in doubts):
            self._visited.clear()
        for doubt in doubts:
            if doubt.place not in self._visited:
                self._visited.add(doubt.place)
                return doubt
        return None

    # Model and θ

    def start(self) -> None:
        """Segment for a view that has just opened, unless the model waits for a click."""
        if self.hint:
            self._offer()
        else:
            self.run()

    def run(self) -> None:
        """Solve the current state, with all its corrections."""
        self._error = None
        self.worker.request(self.state)

    @checking_arguments
    def set_theta(self, theta: Theta, dragging: bool = False) -> None:
        """Change some weights. A drag, up to `release`, is one step to undo."""
        merged = self.state.model.overridden({**self.state.theta, **theta})
        self._change(replace(self.state, theta=merged), tuple(theta) if dragging else None)

    def reset_theta(self) -> None:
        """Go back to the model's own weights."""
        self.set_theta(self.state.model.theta)

    def set_model(self, model: Model | PathLike) -> None:
        """Use another model, with its own weights. The corrections stay."""
        loaded = load_model(model)
        self._change(replace(self.state, model=loaded, theta=dict(loaded.theta)))

    @checking_arguments
    def set_facts(
        self,
        spacing: Spacing | None = None,
        height_cm: float | None = None,
        weight_kg: float | None = None,
    ) -> None:
        """Give the study another spacing or body size; a value of None changes nothing."""
        study = self.study.with_facts(spacing=spacing, height_cm=height_cm, weight_kg=weight_kg)
        if study.acquisition != self.study.acquisition:
            self._change(replace(self.state, study=study))

    def save_model(self, path: PathLike) -> None:
        """Write the model with the current weights, for the next study."""
        self.state.model.save(path, self.state.theta)

    def fit_theta(self, progress: Progress | None = None) -> tuple[float, float]:
        """Search for the θ that best gives the corrected contours, and adopt it.

        Blocks; gives their mean distance in mm, without the pins, before and after.
        """
        model, before, after = fit_corrections(self.result, self.state.model, progress=progress)
        self.set_theta(model.theta)
        return before, after

    # Corrections

    def edit(self, **changes: Any) -> None:
        """Replace fields of the edits, such as `ed_frame=3` or `insertion=None`."""
        if unknown := changes.keys() - vars(self.edits).keys():
            raise EdgeMRFError(f"There is no edit {unknown.pop()}; see Edits for those there are.")
        self._edit(replace(self.edits, **changes))

    def set_papillary(self, papillary: Papillary) -> None:
        """Count the papillary muscles and trabeculae as "cavity" or as "mass"."""
        unmarked = self._source and self._source.papillary_pixels is None
        usual = papillary == self._document.papillary and not (unmarked and papillary == "mass")
        self.edit(papillary=None if usual else papillary)

    def click(self, index: int, row: float, col: float) -> None:
        """Say that the cavity is here on this slice."""
        others = [click for click in self.edits.clicks if click.slice != index]
        self.edit(clicks=(*others, Point(0, index, row, col)))

    def move_center(self, frame: int, index: int, row: float, col: float) -> None:
        """Move the origin of one image's rays; the slice's other frames move with it."""
        self._edit(handles.centered(self.edits, frame, index, row, col))

    def pin(self, wall: str, frame: int, index: int, row: float, col: float) -> None:
        """Make a wall pass through a point."""
        self._edit(handles.pinned(self.edits, wall, frame, index, row, col))

    def draw(self, wall: str, frame: int, index: int, points: Any) -> None:
        """Pin a whole contour."""
        self.edit(pins=(*self.edits.pins, Drawing(wall, frame, index, points)))

    def unpin(self, at: Point, reach: float) -> bool:
        """Remove the pin or the drawn contour within `reach` pixels, if there is one."""
        pin = handles.pin_near(self.edits, at, reach) or handles.drawing_near(self.edits, at, reach)
        if pin:
            self._edit(handles.without(self.edits, pin))
        return pin is not None

    def clear_pins(self, frame: int, index: int) -> None:
        """Remove every pin and drawn contour from one image."""
        self.edit(pins=[pin for pin in self.edits.pins if (pin.frame, pin.slice) != (frame, index)])

    @checking_arguments
    def include(
        self,
        frames: Many[int],
        index: int,
        counted: bool | None,
        structure: StructureName | None = None,
    ) -> None:
        """Count a slice on some frames, leave it out, or with None let the model decide again.

        That is for the whole left ventricle, unless a `structure` is named.
        """
        self._edit(handles.included(self.edits, frames, index, counted, structure))

    def toggle(
        self, frame: int, index: int, all_frames: bool = False, structure: str | None = None
    ) -> None:
        """Leave a slice out if half of it or more counts on this frame, and count it if not."""
        if self.latest:
            name = structure or "endo"
            share = self.edits.counted().get((name, frame, index))
            share = self.latest.of(name).share[frame, index] >= 0.5 if share is None else share
            frames = range(self.study.shape[0]) if all_frames else [frame]
            self.include(frames, index, not share, structure)

    @checking_arguments
    def place_landmark(
        self, view: str, landmark: Landmark, frame: int, row: float, col: float
    ) -> None:
        """Put the "first hinge", the "second hinge" or the "apex" on one of `study.views`.

        It is tracked through the beat, from all the frames on which it has been placed.
        """
        shown, point = self.latest or self.result, np.array([row, col])
        self._edit(self.long_axis.placed(shown, self.edits, view, landmark, frame, point))

    @checking_arguments
    def confirm_landmarks(self, view: str, confirmed: bool | None = True) -> None:
        """Let a view's hinges decide the base, or not. With None, go back to those proposed."""
        shown = self.latest or self.result
        self._edit(self.long_axis.confirmed(shown, self.edits, view, confirmed))

    def grab(self, at: Point, reach: float) -> bool:
        """Take hold of what lies within `reach` pixels, for `drag`. False if there is nothing."""
        self._held = handles.grab(self.latest, self.edits, at, reach) if self.latest else None
        return self._held is not None

    def drag(self, row: float, col: float) -> None:
        """Move what is held."""
        if self._held:
            rows, cols = self.study.shape[2:]
            self._edit(
                self._held(min(max(row, 0), rows - 1), min(max(col, 0), cols - 1)), self._held
            )

    def release(self) -> None:
        """End a drag of the mouse or of a slider."""
        self._held = None
        self._history.end_gesture()
        self.worker.dragging = False

    def undo(self) -> None:
        """Take back the last change."""
        self._travel(-1)

    def redo(self) -> None:
        """Make the last undone change again."""
        self._travel(1)

    # Files

    @checking_arguments
    def save(self, path: PathLike | None = None, *, overwrite: bool = False) -> Path:
        """Write the work, as `Result.save` does, and make `path` the default."""
        if not (target := path or self.path):
            raise EdgeMRFError("Give a file name to save the work under.")
        self._document.path = saved = self.result.save(target, overwrite=overwrite)
        self._updated.emit(Update())
        return saved

    def recover(self, keep: bool = True) -> None:
        """Add the corrections in `recoverable` as a step to undo, or discard them."""
        if offer := self.recoverable:
            if keep:
                self._change(self._document.restored(self.state, offer.work))
            self._document.decline(offer, restored=keep)
            self._offer()

    def moved_to(self, study: Study) -> Editor:
        """An editor with this one's model, θ and history, on the same images with other facts."""
        other = Editor(self._source or self._start.study, self._start.model, self.path)
        other._document, other._history = self._document, self._history.copy()
        other._change(replace(self.state, study=study))
        return other

    # The machinery

    def _edit(self, edits: Edits, gesture: object = None) -> None:
        edits.check(self.study.shape)
        if self.latest and edits.pins and edits.pins[-1] not in self.edits.pins:
            edits = handles.tidied(edits, self.latest)
        self._change(replace(self.state, edits=edits), gesture)

    def _change(self, state: State, gesture: object = None) -> None:
        with self._lock:
            if state == self.state:
                return
            state.model.check(state.edits)
            self._history.push(state, gesture)
            self.worker.dragging = gesture is not None
            self._follow()
        self._updated.emit(Update())

    def _travel(self, steps: int) -> None:
        with self._lock:
            if self._history.travel(steps):
                self.release()
                self._follow()
        self._updated.emit(Update())

    def _follow(self) -> None:
        if self.hint:
            self.worker.cancel()
            self.latest = self._solved = None
        else:
            self.run()

    def _receive(self, update: Update) -> None:
        state = update.state
        if update.error and state == self.state:
            self._take_back()
            # A view shows the error. With none, the next to ask for the result is told.
            self._error = None if len(self._updated) and self.latest else update.error
        if update.result and self.hint:
            return
        if state and (result := update.result):
            if self._source:
                unchanged = state == self._start
                earlier = self._source, self._start
                result = self._source if unchanged else with_earlier(result, state, *earlier)
            with self._lock:
                behind = self.latest.step if self.latest else 0
                step = self._history.step if state == self.state else behind
                self.latest = result = self._document.stamped(result, state, step)
                self._solved, self._good = state if update.settled else None, state
            update = replace(update, result=self.latest)
            if update.settled and len(self._updated):
                result.indices()  # tracking is too slow for a view's own thread
        self._updated.emit(update)
        if update.result and update.settled:
            self._autosave(update.result)

    def _take_back(self) -> None:
        """Remove the first change that cannot be solved, so that the screen never lies about it."""
        *earlier, refused = self._history.past
        if not (self.latest and earlier):
            self.latest = self._solved = None
            return
        while len(earlier) > 1 and earlier[-1] != self._good:
            if self.worker.can_solve(earlier[-1]):
                break
            refused = earlier.pop()
        with self._lock:
            self._history.remove(refused)
            self.worker.request(self.state)

    def _autosave(self, result: Result) -> None:
        try:
            self._document.autosave(result)
        except EdgeMRFError as error:
            self._updated.emit(
                Update(error=EdgeMRFError(f"Autosave failed, so save soon: {error}"))
            )
        if self.recoverable or not self._offered:
            self._offer()

    def _offer(self) -> None:
        self._offered, self.recoverable = True, self._document.recoverable(self.state)
        self._updated.emit(Update())
