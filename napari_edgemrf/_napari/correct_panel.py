"""The Correct tab: the mouse's tool, base and apex, ED and ES."""

from magicgui import widgets

from ..editor.worker import Update
from .canvas import TOOLS
from .panel import Panel, row, show_quietly, text
from .session import Session


class CorrectPanel(Panel):
    """Each action applies to the visible slice."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tool = widgets.RadioButtons(
            choices=list(TOOLS), value="Drag", orientation="horizontal"
        )
        self.tool.changed.connect(self._choose_tool)
        self.hint = text(TOOLS["Drag"])
        self.scope = widgets.ComboBox(choices=["this frame", "all frames", "the frames"])
        self.first, self.last = widgets.SpinBox(max=1999), widgets.SpinBox(max=1999)
        for box in (self.first, self.last):
            box.changed.connect(lambda: setattr(self.scope, "value", "the frames"))
        self.fill(
            self.tool,
            self.hint,
            self.button("Next doubtful contour", self.next_doubt, "Key: N"),
            row(
                self.button("Undo", lambda: self.editor.undo(), "Ctrl+Z"),
                self.button("Redo", lambda: self.editor.redo(), "Ctrl+Shift+Z"),
                self.button(
                    "Clear pins here", lambda: self.editor.clear_pins(*session.need().place)
                ),
            ),
            text("Base and apex: add or drop this slice on"),
            row(self.scope, self.first, "to", self.last),
            row(
                self.button(
                    "Add contour", lambda: self._include(True), "Key: K toggles this frame"
                ),
                self.button("Drop contour", lambda: self._include(False), "Shift+K: all frames"),
            ),
            text("End-diastole and end-systole"),
            row(
                self.button(
                    "ED is here", lambda: self.editor.edit(ed_frame=session.need().place[0])
                ),
                self.button(
                    "ES is here", lambda: self.editor.edit(es_frame=session.need().place[0])
                ),
                self.button("Automatic", lambda: self.editor.edit(ed_frame=None, es_frame=None)),
            ),
            text("Keys: N next doubtful, J jump between ED and ES, K keep or drop, W save."),
        )
        self._clicks: object = ()

    def refresh(self, update: Update) -> None:
        if canvas := self.session.canvas:
            if self.tool.value == "Click cavity" and canvas.editor.edits.clicks != self._clicks:
                show_quietly(self.tool, "Drag")
            self._clicks = canvas.editor.edits.clicks
            self._choose_tool(self.tool.value)

    def next_doubt(self) -> None:
        """Go to the doubtful image with the most ejection fraction at stake."""
        if doubt := self.editor.next_doubt():
            self.session.need().go_to(doubt.frame, doubt.slice)
        self.session.told.emit(str(doubt or "Nothing is doubtful."))

    def jump(self) -> None:
        """Go to ED, or from there to ES."""
        if result := self.editor.latest:
            (frame, index), keys = self.session.need().place, result.key_frames
            self.session.need().go_to(keys[-1] if frame == keys[0] else keys[0], index)

    def toggle(self, all_frames: bool = False) -> None:
        """Drop the visible contour, or add it."""
        self.editor.toggle(*self.session.need().place, all_frames)

    def _choose_tool(self, tool: str) -> None:
        show_quietly(self.hint, TOOLS[tool])
        if self.session.canvas:
            self.session.canvas.tool = tool

    def _include(self, counted: bool) -> None:
        (frame, index), count = self.session.need().place, self.editor.study.shape[0]
        spans = {"this frame": (frame, frame), "all frames": (0, count - 1)}
        first, last = spans.get(self.scope.value, (self.first.value, self.last.value))
        # A range may run past the end of the beat, as from 18 to 3.
        frames = (
            range(first, last + 1) if first <= last else [*range(first, count), *range(last + 1)]
        )
        self.editor.include(frames, index, counted)
