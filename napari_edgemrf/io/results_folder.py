"""A results folder: a subfolder and a record for each study, and the summary made from them.

Whatever changes a study holds its lock, and writes its record last. The saved work is the truth:
a record that is older than it, as after a kill, is described anew whenever it is read.
"""

from __future__ import annotations

import copy
import getpass
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ..arrays import PathLike
from ..data.lineage import digest_of
from ..data.work import Work, decisions_of, fingerprint, settings_of
from ..errors import ConflictError, EdgeMRFError, one_line, reading, shareable
from ..motion import with_tracks
from . import migrations, revisions, work_file
from .atomic import DRAFTS, locked, write_text, writing
from .exports import DERIVED, FILES, IN_EVERY_FOLDER, WORK, drafting, export_as
from .exports.report import write_report
from .records import Record, Review, Row
from .summary import write_summary

if TYPE_CHECKING:
    from ..result import Result

RECORDS = ".records"


class ResultsFolder:
    """The output of `edgemrf segment`."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().absolute()
        self._records = self.path / RECORDS

    @classmethod
    def existing(cls, path: PathLike) -> ResultsFolder:
        """A folder that already holds results."""
        if not (folder := cls(path))._records.is_dir():
            raise EdgeMRFError(f"{path} is not a results folder written by edgemrf segment.")
        return folder

    @classmethod
    def holding(cls, work: Path, images_digest: str) -> tuple[ResultsFolder, Record] | None:
        """The results folder and the study that a path of saved work is, or was, a part of."""
        place = work.parent.resolve()
        if work.name != WORK or not (folder := cls(place.parent))._records.is_dir():
            return None
        records = folder.stored()
        present = [r for r in records if place.name in (r.folder, r.moving_from)]
        former = [r for r in records if digest_of(place.name) in r.former_folders]
        found = [r for r in present + former if r.images == images_digest] or present
        return (folder, found[0]) if found else None

    # Records

    def stored(self) -> list[Record]:
        """Every record as it was stored."""
        return [self._read(path.stem) for path in sorted(self._records.glob("*.json"))]

    def records(self) -> list[Record]:
        """The record of each study in the summary, true to its saved work. Most doubtful first."""
        found = [self._current(record) for record in self.stored() if record.listed]
        return sorted(
            (record for record in found if record.values),
            key=lambda r: (r.values["status"] == "ok", r.values.get("confidence", -1), r.study),
        )

    def current(self, key: str) -> Record:
        """One study's record, true to its saved work."""
        return self._current(self._read(key))

    def store(self, record: Record) -> None:
        """Keep a record."""
        facts = {"format": migrations.FORMAT, **asdict(record)}
        write_text(self._file(facts.pop("key")), json.dumps(facts))

    def lock(self, name: str) -> AbstractContextManager[None]:
        """A lock on a study's key, or on another part of the folder."""
        return locked(self._records / f"{digest_of(name)}.lock")

    @contextmanager
    def changing(self, key: str) -> Iterator[Record]:
        """A study's record, which nothing else changes meanwhile."""
        with self.lock(key):
            record = self._read(key)
            self._finish_moving(record)
            if not self.work(record).exists():
                record.tuned, record.accepted = False, ""
            yield self._current(record)

    def rename(self, record: Record, folder: str, study: str) -> None:
        """Give a study that is `changing` another name, and a folder that no other has."""
        record.former_folders = [*dict.fromkeys([*record.former_folders, digest_of(record.folder)])]
        record.moving_from, record.folder, record.study = record.folder, folder, study
        record.inputs = ""
        self.store(record)
        self._finish_moving(record)

    def rekey(self, record: Record, key: str) -> None:
        """Give the record of a study that is `changing` another file."""
        self.store(record)
        self._file(record.key).rename(self._file(key))
        record.key = key

    # Outputs

    def work(self, record: Record) -> Path:
        """Where a study's saved work lies."""
        unmoved = record.moving_from and (self.path / record.moving_from).exists()
        return self.path / (record.moving_from if unmoved else record.folder) / WORK

    def saved(self, record: Record) -> Work | None:
        """A study's saved work, if it has any."""
        return work_file.read(self.work(record)) if self.work(record).exists() else None

    def is_published(self, record: Record, formats: Iterable[str]) -> bool:
        """Whether these outputs are there, and are those of the saved work."""
        there = all(self.work(record).with_name(FILES[name]).exists() for name in formats)
        return there and record.stamp == self._stamp(record)

    def publish(self, record: Record, result: Result, formats: Iterable[str]) -> list[Exception]:
        """Write the work of a study that is `changing`, and these and its earlier outputs.

        Gives the error of each output, beyond the usual ones, that could not be written.
        """
        path, result = self.work(record), with_tracks(_named(result, record.study))
        earlier = [name for name in DERIVED if path.with_name(FILES[name]).exists()]
        earlier += record.formats
        if not (result.study and result.study.sources):
            earlier = [name for name in earlier if name != "dicom-seg"]
        formats = [*dict.fromkeys([*IN_EVERY_FOLDER, *formats, *earlier])]
        self.withdraw(record)
        revisions.write(path, result)
        record.describe(result)
        plain = [name for name in IN_EVERY_FOLDER if name != "report"]
        with (
            drafting(result, path.parent, plain),
            writing(path.with_name(FILES["report"])) as draft,
        ):
            write_report(result, draft, record)
        errors = []
        for name in formats[len(IN_EVERY_FOLDER) :]:
            try:
                export_as(result, name, path.with_name(FILES[name]))
            except Exception as error:  # it must not take the study's other outputs with it
                errors.append(error)
                formats.remove(name)
                missing = f"There is no {name} output: {shareable(error)}"
                record.values["message"] = f"{record.values['message']} {missing}".strip()
        record.formats, record.stamp = formats, self._stamp(record)
        self.store(record)
        return errors

    def withdraw(self, record: Record) -> None:
        """Remove all that was derived from the work of a study that is `changing`."""
        folder = self.work(record).parent
        for path in [*(folder / FILES[name] for name in DERIVED), *folder.glob(f"{DRAFTS}*")]:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def retire(self, record: Record) -> None:
        """Leave a study that is `changing` with no outputs, and only such work as is a user's."""
        self.store(record)
        self.withdraw(record)
        with suppress(EdgeMRFError, OSError):  # work that cannot be read may be a user's too
            saved = self.saved(record)
            if saved and not (decisions_of(saved) or record.tuned or record.review == "accepted"):
                self.work(record).unlink()
            self.work(record).parent.rmdir()

    def summarize(self) -> list[Row]:
        """Write the table and the index, and give the table's rows."""
        with self.lock("the summary"):
            return write_summary(self.path, self.records())

    # What users do

    def save(self, record: Record, result: Result, formats: list[str], overwrite: bool) -> Path:
        """Save a user's work, and renew the study's outputs and the summary."""
        try:
            with self.changing(record.key) as now:
                self._save(now, result, formats, overwrite)
                return self.work(now)
        finally:
            self.summarize()

    def review(self, seen: Record, decision: Review, reason: str, result: Result) -> None:
        """Accept or exclude a study whose record was `seen`, saving `result` as its work."""
        if decision == "excluded" and not reason.strip():
            raise EdgeMRFError("Give a reason for excluding the study.")
        try:
            with self.changing(seen.key) as now:
                known = [(seen.review, seen.review_reason), (decision, reason)]
                if now.review and (now.review, now.review_reason) not in known:
                    meanwhile = f"was {now.review} by someone else meanwhile. Open it again."
                    raise ConflictError(now.study, meanwhile)
                now.review, now.review_reason = decision, one_line(reason)
                now.accepted, now.reviewer = fingerprint(result), _login()
                now.reviewed_at = datetime.now().astimezone().isoformat(timespec="seconds")
                self._save(now, result, [], overwrite=False)
                self.store(now)
        finally:
            self.summarize()

    def _save(self, record: Record, result: Result, formats: list[str], overwrite: bool) -> None:
        if not overwrite:
            revisions.protect(self.work(record), result)
        with suppress(EdgeMRFError):
            result = result.with_images()
        with suppress(EdgeMRFError):
            # Work that was made apart, with other settings, is the user's choice of them.
            if not (result.lineage.seen or result.step) and (saved := self.saved(record)):
                ours, theirs = settings_of(result), settings_of(saved)
                adjusted = tuple(name for name in ours if ours[name] != theirs[name])
                result = replace(result, provenance=replace(result.provenance, adjusted=adjusted))
        record.inputs = ""
        if not record.listed:
            revisions.write(self.work(record), result)
            return
        errors = self.publish(record, result, formats)
        if errors and set(formats) - set(record.formats):
            raise errors[0]

    def _file(self, key: str) -> Path:
        return self._records / f"{key}.json"

    def _read(self, key: str) -> Record:
        with reading(self._file(key), "a study's record (delete it to run the study again)"):
            facts = json.loads(self._file(key).read_text("utf-8"))
            known = migrations.record(facts, key, self.path / key / WORK, work_file.read)
            record = Record(key, **known)
            if any(
                Path(name).name != name or name == ".."
                for name in (record.folder, record.moving_from)
            ):
                raise ValueError("its folder lies outside the results")
            return record

    def _current(self, record: Record) -> Record:
        stamp = self._stamp(record)
        if record.values and not record.failed and not stamp:
            record.fail("Its saved work is gone. Run edgemrf segment again.")
        elif stamp not in ("", record.stamp) and not record.failed:
            try:
                record.describe(work_file.read(self.work(record)))
            except EdgeMRFError as error:
                record.fail(shareable(error))
        return record

    def _stamp(self, record: Record) -> str:
        with suppress(OSError):
            status = self.work(record).stat()
            return f"{status.st_size} {status.st_mtime_ns}"
        return ""

    def _finish_moving(self, record: Record) -> None:
        if record.moving_from:
            if (old := self.path / record.moving_from).exists():
                old.rename(self.path / record.folder)
            record.moving_from = ""
            self.store(record)


def _login() -> str:
    with suppress(OSError, KeyError):  # a container's user may have no name
        return getpass.getuser()
    return ""


def _named(result: Result, name: str) -> Result:
    """A result whose study goes by its name in the summary, which may be a pseudonym."""
    if not result.study:
        return result
    study = copy.copy(result.study)
    study.name = name
    return replace(result, study=study, saved_digest=result.images_digest)
