"""Going through a results folder, most doubtful first."""

from pathlib import Path

from ..arrays import PathLike
from ..errors import EdgeMRFError
from ..io.records import Record, Review
from ..io.results_folder import ResultsFolder
from .controller import Editor


class ReviewQueue:
    """A folder's studies. A decision is about the study whose file an editor has open."""

    def __init__(self, path: PathLike) -> None:
        self.folder = ResultsFolder.existing(path)
        self.records = [record for record in self.folder.records() if not record.failed]

    @property
    def progress(self) -> str:
        """How far the review has come."""
        done = sum(bool(record.review) for record in self.records)
        return f"{done} of {len(self.records)} reviewed, most doubtful first."

    def titles(self) -> list[str]:
        """A line for each study."""
        return [f"{r.study}: {r.review or r.values['status']}" for r in self.records]

    def place_of(self, editor: Editor | None) -> int | None:
        """Which study an editor has open."""
        path = editor and editor.path
        if not path or path.parent.parent.resolve() != self.folder.path.resolve():
            return None
        return next((i for i, r in enumerate(self.records) if r.folder == path.parent.name), None)

    def next_after(self, editor: Editor | None) -> int | None:
        """The next study that is neither accepted nor excluded."""
        place, count = self.place_of(editor), len(self.records)
        onward = (((-1 if place is None else place) + step) % count for step in range(1, count + 1))
        return next((other for other in onward if not self.records[other].review), None)

    def work(self, place: int) -> tuple[Path, Record]:
        """A study's saved work and its record, as they are now that it is being opened."""
        record = self.records[place] = self.folder.current(self.records[place].key)
        return self.folder.work(record), record

    def decide(self, editor: Editor, decision: Review, reason: str) -> None:
        """Accept or exclude the study, which saves its work and renews the summary."""
        if (place := self.place_of(editor)) is None:
            raise EdgeMRFError("Open a study from the results folder first.")
        reason = reason if decision == "excluded" else ""
        self.folder.review(self.records[place], decision, reason, editor.result)
        self.work(place)
