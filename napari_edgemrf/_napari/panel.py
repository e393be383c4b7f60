"""What the workbench's tabs have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui import widgets
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QWidget

from ..editor.controller import Editor
from ..editor.worker import Update
from .session import Session


class Panel(QWidget):
    """A tab of magicgui widgets that follows a session."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.buttons: dict[str, Any] = {}
        session.updated.connect(self.refresh)

    @property
    def editor(self) -> Editor:
        """The current study's editor; an error for the user if there is none."""
        return self.session.need().editor

    def refresh(self, update: Update) -> None:
        """Bring the widgets up to date."""

    def fill(self, *rows: Any, stretchy: Any = None) -> None:
        """Lay out magicgui widgets from the top, and a Qt widget in the space that is left."""
        self.container = widgets.Container(widgets=rows, labels=False)
        self.container.margins = (4, 6, 4, 2)
        layout = self.container.native.layout()
        layout.setSpacing(4)
        layout.addWidget(stretchy, 1) if stretchy else layout.addStretch()
        self.setLayout(layout)

    def button(self, text: str, action: Callable[[], object], tip: str = "") -> Any:
        """A button whose refusals become notifications."""
        button = self.buttons[text] = widgets.PushButton(text=text, tooltip=tip)
        button.changed.connect(lambda: self.session.jobs.act(action))
        return button

    def ask_path(self, title: str, pattern: str = "", save_as: str = "") -> Path | None:
        """A file to open, a file to save if `save_as` suggests a name, or else a folder."""
        if save_as:
            dialog = QFileDialog(self, title, save_as, pattern)
            dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
            dialog.setDefaultSuffix(Path(save_as).suffix)
            name = dialog.selectedFiles()[0] if dialog.exec() else ""
        elif pattern:
            name = QFileDialog.getOpenFileName(self, title, "", pattern)[0]
        else:
            name = QFileDialog.getExistingDirectory(self, title)
        return Path(name) if name else None


def row(*members: Any) -> Any:
    """Widgets side by side; a string becomes a label."""
    members = tuple(widgets.Label(value=m) if isinstance(m, str) else m for m in members)
    container = widgets.Container(widgets=members, layout="horizontal", labels=False)
    container.margins = (0, 0, 0, 0)
    return container


def text(value: str = "") -> Any:
    """A label that wraps, and shows what it is given as plain text."""
    label = widgets.Label(value=value)
    label.native.setWordWrap(True)
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setSizePolicy(QWidget().sizePolicy())
    return label


def show_quietly(widget: Any, value: object) -> None:
    """Set a widget to what the editor already has, without telling the editor."""
    if widget.value != value:
        with widget.changed.blocked():
            widget.value = value
