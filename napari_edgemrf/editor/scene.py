"""What a view draws over one slice, the same in napari and in the notebook."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..analysis.doubts import DOUBTFUL
from ..analysis.measurement import phases
from ..arrays import Array
from ..data.edits import Edits, Pin
from ..data.structures import VENTRICLES
from ..data.work import Contours
from ..plots import overview
from ..result import Result

KEY = overview.KEY | {"pin": "pin", "center": "centre", "insertion": "insertion point"}
"""What each of `pictures.COLORS` on an image stands for."""


@dataclass(frozen=True)
class Scene:
    """Some frames of a slice.

    Attributes
    ----------
    walls : by structure, (frame, point, 2) contours
    doubtful : by structure, for each frame
    captions : for each frame
    markers : by frame, (kind, row, col) of the "center", each "pin", and at ED the "insertion"
    """

    walls: dict[str, Array]
    doubtful: dict[str, list[bool]]
    captions: list[str]
    markers: list[list[tuple[str, float, float]]]


def scene(result: Result, edits: Edits, index: int, frames: Sequence[int]) -> Scene:
    """The scene of a slice. Pins come from `edits`, which may be ahead of `result`."""
    centers = result.centers[:, index].tolist()
    markers = {t: [("center", centers[t][0], centers[t][1])] for t in frames}
    ed, es = phases(result)
    if (first := next(t for t in (ed, es, 0) if t is not None)) in markers:
        row, col = result.insertions((first, index)).tolist()
        markers[first] += [("insertion", row, col)] if np.isfinite(row) else []
    for pin in edits.pins:
        if isinstance(pin, Pin) and pin.slice == index and pin.frame in markers:
            markers[pin.frame].append(("pin", pin.row, pin.col))
    walls = {name: found.points[frames, index] for name, found in result.contours.items()}
    doubtful = {
        name: ((found.confidence[frames, index] < DOUBTFUL) & (name in VENTRICLES)).tolist()
        for name, found in result.contours.items()
    }
    counted, names = edits.counted(), {ed: "ED. ", es: "ES. "}
    captions = [
        names.get(t, "")
        + "; ".join(
            f"{short} {_caption(result.contours[name], (t, index), (name, t, index) in counted)}"
            for name, short in VENTRICLES.items()
            if name in result.contours
        )
        for t in frames
    ]
    return Scene(walls, doubtful, captions, list(markers.values()))


def _caption(found: Contours, image: tuple[int, int], decided: bool) -> str:
    share, confidence = found.share[image], found.confidence[image]
    counts = "left out" if share == 0 else f"counts {share:.0%}" if share < 1 else "counts"
    doubtful = ", doubtful" if confidence < DOUBTFUL else ""
    chosen = " (your choice)" if decided else ""
    return f"{counts}{chosen}{doubtful}, confidence {confidence:.2f}"
