"""The Review tab: go through a results folder, most doubtful first."""

from pathlib import Path

from magicgui import widgets

from ..editor.worker import Update
from ..errors import EdgeMRFError
from ..io.records import Record, Review
from ..io.results_folder import ResultsFolder
from .panel import Panel, row, show_quietly, text
from .session import Session


class ReviewPanel(Panel):
    """Accepting or excluding a study saves its corrections and renews the summary."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.folder: ResultsFolder | None = None
        self.records: list[Record] = []
        self.progress = text("Open the folder that edgemrf segment wrote.")
        self.study = widgets.ComboBox(choices=self._choices)
        self.study.native.activated.connect(
            lambda at: session.jobs.act(lambda: self._show(self.records[at]))
        )
        self.reason = widgets.LineEdit()
        self.reason.native.setPlaceholderText("Reason for excluding")
        self.fill(
            self.button("Open results folder…", self._ask_folder),
            self.progress,
            self.study,
            row(
                self.button("Accept", lambda: self._decide("accepted")),
                self.button("Next study", self.next_study),
            ),
            row(self.reason, self.button("Exclude", lambda: self._decide("excluded"))),
        )

    def open_folder(self, path: Path) -> None:
        """List a folder's studies, and open the most doubtful that is not yet reviewed."""
        self.folder = ResultsFolder.existing(path)
        self.records = [record for record in self.folder.records() if not record.failed]
        self._list()
        self.next_study()

    def next_study(self) -> None:
        """Open the next study that is neither accepted nor excluded."""
        current = self._current()
        start = self.records.index(current) + 1 if current else 0
        waiting = [r for r in self.records[start:] + self.records[:start] if not r.review]
        if waiting:
            self._show(waiting[0])
        else:
            self.session.tell("No study is waiting for review.")

    def refresh(self, update: Update) -> None:
        if update.settled and (record := self._current()):
            show_quietly(self.study, self.records.index(record))

    def _choices(self, _: object = None) -> list[tuple[str, int]]:
        return [
            (f"{r.study}: {r.review or r.values['status']}, {r.values['confidence']:.2f}", place)
            for place, r in enumerate(self.records)
        ]

    def _list(self) -> None:
        self.study.reset_choices()
        done = sum(bool(record.review) for record in self.records)
        self.progress.value = f"{done} of {len(self.records)} reviewed, most doubtful first."

    def _current(self) -> Record | None:
        """Found from the open file, so that a decision can never land on another study."""
        path = self.session.editor and self.session.editor.path
        if not (
            path and self.folder and path.parent.parent.resolve() == self.folder.path.resolve()
        ):
            return None
        return next((r for r in self.records if r.folder == path.parent.name), None)

    def _ask_folder(self) -> None:
        if path := self.ask_path("Open a results folder"):
            self.open_folder(path)

    def _show(self, record: Record) -> None:
        assert self.folder
        # Another reviewer, or another run, may have changed it since the folder was opened.
        vars(record).update(vars(self.folder.current(record.key)))
        self.reason.value = record.review_reason
        self._list()
        self.session.open(self.folder.work(record), name=record.study)

    def _decide(self, decision: Review) -> None:
        folder, record, editor, reason = (
            self.folder,
            self._current(),
            self.editor,
            self.reason.value,
        )
        if not (folder and record):
            raise EdgeMRFError("Open a study from a results folder first.")

        def decide(_: object) -> None:
            folder.review(record, decision, reason if decision == "excluded" else "", editor.result)
            vars(record).update(vars(folder.current(record.key)))

        def go_on(_: object) -> None:
            self._list()
            self.next_study()

        self.session.jobs.run(decide, go_on)
