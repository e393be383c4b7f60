"""Drive the napari workbench with real Qt events. The tests and the screenshots use this too."""

import time
import warnings

from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        QApplication.processEvents()
        time.sleep(0.0005)


def pause(seconds):
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() > end)


class Desktop:
    """A viewer's window at 1366 × 768, with the workbench open."""

    def __init__(self, viewer):
        self.viewer = viewer
        self.dock, self.bench = viewer.window.add_plugin_dock_widget("napari-edgemrf", "Workbench")
        self.session = self.bench.session
        with warnings.catch_warnings(action="ignore"):
            self.window, self.canvas = viewer.window._qt_window, viewer.window._qt_viewer.canvas
        self.window.setGeometry(0, 0, 1366, 740)
        pause(0.1)

    def settle(self):
        """Wait for the contours on screen to be final, and give the result."""
        wait_until(lambda: self.session.editor and not self.bench.running.visible)
        wait_until(lambda: self.session.editor.latest and not self.session.editor.worker.busy)
        pause(0.05)
        return self.session.editor.result

    def drawn(self):
        """The endocardium that is drawn over the image."""
        return self.viewer.layers["contours in view"].data[0][:-1]

    def click_overview(self, phase, z, structure=None):
        """Click a tile's picture, or its badge for a ventricle."""
        overview = self.session.overview
        tile, box = next((t, b) for p, t, b in overview.places() if (p, t.slice) == (phase, z))
        badges = {badge.structure: at for badge, at in overview.badge_places(tile, box)}
        at = badges.get(structure, box).center().toPoint()
        QTest.mouseClick(overview, Qt.MouseButton.LeftButton, pos=at)

    def mouse(self, kind, point, button=Qt.MouseButton.LeftButton):
        """Send a "press", "move" or "release" at a (row, col) of the image."""
        camera, native = self.viewer.scene.camera, self.canvas.native
        world = point * self.session.canvas.image.scale[-2:]
        down, right = (world - camera.center[-2:]) * camera.zoom
        at = QPointF(native.width() / 2 + right, native.height() / 2 + down)
        nothing = Qt.MouseButton.NoButton
        kind, changed, held = {
            "press": (QEvent.Type.MouseButtonPress, button, button),
            "move": (QEvent.Type.MouseMove, nothing, button),
            "release": (QEvent.Type.MouseButtonRelease, button, nothing),
        }[kind]
        event = QMouseEvent(
            kind, at, native.mapToGlobal(at), changed, held, Qt.KeyboardModifier.NoModifier
        )
        QApplication.sendEvent(native, event)

    def stroke(self, points, button=Qt.MouseButton.LeftButton):
        """Press on the first point, move through the rest, and release."""
        moves = [("move", point) for point in points[1:]]
        for kind, point in [("press", points[0]), *moves, ("release", points[-1])]:
            self.mouse(kind, point, button)
            pause(0.03)
