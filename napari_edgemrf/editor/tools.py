"""What a press, a move and a release of the pointer do, the same in every view."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ..data.edits import Point
from ..data.structures import STRUCTURES, rings

if TYPE_CHECKING:
    from .controller import Editor

DRAG, CLICK = "Drag", "Click cavity"
DRAWS = {f"Draw {name}": name for name in STRUCTURES}
TOOLS = {
    DRAG: "Drag a wall to pin it, or move a pin, the centre or the insertion point. "
    "A right click removes a pin or a drawing.",
    CLICK: "Click inside the left ventricle to say where it is.",
    **{
        tool: f"Draw the whole {STRUCTURES[name].title} in one stroke."
        for tool, name in DRAWS.items()
    },
}
"""What each tool is called, and how to use it."""
COUNTABLE = {"Left ventricle": None, "Its cavity only": "endo", "Right ventricle": "rv"}
"""What a view offers to count or to leave out, as `structure` for `Editor.include`."""

REACH_SCREEN_PIXELS = 9
CLICK_SCREEN_PIXELS = 4

Kind = Literal["drag", "draw", "pan"]


def settle(editor: Editor, frame: int, index: int, structure: str, counted: bool | None) -> None:
    """What a click on a ventricle's badge in the overview does."""
    editor.include([frame], index, counted, COUNTABLE[countable_for(structure)])


def countable_for(structure: str) -> str:
    """The entry of `COUNTABLE` that settles a doubt about a structure."""
    whole = None if structure in rings(STRUCTURES) else structure
    return next(title for title, name in COUNTABLE.items() if name == whole)


@dataclass
class _Press:
    kind: Kind
    at: Point
    zoom: float
    stroke: list[tuple[float, float]]


class Pointer:
    """One view's pointer. The view pans by itself while a press is of the kind "pan"."""

    def __init__(self, editor: Editor) -> None:
        self.editor, self.tool = editor, DRAG
        self._press: _Press | None = None

    @property
    def stroke(self) -> list[tuple[float, float]]:
        """The contour that is being drawn."""
        return self._press.stroke if self._press else []

    def press(self, at: Point, zoom: float, secondary: bool = False) -> Kind:
        """Start a gesture, in a view with `zoom` screen pixels to a pixel of the image."""
        kind: Kind = "pan"
        self._press = None
        if secondary:
            self.editor.unpin(at, REACH_SCREEN_PIXELS / zoom)
            return kind
        if self.tool in DRAWS and self.editor.latest:
            kind = "draw"
        elif self.tool == DRAG and self.editor.grab(at, REACH_SCREEN_PIXELS / zoom):
            kind = "drag"
        self._press = _Press(kind, at, zoom, [(at.row, at.col)] if kind == "draw" else [])
        return kind

    def move(self, row: float, col: float) -> None:
        """Go on with the gesture."""
        if self._press and self._press.kind == "drag":
            self.editor.drag(row, col)
        elif self._press and self._press.kind == "draw":
            self._press.stroke.append((row, col))

    def release(self, travel: float) -> None:
        """End the gesture, `travel` screen pixels from where it began."""
        press, self._press, editor = self._press, None, self.editor
        editor.release()
        if press and press.kind == "draw":
            editor.draw(DRAWS[self.tool], press.at.frame, press.at.slice, press.stroke)
        elif press and press.kind == "pan" and travel < CLICK_SCREEN_PIXELS:
            # A model without networks takes a click on every slice.
            lost = editor.latest is None and not editor.worker.busy
            waiting = lost or not editor.state.model.networks
            if self.tool == CLICK or waiting:
                self.tool = DRAG
                editor.click(press.at.slice, press.at.row, press.at.col)
