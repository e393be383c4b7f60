"""All that is done for one study of a cohort. It may run twice, or on another machine."""

from dataclasses import dataclass, replace
from typing import Any

from .. import __version__
from ..data.acquisition import Spacing
from ..data.edits import Edits, Papillary
from ..data.lineage import digest_of
from ..data.model import Model
from ..data.study import Study
from ..data.work import Work, decisions_of
from ..errors import EdgeMRFError, FileError, one_line, shareable
from ..io.model_file import load_model
from ..io.readers import open_study
from ..io.records import Record
from ..io.results_folder import ResultsFolder
from ..result import Result
from ..segmentation import Progress, segment
from .listing import Entry


@dataclass(frozen=True)
class Settings:
    """What every study of a run shares. A shipped model travels as its name."""

    model: Model | str
    theta: dict[str, float]
    edits: Edits
    spacing: Spacing | None
    papillary: Papillary
    formats: tuple[str, ...]


def images_digest(entry: Entry) -> str:
    """The digest of a study's pixels."""
    return open_study(entry.path, series=entry.series).digest


@dataclass(frozen=True)
class Job:
    """One study, the digest of its files' stamps, and where its results go."""

    entry: Entry
    files: str
    record: Record
    settings: Settings
    folder: ResultsFolder

    def is_done(self) -> bool:
        """Whether an earlier run wrote all that this one would, and nothing has changed since."""
        published = self.folder.is_published(self.record, self.settings.formats)
        return published and self.record.inputs == self._inputs()

    def run(self, progress: Progress | None = None) -> str:
        """Segment and export the study. Gives the reason if that fails, and records it."""
        entry, folder = self.entry, self.folder
        try:
            study = open_study(entry.path, series=entry.series)
            study.name = self.record.study
            study = study.with_facts(**self._facts())
            with folder.changing(self.record.key) as record:
                kept = self._kept(record)
            # Segmenting takes long, so it holds no lock, and a user may save meanwhile.
            fresh = None if kept else self._segment(study, Edits(), progress)
            with folder.changing(self.record.key) as record:
                if kept := self._kept(record):
                    result = self._updated(kept, study, record)
                else:
                    result = fresh or self._segment(study, Edits(), progress)
                record.files, record.inputs = self.files, self._inputs()
                record.given = self._given()
                errors = folder.publish(record, result, self.settings.formats)
        except Exception as error:  # one study must not stop the rest, whatever is wrong with it
            return self.fail(error)
        return f"{record.study}: {one_line(errors[0])}" if errors else ""

    def fail(self, error: BaseException) -> str:
        """Record a failure without the paths, which may name the patient, and give it in full."""
        with self.folder.changing(self.record.key) as record:
            record.fail(shareable(error))
            self.folder.retire(record)
        known = isinstance(error, EdgeMRFError)
        reason = one_line(error if known else f"{type(error).__name__}: {error}")
        return reason if one_line(self.entry.path) in reason else f"{record.study}: {reason}"

    def _inputs(self) -> str:
        settings = replace(self.settings, model=load_model(self.settings.model).digest, formats=())
        return digest_of(self.files, self._facts(), settings, __version__)

    def _facts(self) -> dict[str, Any]:
        entry, spacing = self.entry, self.settings.spacing
        return {"spacing": spacing, "height_cm": entry.height_cm, "weight_kg": entry.weight_kg}

    def _given(self) -> dict[str, str]:
        given = self._facts() | {"clicks": self.settings.edits.clicks}
        return {name: digest_of(value) for name, value in given.items() if value}

    def _kept(self, record: Record) -> Work | None:
        """The saved work, if a user has decided anything in it, or accepted it."""
        if not (saved := self.folder.saved(record)):
            return None
        decided = {key[0] for key in decisions_of(saved)}
        were_given = record.given.get("clicks") == digest_of(saved.edits.clicks)
        if self.settings.edits.clicks and were_given:
            decided.discard("clicks")
        return saved if decided or record.tuned or record.review == "accepted" else None

    def _updated(self, kept: Work, study: Study, record: Record) -> Result:
        """A user's work with what this run newly says of the study."""
        if study.digest != kept.images_digest:
            raise FileError(
                self.folder.work(record),
                "holds a user's work on other images than the study now has. Restore those, or "
                "delete its work.edgemrf.",
            )
        new = {name for name, given in self._given().items() if record.given.get(name) != given}
        result = Result(**vars(kept)).with_images(study)
        result = result.with_facts(**{k: v for k, v in self._facts().items() if k in new})
        if "clicks" in new and kept.edits.clicks != self.settings.edits.clicks:
            assert result.study
            return self._segment(result.study, kept.edits, None)
        return result.with_papillary(self.settings.papillary)

    def _segment(self, study: Study, edits: Edits, progress: Progress | None) -> Result:
        settings = self.settings
        return segment(
            study,
            model=settings.model,
            theta=settings.theta,
            edits=replace(edits, clicks=settings.edits.clicks),
            papillary=settings.papillary,
            progress=progress,
        )
