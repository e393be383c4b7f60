"""The Python half of the widget. `viewer.js` is the other."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

try:
    import anywidget
    import traitlets
except ImportError as error:
    raise ImportError("em.view needs the notebook extra of napari-edgemrf.") from error

from ..arrays import PathLike
from ..data.edits import Point
from ..data.model import Model, Theta, Weight
from ..data.study import Study
from ..editor.controller import Editor
from ..editor.scene import scene
from ..editor.tools import COUNTABLE, TOOLS, Pointer, countable_for
from ..editor.worker import Update
from ..errors import EdgeMRFError, one_line
from ..io.model_file import SHIPPED
from ..mrf import is_compiled
from ..plots import pictures
from ..result import Result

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
    """

    _esm = _HERE / "viewer.js"
    _css = _HERE / "viewer.css"
    frame = traitlets.Int(0).tag(sync=True)
    slice = traitlets.Int(0).tag(sync=True)
    # Only the visible slice travels: its pixels once, and its contours after each change.
    _image = traitlets.Dict().tag(sync=True)
    _scene = traitlets.Dict().tag(sync=True)
    _controls = traitlets.Dict().tag(sync=True)
    _numbers = traitlets.Dict().tag(sync=True)
    _status = traitlets.Dict().tag(sync=True)

    def __init__(self, editor: Editor) -> None:
        self.editor, self._pointer, self._lock = editor, Pointer(editor), threading.RLock()
        self._countable = next(iter(COUNTABLE))
        super().__init__()
        self.slice = editor.study.shape[1] // 2
        self._show_slice()
        self.observe(self._show_slice, "slice")
        self.on_msg(self._on_message)
        self._leave = editor.subscribe(self._on_update)
        self._on_update(Update(editor.state, editor.latest, settled=True))
        if hint := editor.start():
            self._tell(hint)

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

    def open_in_napari(self) -> Any:
        """Open this work in napari, where there is a display. Both views stay in step."""
        from .._napari.launch import open_in_napari

        return open_in_napari(self.editor)

    def close(self) -> None:
        """Remove the widget."""
        getattr(self, "_leave", lambda: None)()
        super().close()

    @traitlets.validate("frame", "slice")
    def _in_range(self, proposal: Any) -> int:
        name, value = proposal["trait"].name, proposal["value"]
        count = self.editor.study.shape[name == "slice"]
        if not 0 <= value < count:
            raise EdgeMRFError(f"The {name} must be from 0 to {count - 1}, not {value}.")
        return int(value)

    def _tell(self, message: object, error: bool = False) -> None:
        self._status = {"text": one_line(message), "error": error}

    def _show_slice(self, change: object = None) -> None:
        study = self.editor.study
        self.editor.look_at(self.slice)
        try:
            pixels = study.read_slice(self.slice)
        except EdgeMRFError as error:
            self._tell(error, error=True)
            pixels = np.zeros((study.shape[0], *study.shape[2:]), np.float32)
        black, white = pictures.window(pixels[0])
        # 12 bits, of which the usual window takes the lower half.
        levels = np.clip((pixels - black) * (2048 / (white - black)), 0, 4095).astype("<u2")
        with self._lock, self.hold_sync():
            self._image = {
                "slice": self.slice,
                "shape": study.shape,
                "pixel": (study.spacing or (1, 1, 1))[1:],
                "colors": pictures.COLORS,
                "pixels": levels.tobytes(),
            }
            self._show_scene()

    def _show_scene(self) -> None:
        if not (result := self.editor.latest):
            self._scene = {}
            return
        shown = scene(result, self.editor.edits, self.slice, range(len(result.endo)))
        self._scene = vars(shown) | {
            "slice": self.slice,
            "walls": {name: points.astype("<f4").tobytes() for name, points in shown.walls.items()},
            "theta": result.theta,
        }

    def _on_update(self, update: Update) -> None:
        editor = self.editor
        with self._lock, self.hold_sync():
            if update.progress:
                done, total = update.progress
                first = "" if is_compiled() else " (the first run compiles, for about 10 s)"
                self._status = {"text": f"Segmenting, {done / total:.0%}{first}", "busy": True}
                return
            if update.error:
                self._tell(update.error, error=True)
            elif update.result and self._status.get("busy"):
                self._tell("")
            if update.result or update.error:
                self._show_scene()
            if update.settled or editor.latest is None:
                self._numbers = _numbers(editor.latest)
            if update.settled or not (update.result or editor.worker.dragging):
                self._show_controls()

    def _on_message(self, _: object, message: dict[str, Any], buffers: object) -> None:
        editor, action, values = self.editor, message["action"], message["values"]
        structure = COUNTABLE[self._countable]
        actions: dict[str, Callable[..., object]] = {
            "weight": lambda name, value: editor.set_theta({name: value}, dragging=True),
            "model": lambda name: editor.set_model(name) if name in SHIPPED else None,
            "tool": lambda name: setattr(self._pointer, "tool", name),
            "countable": lambda name: setattr(self, "_countable", name),
            "press": self._press,
            "move": self._pointer.move,
            "lift": self._pointer.release,
            "toggle": lambda t, z, all_frames: editor.toggle(t, z, all_frames, structure),
            "include": lambda t, z, counted: editor.include([t], z, counted, structure),
            "doubt": self._next_doubt,
        }
        shared = "release undo redo reset_theta recover set_papillary"
        actions |= {name: getattr(editor, name) for name in shared.split()}
        if action not in ("release", "move", "lift") and not self._status.get("busy"):
            self._tell("")
        try:
            actions[action](*values)
        except EdgeMRFError as error:
            self._tell(error, error=True)
        if action in ("tool", "countable", "lift", "doubt"):
            self._show_controls()

    def _show_controls(self) -> None:
        chosen = {"tool": self._pointer.tool, "countable": self._countable}
        self._controls = _controls(self.editor) | chosen

    def _press(self, number: int, zoom: float, secondary: bool, *at: Any) -> None:
        self.send({"press": number, "kind": self._pointer.press(Point(*at), zoom, secondary)})

    def _next_doubt(self) -> None:
        if doubt := self.editor.next_doubt():
            self.frame, self.slice = doubt.frame, doubt.slice
            self._countable = countable_for(doubt.structure)
        self._tell(doubt or "Nothing is doubtful.")


def _controls(editor: Editor) -> dict[str, Any]:
    model, theta = editor.state.model, editor.state.theta
    return {
        "model": model.name,
        "models": [*dict.fromkeys([*SHIPPED, model.name])],
        "recoverable": str(editor.recoverable or ""),
        "papillary": editor.papillary,
        "tools": TOOLS,
        "countables": list(COUNTABLE),
        "weights": [
            {
                "name": weight.name,
                "label": weight.label,
                "effect": weight.effect,
                "value": theta[weight.name],
                "position": weight.position(theta[weight.name]),
                "scale": np.array([weight.at(p) for p in range(Weight.STEPS + 1)], "<f8").tobytes(),
            }
            for weight in model.weights
        ],
    }


def _numbers(result: Result | None) -> dict[str, Any]:
    if result is None:
        return {}
    indices = result.indices()
    curve, label = indices.curve()
    return {
        "rows": [*indices.rows(), ("Status", result.status)],
        "notes": result.notes,
        "curve": [] if curve is None else curve.tolist(),
        "right": [] if indices.rv_volume_ml is None else indices.rv_volume_ml.tolist(),
        "label": label,
        "phases": {"ED": indices.ed_frame, "ES": indices.es_frame},
        "box": [part.tolist() for part in result.view_box()],
    }


def view(source: Study | Result, *, model: Model | PathLike = "default") -> Viewer:
    """A widget to look at and correct a study or a result in a notebook. It needs no display.

    A study is segmented with `model` in the background.
    """
    return Viewer(Editor(source, model))
