"""The Valve tab: each long-axis view in step with the short axis, and its landmarks to drag."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from magicgui import widgets
from qtpy.QtCore import QPointF, QRectF, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPen
from qtpy.QtWidgets import QSizePolicy, QWidget

from ..data.edits import LANDMARKS
from ..editor.controller import Editor
from ..editor.long_axis import ViewScene
from ..editor.tools import REACH_SCREEN_PIXELS
from ..editor.worker import Update
from ..plots.pictures import COLORS
from .panel import Panel, row, show_quietly, text
from .session import Session

NO_VIEWS = "Long-axis cines of the exam appear here, once a model has found the base and the apex."
_SCENES = ThreadPoolExecutor(1, "edgemrf-long-axis")


class Picture(QWidget):
    """One view. `dropped` gives the landmark that was dragged, and its new (x, y)."""

    dropped = Signal(str, float, float)

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumSize(240, 240)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.scene: ViewScene | None = None
        self.place = 0, 0
        self._held: int | None = None
        self._moved: Any = None

    @property
    def side(self) -> int:
        """Of the picture, in screen pixels."""
        return int(min(self.width(), self.height()))

    def show_scene(self, scene: ViewScene | None, place: tuple[int, int]) -> None:
        """Show a view with the short axis at a (frame, slice)."""
        if self._held is None:
            self._moved = None
        self.scene, self.place = scene, place
        self.update()

    def paintEvent(self, event: Any) -> None:
        if not (scene := self.scene):
            return
        (frame, index), side = self.place, self.side
        grey = scene.pictures[frame]
        image = QImage(grey.data, *grey.shape, len(grey), QImage.Format.Format_Grayscale8)
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.setClipRect(box := QRectF(0, 0, side, side))
            painter.drawImage(box, image)
            for z, ends in enumerate(scene.cuts):
                painter.setOpacity(0.9 if z == index else 0.3)
                painter.setPen(QColor(COLORS["cut"]))
                if points := _points(ends, side):
                    painter.drawLine(*points)
            painter.setOpacity(1)
            for name, crossed in scene.crossings.items():
                painter.setPen(QPen(QColor(COLORS[name]), 4))
                painter.drawPoints(_points(crossed[frame], side))
            if len(scene.landmarks):
                marks = _points(
                    scene.landmarks[frame] if self._moved is None else self._moved, side
                )
                painter.setPen(QPen(QColor(COLORS["pin"]), 1.5))
                if scene.confirmed:
                    painter.drawLine(*marks[:2])
                for which, mark in zip(LANDMARKS, marks, strict=True):
                    is_placed = (frame, which) in scene.placed
                    painter.setBrush(QColor(COLORS["pin"] if is_placed else "transparent"))
                    painter.drawEllipse(mark, 4.5, 4.5)

    def mousePressEvent(self, event: Any) -> None:
        if self.scene and len(self.scene.landmarks):
            marks = self.scene.landmarks[self.place[0]]
            apart = np.linalg.norm(marks - self._across(event), axis=1) * self.side
            self._held = int(apart.argmin()) if apart.min() <= REACH_SCREEN_PIXELS else None

    def mouseMoveEvent(self, event: Any) -> None:
        if self.scene and self._held is not None:
            self._moved = self.scene.landmarks[self.place[0]].copy()
            self._moved[self._held] = self._across(event)
            self.update()

    def mouseReleaseEvent(self, event: Any) -> None:
        held, self._held = self._held, None
        if held is not None and self._moved is not None:
            self.dropped.emit(LANDMARKS[held], *self._moved[held].tolist())

    def _across(self, event: Any) -> Any:
        return np.clip(np.array([event.position().x(), event.position().y()]) / self.side, 0, 1)


class LongAxisPanel(Panel):
    """Scenes are made off the UI thread, and only while the tab is in view."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._scenes: dict[str, ViewScene] = {}
        self._shown: Editor | None = None
        self.picture, self.hint = Picture(), text(NO_VIEWS)
        self.view = widgets.ComboBox(choices=lambda _: self._choices())
        self.confirmed = widgets.CheckBox(text="These hinges decide the base")
        self.view.changed.connect(self._draw)
        self.confirmed.changed.connect(lambda on: session.jobs.act(partial(self._confirm, on)))
        self.picture.dropped.connect(lambda *to: session.jobs.act(partial(self._place, *to)))
        session.moved.connect(self._draw)
        reset = self.button("Reset points", partial(self._confirm, None))
        self.hint.native.setStyleSheet("font-size: 8pt")
        self.controls = row(self.confirmed, reset)
        self.fill(self.view, self.controls, self.hint, stretchy=self.picture)

    def refresh(self, update: Update) -> None:
        editor = self.session.editor
        if editor is not self._shown:
            self._show(editor, [])
        if editor and editor.latest and self.isVisible() and (update.settled or update.error):
            made = _SCENES.submit(editor.long_axis.scenes, editor.latest, editor.edits)
            made.add_done_callback(partial(self._made, editor))

    def showEvent(self, event: Any) -> None:
        self.refresh(Update(settled=True))

    def _made(self, editor: Editor, made: Future[list[ViewScene]]) -> None:
        self.session.jobs.post(
            lambda: self._show(editor, made.result()) if editor is self.session.editor else None
        )

    def _show(self, editor: Editor | None, scenes: list[ViewScene]) -> None:
        self._shown, self._scenes = editor, {scene.name: scene for scene in scenes}
        chosen = self.view.value
        with self.view.changed.blocked():
            self.view.reset_choices()
            if chosen in self._scenes:
                self.view.value = chosen
        self._draw()

    def _choices(self) -> list[tuple[str, str]]:
        return [
            (f"{each.title} ✓" if each.confirmed else each.title, name)
            for name, each in self._scenes.items()
        ]

    def _draw(self) -> None:
        canvas, scene = self.session.canvas, self._scenes.get(self.view.value)
        self.picture.show_scene(scene, canvas.place if canvas else (0, 0))
        self.controls.enabled = bool(scene and len(scene.landmarks))
        show_quietly(self.confirmed, bool(scene and scene.confirmed))
        show_quietly(self.hint, scene.hint if scene else NO_VIEWS)

    def _confirm(self, confirmed: bool | None) -> None:
        self.editor.confirm_landmarks(self.view.value, confirmed)

    def _place(self, which: Any, x: float, y: float) -> None:
        name, frame = self.view.value, self.picture.place[0]
        self.editor.place_landmark(name, which, frame, *self.editor.long_axis.pixel_at(name, x, y))


def _points(across: Any, side: int) -> list[QPointF]:
    return [QPointF(x, y) for x, y in (side * across).reshape(-1, 2).tolist() if np.isfinite(x)]
