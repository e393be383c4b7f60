"""The overview, which lies over napari's canvas until a tile is clicked."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QPointF, QRectF, Qt, QTimer, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QToolTip, QWidget

from ..motion import with_tracks
from ..plots import overview
from ..plots.overview import Badge, Crop, Tile
from ..plots.pictures import COLORS, SHADES
from ..result import Result

HEADER, LABEL, BADGE, GAP = 26, 30, 17, 3
FRAME_MS = 36
CENTERED = Qt.AlignmentFlag.AlignCenter


class Overview(QWidget):
    """Bands of slices from base to apex, each with ED above ES.

    `chosen` gives the tile whose picture was clicked, and `settled` a tile and its badge.
    """

    chosen = Signal(object)
    settled = Signal(object, object)

    def __init__(self, canvas: QWidget) -> None:
        super().__init__(canvas)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.rows: dict[str, list[Tile]] = {}
        self.player = QTimer(self)
        self.player.setTimerType(Qt.TimerType.PreciseTimer)
        self.player.setInterval(FRAME_MS)
        self.player.timeout.connect(self._advance)
        self._result: Result | None = None
        self._crop: Crop | None = None
        self._pictures: dict[tuple[int, int], QImage] = {}
        self._walls: dict[str, Any] = {}
        self._frames: list[int] = []
        self._playing, self.shows_strain = 0, False
        self._arcs: Any = None
        canvas.installEventFilter(self)
        self.setGeometry(canvas.rect())
        self.hide()

    def show_result(self, result: Result | None, is_new_study: bool = False) -> None:
        """Show these contours from now on."""
        if is_new_study or result is None:
            self._crop, self._pictures = None, {}
        self._result, self.rows = result, {}
        if result is None:
            self.hide()
        self.update()

    def toggle_play(self) -> None:
        """Play all slices at once in the upper rows, or stop."""
        if self.player.isActive():
            self.player.stop()
        else:
            self.player.start()
        self.update()

    def places(self) -> Iterator[tuple[str, Tile, QRectF]]:
        """Each tile with its phase and the place of its picture."""
        self._prepare()
        if not (self.rows and self._crop):
            return
        count, aspect = len(next(iter(self.rows.values()))), self._crop.aspect

        def height_in(bands: int) -> float:
            across = (self.width() - LABEL) / math.ceil(count / bands) - GAP
            down = (self.height() - HEADER) / bands - 2 * GAP
            return float(min(across / aspect, down / len(self.rows) - BADGE - GAP))

        bands = max(range(1, count + 1), key=height_in)
        height, columns = height_in(bands), math.ceil(count / bands)
        for line, (phase, tiles) in enumerate(self.rows.items()):
            for place, tile in enumerate(tiles):
                band, column = divmod(place, columns)
                top = (band * len(self.rows) + line) * (height + BADGE + GAP) + 2 * GAP * band
                left = column * (height * aspect + GAP)
                yield phase, tile, QRectF(LABEL + left, HEADER + top, height * aspect, height)

    @staticmethod
    def badge_places(tile: Tile, picture: QRectF) -> Iterator[tuple[Badge, QRectF]]:
        """Each badge with its place, under the picture."""
        width = picture.width() / max(len(tile.badges), 1)
        for place, badge in enumerate(tile.badges):
            yield badge, QRectF(picture.left() + place * width, picture.bottom(), width - 1, BADGE)

    def play_button(self) -> QRectF:
        """The place of the button that plays and pauses."""
        return QRectF(LABEL, 3, 56, HEADER - 7)

    def strain_button(self) -> QRectF:
        """The place of the button that shows strain in place of the contours."""
        return self.play_button().translated(60, 0)

    def paintEvent(self, event: Any) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("black"))
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            font = painter.font()
            font.setPixelSize(10)
            painter.setFont(font)
            self._paint_header(painter)
            for phase, tile, place in self.places():
                plays = self.player.isActive() and phase == next(iter(self.rows))
                if place.left() == LABEL:
                    label = QRectF(0, place.top(), LABEL, place.height())
                    _write(
                        painter, label, str(self._playing) if plays else phase.replace(" ", "\n")
                    )
                self._paint_picture(
                    painter, tile.slice, self._playing if plays else tile.frame, place
                )
                for badge, box in self.badge_places(tile, place):
                    ink = COLORS["doubtful" if badge.doubtful else badge.structure]
                    painter.fillRect(
                        box, QColor(ink if badge.doubtful else "#555" if badge.decided else "#222")
                    )
                    _write(
                        painter,
                        box,
                        f"✓ {badge.text}" if badge.decided else badge.text,
                        "black" if badge.doubtful else ink,
                    )

    def mousePressEvent(self, event: Any) -> None:
        tile, badge = self._under(event.position())
        if tile and badge:
            self.settled.emit(tile, badge)
        elif tile:
            self.chosen.emit(tile)
        elif self.play_button().contains(event.position()):
            self.toggle_play()
        elif self.strain_button().contains(event.position()):
            self.shows_strain, self.rows = not self.shows_strain, {}
            self.update()

    def hideEvent(self, event: Any) -> None:
        self.player.stop()

    def event(self, event: Any) -> bool:
        if event.type() == QEvent.Type.ToolTip:
            tile, badge = self._under(QPointF(event.pos()))
            hint = badge.action if badge else "Go to this image" if tile else ""
            QToolTip.showText(event.globalPos(), hint, self)
            return True
        return bool(super().event(event))

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.setGeometry(watched.rect())
        return False

    def _prepare(self) -> None:
        """Tiles are made when they are first drawn, so that a hidden overview costs nothing."""
        if (result := self._result) and not self.rows:
            self._crop = self._crop or Crop.of(result, result.indices(strain=False))
            self.rows = overview.rows(result, result.indices(strain=False))
            self._frames = overview.frames_of(result, self.rows)
            self._walls = self._crop.walls(result, self._frames)
            if self.shows_strain:
                ed = result.key_frames[0]
                self._arcs = self._crop.strain_arcs(with_tracks(result), ed, self._frames)

    def _picture(self, z: int, frame: int) -> QImage:
        if (z, frame) not in self._pictures:
            assert self._crop and self._result
            frames = self._frames if self.player.isActive() else [frame]
            for t, grey in zip(frames, self._crop.pictures(self._result, z, frames), strict=True):
                rows, cols = grey.shape
                image = QImage(grey.tobytes(), cols, rows, cols, QImage.Format.Format_Grayscale8)
                self._pictures[z, t] = image.convertToFormat(QImage.Format.Format_RGB32)
        return self._pictures[z, frame]

    def _paint_header(self, painter: QPainter) -> None:
        painter.fillRect(box := self.play_button(), QColor("#444"))
        _write(painter, box, "Pause" if self.player.isActive() else "Play")
        painter.fillRect(box := self.strain_button(), QColor("#444"))
        _write(painter, box, "Contours" if self.shows_strain else "Strain")
        words = [(f"━ {title}", COLORS[name]) for name, title in overview.KEY.items()]
        if self.shows_strain:
            words = [(f"■ {strain}", color) for color, strain in overview.strain_key()]
        for word, color in [*words, ("Click a label to decide", "#bbb")]:
            width = painter.fontMetrics().horizontalAdvance(word) + 12
            _write(painter, box := QRectF(box.right(), box.top(), width, box.height()), word, color)

    def _paint_picture(self, painter: QPainter, z: int, frame: int, place: QRectF) -> None:
        assert self._result
        if (frame, z) in self._result.acquisition.missing:
            painter.fillRect(place, QColor("#333"))
            _write(painter, place, "no image")
        else:
            painter.drawImage(place, self._picture(z, frame))
        painter.setClipRect(place)
        at = z, self._frames.index(frame)
        if self.shows_strain and self._arcs:
            corners = _corners(self._arcs[0][at], place)
            for start, end, shade in zip(
                corners, corners[1:] + corners[:1], self._arcs[1][at], strict=False
            ):
                painter.setPen(QPen(QColor(SHADES[shade]), place.width() / 40))
                painter.drawLine(start, end)
        else:
            for name, walls in reversed(self._walls.items()):
                painter.setPen(QPen(QColor(COLORS[name]), 1))
                painter.drawPolygon(QPolygonF(_corners(walls[at], place)))
        painter.setClipping(False)
        painter.fillRect(corner := QRectF(place.left(), place.top(), 18, 14), QColor(0, 0, 0, 150))
        _write(painter, corner, str(z))

    def _under(self, point: QPointF) -> tuple[Tile | None, Badge | None]:
        for _, tile, place in self.places():
            badges = (badge for badge, box in self.badge_places(tile, place) if box.contains(point))
            if (badge := next(badges, None)) or place.contains(point):
                return tile, badge
        return None, None

    def _advance(self) -> None:
        if self._result:
            count = min(self._result.acquisition.shape[0], overview.MAX_FRAMES)
            self._playing = (self._playing + 1) % count
            self.update()


def _write(painter: QPainter, box: QRectF, words: str, color: str = "white") -> None:
    painter.setPen(QColor(color))
    painter.drawText(box, CENTERED, words)


def _corners(points: Any, place: QRectF) -> list[QPointF]:
    placed = points * (place.width(), place.height()) + np.array([place.left(), place.top()])
    return [QPointF(*point) for point in placed.tolist()] if np.isfinite(points[0, 0]) else []
