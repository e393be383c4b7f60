"""The editor: every change that a user can make, with undo."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..analysis.doubts import Doubt
from ..arrays import PathLike
from ..data.edits import Drawing, Edits, Point
from ..data.model import Model, Theta
from ..data.study import Study
from ..errors import EdgeMRFError
from ..io import local_state
from ..io.model_file import SHIPPED, load_model
from ..result import Result, load
from ..segmentation import Progress
from ..segmentation.fitting import fit_corrections
from . import handles
from .recovery import Recovery
from .worker import Solver, State, Update


class Editor:
    """A study being corrected. Changes return at once, and are solved in the background.

    Parameters
    ----------
    source : a study, or a result to go on from
    model : for a study, as for `segment`
    path : the file that `save` writes by default

    Attributes
    ----------
    latest : the newest result to show, or None; slices out of view may lag behind
    recoverable : corrections to the same images that were never saved, for `recover`
    """

    def __init__(
        self,
        source: Study | Result,
        model: Model | PathLike = "default",
        path: PathLike | None = None,
    ) -> None:
        self.latest = source.with_images() if isinstance(source, Result) else None
        study = self.latest.study if self.latest else source
        if not isinstance(study, Study):
            raise EdgeMRFError(f"Give a Study or a Result, not a {type(source).__name__}.")
        self.study, self.path = study, Path(path) if path else None
        self.recoverable: Path | None = None
        if self.latest:
            self.state = _state_of(self.latest)
        else:
            self.state = State(loaded := load_model(model), dict(loaded.theta), Edits())
        self._saved_state = self.state
        self._solved: State | None = self.state if self.latest else None
        self._undo: list[State] = []
        self._redo: list[State] = []
        self._gesture: object = None
        self._held: handles.Handle | None = None
        self._seen: set[tuple[int, int]] = set()
        self._error: Exception | None = None
        self._lock = threading.RLock()
        self._listeners: list[Callable[[Update], None]] = []
        self._recovery, self._searched = Recovery(study), False
        self.solver = Solver(
            study, self._receive, (self.state, self.latest) if self.latest else None
        )

    # What there is

    @property
    def result(self) -> Result:
        """The result for the current θ and edits, once it is ready."""
        if not self.solver.busy and self._solved != self.state and not self._error:
            self.run()
        self.solver.wait()
        error, self._error = self._error, None
        if error:
            raise error
        if self.latest is None or self._solved != self.state:
            raise EdgeMRFError("Segmenting was cancelled.")
        return self.latest

    @property
    def edits(self) -> Edits:
        """The current edits."""
        return self.state.edits

    @property
    def unsaved(self) -> bool:
        """Whether anything has changed since the work was opened or saved."""
        return self.state != self._saved_state

    def subscribe(self, listener: Callable[[Update], None]) -> Callable[[], None]:
        """Call `listener` with each update, from whichever thread made it. Gives a way to stop.

        When the last view leaves, a correction still being solved is finished and autosaved.
        """

        def leave() -> None:
            self._listeners = [other for other in self._listeners if other is not listener]
            if not self._listeners and not self.unsaved:
                self.solver.cancel()

        self._listeners.append(listener)
        return leave

    def look_at(self, index: int) -> None:
        """Say which slice is visible, so that it is solved first."""
        moved, self.solver.focus = index != self.solver.focus, index
        if moved and self.solver.explaining and self.latest:
            self.run()

    def next_doubt(self) -> Doubt | None:
        """The unvisited doubtful image with most at stake; after the last, the first again."""
        doubts = self.latest.doubts() if self.latest else []
        if all((doubt.frame, doubt.slice) in self._seen for doubt in doubts):
            self._seen.clear()
        for doubt in doubts:
            if (doubt.frame, doubt.slice) not in self._seen:
                self._seen.add((doubt.frame, doubt.slice))
                return doubt
        return None

    # Model and θ

    def run(self) -> None:
        """Solve the current state, with all its corrections."""
        self._error = None
        self.solver.request(self.state)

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
        self._change(State(loaded, dict(loaded.theta), self.edits))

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
        self._edit(replace(self.edits, **changes))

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

    def draw(self, wall: str, frame: int, index: int, points: Iterable[Any]) -> None:
        """Pin a whole contour."""
        self.edit(pins=(*self.edits.pins, Drawing(wall, frame, index, tuple(points))))

    def unpin(self, at: Point, reach: float) -> bool:
        """Remove the pin within `reach` pixels, if there is one."""
        if pin := handles.pin_near(self.edits, at, reach):
            self._edit(handles.without(self.edits, pin))
        return pin is not None

    def clear_pins(self, frame: int, index: int) -> None:
        """Remove every pin and drawn contour from one image."""
        self.edit(pins=[pin for pin in self.edits.pins if (pin.frame, pin.slice) != (frame, index)])

    def include(self, frames: Iterable[int], index: int, counted: bool) -> None:
        """Add a slice's contours on some frames, or drop them."""
        images = {(frame, index) for frame in frames}
        added, dropped = set(self.edits.added) - images, set(self.edits.dropped) - images
        (added if counted else dropped).update(images)
        self.edit(added=added, dropped=dropped)

    def toggle(self, frame: int, index: int, all_frames: bool = False) -> None:
        """Drop an image's contours if they count, and add them if not."""
        if self.latest:
            frames = range(self.study.shape[0]) if all_frames else [frame]
            self.include(frames, index, counted=not self.latest.wall_coverage[0, frame, index])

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
        self._held = self._gesture = None
        self.solver.dragging = False

    def undo(self) -> None:
        """Take back the last change."""
        self._travel(self._undo, self._redo)

    def redo(self) -> None:
        """Make the last undone change again."""
        self._travel(self._redo, self._undo)

    # Files

    def save(self, path: PathLike | None = None, *, overwrite: bool = False) -> Path:
        """Write the work. Another file's corrections are replaced only with `overwrite`."""
        if not (target := Path(path) if path else self.path):
            raise EdgeMRFError("Give a file name to save the work under.")
        result = self.result
        state = State(self.state.model, result.theta, result.edits)
        if not overwrite and target != self.path:
            result.protect(target)
        result.save(target, overwrite=True)
        self.path, self._saved_state = target, state
        if not self.unsaved:
            self._recovery.clear()
        self._notify(Update())
        return target

    def recover(self, keep: bool = True) -> None:
        """Take up the corrections in `recoverable` as a step to undo, or discard them."""
        if path := self.recoverable:
            if keep:
                recovered = load(path, self.study)
                self._recovery.keep(recovered)
                self._change(_state_of(recovered))
            path.unlink(missing_ok=True)
            self.recoverable = self._recovery.left_behind()
            self._notify(Update())

    def moved_to(self, study: Study) -> Editor:
        """An editor with this one's model, θ and history, on the same images with other facts."""
        other = Editor(study, self.state.model, self.path)
        other.state, other._undo, other._recovery = self.state, self._undo[:], self._recovery
        return other

    # The machinery

    def _edit(self, edits: Edits, gesture: object = None) -> None:
        edits.check(self.study.shape)
        if self.latest and edits.pins != self.edits.pins:
            edits = handles.tidied(edits, self.latest)
        self._change(replace(self.state, edits=edits), gesture)

    def _change(self, state: State, gesture: object = None) -> None:
        with self._lock:
            if state == self.state:
                return
            if gesture is None or gesture != self._gesture:
                self._undo.append(self.state)
            self.state, self._gesture, self._redo = state, gesture, []
            self.solver.dragging = gesture is not None
            if self.latest or state.model.networks or state.edits.clicks:
                self.run()
        self._notify(Update())

    def _travel(self, source: list[State], sink: list[State]) -> None:
        with self._lock:
            if not source:
                return
            sink.append(self.state)
            self.state = source.pop()
            self.release()
            self.run()
        self._notify(Update())

    def _receive(self, update: Update) -> None:
        with self._lock:
            if update.error and update.state == self.state:
                self._take_back()
                # A view has shown the error. With none, the next to ask for the result is told.
                self._error = None if self._listeners and self.latest else update.error
            if update.result:
                self.latest = update.result
                self._solved = update.state if update.settled else None
        self._notify(update)
        if update.result and update.settled:
            self._autosave(update.result, update.state)

    def _take_back(self) -> None:
        """A change that cannot be solved is undone, so that the screen never lies about it."""
        # A model that needs a click waits for one instead.
        if self.latest and self._undo and (self.state.model.networks or self.edits.clicks):
            self.state, self._gesture = self._undo.pop(), None
            self.solver.request(self.state)
        else:
            self.latest = self._solved = None

    def _autosave(self, result: Result, state: State | None) -> None:
        if not self._searched:
            self._searched, self.recoverable = True, self._recovery.left_behind()
            self._notify(Update())
        if state != self._saved_state and (result.edits or self._saved_state.edits):
            try:
                self._recovery.keep(result)
            except EdgeMRFError as error:
                self._notify(Update(error=EdgeMRFError(f"Autosave failed, so save soon: {error}")))
        else:
            self._recovery.clear()

    def _notify(self, update: Update) -> None:
        for listener in list(self._listeners):
            try:
                listener(update)
            except Exception:  # a broken view must not stop the solving thread
                logging.getLogger(__name__).exception("A view failed to update")


def _state_of(result: Result) -> State:
    """The state of a result, with its own model if that is at hand, or else the nearest."""
    made, model = result.provenance, result.model
    if model is None and (place := local_state.recall(made.model_digest)):
        with suppress(EdgeMRFError):
            model = load_model(place[0])
    nearest = "default" if made.theta["learned"] or result.orientation else "paper"
    model = model or load_model(made.model if made.model in SHIPPED else nearest)
    return State(model, result.theta, result.edits)
