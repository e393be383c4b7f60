"""The Python half of the widget. `viewer.js` is the other."""

import itertools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

try:
    import anywidget
    import traitlets
except ImportError as error:
    raise ImportError("em.view needs the notebook extra of napari-edgemrf.") from error

from ..arrays import PathLike
from ..data.checking import checking_arguments
from ..data.edits import Point
from ..data.model import Model, Theta
from ..data.study import Study
from ..editor.controller import Editor
from ..editor.review import ReviewQueue
from ..editor.tools import COUNTABLE, Pointer, countable_for, settle
from ..editor.worker import Update
from ..errors import EdgeMRFError, one_line
from ..io import work_file
from ..io.model_file import SHIPPED
from ..io.readers import open_study
from ..io.records import Review
from ..io.results_folder import RECORDS
from ..motion import with_tracks
from ..mrf import is_compiled
from ..plots import overview
from ..plots.svg import page_figures
from ..result import Result, load
from . import state

_HERE = Path(__file__).parent


class _LiveTheta(dict[str, float]):
    """Weights that pass an assignment on, so that `viewer.theta["temporal"] = 2` works."""

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor.state.theta)
        self._editor = editor

    def __setitem__(self, name: str, value: float) -> None:
        self.update({name: value})

    def update(self, *args: Any, **weights: float) -> None:
        self._editor.set_theta(dict(*args, **weights))
        super().update(self._editor.state.theta)


class Viewer(anywidget.AnyWidget):
    """A study in a notebook cell. Made by `view`.

    Attributes
    ----------
    frame, slice : what is in view; set them to move it
    editor : the controller, with every correction as a method

    Examples
    --------
    >>> viewer.frame, viewer.slice = 7, 4
    >>> viewer.close()
    """

    _esm = overview.page_source("js") + "".join(
        (_HERE / name).read_text("utf-8") for name in ("picture.js", "long_axis.js", "viewer.js")
    )
    _css = overview.page_source("css") + (_HERE / "viewer.css").read_text("utf-8")
    frame = traitlets.Int(0).tag(sync=True)
    slice = traitlets.Int(0).tag(sync=True)
    # Only the visible slice travels whole: its pixels once, and its contours after each change.
    _image = traitlets.Dict().tag(sync=True)
    _scene = traitlets.Dict().tag(sync=True)
    _pictures = traitlets.Dict().tag(sync=True)
    _tiles = traitlets.Dict().tag(sync=True)
    _views = traitlets.Dict().tag(sync=True)
    _view_pictures = traitlets.Dict().tag(sync=True)
    _controls = traitlets.Dict().tag(sync=True)
    _numbers = traitlets.Dict().tag(sync=True)
    _status = traitlets.Dict().tag(sync=True)

    def __init__(self, editor: Editor, queue: ReviewQueue | None = None) -> None:
        self._queue, self._lock, self._stamps = queue, threading.RLock(), itertools.count()
        self._leave: Callable[[], None] = lambda: None
        super().__init__()
        self._attach(editor)
        self.observe(self._show_slice, "slice")
        self.on_msg(self._on_message)

    @property
    def result(self) -> Result:
        """The result with all corrections so far, ready to save."""
        return self.editor.result

    @property
    def theta(self) -> dict[str, float]:
        """The weights. Assign some, as `viewer.theta = {"temporal": 2}`, to move their sliders."""
        return _LiveTheta(self.editor)

    @theta.setter
    def theta(self, weights: Theta) -> None:
        self.editor.set_theta(weights)

    def accept(self) -> None:
        """In a results folder: save and accept this study, and go on to the next."""
        self._decide("accepted", "")

    def exclude(self, reason: str) -> None:
        """In a results folder: save and exclude this study, and go on to the next."""
        self._decide("excluded", reason)

    def next_study(self) -> None:
        """In a results folder: open the next study that waits for review."""
        if (place := self._reviewing.next_after(self.editor)) is None:
            self._show_controls()
            self._tell("No study is waiting for review.")
        else:
            self._open(place)

    def open_in_napari(self) -> Any:
        """Open this work in napari, where there is a display. Both views stay in step."""
        from .._napari.launch import open_in_napari

        return open_in_napari(self.editor)

    def close(self) -> None:
        """Remove the widget."""
        self._leave()
        super().close()

    @traitlets.validate("frame", "slice")
    def _in_range(self, proposal: Any) -> int:
        name, value = proposal["trait"].name, proposal["value"]
        count = self.editor.study.shape[name == "slice"]
        if not 0 <= value < count:
            raise EdgeMRFError(f"The {name} must be from 0 to {count - 1}, not {value}.")
        return int(value)

    @property
    def _reviewing(self) -> ReviewQueue:
        if not self._queue:
            raise EdgeMRFError("To review studies, give em.view their results folder.")
        return self._queue

    def _decide(self, decision: Review, reason: str) -> None:
        self._reviewing.decide(self.editor, decision, reason)
        self.next_study()

    def _open(self, place: int) -> None:
        self._attach(_editor_of(self._reviewing, place))

    def _attach(self, editor: Editor) -> None:
        self._leave()
        with self._lock, self.hold_sync():
            self.editor, self._pointer = editor, Pointer(editor)
            self._countable, self._study = next(iter(COUNTABLE)), next(self._stamps)
            self._crop: overview.Crop | None = None
            self._greys: dict[str, object] = {}
            self.frame, self.slice = 0, editor.study.shape[1] // 2
            self._tell("")
            self._put("_views", {})
            self._put("_view_pictures", {"strips": {}})
            self._show_slice()
            self._on_update(Update(editor.state, editor.latest, settled=True))
        self._leave = editor.subscribe(self._on_update)
        editor.start()

    def _put(self, name: str, value: dict[str, Any]) -> None:
        """The stamp lets the browser ask again for whatever its host has dropped."""
        setattr(self, name, value | {"stamp": next(self._stamps), "study": self._study})

    def _tell(self, message: object, error: bool = False, busy: bool = False) -> None:
        self._told_in = self.editor.state
        self._put("_status", {"text": one_line(message), "error": error, "busy": busy})

    def _show_slice(self, change: object = None) -> None:
        self.editor.look_at(self.slice)
        with self._lock, self.hold_sync():
            try:
                self._put("_image", state.image(self.editor, self.slice))
            except EdgeMRFError as error:
                self._tell(error, error=True)
            self._put("_scene", state.contours(self.editor, self.slice))

    def _show_overview(self) -> None:
        if not (result := self.editor.latest):
            self._put("_tiles", {})
            return
        tiles, is_first = overview.rows(result, result.indices(strain=False)), self._crop is None
        self._crop = self._crop or overview.Crop.of(result, result.indices(strain=False))
        if (frames := overview.frames_of(result, tiles)) != self._pictures.get(
            "frames"
        ) or is_first:
            self._put("_pictures", overview.page_pictures(result, self._crop, frames))
            self._show_slice()
        self._put(
            "_tiles",
            overview.page_tiles(with_tracks(result), self._crop, tiles, result.key_frames[0]),
        )

    def _show_long_axis(self) -> None:
        editor = self.editor
        scenes = editor.long_axis.scenes(editor.latest, editor.edits) if editor.latest else []
        with self._lock, self.hold_sync():
            if editor is self.editor and (scenes or self._views.get("scenes")):
                if any(self._greys.get(scene.name) is not scene.pictures for scene in scenes):
                    self._greys = {scene.name: scene.pictures for scene in scenes}
                    self._put("_view_pictures", state.long_axis_pictures(scenes))
                self._put("_views", state.long_axis(scenes))

    def _show_figures(self) -> None:
        if result := self.editor.latest:
            self.send({"figures": page_figures(result.segments(), result.strain())})

    def _show_controls(self) -> None:
        own: dict[str, Any] = {"tool": self._pointer.tool, "countable": self._countable}
        if queue := self._queue:
            place = queue.place_of(self.editor)
            own["review"] = {"titles": queue.titles(), "place": place, "progress": queue.progress}
        self._put("_controls", state.controls(self.editor) | own)

    def _on_update(self, update: Update) -> None:
        editor = self.editor
        with self._lock, self.hold_sync():
            if update.progress:
                done, total = update.progress
                first = "" if is_compiled() else " (the first run compiles, for about 10 s)"
                self._tell(f"Segmenting, {done / total:.0%}{first}", busy=True)
                return
            # A message is about the state in which it was given.
            is_over = self._status["busy"] and (update.result or editor.hint)
            if update.error:
                self._tell(update.error, error=True)
            elif self._status["text"] and (is_over or self._told_in != editor.state):
                self._tell("")
            if update.result or update.error or not editor.latest:
                self._put("_scene", state.contours(editor, self.slice))
            if update.settled or not editor.latest:
                self._put("_numbers", state.numbers(editor.latest))
                self._show_overview()
            if update.settled or not (update.result or editor.worker.dragging):
                self._show_controls()
        if update.settled or update.error:
            self._show_long_axis()

    def _on_message(self, _: object, message: dict[str, Any], buffers: object) -> None:
        action, values = message["action"], message["values"]
        try:
            self._actions()[action](*values)
        except EdgeMRFError as error:
            self._tell(error, error=True)
            self._show_long_axis()
        if action not in ("poll", "figures", "press", "move", "weight"):
            self._show_controls()

    def _actions(self) -> dict[str, Callable[..., object]]:
        editor, structure = self.editor, COUNTABLE[self._countable]

        def include(frame: int, z: int, counted: bool | None, all_frames: bool) -> None:
            frames = range(editor.study.shape[0]) if all_frames else [frame]
            editor.include(frames, z, counted, structure)

        shared = "release undo redo reset_theta recover set_papillary clear_pins confirm_landmarks"
        return {name: getattr(editor, name) for name in shared.split()} | {
            "poll": self._poll,
            "weight": lambda name, value: editor.set_theta({name: value}, dragging=True),
            "model": lambda name: editor.set_model(name) if name in SHIPPED else None,
            "tool": lambda name: setattr(self._pointer, "tool", name),
            "countable": lambda name: setattr(self, "_countable", name),
            "press": self._press,
            "move": self._pointer.move,
            "lift": self._pointer.release,
            "toggle": lambda t, z, all_frames: editor.toggle(t, z, all_frames, structure),
            "include": include,
            "settle": lambda *decision: settle(editor, *decision),
            "landmark": lambda view, which, frame, x, y: editor.place_landmark(
                view, which, frame, *editor.long_axis.pixel_at(view, x, y)
            ),
            "phases": lambda frames: editor.edit(**frames),
            "figures": self._show_figures,
            "doubt": self._next_doubt,
            "save": lambda name: self._tell(f"Saved {editor.save(name or None).name}."),
            "accept": self.accept,
            "exclude": self.exclude,
            "next": self.next_study,
            "open": self._open,
        }

    def _poll(self, stamps: dict[str, int | None]) -> None:
        """Some hosts, such as Colab, drop what is sent from the solving thread."""
        busy = self.editor.worker.busy
        with self._lock:
            if stale := [
                k for k, stamp in stamps.items() if getattr(self, k).get("stamp") != stamp
            ]:
                self.send_state(stale)
        self.send({"busy": busy})

    def _press(self, number: int, zoom: float, secondary: bool, *at: Any) -> None:
        self.send({"press": number, "kind": self._pointer.press(Point(*at), zoom, secondary)})

    def _next_doubt(self) -> None:
        if doubt := self.editor.next_doubt():
            self.frame, self.slice = doubt.frame, doubt.slice
            self._countable = countable_for(doubt.structure)
        if self.editor.latest:
            self._tell(doubt or "Nothing is doubtful.")


def _editor_of(queue: ReviewQueue, place: int) -> Editor:
    path, record = queue.work(place)
    editor = Editor(load(path), path=path)
    editor.study.name = record.study
    return editor


@checking_arguments
def view(source: Study | Result | PathLike, *, model: Model | PathLike | None = None) -> Viewer:
    """A widget to look at and correct a study in a notebook. It needs no display.

    Parameters
    ----------
    source : a study, a result, or the path of a study, of saved work or of a results folder
    model : as for `segment`; by default, a result keeps its own

    Examples
    --------
    >>> viewer = em.view("work.edgemrf")
    """
    if isinstance(source, Study | Result):
        return Viewer(Editor(source, model))
    if Path(source, RECORDS).is_dir():
        if not (queue := ReviewQueue(source)).records:
            raise EdgeMRFError(f"{source} holds no study to review.")
        return Viewer(_editor_of(queue, queue.next_after(None) or 0), queue)
    if Path(source).suffix == work_file.SUFFIX:
        return Viewer(Editor(load(source), model, source))
    return Viewer(Editor(open_study(source), model))
