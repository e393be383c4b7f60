"""What a view draws over one slice, the same in napari and in the notebook."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..analysis.doubts import DOUBTFUL
from ..arrays import Array
from ..data.edits import Edits, Pin
from ..result import Result


@dataclass(frozen=True)
class Scene:
    """Some frames of a slice.

    Attributes
    ----------
    walls : (wall, frame, point, 2) contours
    doubtful, captions : for each frame
    markers : by frame, (kind, row, col) of the "center", each "pin", and at ED the "insertion"
    """

    walls: Array
    doubtful: list[bool]
    captions: list[str]
    markers: list[list[tuple[str, float, float]]]


def scene(result: Result, edits: Edits, index: int, frames: Sequence[int]) -> Scene:
    """The scene of a slice. Pins come from `edits`, which may be ahead of `result`."""
    centers = result.centers[:, index].tolist()
    markers = {t: [("center", centers[t][0], centers[t][1])] for t in frames}
    if (ed := result.key_frames[0]) in markers:
        row, col = result.insertions((ed, index)).tolist()
        markers[ed] += [("insertion", row, col)] if np.isfinite(row) else []
    for pin in edits.pins:
        if isinstance(pin, Pin) and pin.slice == index and pin.frame in markers:
            markers[pin.frame].append(("pin", pin.row, pin.col))
    confidence, captions = result.confidence[frames, index], []
    for sure, share in zip(confidence, result.wall_coverage[0, frames, index], strict=True):
        counts = "left out, " if share == 0 else f"counts {share:.0%}, " if share < 1 else ""
        captions.append(f"{'doubtful, ' * int(sure < DOUBTFUL)}{counts}confidence {sure:.2f}")
    walls = np.array([result.endo[frames, index], result.epi[frames, index]])
    return Scene(walls, (confidence < DOUBTFUL).tolist(), captions, list(markers.values()))
