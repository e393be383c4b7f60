"""A matplotlib figure that is drawn off the UI thread, as one draw can take a tenth of a second."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter
from qtpy.QtWidgets import QSizePolicy, QWidget

_PAINTER = ThreadPoolExecutor(1, "edgemrf-figure")


class FigureView(QWidget):
    """Shows the newest figure asked for. `clicked` gives the x under the mouse on its axes."""

    clicked = Signal(float)
    _finished = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumHeight(150)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.picture: Any = None
        self.transform: Any = None
        self._draw: Callable[[Any], object] | None = None
        self._cursor_x: float | None = None
        self._request = 0
        self._finished.connect(self._show)

    def plot(self, draw: Callable[[Any], object]) -> None:
        """Have `draw` called with a new figure, once this view is visible."""
        self._draw = draw
        if self.isVisible():
            self._request += 1
            ink = self.palette().color(self.foregroundRole()).name()
            size = self.width(), self.height(), self.devicePixelRatioF()
            _PAINTER.submit(self._render, draw, self._request, ink, *size)

    def mark(self, x: float | None) -> None:
        """Draw an upright line at `x`, without drawing the figure again."""
        self._cursor_x = x
        self.update()

    def _render(
        self, draw: Any, request: int, ink: str, width: int, height: int, ratio: float
    ) -> None:
        from matplotlib import rc_context
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        if request != self._request:
            return
        inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
        style: Any = dict.fromkeys(inked, ink) | {"axes.facecolor": "none", "font.size": 8}
        with rc_context(style):
            figure = Figure((width / 96, height / 96), 96 * ratio, facecolor="none", layout="tight")
            canvas = FigureCanvasAgg(figure)
            draw(figure)
            canvas.draw()
        with suppress(RuntimeError):  # the dock has closed
            self._finished.emit((np.array(canvas.buffer_rgba()), figure.axes[0].transData.frozen()))

    def _show(self, drawn: tuple[Any, Any]) -> None:
        pixels, self.transform = drawn
        height, width = pixels.shape[:2]
        self.picture = QImage(pixels.data, width, height, QImage.Format.Format_RGBA8888).copy()
        self.update()

    def paintEvent(self, event: Any) -> None:
        if self.picture is not None:
            painter = QPainter(self)
            painter.drawImage(self.rect(), self.picture)
            if self._cursor_x is not None:
                x = round(
                    self.transform.transform((self._cursor_x, 0))[0] / self.devicePixelRatioF()
                )
                painter.setPen(QColor(Qt.GlobalColor.gray))
                painter.drawLine(x, 26, x, self.height() - 42)
            painter.end()

    def mousePressEvent(self, event: Any) -> None:
        if self.transform is not None:
            x = event.position().x() * self.devicePixelRatioF()
            self.clicked.emit(self.transform.inverted().transform((x, 0))[0])

    def resizeEvent(self, event: Any) -> None:
        if self._draw:
            self.plot(self._draw)

    showEvent = resizeEvent
