"""Figures, each drawn on matplotlib axes that you pass, or on new ones."""

from __future__ import annotations

import base64
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis.indices import Indices
from ..analysis.regional import RINGS, Segments
from ..analysis.strain import Strain
from ..arrays import Array
from ..data.structures import STRUCTURES
from ..geometry import polar
from .pictures import COLORS, STRAIN_LIMITS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(4.5, 3), layout="constrained")[1]
    return ax


def _unknown(ax: Axes, why: str) -> Axes:
    ax.text(0.5, 0.5, why, ha="center", va="center", transform=ax.transAxes, wrap=True)
    ax.set_axis_off()
    return ax


def volume_curve(indices: Indices, ax: Axes | None = None) -> Axes:
    """Each ventricle's volume on each frame, from `result.indices()`, with ED and ES marked."""
    ax = _axes(ax)
    volumes, label = indices.curve()
    if volumes is None:
        return _unknown(ax, "No contours")
    # Two frames, or a few unlinked ones, are no curve.
    line = ".-" if len(volumes) > 4 else "o"
    ax.plot(volumes, line, color=COLORS["endo"], label="LV", zorder=3)
    if indices.rv_volume_ml is not None:
        ax.plot(indices.rv_volume_ml, line, color=COLORS["rv"], label="RV")
        ax.legend(frameon=False)
    for name, frame, lift in [("ED", indices.ed_frame, -14), ("ES", indices.es_frame, 7)]:
        if frame is not None:
            place = frame, volumes[frame]
            ax.annotate(name, place, (0, lift), textcoords="offset points", ha="center")
    ax.set(xlabel="Frame", ylabel=label)
    ax.locator_params("x", integer=True)
    return ax


def shortening(curves: dict[str, Array], ax: Axes | None = None) -> Axes:
    """Circumferential shortening of the walls over time, from `result.shortening()`."""
    ax = _axes(ax)
    if not curves:
        return _unknown(ax, "Shortening needs an ED frame")
    for wall, curve in curves.items():
        ax.plot(curve, ".-", color=COLORS[wall], label=wall)
    ax.set(xlabel="Frame", ylabel="Shortening (%)")
    ax.locator_params("x", integer=True)
    ax.legend(frameon=False)
    return ax


def bullseye(
    values: Array | None,
    ax: Axes | None = None,
    title: str = "",
    limits: tuple[float, float] | None = None,
) -> Axes:
    """16 values by AHA segment, such as `result.segments().thickening_percent`.

    Anterior is at the top, the septum on the left and the apex in the middle.
    The colours run between `limits`, or else from 0 to the largest value.
    """
    from matplotlib.cm import ScalarMappable
    from matplotlib.collections import PatchCollection
    from matplotlib.colors import Normalize
    from matplotlib.patches import Wedge

    ax = _axes(ax)
    if values is None or np.isnan(values).all():
        return _unknown(ax, "Segments need both walls, the spacing, ED and ES")
    scale = Normalize(*(limits or (min(np.nanmin(values), 0), max(np.nanmax(values), 1e-9))))
    shades = scale(values)
    wedges = []
    for ring, (first, count, _) in enumerate(RINGS):
        outer, width = 3.4 - ring, 360 / count
        for step in range(count):
            middle, value = 90 + step * width, values[first + step]
            wedges.append(Wedge((0, 0), outer, middle - width / 2, middle + width / 2, width=1))
            where = (outer - 0.5) * np.exp(1j * np.radians(middle))
            text = "–" if np.isnan(value) else f"{value:.{int(np.nanmax(np.abs(values)) < 25)}f}"
            ink = "black" if shades[first + step] > 0.6 else "white"
            ax.text(where.real, where.imag, text, ha="center", va="center", color=ink, size="small")
    colors = ScalarMappable(scale, "viridis")
    faces = colors.to_rgba(values)
    for place, name in [(1j, "anterior"), (-1, "septal"), (-1j, "inferior"), (1, "lateral")]:
        where, turn = 3.7 * complex(place), 90 * abs(complex(place).real)
        ax.text(
            where.real, where.imag, name, rotation=turn, ha="center", va="center", size="x-small"
        )
    bar = ax.figure.colorbar(
        colors, ax.inset_axes((0.15, -0.06, 0.7, 0.035)), orientation="horizontal"
    )
    bar.ax.tick_params(labelsize="x-small")
    ax.add_collection(PatchCollection(wedges, facecolors=faces, edgecolors="white"))
    ax.set(xlim=(-4, 4), ylim=(-4, 4), aspect="equal")
    ax.set_title(title, size="medium")
    ax.set_axis_off()
    return ax


def strain_curves(strain: Strain | None, ax: Axes | None = None) -> Axes:
    """Global strain over time from `result.strain()`, over each segment's circumferential."""
    ax = _axes(ax)
    if strain is None:
        return _unknown(ax, "Strain needs linked frames and both walls")
    ax.plot(strain.circumferential, color=COLORS["endo"], linewidth=0.5, alpha=0.35)
    ax.plot(strain.global_circumferential, ".-", color=COLORS["endo"], label="circumferential")
    ax.plot(strain.global_radial, ".-", color=COLORS["epi"], label="radial")
    ax.set(xlabel="Frame", ylabel="Strain (%)")
    ax.locator_params("x", integer=True)
    ax.legend(frameon=False)
    return ax


def bullseyes(segments: Segments | None, strain: Strain | None) -> dict[str, Callable[..., Axes]]:
    """By title, what draws each bullseye, on a scale that is the same for every study."""
    scales = {}
    if segments:
        scales["Thickness at ED (mm)"] = segments.ed_thickness_mm, (0, 20)
        scales["Thickening (%)"] = segments.thickening_percent, (-20, 120)
    if strain:
        scales["Peak circumferential strain (%)"] = strain.peak_circumferential, STRAIN_LIMITS
        scales["Peak radial strain (%)"] = strain.peak_radial, (-20, 120)
    return {
        title: partial(bullseye, values, title=title, limits=limits)
        for title, (values, limits) in scales.items()
    }


def as_svg(draw: Callable[[Axes], object], square: bool) -> str:
    """A figure as an address that a page can show."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, file = Figure((3 if square else 4.2, 3.3 if square else 3)), BytesIO()
    draw(figure.add_axes((0.04, 0.12, 0.92, 0.79) if square else (0.17, 0.16, 0.8, 0.75)))
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "edgemrf"}):
        figure.savefig(file, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def page_figures(segments: Segments | None, strain: Strain | None) -> dict[str, str]:
    """By title, the strain curves and the bullseyes for a page."""
    curves = {"Strain over time": as_svg(partial(strain_curves, strain), False)} if strain else {}
    return curves | {
        title: as_svg(draw, True) for title, draw in bullseyes(segments, strain).items()
    }


def unrolled(
    image: Array,
    cost: Array | None = None,
    path: Array | None = None,
    ax: Axes | None = None,
    grid: polar.Grid = polar.USUAL_GRID,
) -> Axes:
    """A (ray, sample) log-polar image, with a cost of that shape and a (wall, ray) path over it.

    The cost glows where it is low on its ray.
    """
    ax = _axes(ax)
    shown: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    edges = (-0.5, polar.RAYS - 0.5)
    ax.imshow(image.T, cmap="gray", extent=(*edges, -1, polar.LABELS - 1), **shown)
    if cost is not None:
        above = cost - cost.min(axis=1, keepdims=True)
        glow = np.exp(-4 * above / (np.median(above) + 1e-9)).T
        ax.imshow(glow, cmap="cool", alpha=0.65 * glow, vmin=0, vmax=1, **shown)
    for wall, labels in zip(STRUCTURES, [] if path is None else path, strict=False):
        ax.plot(labels, color=COLORS[wall], linewidth=1.2)
    radii = np.array([5, 10, 20, 40, 80])
    ax.set_yticks(grid.label_of(radii), list(map(str, radii)))
    ax.set(xlabel="Ray", ylabel="Radius (mm)")
    return ax


def bland_altman(
    first: Array, second: Array, lines: tuple[float, ...], label: str, ax: Axes | None = None
) -> Axes:
    """Second less first against their mean, with `lines` at the bias and the two limits."""
    ax = _axes(ax)
    ax.scatter((first + second) / 2, second - first, s=14)
    for level, style in zip(lines, ("-", "--", "--"), strict=True):
        ax.axhline(level, color="grey", linestyle=style)
    ax.set(title=label, xlabel="Mean of both", ylabel="Second − first")
    return ax
