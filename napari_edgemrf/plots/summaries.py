"""What a study or a result shows at the end of a notebook cell."""

from collections.abc import Iterable, Mapping
from html import escape

import numpy as np

from ..analysis.indices import Indices
from ..data.study import Study
from ..data.work import Work
from .pictures import strip, view_box


def study_summary(study: Study, facts: Mapping[str, str]) -> str:
    """Four slices above a table of facts."""
    slices = np.unique(np.linspace(0, study.shape[1] - 1, 6)[1:-1].round().astype(int))
    picture = strip([study.read_slice(index)[0] for index in slices])
    return _summary(picture, facts.items(), study.acquisition.notes)


def result_summary(work: Work, indices: Indices) -> str:
    """Two slices at ED and ES, if the images are at hand, above the indices."""
    picture, held = "", np.flatnonzero(work.of("endo").share.all(axis=0))
    if work.study and len(held):
        corner, size = view_box(work, indices.key_frames)
        box = tuple(map(slice, corner, corner + size))
        slices = held[[len(held) // 3, 2 * len(held) // 3]]
        shown = [(t, z) for z in slices for t in indices.key_frames]
        picture = strip(
            [work.study.read_slice(z)[t][box] for t, z in shown],
            [{k: v.points[image] - corner for k, v in work.contours.items()} for image in shown],
        )
    return _summary(picture, indices.rows(), indices.notes)


def _summary(picture: str, rows: Iterable[tuple[str, str]], notes: Iterable[str]) -> str:
    """A picture above a table of (label, value) and some notes."""
    cells = "".join(f"<tr><th>{escape(k)}</th><td>{escape(v)}</td></tr>" for k, v in rows)
    remarks = "".join(f"<p><b>Note:</b> {escape(note)}</p>" for note in notes)
    return f"<div>{picture}{remarks}<table>{cells}</table></div>"
