"""What every check is given, and what it gives."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array
from ...data.work import Work
from ..beat import Beat
from ..indices import Indices

Findings = Iterator[str]


@dataclass(frozen=True)
class Subject:
    """What the checks look at: work that is in step, its numbers, and the lags that it had."""

    work: Work
    indices: Indices
    beat: Beat
    lags: Sequence[int]

    @cached_property
    def phases(self) -> dict[str, int]:
        """By name, the frames that the numbers come from."""
        named = {"ED": self.indices.ed_frame, "ES": self.indices.es_frame}
        return {name: t for name, t in named.items() if t is not None} or {"frame 0": 0}

    def held(self, frame: int, name: str = "endo") -> Array:
        """The slices that count for half or more, from base to apex."""
        held = np.flatnonzero(self.work.of(name).share[frame] >= 0.5)
        orientation = self.work.orientation
        return held if orientation is None or orientation.base_first else held[::-1]


def slices_in_words(indices: Iterable[int]) -> str:
    """Such as "slices 2, 3 and 5"."""
    *others, last = sorted(indices)
    return f"slices {', '.join(map(str, others))} and {last}" if others else f"slice {last}"
