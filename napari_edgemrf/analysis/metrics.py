"""The field's measures of agreement."""

from dataclasses import dataclass, replace

import numpy as np

from .. import contours
from ..arrays import Array


def dice(first: Array, second: Array) -> float:
    """The overlap of two masks, from 0 to 1."""
    total = int(first.sum()) + int(second.sum())
    return 2 * int((first & second).sum()) / total if total else 1.0


def mean_distance(found_mm: Array, reference_mm: Array) -> float:
    """The average perpendicular distance (APD) from a contour to its reference: eq. 21's dist."""
    return float(contours.distances(contours.resample(found_mm, 64), reference_mm).mean())


def hausdorff(first_mm: Array, second_mm: Array) -> float:
    """The farthest that either contour strays from the other."""
    pairs = (first_mm, second_mm), (second_mm, first_mm)
    return max(float(contours.distances(contours.resample(a, 256), b).max()) for a, b in pairs)


def auroc(scores: Array, positive: Array) -> float:
    """The chance that a positive scores above a negative; NaN unless there are both."""
    ahead = np.sign(scores[positive][:, None] - scores[~positive])
    return float(0.5 + ahead.mean() / 2) if ahead.size else float("nan")


def icc(pairs: Array) -> float:
    """ICC(2,1) of (study, 2) values: two-way random effects, absolute agreement, one reading."""
    count = len(pairs)
    if count < 2:
        return float("nan")
    between, residual = 2 * pairs.mean(axis=1).var(ddof=1), np.diff(pairs).var(ddof=1) / 2
    readers = count * pairs.mean(axis=0).var(ddof=1)
    total = between + residual + 2 * (readers - residual) / count
    return float((between - residual) / total) if total else float("nan")


@dataclass(frozen=True)
class Agreement:
    """Bland and Altman's summary of paired differences. The limits need two pairs."""

    count: int
    bias: float
    lower: float
    upper: float
    mean_absolute: float
    worst: float
    icc: float = float("nan")
    cov_percent: float = float("nan")

    @classmethod
    def between(cls, first: Array, second: Array) -> "Agreement":
        """Of second less first, with the ICC and the differences' deviation over the mean."""
        found, pairs = cls.of(second - first), np.stack([first, second], axis=1)
        cov = 100 * (found.upper - found.bias) / 1.96 / (abs(pairs.mean()) or np.nan)
        return replace(found, icc=icc(pairs), cov_percent=float(cov))

    @classmethod
    def of(cls, differences: Array) -> "Agreement":
        """The summary of one or more differences."""
        bias, sizes = float(differences.mean()), np.abs(differences)
        reach = 1.96 * float(differences.std(ddof=1)) if len(differences) > 1 else float("nan")
        worst = float(differences[sizes.argmax()])
        return cls(len(differences), bias, bias - reach, bias + reach, float(sizes.mean()), worst)

    def __str__(self) -> str:
        return (
            f"mean absolute {self.mean_absolute:.2f}, bias {self.bias:+.2f}, limits of agreement "
            f"{self.lower:+.1f} to {self.upper:+.1f}, worst {self.worst:+.1f} (n = {self.count})"
        )
