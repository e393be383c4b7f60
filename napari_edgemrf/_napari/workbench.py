"""The one dock that holds the whole workbench."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QScrollArea, QTabWidget

from ..editor.scene import KEY, scene
from ..editor.worker import Update
from ..plots.pictures import COLORS
from .correct_panel import CorrectPanel
from .docks import Dock
from .long_axis_panel import LongAxisPanel
from .panel import Panel, row, show_quietly, text
from .result_panels import ResultsPanel, WhyPanel
from .review_panel import ReviewPanel
from .study_panel import StudyPanel
from .theta_panel import ThetaPanel

WIDTH = 400


class Workbench(Dock):
    """The headline numbers above the tabs. What comes and goes lies below, so nothing moves."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        session = self.session
        self.notes, self.caption, self.offer = text(), text(), text()
        self.notes.native.setStyleSheet("border-left: 3px solid #d08a00; padding-left: 4px")
        self.caption.native.setStyleSheet("font-size: 8pt")
        for label, lines in [(self.headline, 3), (self.caption, 2)]:
            label.native.setFixedHeight(lines * (label.native.fontMetrics().lineSpacing() + 2))
        key = text(" ".join(f'<font color="{COLORS[k]}">●</font>&nbsp;{v}' for k, v in KEY.items()))
        key.native.setTextFormat(Qt.TextFormat.RichText)
        key.native.setStyleSheet("font-size: 8pt")
        self.recovery = row(
            self.offer,
            self.button("Restore", lambda: self.editor.recover()),
            self.button("Discard", lambda: self.editor.recover(keep=False)),
        )
        self.study, self.theta = StudyPanel(session), ThetaPanel(session)
        self.correct, self.review = CorrectPanel(session), ReviewPanel(session)
        self.results, self.why = ResultsPanel(session), WhyPanel(session)
        self.long_axis = LongAxisPanel(session)
        self.tabs = QTabWidget()
        for title, panel in {
            "Study": self.study,
            "Correct": self.correct,
            "Valve": self.long_axis,
            "θ": self.theta,
            "Results": self.results,
            "Why": self.why,
            "Review": self.review,
        }.items():
            scroller = QScrollArea()
            scroller.setWidgetResizable(True)
            scroller.setWidget(panel)
            self.tabs.addTab(scroller, title)
        overview = self.button("Overview", session.toggle_overview, "All slices at once. Key: O")
        overview.max_width = 80
        above = self.headline, row(self.caption, overview)
        self.fill(*above, self.notes, self.status, self.running, self.recovery, key)
        self.layout().insertWidget(len(above), self.tabs, 1)
        self.layout().takeAt(self.layout().count() - 1)
        self.setMinimumWidth(WIDTH)

        session.moved.connect(self._show_caption)
        self.keys: dict[str, Callable[[], object]] = {
            "Control-Z": lambda: self.editor.undo(),
            "Control-Shift-Z": lambda: self.editor.redo(),
            "N": self.correct.next_doubt,
            "J": self.correct.jump,
            "K": self.correct.toggle,
            "Shift-K": lambda: self.correct.toggle(all_frames=True),
            "O": session.toggle_overview,
            "W": self.study.save,
        }
        for name, action in self.keys.items():
            session.viewer.bind_key(name, lambda _, a=action: session.jobs.act(a), overwrite=True)
        self._tell("")
        if editor := session.editor:
            session.updated.emit(Update(editor.state, editor.latest, settled=True))
        self.refresh(Update(settled=True))

    def show_tab(self, panel: Panel) -> None:
        """Bring one of the tabs to the front."""
        self.tabs.setCurrentWidget(panel.parent().parent())

    def refresh(self, update: Update) -> None:
        super().refresh(update)
        editor = self.session.editor
        self.recovery.visible = bool(editor and editor.recoverable)
        show_quietly(self.offer, f"Found {editor and editor.recoverable}.")
        if update.settled or (editor and not editor.latest):
            result = editor and editor.latest
            show_quietly(self.notes, "\n".join(result.notes) if result else "")
            self.notes.visible = bool(self.notes.value)
        if update.settled or not (editor and editor.worker.dragging):
            self._show_caption()

    def closed(self) -> None:
        for name in self.keys:
            self.session.viewer.bind_key(name, None, overwrite=True)
        super().closed()

    def _show_caption(self) -> None:
        canvas, caption = self.session.canvas, ""
        if canvas and (result := canvas.editor.latest):
            frame, index = canvas.place
            shown = scene(result, canvas.editor.edits, index, [frame]).captions[0]
            unsaved = " (unsaved)" if canvas.editor.unsaved else ""
            caption = f"Frame {frame}, slice {index}: {shown}{unsaved}"
        show_quietly(self.caption, caption)
