"""What a results folder knows of each study, and the study's row in the summary."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ..analysis import checks, doubts, regional
from ..analysis.indices import LABELS, Indices
from ..analysis.measurement import measure, with_wall_motion
from ..analysis.strain import strain_of
from ..arrays import Array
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
    reviewer, reviewed_at : the login of whoever accepted or excluded it, and when
    own : the other cells of its line in the user's list
    values, segments : its cells in the summary, none before its first run; and those by segment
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
    reviewer: str = ""
    reviewed_at: str = ""
    own: dict[str, str] = field(default_factory=dict)
    values: Row = field(default_factory=dict)
    segments: dict[str, list[float | None]] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        """Whether its last run failed."""
        return self.values.get("status") == "failed"

    @property
    def state(self) -> str:
        """Its review if it has one and did not fail, and otherwise its status."""
        return "failed" if self.failed else self.review or self.values["status"]

    def describe(self, work: Work) -> None:
        """Take the values from saved work. An acceptance of other contours is withdrawn."""
        if self.review == "accepted" and self.accepted != fingerprint(work):
            self.review = self.reviewer = self.reviewed_at = ""
        indices = with_wall_motion(work, measure(work))
        self.segments = _by_segment(work, indices)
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
        names = "study", "folder", "review", "review_reason", "reviewer", "reviewed_at"
        row = self.own | self.values | {name: getattr(self, name) for name in names}
        if self.review == "excluded":
            row |= dict.fromkeys(LABELS) | {"message": f"Excluded: {self.review_reason}"}
            row["status"] = "failed" if self.failed else "check"
        return row


def _by_segment(work: Work, indices: Indices) -> dict[str, list[float | None]]:
    found: dict[str, Array] = {}
    if walls := regional.segments(work, indices):
        names = "ed_thickness_mm", "es_thickness_mm", "thickening_percent"
        found |= {name: getattr(walls, name) for name in names}
    if indices.gcs_percent is not None and (strain := strain_of(work, indices)):
        found["peak_circumferential_percent"] = strain.peak_circumferential
        found["peak_radial_percent"] = strain.peak_radial
        if strain.time_to_peak_ms is not None:
            found["time_to_peak_ms"] = strain.time_to_peak_ms
    return {
        k: [round(v, 3) if np.isfinite(v) else None for v in each.tolist()]
        for k, each in found.items()
    }
