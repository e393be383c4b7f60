"""The plugin's docks. Those of one viewer share one session."""

from typing import Any

from magicgui import widgets
from qtpy.QtCore import QEvent

from ..editor.tools import CLICK, DRAG
from ..editor.worker import Update
from ..mrf import is_compiled
from .panel import Panel, row, show_quietly, text
from .session import Session
from .study_panel import LayerChooser
from .theta_panel import ThetaPanel


class Dock(Panel):
    """A panel that is a dock by itself, with a line for messages and one for progress."""

    def __init__(self, napari_viewer: Any) -> None:
        session, ticket = Session.join(napari_viewer)
        super().__init__(session)
        self._ticket = ticket
        self.headline, self.status, self.bar = text(), text(), widgets.ProgressBar()
        self.headline.native.setStyleSheet("font-weight: bold")
        self.running = row(self.bar, self.button("Cancel", session.cancel))
        self.running.visible = False
        self._told_in: object = None
        session.jobs.told.connect(self._tell)
        session.jobs.progressed.connect(self._show_progress)

    def refresh(self, update: Update) -> None:
        editor = self.session.editor
        if update.settled or (editor and not editor.latest):
            waiting = (
                (editor.hint or "No contours yet.") if editor else "Drop a study on the window."
            )
            result = editor and editor.latest
            show_quietly(
                self.headline,
                f"{result.status}: {result.indices(strain=False).headline()}"
                if result
                else waiting,
            )
        # A message is about the state in which it was given.
        if self._told_in != (editor and editor.state):
            self._tell("")

    def closed(self) -> None:
        """Let go of the session."""
        self.session.leave(self._ticket)

    def event(self, event: Any) -> bool:
        # Closing a dock takes its widget out of it, and sends no close event.
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.closed()
        return bool(super().event(event))

    def _tell(self, message: str) -> None:
        self._told_in = self.session.editor and self.session.editor.state
        show_quietly(self.status, message)
        self.status.visible = bool(message)

    def _show_progress(self, progress: tuple[int, int] | None) -> None:
        self.running.visible = progress is not None
        if progress:
            self.bar.max, self.bar.value = progress[1], progress[0]
            self.bar.native.setFormat("%p%" if is_compiled() else "Compiling, about 10 s, once")


class CenterDock(Dock):
    """Say where the ventricle is."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.fill(
            text("The default model finds the ventricle itself. Your click overrules it."),
            self.button("Click in the cavity…", self._arm),
            self.button("Forget my clicks and centres", self._forget),
            self.status,
        )

    def _arm(self) -> None:
        self.session.need().pointer.tool = CLICK
        self.session.overview.hide()
        self.session.tell("Now click inside the left ventricle.")

    def _forget(self) -> None:
        self.session.need().pointer.tool = DRAG
        self.editor.edit(clicks=(), centers=())


class ThetaDock(Dock):
    """The model and its weights."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.theta = ThetaPanel(self.session)
        self.fill(self.status, stretchy=self.theta)


class InferenceDock(Dock):
    """Segment a layer, and see its numbers."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.layers = LayerChooser(self.session)
        segment = self.button("Segment", self.layers.segment, "Your corrections are kept")
        self.fill(row(self.layers.box, segment), self.headline, self.status, self.running)
        self.refresh(Update(settled=True))
