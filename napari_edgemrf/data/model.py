"""θ, declared once, and the models that give it values."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ..arrays import PathLike
from ..errors import EdgeMRFError
from ..geometry.polar import USUAL_GRID, Grid
from .checking import Opaque, checking_arguments
from .edits import Edits
from .structures import STRUCTURES

MAX_WEIGHT = 1e6
QUICK_WALLS = "walls-8bit"

Theta = Mapping[str, float]


@dataclass(frozen=True)
class Weight:
    """One entry of θ. Its slider runs from 0, then on a log scale from `low` to `high`."""

    name: str
    equation: str
    effect: str
    low: float
    high: float

    STEPS = 200

    @property
    def label(self) -> str:
        """The name with the equation that it weighs."""
        return f"{self.name} ({self.equation})"

    def at(self, position: int) -> float:
        """The weight at a slider position from 0 to `STEPS`."""
        value = self.low * (self.high / self.low) ** ((position - 1) / (self.STEPS - 1))
        return float(f"{value:.3g}") if position > 0 else 0.0

    def position(self, value: float) -> int:
        """The slider position nearest to a weight."""
        if value <= 0:
            return 0
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return min(max(round(1 + share * (self.STEPS - 1)), 1), self.STEPS)


WEIGHTS = (
    Weight("learned", "network", "Trusts the network's cost for each wall", 0.01, 100),
    Weight("edge", "eq. 6", "Draws the endocardium to light-to-dark edges", 0.01, 1000),
    Weight("spread", "eq. 9", "Keeps the inside of the cavity even in brightness", 0.01, 1000),
    Weight("ratio", "eq. 10", "Draws the endocardium to a relative drop in brightness", 1, 1e5),
    Weight("spatial", "eq. 12", "Keeps each contour smooth and round", 0.001, 100),
    Weight("intensity", "eq. 13", "Keeps the endocardium on one level of brightness", 0.01, 1000),
    Weight("temporal", "eq. 15", "Keeps the motion smooth from frame to frame", 0.001, 100),
)


IMAGE_WEIGHTS = ("learned", "edge", "spread", "ratio")


def complete(theta: Theta) -> dict[str, float]:
    """θ with every weight in order; those not given are 0."""
    names = [weight.name for weight in WEIGHTS]
    for name, value in theta.items():
        if name not in names:
            raise EdgeMRFError(f"There is no weight {name!r}. The weights are {', '.join(names)}.")
        try:
            valid = 0 <= value <= MAX_WEIGHT
        except TypeError:
            valid = False
        if not valid:
            raise EdgeMRFError(
                f"The weight {name} is {value!r}; it must be a number from 0 to {MAX_WEIGHT:g}, "
                "never negative."
            )
    return {name: float(theta.get(name, 0)) for name in names}


@dataclass(frozen=True)
class Calibration:
    """What training measured of a model's weights, on studies that they were not taught.

    Attributes
    ----------
    temperature : by structure, what the network's log odds that it is there are divided by
    quality : by structure, the weights of `segmentation.outline.Outline.evidence` in the log odds
        that its contour has a Dice of 0.85
    scatter : by index, the standard deviation of its error in a study with nothing in doubt;
        in points for a percentage, and otherwise as a share of the value
    """

    temperature: dict[str, float] = field(default_factory=dict)
    quality: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    scatter: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Model(Opaque):
    """Named weights over the features.

    Attributes
    ----------
    theta : a value for each of `WEIGHTS`
    mu : the expected step onto each ray, in labels; empty for none
    networks : the "walls" and "locator" networks as ONNX. Without them a model uses the paper's
        features alone, needs a click and finds only the endocardium. If there is a
        "walls-8bit" too, it runs in place of "walls", from which training goes on.
    structures : what it finds, in the order of the wall network's outputs
    grid : the radii of its labels
    heart_mm : the size of heart that its networks were taught, to which images are scaled; None
        if they were taught hearts as they came. See `segmentation.scale.heart_size_mm`.

    Examples
    --------
    >>> model.save("smooth.edgemodel", {"spatial": 0.5})
    """

    name: str
    theta: Theta
    mu: tuple[float, ...] = ()
    networks: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    licence: str = ""
    structures: tuple[str, ...] = ("endo",)
    grid: Grid = USUAL_GRID
    heart_mm: float | None = None
    calibration: Calibration = field(default_factory=Calibration, repr=False)
    path: Path | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "theta", complete(self.theta))

    @property
    def weights(self) -> tuple[Weight, ...]:
        """The entries of θ that mean something to this model."""
        return tuple(weight for weight in WEIGHTS if self.networks or weight.name != "learned")

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the weights and networks, from which all else in a model follows."""
        digest = hashlib.sha256(json.dumps([self.theta, self.mu]).encode())
        for name in sorted(self.networks):
            digest.update(self.networks[name])
        return digest.hexdigest()

    @checking_arguments
    def overridden(self, theta: Theta | None) -> dict[str, float]:
        """The model's θ with some weights replaced."""
        merged = complete({**self.theta, **(theta or {})})
        if merged["learned"] and not self.networks:
            raise EdgeMRFError(f"The {self.name} model has no network, so no learned weight.")
        if not any(value for name, value in merged.items() if name in IMAGE_WEIGHTS):
            raise EdgeMRFError(
                "The weights learned, edge, spread and ratio are all 0, so the contours would "
                "ignore the image. Raise one of them."
            )
        return merged

    def check(self, edits: Edits) -> None:
        """Raise if some edits correct a structure that this model does not find."""
        named = {pin.wall for pin in edits.pins} | {e[0] for e in edits.added if len(e) > 2}
        if unknown := sorted(map(str, named - set(self.structures))):
            finds = " and the ".join(STRUCTURES[name].title for name in self.structures)
            raise EdgeMRFError(
                f"The {self.name} model finds only the {finds}, so it takes no corrections "
                f"of the {STRUCTURES[unknown[0]].title}."
            )

    def description(self) -> str:
        """All but the networks, as JSON."""
        from ..io.model_file import describe

        return describe(self)

    def save(self, path: PathLike, theta: Theta | None = None) -> None:
        """Write a model file that holds its own networks, with other weights if given."""
        from ..io.model_file import write_model

        write_model(path, replace(self, theta=self.overridden(theta)))
