"""The Study tab: open, run and save."""

from contextlib import suppress
from typing import Any

from magicgui import widgets
from napari.layers import Image

from ..cohort.listing import enclosing_study
from ..editor.worker import Update
from ..errors import EdgeMRFError
from ..io.exports import FILES, USUAL
from ..result import export
from .panel import Panel, row, show_quietly, text
from .session import Session


class LayerChooser:
    """A list of the viewer's images, which follows the one being worked on."""

    def __init__(self, session: Session) -> None:
        self._session, self.box = session, widgets.ComboBox(choices=lambda _: _images(session))
        self._image: object = None
        session.viewer.layers.events.inserted.connect(self.box.reset_choices)
        session.viewer.layers.events.removed.connect(self.box.reset_choices)
        session.updated.connect(self._follow)

    def segment(self) -> None:
        """Segment the chosen image."""
        if self.box.value is not None:
            self._session.move_to(self.box.value)
        self._session.need().editor.start()

    def _follow(self, _: Update) -> None:
        if (canvas := self._session.canvas) and canvas.image is not self._image:
            self._image = canvas.image
            with suppress(RuntimeError, ValueError):  # the dock, or the layer, has gone
                self.box.reset_choices()
                show_quietly(self.box, canvas.image)


def _images(session: Session) -> list[tuple[str, Any]]:
    return [(each.name, each) for each in session.viewer.layers if isinstance(each, Image)]


class StudyPanel(Panel):
    """Which images, what is known of them, and where the results go."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.layers = LayerChooser(session)
        self.facts = text()
        self.spacing = [widgets.FloatSpinBox(max=100, step=0.001) for _ in range(3)]
        self.body = [widgets.FloatSpinBox(max=700, step=0.1) for _ in range(2)]
        self.papillary = widgets.CheckBox(text="Count papillary muscles as mass")
        self.papillary.changed.connect(lambda: session.jobs.act(self._count_papillary))
        self.extras = [widgets.CheckBox(text=name) for name in FILES if name not in USUAL]
        self.fill(
            row(
                self.button("Open folder…", self._open_folder),
                self.button("Open file…", self._open_file),
            ),
            row(
                self.layers.box,
                self.button("Segment", self.layers.segment, "Your corrections are kept"),
            ),
            self.facts,
            text("Spacing in mm (slice, row, column); 0 is unknown"),
            row(*self.spacing),
            row("Height (cm)", self.body[0], "Weight (kg)", self.body[1]),
            self.button("Apply these values", self._apply),
            self.papillary,
            row(
                self.button("Save", self.save, "Key: W"),
                self.button("Save as…", lambda: self.save(ask=True)),
            ),
            text("Export writes the work, labels, indices and report, and also:"),
            row(*self.extras[:4]),
            row(*self.extras[4:]),
            row(
                self.button("Export…", self._export), self.button("Add Labels layer", self._labels)
            ),
        )
        self._study: object = None

    def refresh(self, update: Update) -> None:
        canvas = self.session.canvas
        study = canvas and canvas.editor.study
        show_quietly(self.papillary, bool(canvas and canvas.editor.papillary == "mass"))
        if study is not self._study:
            self._study, self.facts.value = study, repr(study)[6:-1] if study else ""
            if canvas and study:
                for box, value in zip(self.spacing + self.body, self._known(), strict=True):
                    box.value = value

    def save(self, ask: bool = False) -> None:
        """Save where the work came from, or ask where."""
        self.session.guard.save(self.editor, lambda: self.session.tell("Saved."), ask)

    def _known(self) -> list[float]:
        known = self.editor.study.acquisition
        return [*(known.spacing or (0, 0, 0)), known.height_cm or 0, known.weight_kg or 0]

    def _open_folder(self) -> None:
        if path := self.ask_path("Open a DICOM or ACDC folder"):
            self.session.open(path)

    def _open_file(self) -> None:
        if path := self.ask_path("Open a study or saved work", "All files (*)"):
            self.session.open(enclosing_study(path))

    def _apply(self) -> None:
        # A box shows a rounded value, which must not replace the exact one.
        *spacing, height, weight = (
            known if abs(box.value - known) < box.step else box.value
            for box, known in zip(self.spacing + self.body, self._known(), strict=True)
        )
        if any(spacing) and not all(spacing):
            raise EdgeMRFError("Give all three spacings.")
        known: Any = spacing if all(spacing) else None
        self.editor.set_facts(known, height or None, weight or None)

    def _count_papillary(self) -> None:
        self.editor.set_papillary("mass" if self.papillary.value else "cavity")

    def _export(self) -> None:
        editor = self.editor
        if folder := self.ask_path("Export into a folder"):
            formats = [*USUAL, *(box.text for box in self.extras if box.value)]
            self.session.jobs.run(
                lambda _: export(editor.result, folder, formats),
                lambda _: self.session.tell(f"Exported to {folder}."),
            )

    def _labels(self) -> None:
        canvas = self.session.need()
        self.session.overview.hide()
        self.session.jobs.run(lambda _: canvas.editor.result.labels(), canvas.add_labels)
