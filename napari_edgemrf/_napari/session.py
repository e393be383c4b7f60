"""The study that the workbench is on, and the one place where slow work leaves the UI thread."""

import gc
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Image
from napari.utils.notifications import show_error
from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtWidgets import QOpenGLWidget

from ..data.model import Model
from ..editor.controller import Editor
from ..editor.worker import Update
from ..errors import EdgeMRFError, one_line
from ..io.model_file import load_model
from ..segmentation import Progress
from . import files
from .canvas import Canvas
from .files import Opened


class _Cancelled(Exception):
    pass


class Session(QObject):
    """Connects a viewer to an editor. Every signal arrives on the UI thread.

    `updated` carries the editor's updates, `moved` follows the sliders, `told` is a line for the
    user and `progressed` is (done, total), or None when nothing is running.
    """

    updated = Signal(object)
    moved = Signal()
    told = Signal(str)
    progressed = Signal(object)
    _called = Signal(object)

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        # napari's proxy for plugins wraps each layer anew, so no two would be identical.
        self.viewer = viewer = getattr(viewer, "__wrapped__", viewer)
        self.model: Model = load_model()
        self.canvas: Canvas | None = None
        with warnings.catch_warnings(action="ignore"):  # napari has no public name for its window
            self._gl_canvases = viewer.window._qt_window.findChildren(QOpenGLWidget)
        self._epoch = 0
        self._framed = False
        self._leave: Callable[[], None] = lambda: None
        self._called.connect(self._call, Qt.ConnectionType.QueuedConnection)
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

    def act(self, action: Callable[[], object]) -> None:
        """Run something that the user asked for, and show what is wrong if it is refused."""
        try:
            action()
        except EdgeMRFError as error:
            self.complain(error)

    def complain(self, error: Exception) -> None:
        """Show an error as a notification and in the dock."""
        self.told.emit(one_line(error))
        show_error(one_line(error))

    def in_background(
        self,
        job: Callable[[Progress], Any],
        then: Callable[[Any], object] = lambda _: None,
        otherwise: Callable[[Exception], object] | None = None,
    ) -> None:
        """Run `job` on a thread, then give its answer or its error to the UI thread."""
        epoch = self._epoch

        def progress(done: int, total: int) -> None:
            if epoch != self._epoch:
                raise _Cancelled
            self._post(partial(self.progressed.emit, (done, total)))

        def finish(outcome: Callable[[], object]) -> None:
            self.progressed.emit(None)
            if epoch == self._epoch:
                outcome()

        def work() -> None:
            try:
                outcome = partial(then, job(progress))
            except Exception as error:
                outcome = partial(otherwise or self.complain, error)
            self._post(partial(finish, outcome))

        self.progressed.emit((0, 0))
        threading.Thread(target=work, name="edgemrf-job").start()

    def cancel(self) -> None:
        """Stop whatever is running."""
        self._epoch += 1
        if self.editor:
            self.editor.solver.cancel()
        self.progressed.emit(None)
        self.told.emit("Cancelled.")

    def open(self, path: Path, then: Callable[[], object] = lambda: None, **options: Any) -> None:
        """Open a study or saved work, asking for the series or the images if need be."""

        def load(_: Progress) -> files.LayerData:
            opened = files.open_path(path, **options)
            for index in range(opened.study.shape[1]):
                opened.study.read_slice(index)  # so that the sliders never wait for a file
            return opened.layer_data()

        def show(layer: files.LayerData) -> None:
            self.show(layer)
            then()

        def ask(error: Exception) -> None:
            if more := files.answer(error):
                self.open(path, then, **options | more)

        self._epoch += 1
        self.in_background(load, show, ask)

    def show(self, layer: files.LayerData) -> None:
        """Put a study in place of the current one."""
        if canvas := self.canvas:
            self.detach()
            if canvas.image in self.viewer.layers:
                self.viewer.layers.remove(canvas.image)
        self.attach(self.viewer.add_image(layer[0], **layer[1]))

    def attach(self, image: Any) -> None:
        """Work on an image layer, and segment it unless that is done or needs a click."""
        if self.canvas and self.canvas.image is image:
            return
        opened: Opened = files.opened_in(image)
        self.detach()
        editor = opened.editor = opened.editor or Editor(opened.source, self.model, opened.path)
        self.canvas, self._framed = Canvas(self.viewer, image, editor, self.complain), False
        self._leave = editor.subscribe(lambda u: self._post(partial(self._on_update, editor, u)))
        self.canvas.go_to(0, editor.study.shape[1] // 2)
        self._on_update(editor, Update(editor.state, editor.latest, settled=True))
        if editor.latest or editor.state.model.networks:
            editor.run()
        else:
            self.told.emit("Click once inside the left ventricle.")

    def detach(self) -> None:
        """Leave the current study. Its unsaved corrections stay in the autosave."""
        if canvas := self.canvas:
            self.canvas = None
            self._leave()
            canvas.close()
            self.progressed.emit(None)
            self.updated.emit(Update(settled=True))

    def close(self) -> None:
        """Let go of the viewer."""
        self._epoch += 1
        self.detach()
        for event, handler in self._connections:
            event.disconnect(handler)
        gc.unfreeze()

    def _post(self, call: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # the window has closed
            self._called.emit(call)

    def _call(self, call: Callable[[], object]) -> None:
        self.act(call)

    def _on_update(self, editor: Editor, update: Update) -> None:
        if not (self.canvas and editor is self.editor and self.canvas.image in self.viewer.layers):
            return
        if update.progress:
            self.progressed.emit(update.progress if editor.solver.busy else None)
            return
        if update.error or update.settled:
            self.progressed.emit(None)
        if update.error:
            self.complain(update.error)
        if update.result or update.error:
            self.canvas.draw(restore=True, moving=not (update.settled or update.error))
        if update.result and not self._framed:
            self._framed = True
            self.canvas.zoom_to_heart()
            self.told.emit("")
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
            self._post(lambda: self.attach(layer) if layer in self.viewer.layers else None)

    def _before_removal(self) -> None:
        # napari 0.10 flushes its queued GL commands as it removes a layer, into whichever context
        # is current. Once another widget has painted that is Qt's own, and the next draw crashes.
        for canvas in self._gl_canvases:
            canvas.makeCurrent()

    def _on_removed(self, event: Any) -> None:
        if self.canvas and event.value is self.canvas.image:
            canvas = self.canvas
            self._leave()
            self._post(lambda: self.detach() if canvas is self.canvas else None)
