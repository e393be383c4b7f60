"""What the curves and the bullseyes show. `figures` draws them on axes, and `svg` for a page."""

from dataclasses import dataclass, field

import numpy as np

from ..analysis.indices import Indices
from ..analysis.regional import RINGS, Segments
from ..analysis.strain import Strain
from ..arrays import Array
from .pictures import COLORS, SHADES, STRAIN_LIMITS, shade_of

OUTER_RADIUS = 3.4
SIDES = {"anterior": 3.7j, "septal": -3.7 + 0j, "inferior": -3.7j, "lateral": 3.7 + 0j}
"""Where a bullseye's sides are named, as x + iy."""


@dataclass(frozen=True)
class Line:
    """A value on each frame. One with no name is drawn faintly, behind the others."""

    values: Array
    color: str
    name: str = ""

    @property
    def is_joined(self) -> bool:
        """Two frames, or a few unlinked ones, are no curve."""
        return len(self.values) > 4


@dataclass(frozen=True)
class Curves:
    """Lines over the frames. `marks` are by name (frame, value, points of type to lift it by)."""

    label: str
    lines: list[Line]
    marks: dict[str, tuple[int, float, int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Sector:
    """One segment of a bullseye: from `outer` to one less, and between two angles in degrees."""

    outer: float
    start: float
    end: float
    text: str
    color: str
    ink: str

    @property
    def middle(self) -> complex:
        """Where its text goes."""
        return complex((self.outer - 0.5) * np.exp(1j * np.radians(self.start + self.end) / 2))


def volumes(indices: Indices) -> Curves | None:
    """Each ventricle's volume, with ED and ES marked."""
    left, label = indices.curve()
    if left is None:
        return None
    lines = [Line(left, COLORS["endo"], "LV")]
    if indices.rv_volume_ml is not None:
        lines.insert(0, Line(indices.rv_volume_ml, COLORS["rv"], "RV"))
    phases = [("ED", indices.ed_frame, -14), ("ES", indices.es_frame, 7)]
    return Curves(label, lines, {k: (t, left[t], lift) for k, t, lift in phases if t is not None})


def strains(strain: Strain) -> Curves:
    """Global strain, over each segment's circumferential."""
    lines = [Line(segment, COLORS["endo"]) for segment in strain.circumferential.T]
    lines.append(Line(strain.global_circumferential, COLORS["endo"], "circumferential"))
    return Curves("Strain (%)", [*lines, Line(strain.global_radial, COLORS["epi"], "radial")])


def bullseyes(
    segments: Segments | None, strain: Strain | None
) -> dict[str, tuple[Array, tuple[float, float]]]:
    """By title, each bullseye's values, and limits that are the same for every study."""
    scales: dict[str, tuple[Array, tuple[float, float]]] = {}
    if segments:
        scales["Thickness at ED (mm)"] = segments.ed_thickness_mm, (0, 20)
        scales["Thickening (%)"] = segments.thickening_percent, (-20, 120)
    if strain:
        scales["Peak circumferential strain (%)"] = strain.peak_circumferential, STRAIN_LIMITS
        scales["Peak radial strain (%)"] = strain.peak_radial, (-20, 120)
    return {title: scale for title, scale in scales.items() if np.isfinite(scale[0]).any()}


def sectors(values: Array, limits: tuple[float, float]) -> list[Sector]:
    """The 16 AHA segments, with anterior at the top, the septum on the left and the apex inside."""
    digits = 1 if np.nanmin(values) > -9.95 and np.nanmax(values) < 25 else 0
    shades, found = shade_of(values, limits), []
    for ring, (first, count, _) in enumerate(RINGS):
        for step in range(count):
            value, shade = values[first + step], shades[first + step]
            look = f"{value:.{digits}f}", SHADES[shade], "black" if shade > 9 else "white"
            start, end = 90 + (step + np.array([-0.5, 0.5])) * 360 / count
            unknown = "–", "#999999", "white"
            found.append(
                Sector(OUTER_RADIUS - ring, start, end, *unknown if np.isnan(value) else look)
            )
    return found
