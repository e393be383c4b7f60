"""What a results folder knows of each study, and the study's row in the summary."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ..analysis import checks, doubts
from ..analysis.indices import LABELS
from ..analysis.measurement import measure
from ..data.work import Work, fingerprint, is_corrected

Row = dict[str, Any]
Review = Literal["", "accepted", "excluded"]


@dataclass
class Record:
    """One study of a results folder. Paths may name the patient, so it holds only their digests.

    Attributes
    ----------
    key : the name of its file, which stays when the study gets another name
    folder, study : the name of its folder, and its name in the summary
    moving_from : its folder before a renaming that is not finished
    former_folders : digests of the folders that it had, to which an editor may still save
    images : the digest of its pixels, by which it is known
    source, place, files : digests of how it was listed, of its path, and of its files' stamps
    listing, listed : the digest of the list or folder that named it, and whether that still does
    inputs, given : digests of all that its last run took, and of each fact that the run supplied
    formats, stamp : its outputs, and the size and time of the saved work that they are from
    tuned : whether its work is a user's although it records no decision, as format 1 could be
    accepted : the fingerprint of the work that was accepted
    values : its cells in the summary; none before its first run
    """

    key: str
    folder: str = ""
    study: str = ""
    moving_from: str = ""
    former_folders: list[str] = field(default_factory=list)
    images: str = ""
    source: str = ""
    place: str = ""
    files: str = ""
    listing: str = ""
    listed: bool = True
    inputs: str = ""
    given: dict[str, str] = field(default_factory=dict)
    formats: list[str] = field(default_factory=list)
    stamp: str = ""
    tuned: bool = False
    accepted: str = ""
    review: Review = ""
    review_reason: str = ""
    values: Row = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        """Whether its last run failed."""
        return self.values.get("status") == "failed"

    def describe(self, work: Work) -> None:
        """Take the values from saved work. An acceptance of other contours is withdrawn."""
        if self.review == "accepted" and self.accepted != fingerprint(work):
            self.review = ""
        indices = measure(work)
        self.images = work.images_digest
        self.values = {
            "status": checks.status(indices.notes),
            "message": " ".join(indices.notes),
            **indices.scalars(),
            "notes": " ".join(indices.notes),
            "confidence": doubts.overall_confidence(work, indices),
            "papillary": work.papillary,
            "model": work.provenance.model,
            "model_digest": work.provenance.model_digest[:12],
            "version": work.provenance.version,
            "edited": self.tuned or is_corrected(work),
        }

    def fail(self, message: str) -> None:
        """Give up the values."""
        self.inputs, self.values = "", {"status": "failed", "message": message}

    def row(self) -> Row:
        """The study's line of the summary. An excluded study keeps no numbers there."""
        own = {key: getattr(self, key) for key in ("study", "folder", "review", "review_reason")}
        row = self.values | own
        if self.review == "excluded":
            row |= dict.fromkeys(LABELS) | {"message": f"Excluded: {self.review_reason}"}
            row["status"] = "failed" if self.failed else "check"
        return row
