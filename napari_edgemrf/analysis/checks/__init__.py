"""The one table of checks. A study is "ok" only if none of them, and no reader, has a note.

The limits were set on the training studies; `benchmarks/damage.py` measures what they miss.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ...data.work import Work
from ..beat import disorder
from ..volumes import MIN_SLICES
from . import images, numbers, stack
from .subject import Findings, Subject

__all__ = ["Subject", "is_scrambled", "run", "status"]

SCRAMBLED, SCRAMBLED_DISORDER = 0.85, 1.1

Check = Callable[[Subject], Findings]
CHECKS: tuple[Check, ...] = (
    numbers.what_is_known,
    images.timing,
    images.quality,
    images.edge,
    numbers.confidence,
)
STACK_CHECKS: tuple[Check, ...] = (
    images.resolution,
    stack.coverage,
    stack.valve_in_stack,
    numbers.ejection,
    stack.holes,
    stack.taper,
    stack.alignment,
    stack.contraction,
    numbers.size,
    numbers.muscle,
    numbers.right_ventricle,
    numbers.interval,
)
"""Those that need the four slices that volumes do."""


def status(notes: Sequence[str]) -> str:
    """Either "ok", or "check" if a reader must look before the numbers are used."""
    return "check" if notes else "ok"


def is_scrambled(work: Work) -> bool:
    """Whether the frames differ about as much as the slices do, even from one to the next."""
    alike = np.max(work.signs.get("scrambling", 0)) > SCRAMBLED
    return bool(alike and disorder(work.signs) > SCRAMBLED_DISORDER)


def run(subject: Subject) -> list[str]:
    """What the checks find, in plain words."""
    if is_scrambled(subject.work):
        return [
            "The frames differ from one another as much as the slices do, so frames and "
            "slices seem to be swapped or shuffled. No numbers are given."
        ]
    if not subject.work.of("endo").share.any():
        return ["There are no contours to measure."]
    is_stack = subject.work.acquisition.shape[1] >= MIN_SLICES
    checks = CHECKS + STACK_CHECKS if is_stack else CHECKS
    return [found for check in checks for found in check(subject)]
