"""The study that the workbench is on, and its layers in the viewer."""

import gc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Image
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QOpenGLWidget

from ..data.model import Model
from ..editor.controller import Editor
from ..editor.worker import Update
from ..errors import EdgeMRFError
from ..io.model_file import load_model
from ..segmentation import Progress
from . import files
from .background import Background
from .canvas import Canvas
from .files import Opened
from .unsaved import UnsavedGuard


class Session(QObject):
    """Connects a viewer to an editor. Every signal arrives on the UI thread.

    `updated` carries the editor's updates, and `moved` follows the sliders.
    """

    updated = Signal(object)
    moved = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        # napari's proxy for plugins wraps each layer anew, so no two would be identical.
        self.viewer = viewer = getattr(viewer, "__wrapped__", viewer)
        self.model: Model = load_model()
        self.canvas: Canvas | None = None
        with warnings.catch_warnings(action="ignore"):  # napari has no public name for its window
            window = viewer.window._qt_window
        self.jobs = Background(self)
        self.guard = UnsavedGuard(window, self.jobs, self._shown_editor)
        self._gl_canvases = window.findChildren(QOpenGLWidget)
        self._framed = False
        self._leave: Callable[[], None] = lambda: None
        self._connections = [
            (viewer.dims.events.point, self._on_move),
            (viewer.layers.events.inserted, self._on_inserted),
            (viewer.layers.events.removing, self._before_removal),
            (viewer.layers.events.removed, self._on_removed),
        ]
        for event, handler in self._connections:
            event.connect(handler)
        # A full collection of napari's heap stops the UI for a fifth of a second, mid-drag.
        gc.freeze()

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
            opened = files.open_path(path, **options)
            for index in range(opened.study.shape[1]):
                opened.study.read_slice(index)  # so that the sliders never wait for a file
            return opened.layer_data()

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
        self.tell(editor.start())

    def detach(self) -> None:
        """Leave the current study. Its unsaved corrections stay in the autosave."""
        if canvas := self.canvas:
            self.canvas = None
            self._leave()
            canvas.close()
            self.jobs.progressed.emit(None)
            self.updated.emit(Update(settled=True))

    def close(self) -> None:
        """Let go of the viewer."""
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
        if update.result or update.error:
            self.canvas.draw(restore=True, moving=not (update.settled or update.error))
        if update.result and not self._framed:
            self._framed = True
            self.canvas.zoom_to_heart()
            self.tell("")
        self.model = editor.state.model
        self.updated.emit(update)

    def _on_move(self) -> None:
        if self.canvas:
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
