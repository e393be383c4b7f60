"""The anatomy that is outlined, as one table. No other code knows a structure by a number."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator


@dataclass(frozen=True)
class Structure:
    """One closed contour on each image.

    Attributes
    ----------
    name : what edits, arrays and files call it
    title : what a person calls the contour
    region, label : what a label image calls the pixels that only this contour holds
    concept : the region's code, the coding scheme, and what the code means
    inside : the structure that encloses this one
    beside : for a crescent, the ring that it lies against. Any other structure is a ring about
        the left ventricle's centre.
    """

    name: str
    title: str
    region: str
    label: int
    color: str
    concept: tuple[str, str, str]
    inside: str | None = None
    beside: str | None = None


_TABLE = (
    Structure(
        "endo",
        "endocardium",
        "left-ventricular cavity",
        label=1,
        color="#ff5a5a",
        concept=("9466", "FMA", "Cavity of left ventricle"),
        inside="epi",
    ),
    Structure(
        "epi",
        "epicardium",
        "myocardium",
        label=2,
        color="#3fdc8f",
        concept=("49848007", "SCT", "Left ventricle myocardium"),
    ),
    Structure(
        "rv",
        "right ventricle",
        "right ventricle",
        label=3,
        color="#4fd8ff",
        concept=("9291", "FMA", "Cavity of right ventricle"),
        beside="epi",
    ),
)
STRUCTURES = {structure.name: structure for structure in _TABLE}
"""By name. A structure comes before those that it is painted over in a label image."""

VENTRICLES = {"endo": "LV", "rv": "RV"}
"""The structures that hold a ventricle's blood, each with the ventricle's short name."""


def _known(name: str) -> str:
    if name not in STRUCTURES:
        raise ValueError(f"the structures are {', '.join(STRUCTURES)}")
    return name


StructureName = Annotated[str, AfterValidator(_known)]


def around(name: str) -> list[str]:
    """A structure and those that enclose it, which are there wherever it is."""
    outer = STRUCTURES[name].inside
    return [name, *(around(outer) if outer else [])]


def within(name: str) -> list[str]:
    """A structure and those that it encloses, which go when it goes."""
    return [other for other in STRUCTURES if name in around(other)]


def rings(names: Iterable[str]) -> list[str]:
    """Those of some structures that go around the centre, innermost first."""
    return [name for name in names if not STRUCTURES[name].beside]


def crescents(names: Iterable[str]) -> list[str]:
    """Those of some structures that lie against a ring."""
    return [name for name in names if STRUCTURES[name].beside]


def legend(names: Iterable[str]) -> str:
    """What the values of a label image mean."""
    return ", ".join(f"{STRUCTURES[name].label} = {STRUCTURES[name].region}" for name in names)
