"""The one place where slow work leaves the UI thread."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from napari.qt.threading import create_worker
from napari.utils.notifications import show_error
from qtpy.QtCore import QObject, Qt, Signal

from ..errors import EdgeMRFError, one_line
from ..segmentation import Progress


class _Cancelled(Exception):
    pass


class Background(QObject):
    """Runs jobs on napari's threads. Every signal arrives on the UI thread.

    `told` is a line for the user, and `progressed` is (done, total), or None when nothing runs.
    """

    told = Signal(str)
    progressed = Signal(object)
    _called = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._epoch = 0
        self._called.connect(self.act, Qt.ConnectionType.QueuedConnection)

    def act(self, action: Callable[[], object]) -> None:
        """Run something that the user asked for, and show what is wrong if it is refused."""
        try:
            action()
        except EdgeMRFError as error:
            self.complain(error)

    def complain(self, error: Exception) -> None:
        """Show an error as a notification, and in the dock if that is still open."""
        show_error(one_line(error))
        with suppress(RuntimeError):
            self.told.emit(one_line(error))

    def post(self, call: Callable[[], object]) -> None:
        """From any thread, have the UI thread `act`."""
        with suppress(RuntimeError):  # the window has closed
            self._called.emit(call)

    def run(
        self,
        job: Callable[[Progress], Any],
        then: Callable[[Any], object] = lambda _: None,
        otherwise: Callable[[Exception], object] | None = None,
    ) -> None:
        """Run `job`, and give its answer or its error to the UI thread.

        After `forget`, the answer is dropped, but an error is still shown.
        """
        epoch = self._epoch

        def progress(done: int, total: int) -> None:
            if epoch != self._epoch:
                raise _Cancelled
            self.post(partial(self.progressed.emit, (done, total)))

        def attempt() -> tuple[Any, Exception | None]:
            # napari's worker would swallow a RuntimeError.
            try:
                return job(progress), None
            except Exception as error:
                return None, error

        def finish(outcome: tuple[Any, Exception | None]) -> None:
            (answer, error), wanted = outcome, epoch == self._epoch
            with suppress(RuntimeError):
                self.progressed.emit(None)
            if error is None and wanted:
                self.act(partial(then, answer))
            elif error and not isinstance(error, _Cancelled):
                self.act(partial(otherwise if otherwise and wanted else self.complain, error))

        self.progressed.emit((0, 0))
        create_worker(attempt, _connect={"returned": finish}, _start_thread=True)

    def forget(self) -> None:
        """Want no answer from the jobs that are running, and stop those that report progress."""
        self._epoch += 1
