"""A results folder: a subfolder and a record for each study, and the summary made from them."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from ..analysis.indices import LABELS
from ..arrays import PathLike
from ..cohort.listing import Entry
from ..errors import EdgeMRFError, one_line, reading
from ..result import Result
from .atomic import write_text
from .exports import FORMATS, USUAL, WORK, export
from .exports.report import template

COLUMNS = (
    *("study", "status", "message", *LABELS, "notes", "confidence"),
    *("model", "version", "edited", "review", "review_reason", "folder"),
)
Row = dict[str, Any]


@dataclass
class Record:
    """What is known of one study's run. The three digests say whether it must run again.

    Attributes
    ----------
    source, inputs, work : digests of the study's path, of its files with the settings, and of
        the saved work as it was when the other outputs were written
    corrected : whether a user has changed the saved work
    """

    folder: str
    study: str
    source: str
    inputs: str = ""
    work: str = ""
    corrected: bool = False
    review: str = ""
    review_reason: str = ""
    values: Row = field(default_factory=dict)

    def row(self) -> Row:
        """The study's line of the summary. An excluded study keeps no numbers there."""
        row = {**self.values, **{key: getattr(self, key) for key in COLUMNS if hasattr(self, key)}}
        if self.review == "excluded":
            row |= dict.fromkeys(LABELS) | {"message": f"Excluded: {self.review_reason}"}
            row["status"] = "failed" if row["status"] == "failed" else "check"
        return row


def digest_of(*parts: object) -> str:
    """A short hash of anything that prints the same each time."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


class ResultsFolder:
    """The output of `edgemrf segment`."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()
        self._records = self.path / ".records"

    @classmethod
    def existing(cls, path: PathLike) -> "ResultsFolder":
        """A folder that already holds results."""
        if not (folder := cls(path))._records.is_dir():
            raise EdgeMRFError(f"{path} is not a results folder written by edgemrf segment.")
        return folder

    def work(self, record: Record) -> Path:
        """Where a study's saved work lies."""
        return self.path / record.folder / WORK

    def work_digest(self, record: Record) -> str:
        """The digest of a study's saved work as it is now; empty if there is none."""
        path = self.work(record)
        with reading(path, "saved work"):
            return hashlib.sha256(path.read_bytes()).hexdigest()[:24] if path.exists() else ""

    def records(self) -> list[Record]:
        """Every study's record, most doubtful first."""
        found = []
        for path in sorted(self._records.glob("*.json")):
            with reading(path, "a study's record (delete it to run the study again)"):
                found.append(Record(**json.loads(path.read_text("utf-8")) | {"folder": path.stem}))
        return sorted(
            found, key=lambda r: (r.values["status"] == "ok", r.values.get("confidence", -1))
        )

    def store(self, record: Record) -> None:
        """Keep a record, which marks its study as done."""
        write_text(self._records / f"{record.folder}.json", json.dumps(asdict(record)))

    def assign(self, entries: Iterable[Entry]) -> list[Record]:
        """Each entry's record: the one from an earlier run, or a new one with a free name."""
        earlier = self.records()
        known = {record.source: record for record in earlier}
        taken = {record.folder.casefold() for record in earlier} | {"summary.csv", "index.html"}
        names = {record.study for record in earlier}
        records: dict[str, Record] = {}
        for entry in entries:
            source = digest_of(entry.path.resolve(), entry.name, entry.series)
            if source not in known:
                name = one_line(entry.name)
                stem = re.sub(r"[^\w .()+=-]", "_", name).strip(". ")[:60] or "study"
                copy, ending = 1, ""
                while (stem + ending).casefold() in taken or name + ending in names:
                    copy += 1
                    ending = f"-{copy}"
                known[source] = Record(stem + ending, name + ending, source)
                taken.add(known[source].folder.casefold())
                names.add(known[source].study)
            if source in records:
                raise EdgeMRFError(f"{entry.name} is listed twice, in different ways.")
            records[source] = known[source]
        return list(records.values())

    def publish(self, record: Record, result: Result, formats: Iterable[str] = USUAL) -> None:
        """Write a study's outputs, renewing any that an earlier run asked for, then its record."""
        folder = self.path / record.folder
        present = [name for name, (file, _) in FORMATS.items() if (folder / file).exists()]
        export(result, folder, [*formats, *present], overwrite=True)
        work = self.work_digest(record)
        if work != record.work and record.review == "accepted":
            record.review = ""
        record.work = work
        record.values = {
            "status": result.status,
            "message": " ".join(result.reasons),
            **result.indices().scalars(),
            "notes": " ".join(result.notes),
            "confidence": result.overall_confidence,
            "model": result.provenance.model,
            "version": result.provenance.version,
            "edited": record.corrected or bool(result.edits),
        }
        self.store(record)

    def review(
        self,
        record: Record,
        decision: Literal["accepted", "excluded"],
        reason: str = "",
        result: Result | None = None,
    ) -> None:
        """Accept or exclude a study, saving `result` as its work, and renew the summary."""
        if decision == "excluded" and not reason.strip():
            raise EdgeMRFError("Give a reason for excluding the study.")
        if result is not None:
            record.corrected |= bool(result.edits) or self.work_digest(record) != record.work
            self.publish(record, result)
        record.review, record.review_reason = decision, one_line(reason)
        self.store(record)
        self.summarize()

    def summarize(self) -> list[Row]:
        """Write `summary.csv` in order of name and `index.html` in order of doubt."""
        with FileLock(self._records / "summary.lock"):
            rows = [record.row() for record in self.records()]
            table = io.StringIO()
            writer = csv.writer(table)
            writer.writerow(COLUMNS)
            by_name = sorted(rows, key=lambda row: row["study"])
            writer.writerows([_cell(row.get(key)) for key in COLUMNS] for row in by_name)
            write_text(self.path / "summary.csv", table.getvalue())
            write_text(self.path / "index.html", template("index.html").render(rows=rows))
        return by_name


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return round(value, 3) if isinstance(value, float) else value
