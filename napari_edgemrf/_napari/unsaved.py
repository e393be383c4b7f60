"""Ask before unsaved work is left behind."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QFileDialog, QMessageBox

from ..editor.controller import Editor
from ..io import work_file
from ..io.exports import WORK
from .background import Background


class UnsavedGuard(QObject):
    """Watches the window, and asks for whichever editor `current` gives."""

    def __init__(self, window: Any, jobs: Background, current: Callable[[], Editor | None]) -> None:
        super().__init__(jobs)
        self._window, self._jobs, self._current = window, jobs, current
        self._leaving = False
        window.installEventFilter(self)

    def then(self, go_on: Callable[[], object]) -> None:
        """Go on at once if all is saved, and otherwise once the user has chosen."""
        if not (editor := self._current()) or not editor.unsaved:
            go_on()
            return
        buttons = QMessageBox.StandardButton
        box = QMessageBox(self._window)
        box.setText("This study has unsaved corrections. Save them first?")
        box.setStandardButtons(buttons.Save | buttons.Discard | buttons.Cancel)
        box.button(buttons.Discard).setText("Leave unsaved")
        box.button(buttons.Discard).clicked.connect(lambda: self._jobs.post(go_on))
        box.button(buttons.Save).clicked.connect(
            lambda: self._jobs.post(lambda: self.save(editor, go_on))
        )
        box.finished.connect(box.deleteLater)
        box.open()

    def save(self, editor: Editor, then: Callable[[], object], ask: bool = False) -> None:
        """Save where the work came from, or ask where."""
        path = None if ask else editor.path
        if not path:
            dialog = QFileDialog(self._window, "Save the work", WORK, f"*{work_file.SUFFIX}")
            dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
            dialog.setDefaultSuffix(work_file.SUFFIX)
            if not (path := dialog.exec() and dialog.selectedFiles()[0]):
                return
        self._jobs.run(lambda _: editor.save(path), lambda _: then())

    def release(self) -> None:
        """Stop watching the window."""
        self._window.removeEventFilter(self)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Close:
            return False
        if self._leaving or not (editor := self._current()) or not editor.unsaved:
            self._jobs.forget()  # a study that is still being opened has nowhere to appear
            return False
        event.ignore()
        self.then(self._close)
        return True

    def _close(self) -> None:
        self._leaving = True
        self._window.close()
        self._leaving = False
