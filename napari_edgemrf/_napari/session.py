"""The study that the workbench is on, and its layers in the viewer."""

import gc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from napari.layers import Image
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QOpenGLWidget

from ..data.model import Model
from ..editor.controller import Editor
from ..editor.tools import settle
from ..editor.worker import Update
from ..errors import EdgeMRFError
from ..io.model_file import load_model
from ..plots.overview import Badge, Tile
from ..segmentation import Progress
from . import files
from .background import Background
from .canvas import Canvas
from .files import Opened
from .overview import Overview
from .unsaved import UnsavedGuard


class Session(QObject):
    """Connects a viewer to an editor. Every signal arrives on the UI thread.

    `updated` carries the editor's updates, and `moved` follows the sliders.
    """

    updated = Signal(object)
    moved = Signal()

    _open: ClassVar[dict[int, "Session"]] = {}

    @classmethod
    def join(cls, viewer: Any) -> tuple["Session", object]:
        """The one session of a viewer, and a ticket to `leave` it with. It ends with the last."""
        # napari's proxy for plugins wraps each layer anew, so no two would be identical.
        viewer = getattr(viewer, "__wrapped__", viewer)
        session = cls._open.get(id(viewer)) or cls._open.setdefault(id(viewer), cls(viewer))
        session._tickets.add(ticket := object())
        return session, ticket

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = viewer
        self._tickets: set[object] = set()
        self.model: Model = load_model()
        self.canvas: Canvas | None = None
        with warnings.catch_warnings(action="ignore"):  # napari has no public name for its window
            window, canvas = viewer.window._qt_window, viewer.window._qt_viewer.canvas.native
        self.setParent(window)
        window.destroyed.connect(partial(self._open.pop, id(viewer), None))
        self.overview = Overview(canvas)
        self.overview.chosen.connect(self._go_to_tile)
        self.overview.settled.connect(self._settle)
        self.jobs = Background(self)
        self.overview.destroyed.connect(self.jobs.forget)  # a script may close without asking
        self.guard = UnsavedGuard(window, self.jobs, self._shown_editor)
        self._gl_canvases = window.findChildren(QOpenGLWidget)
        self._framed, self._place = False, (0, 0)
        self._leave: Callable[[], None] = lambda: None
        self._connections = [
            (viewer.dims.events.point, self._on_move),
            (viewer.dims.events.ndisplay, self._hide_overview),
            (viewer.layers.events.inserted, self._on_inserted),
            (viewer.layers.events.removing, self._before_removal),
            (viewer.layers.events.removed, self._on_removed),
        ]
        for event, handler in self._connections:
            event.connect(handler)
        # A full collection of napari's heap stops the UI for a fifth of a second, mid-drag.
        gc.freeze()
        ours = [
            each for each in viewer.layers if isinstance(each, Image) and files.KEY in each.metadata
        ]
        if ours:
            self.jobs.act(partial(self.attach, ours[-1]))

    @property
    def editor(self) -> Editor | None:
        """The editor of the current study, if there is one."""
        return self.canvas.editor if self.canvas else None

    def need(self) -> Canvas:
        """The canvas, for an action that cannot do without a study."""
        if self.canvas is None:
            raise EdgeMRFError("Open a study first: drop its folder or file on the window.")
        return self.canvas

    def tell(self, message: str) -> None:
        """Show a line in the dock."""
        self.jobs.told.emit(message)

    def cancel(self) -> None:
        """Stop whatever is running."""
        self.jobs.forget()
        if self.editor:
            self.editor.worker.cancel()
        self.jobs.progressed.emit(None)
        self.tell("Cancelled.")

    def open(self, path: Path, **options: Any) -> None:
        """Open a study or saved work, asking for the series or the images if need be."""

        def load(_: Progress) -> files.LayerData:
            return files.open_path(path, **options).decoded().layer_data()

        def show(layer: files.LayerData) -> None:
            self.guard.then(partial(self.show, layer))

        def ask(error: Exception) -> None:
            if more := files.answer(error):
                self.open(path, **options | more)

        self.jobs.forget()
        self.jobs.run(load, show, ask)

    def show(self, layer: files.LayerData) -> None:
        """Put a study in place of the current one."""
        if canvas := self.canvas:
            self.detach()
            if canvas.image in self.viewer.layers:
                self.viewer.layers.remove(canvas.image)
        self.attach(self.viewer.add_image(layer[0], **layer[1]))

    def move_to(self, image: Any) -> None:
        """Go on to an image layer, once the user has said what to do with any unsaved work."""
        if not (self.canvas and self.canvas.image is image):
            self.guard.then(partial(self.attach, image))

    def attach(self, image: Any) -> None:
        """Work on an image layer, and segment it unless that is done or needs a click."""
        opened: Opened = files.opened_in(image)
        self.detach()
        editor = opened.editor = opened.editor or Editor(opened.source, self.model, opened.path)
        self.canvas, self._framed = Canvas(self.viewer, image, editor, self.jobs.complain), False
        self._leave = editor.subscribe(
            lambda u: self.jobs.post(partial(self._on_update, editor, u))
        )
        self.canvas.go_to(0, editor.study.shape[1] // 2)
        self._on_update(editor, Update(editor.state, editor.latest, settled=True))
        editor.start()

    def detach(self) -> None:
        """Leave the current study. Its unsaved corrections stay in the autosave."""
        if canvas := self.canvas:
            self.canvas = None
            self._leave()
            canvas.close()
            self.overview.show_result(None)
            self.jobs.progressed.emit(None)
            self.updated.emit(Update(settled=True))

    def toggle_overview(self) -> None:
        """Show all slices, or the one image again."""
        self.overview.setVisible(bool(self.need().editor.latest) and not self.overview.isVisible())

    def leave(self, ticket: object) -> None:
        """Note that a dock has closed."""
        self._tickets.discard(ticket)
        if not self._tickets and self._open.get(id(self.viewer)) is self:
            self.close()

    def close(self) -> None:
        """Let go of the viewer."""
        del self._open[id(self.viewer)]
        self.overview.deleteLater()
        self.jobs.forget()
        self.detach()
        self.guard.release()
        for event, handler in self._connections:
            event.disconnect(handler)
        gc.unfreeze()

    def _shown_editor(self) -> Editor | None:
        return self.editor if self.canvas and self.canvas.image in self.viewer.layers else None

    def _on_update(self, editor: Editor, update: Update) -> None:
        if not (self.canvas and editor is self._shown_editor()):
            return
        if update.progress:
            self.jobs.progressed.emit(update.progress if editor.worker.busy else None)
            return
        if update.error or update.settled:
            self.jobs.progressed.emit(None)
        if update.error:
            self.jobs.complain(update.error)
        if update.result or update.error or not editor.latest:
            self.canvas.draw(restore=True, moving=not (update.settled or update.error))
            self.canvas.stack.follow(editor.latest if update.settled else None)
        if update.settled or not editor.latest:
            self.overview.show_result(editor.latest, is_new_study=not self._framed)
            self.overview.repaint()  # before the panels, which take longer
        if update.result and not self._framed:
            self._framed = True
            self.canvas.zoom_to_heart()
            self.overview.setVisible(
                editor.study.shape[1] > 1 and bool(editor.state.model.networks)
            )
        self.model = editor.state.model
        self.updated.emit(update)

    def _hide_overview(self) -> None:
        self.overview.hide()

    def _go_to_tile(self, tile: Tile) -> None:
        self.need().go_to(tile.frame, tile.slice)
        self.overview.hide()

    def _settle(self, tile: Tile, badge: Badge) -> None:
        decision = tile.frame, tile.slice, badge.structure, badge.counted_next
        self.jobs.act(lambda: settle(self.need().editor, *decision))

    def _on_move(self) -> None:
        if self.canvas:
            if self._place != (place := self.canvas.place):
                self._place = place
                self.overview.hide()
            self.canvas.editor.look_at(self.canvas.place[1])
            self.canvas.draw()
            self.moved.emit()

    def _on_inserted(self, event: Any) -> None:
        layer = event.value
        if isinstance(layer, Image) and files.KEY in layer.metadata:
            # Once napari has finished adding it.
            self.jobs.post(lambda: self.move_to(layer) if layer in self.viewer.layers else None)

    def _before_removal(self) -> None:
        # napari 0.10 flushes its queued GL commands as it removes a layer, into whichever context
        # is current. Once another widget has painted that is Qt's own, and the next draw crashes.
        for canvas in self._gl_canvases:
            canvas.makeCurrent()

    def _on_removed(self, event: Any) -> None:
        if self.canvas and event.value is self.canvas.image:
            canvas = self.canvas
            self._leave()
            self.jobs.post(lambda: self.detach() if canvas is self.canvas else None)
