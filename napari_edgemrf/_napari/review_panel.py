"""The Review tab: go through a results folder, most doubtful first."""

from pathlib import Path

from magicgui import widgets

from ..editor.review import ReviewQueue
from ..editor.worker import Update
from ..errors import EdgeMRFError
from ..io.records import Review
from .panel import Panel, row, text
from .session import Session


class ReviewPanel(Panel):
    """Accepting or excluding a study saves its corrections and renews the summary."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.queue: ReviewQueue | None = None
        self.progress = text("Open the folder that edgemrf segment wrote.")
        self.study = widgets.ComboBox(choices=self._choices, nullable=True)
        self.study.native.activated.connect(lambda _: session.jobs.act(self._show_chosen))
        self.reason = widgets.LineEdit()
        self.reason.native.setPlaceholderText("Reason for excluding")
        self.fill(
            self.button("Open results folder…", self._ask_folder),
            self.progress,
            self.study,
            row(
                self.button("Accept", lambda: self._decide("accepted"), "Saves, and goes on"),
                self.button("Next study", self.next_study),
            ),
            row(self.reason, self.button("Exclude", lambda: self._decide("excluded"))),
        )
        self._place: int | None = None

    def open_folder(self, path: Path) -> None:
        """List a folder's studies, and open the most doubtful that is not yet reviewed."""
        self.queue, self._place = ReviewQueue(path), None
        self.next_study()

    def next_study(self) -> None:
        """Open the next study that is neither accepted nor excluded."""
        if self.queue and (place := self.queue.next_after(self.session.editor)) is not None:
            self._show(place)
        else:
            self._list()
            self.session.tell("No study is waiting for review.")

    def refresh(self, update: Update) -> None:
        if self.queue and self._place != self.queue.place_of(self.session.editor):
            self._place = self.queue.place_of(self.session.editor)
            place = self._place
            self.reason.value = "" if place is None else self.queue.records[place].review_reason
            self._list()

    def _choices(self, _: object = None) -> list[tuple[str, int]]:
        return [(title, at) for at, title in enumerate(self.queue.titles() if self.queue else [])]

    def _list(self) -> None:
        """The list names the study on screen, and not one that is still being opened."""
        if self.queue:
            self.study.reset_choices()
            self.study.value = self._place
            self.progress.value = self.queue.progress

    def _ask_folder(self) -> None:
        if path := self.ask_path("Open a results folder"):
            self.open_folder(path)

    def _show_chosen(self) -> None:
        if self.study.value is None:
            self._list()
        else:
            self._show(self.study.value)

    def _show(self, place: int) -> None:
        assert self.queue
        path, record = self.queue.work(place)
        self._list()
        self.session.open(path, name=record.study)

    def _decide(self, decision: Review) -> None:
        queue, editor, reason = self.queue, self.editor, self.reason.value
        if not queue:
            raise EdgeMRFError("Open a results folder first.")
        self.session.jobs.run(
            lambda _: queue.decide(editor, decision, reason), lambda _: self.next_study()
        )
