"""A long cine is solved in overlapping runs of frames, as its costs far outweigh its pixels."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.acquisition import Acquisition
from ..data.edits import Edits
from .outline import Outline

LONGEST, PIECE_FRAMES = 200, 100
# A pin, and the smoothing, carry less far than this.
MARGIN = 12


@dataclass(frozen=True)
class Piece:
    """Some `frames` to solve together, and the part of them that is `kept`."""

    frames: tuple[int, ...]
    kept: range

    def acquisition(self, whole: Acquisition, z: int) -> Acquisition:
        """That of these frames of one slice."""
        missing = np.flatnonzero(~whole.has_image[self.frames, z])
        return Acquisition(
            (len(self.frames), 1, *whole.shape[2:]),
            timing="open" if whole.linked else "unlinked",
            missing=[(frame, 0) for frame in missing.tolist()],
        )

    def pins(self, edits: Edits) -> Edits:
        """The pins on these frames, counted from the first of them."""
        own = (pin for pin in edits.pins if pin.frame in self.frames)
        return Edits(pins=[replace(pin, frame=self.frames.index(pin.frame)) for pin in own])


def pieces(known: Acquisition) -> list[Piece]:
    """None for a cine that is short enough to solve whole."""
    count, found = known.shape[0], []
    cuts = np.linspace(0, count, count // PIECE_FRAMES + 1).astype(int).tolist()
    for start, end in pairwise(cuts) if count > LONGEST else ():
        first, last = start - MARGIN, end + MARGIN
        if not known.cyclic:
            first, last = max(first, 0), min(last, count)
        frames = tuple(frame % count for frame in range(first, last))
        found.append(Piece(frames, range(start - first, end - first)))
    return found


def joined(parts: list[Piece], outlines: list[Outline]) -> Outline:
    """One slice's outline, from those of its pieces."""

    def along(values: list[Any]) -> Any:
        if isinstance(values[0], dict):
            return {name: along([each[name] for each in values]) for name in values[0]}
        return np.concatenate([each[part.kept] for part, each in zip(parts, values, strict=True)])

    def muscle(part: Piece, pixels: Array) -> Array:
        pixels = pixels[np.isin(pixels[:, 0], part.kept)]
        pixels[:, 0] = np.take(part.frames, pixels[:, 0])
        return np.asarray(pixels)

    by_frame = (name for name in vars(outlines[0]) if name != "papillary")
    fields = {name: along([getattr(each, name) for each in outlines]) for name in by_frame}
    pixels = [muscle(part, each.papillary) for part, each in zip(parts, outlines, strict=True)]
    return Outline(**fields, papillary=np.concatenate(pixels))
