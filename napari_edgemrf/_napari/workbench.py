"""The one dock that holds the whole workbench."""

from collections.abc import Callable
from typing import Any

from magicgui import widgets
from napari.layers import Image
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QScrollArea, QTabWidget

from ..editor.scene import scene
from ..editor.worker import Update
from ..mrf import is_compiled
from .correct_panel import CorrectPanel
from .files import KEY
from .panel import Panel, row, show_quietly, text
from .result_panels import ResultsPanel, WhyPanel
from .review_panel import ReviewPanel
from .session import Session
from .study_panel import StudyPanel
from .theta_panel import ThetaPanel

WIDTH = 400


class Workbench(Panel):
    """The headline numbers and their notes, always in view, above the tabs."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(session := Session(napari_viewer))
        session.setParent(self)
        viewer = session.viewer
        self.headline, self.notes, self.caption, self.status = text(), text(), text(), text()
        self.headline.native.setStyleSheet("font-weight: bold")
        self.notes.native.setStyleSheet("color: #e0a020")
        self.bar = widgets.ProgressBar()
        self.running = row(self.bar, self.button("Cancel", session.cancel))
        self.offer = text()
        self.recovery = row(
            self.offer,
            self.button("Restore", lambda: self.editor.recover()),
            self.button("Discard", lambda: self.editor.recover(keep=False)),
        )
        self.study, self.theta = StudyPanel(session), ThetaPanel(session)
        self.correct, self.review = CorrectPanel(session), ReviewPanel(session)
        self.results, self.why = ResultsPanel(session), WhyPanel(session)
        self.tabs = QTabWidget()
        for title, panel in {
            "Study": self.study,
            "Correct": self.correct,
            "θ": self.theta,
            "Results": self.results,
            "Why": self.why,
            "Review": self.review,
        }.items():
            scroller = QScrollArea()
            scroller.setWidgetResizable(True)
            scroller.setWidget(panel)
            self.tabs.addTab(scroller, title)
        rows = self.headline, self.notes, self.caption, self.status, self.running, self.recovery
        self.fill(*rows, stretchy=self.tabs)
        self.setMinimumWidth(WIDTH)

        session.jobs.told.connect(self._tell)
        session.jobs.progressed.connect(self._show_progress)
        session.moved.connect(self._show_caption)
        self.keys: dict[str, Callable[[], object]] = {
            "Control-Z": lambda: self.editor.undo(),
            "Control-Shift-Z": lambda: self.editor.redo(),
            "N": self.correct.next_doubt,
            "J": self.correct.jump,
            "K": self.correct.toggle,
            "Shift-K": lambda: self.correct.toggle(all_frames=True),
            "W": self.study.save,
        }
        for key, action in self.keys.items():
            viewer.bind_key(key, lambda _, a=action: session.jobs.act(a), overwrite=True)
        self._show_progress(None)
        self._tell("")
        self.refresh(Update(settled=True))
        ours = [each for each in viewer.layers if isinstance(each, Image) and KEY in each.metadata]
        if ours:
            session.jobs.act(lambda: session.attach(ours[-1]))

    def show_tab(self, panel: Panel) -> None:
        """Bring one of the tabs to the front."""
        self.tabs.setCurrentWidget(panel.parent().parent())

    def refresh(self, update: Update) -> None:
        editor = self.session.editor
        self.recovery.visible = bool(editor and editor.recoverable)
        show_quietly(self.offer, f"Found {editor and editor.recoverable}.")
        if update.settled or (editor and not editor.latest):
            result = editor and editor.latest
            waiting = "No contours yet." if editor else "Drop a study here, or open one below."
            show_quietly(
                self.headline,
                f"{result.status}: {result.indices().headline()}" if result else waiting,
            )
            show_quietly(self.notes, "\n".join(result.notes) if result else "")
            self.notes.visible = bool(self.notes.value)
        if update.settled or not (editor and editor.worker.dragging):
            self._show_caption()

    def _show_caption(self) -> None:
        canvas, caption = self.session.canvas, ""
        if canvas and (result := canvas.editor.latest):
            frame, index = canvas.place
            shown = scene(result, canvas.editor.edits, index, [frame]).captions[0]
            caption = f"Frame {frame}, slice {index}: {shown}{' (unsaved)' * canvas.editor.unsaved}"
        show_quietly(self.caption, caption)

    def _tell(self, message: str) -> None:
        self.status.value, self.status.visible = message, bool(message)

    def _show_progress(self, progress: tuple[int, int] | None) -> None:
        self.running.visible = progress is not None
        if progress:
            self.bar.max, self.bar.value = progress[1], progress[0]
            if not progress[0] and not is_compiled():
                self._tell("Compiling the solver, which takes about 10 s, once.")

    def event(self, event: Any) -> bool:
        # Closing a dock takes its widget out of it, and sends no close event.
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            for key in self.keys:
                self.session.viewer.bind_key(key, None, overwrite=True)
            self.session.close()
        return bool(super().event(event))
