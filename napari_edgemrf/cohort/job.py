"""All that is done for one study of a cohort. It may run twice, or on another machine."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..data.edits import Edits
from ..data.model import Model
from ..data.study import Study
from ..errors import EdgeMRFError, one_line
from ..io.atomic import DRAFTS
from ..io.exports import FORMATS
from ..io.model_file import load_model
from ..io.readers import open_study
from ..io.results_folder import Record, ResultsFolder, digest_of
from ..result import Result, load
from ..segmentation import Progress, segment
from ..segmentation.pipeline import VERSION
from .listing import Entry


@dataclass(frozen=True)
class Settings:
    """What every study of a run shares. A shipped model travels as its name."""

    model: Model | str
    theta: dict[str, float]
    edits: Edits
    spacing: tuple[float, ...] | None
    formats: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    """One study, and where its results go."""

    entry: Entry
    record: Record
    settings: Settings
    folder: ResultsFolder

    def inputs(self) -> str:
        """A digest of the settings and of the names, sizes and times of the study's files."""
        files = [self.entry.path]
        files += (Path(at, name) for at, _, names in os.walk(files[0]) for name in names)
        stamps = []
        for file in files:
            with suppress(OSError):
                if file.is_file() and not file.is_relative_to(self.folder.path):
                    stamps.append((file.name, file.stat().st_size, file.stat().st_mtime_ns))
        settings = replace(self.settings, model=load_model(self.settings.model).digest, formats=())
        return digest_of(self.entry, settings, VERSION, sorted(stamps))

    def is_done(self) -> bool:
        """Whether an earlier run wrote all that this one would, and nothing has changed since."""
        record, folder = self.record, self.folder
        outputs = (folder.path / record.folder / FORMATS[name][0] for name in self.settings.formats)
        return (
            record.inputs == self.inputs()
            and all(path.exists() for path in outputs)
            and record.work == folder.work_digest(record)
        )

    def run(self, progress: Progress | None = None) -> str:
        """Segment and export the study. Gives the reason if that fails, and records it."""
        record = self.record
        try:
            for leftover in (self.folder.path / record.folder).glob(f"{DRAFTS}*"):
                shutil.rmtree(leftover, ignore_errors=True)
            record.inputs = self.inputs()
            self.folder.publish(record, self._result(progress), self.settings.formats)
        except Exception as error:  # one study must not stop the rest, whatever is wrong with it
            return self.fail(error)
        return ""

    def fail(self, error: BaseException) -> str:
        """Record a failure, without the paths, which may name the patient; give it in full."""
        known = isinstance(error, EdgeMRFError)
        reason = one_line(error if known else f"{type(error).__name__}: {error}")
        source, name = one_line(self.entry.path), self.record.study
        shared = re.sub(
            re.escape(source) + r"[/\\].*? (cannot be read|has \d)", r"A file \1", reason
        )
        shared = shared.replace(source, name).replace(f"{self.folder.path}{os.sep}", "")
        self.record.inputs, self.record.values = "", {"status": "failed", "message": shared}
        with suppress(OSError):
            (self.folder.path / self.record.folder).rmdir()
        self.folder.store(self.record)
        return reason if source in reason else f"{name}: {reason}"

    def _result(self, progress: Progress | None) -> Result:
        """The user's own work if they have touched or accepted it; otherwise a new result."""
        entry, record, settings = self.entry, self.record, self.settings
        body = {"height_cm": entry.height_cm, "weight_kg": entry.weight_kg}
        study: Study = open_study(entry.path, series=entry.series, spacing=settings.spacing, **body)
        study.name = record.study
        if work := self.folder.work_digest(record):
            saved = load(self.folder.work(record))
            record.corrected |= bool(saved.edits) or record.work not in ("", work)
            if record.corrected or record.review == "accepted":
                saved = saved.with_images(study)
                assert saved.study
                known = saved.study.with_facts(**body).acquisition
                return replace(saved, acquisition=known)
        return segment(
            study,
            model=settings.model,
            theta=settings.theta,
            edits=settings.edits,
            progress=progress,
        )
