"""The Correct tab: the mouse's tool, base and apex, ED and ES."""

from magicgui import widgets

from ..editor.tools import COUNTABLE, DRAG, TOOLS, countable_for
from ..editor.worker import Update
from .panel import Panel, row, show_quietly, text
from .session import Session


class CorrectPanel(Panel):
    """Each action applies to the visible slice."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tool = widgets.ComboBox(choices=list(TOOLS))
        self.tool.changed.connect(self._choose_tool)
        self.hint = text(TOOLS[DRAG])
        self.structure = widgets.ComboBox(choices=list(COUNTABLE))
        self.scope = widgets.ComboBox(choices=["this frame", "all frames", "the frames"])
        self.first, self.last = widgets.SpinBox(max=1999), widgets.SpinBox(max=1999)
        for box in (self.first, self.last):
            box.changed.connect(lambda: setattr(self.scope, "value", "the frames"))
        self.fill(
            row("Mouse", self.tool),
            self.hint,
            self.button("Next doubtful contour", self.next_doubt, "Key: N"),
            row(
                self.button("Undo", lambda: self.editor.undo(), "Ctrl+Z"),
                self.button("Redo", lambda: self.editor.redo(), "Ctrl+Shift+Z"),
                self.button(
                    "Clear pins here", lambda: self.editor.clear_pins(*session.need().place)
                ),
            ),
            row("Base and apex of", self.structure, "on"),
            row(self.scope, self.first, "to", self.last),
            row(
                self.button("Count slice", lambda: self._include(True), "Key: K, on this frame"),
                self.button("Leave out", lambda: self._include(False), "Shift+K: all frames"),
                self.button("Automatic", lambda: self._include(None), "Let the model decide"),
            ),
            text("End-diastole and end-systole"),
            row(
                self.button(
                    "ED is here", lambda: self.editor.edit(ed_frame=session.need().place[0])
                ),
                self.button(
                    "ES is here", lambda: self.editor.edit(es_frame=session.need().place[0])
                ),
                self.button(
                    "Find ED and ES", lambda: self.editor.edit(ed_frame=None, es_frame=None)
                ),
            ),
            text(
                "Keys: O overview, N next doubt, J jump to ED or ES, K count or leave out, W save."
            ),
        )

    def refresh(self, update: Update) -> None:
        if (canvas := self.session.canvas) and self.tool.value != canvas.pointer.tool:
            self.tool.value = canvas.pointer.tool

    def next_doubt(self) -> None:
        """Go to the doubtful image with the most ejection fraction at stake."""
        if not self.editor.latest:
            return
        if doubt := self.editor.next_doubt():
            self.session.overview.hide()
            self.session.need().go_to(doubt.frame, doubt.slice)
            self.structure.value = countable_for(doubt.structure)
        self.session.tell(str(doubt or "Nothing is doubtful."))

    def jump(self) -> None:
        """Go to ED, or from there to ES."""
        if result := self.editor.latest:
            (frame, index), keys = self.session.need().place, result.key_frames
            self.session.need().go_to(keys[-1] if frame == keys[0] else keys[0], index)

    def toggle(self, all_frames: bool = False) -> None:
        """Leave the visible slice out, or count it."""
        self.editor.toggle(*self.session.need().place, all_frames, COUNTABLE[self.structure.value])

    def _choose_tool(self, tool: str) -> None:
        show_quietly(self.hint, TOOLS[tool])
        if self.session.canvas:
            self.session.canvas.pointer.tool = tool
            if tool != DRAG:
                self.session.overview.hide()

    def _include(self, counted: bool | None) -> None:
        (frame, index), count = self.session.need().place, self.editor.study.shape[0]
        spans = {"this frame": (frame, frame), "all frames": (0, count - 1)}
        first, last = spans.get(self.scope.value, (self.first.value, self.last.value))
        # A range may run past the end of the beat, as from 18 to 3.
        frames = (
            range(first, last + 1) if first <= last else [*range(first, count), *range(last + 1)]
        )
        self.editor.include(frames, index, counted, COUNTABLE[self.structure.value])
