"""Figures, each drawn on matplotlib axes that you pass, or on new ones."""

from __future__ import annotations

from collections.abc import Callable
from io import StringIO
from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis.indices import Indices
from ..analysis.strain import Strain
from ..arrays import Array
from ..data.structures import STRUCTURES
from ..geometry import polar
from . import charts
from .charts import Curves, Line
from .pictures import COLORS
from .svg import address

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


def _curves(curves: Curves, ax: Axes) -> Axes:
    for line in curves.lines:
        if line.name:
            ax.plot(line.values, ".-" if line.is_joined else "o", color=line.color, label=line.name)
        else:
            ax.plot(line.values, color=line.color, linewidth=0.5, alpha=0.35)
    for name, (frame, value, lift) in curves.marks.items():
        ax.annotate(name, (frame, value), (0, lift), textcoords="offset points", ha="center")
    ax.set(xlabel="Frame", ylabel=curves.label)
    ax.locator_params("x", integer=True)
    ax.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    return ax


def volume_curve(indices: Indices, ax: Axes | None = None) -> Axes:
    """Each ventricle's volume on each frame, from `result.indices()`, with ED and ES marked."""
    curves = charts.volumes(indices)
    return _curves(curves, _axes(ax)) if curves else _unknown(_axes(ax), "No contours")


def shortening(curves: dict[str, Array], ax: Axes | None = None) -> Axes:
    """Circumferential shortening of the walls over time, from `result.shortening()`."""
    if not curves:
        return _unknown(_axes(ax), "Shortening needs an ED frame")
    lines = [Line(curve, COLORS[wall], wall) for wall, curve in curves.items()]
    return _curves(Curves("Shortening (%)", lines), _axes(ax))


def strain_curves(strain: Strain | None, ax: Axes | None = None) -> Axes:
    """Global strain over time from `result.strain()`, over each segment's circumferential."""
    if strain is None:
        return _unknown(_axes(ax), "Strain needs linked frames and both walls")
    return _curves(charts.strains(strain), _axes(ax))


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
    limits = limits or (min(np.nanmin(values), 0), max(np.nanmax(values), 1e-9))
    sectors = charts.sectors(values, limits)
    wedges = [Wedge((0, 0), each.outer, each.start, each.end, width=1) for each in sectors]
    faces = [each.color for each in sectors]
    ax.add_collection(PatchCollection(wedges, facecolors=faces, edgecolors="white"))
    centered: dict[str, Any] = {"ha": "center", "va": "center"}
    for each in sectors:
        x, y = each.middle.real, each.middle.imag
        ax.text(x, y, each.text, color=each.ink, size="small", **centered)
    for name, at in charts.SIDES.items():
        ax.text(at.real, at.imag, name, rotation=90 * bool(at.real), size="x-small", **centered)
    colors, below = ScalarMappable(Normalize(*limits), "viridis"), (0.15, -0.06, 0.7, 0.035)
    bar = ax.figure.colorbar(colors, ax.inset_axes(below), orientation="horizontal")
    bar.ax.tick_params(labelsize="x-small")
    ax.set(xlim=(-4, 4), ylim=(-4, 4), aspect="equal")
    ax.set_title(title, size="medium")
    ax.set_axis_off()
    return ax


def as_svg(draw: Callable[[Axes], object]) -> str:
    """A figure as an address that a page can show."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, file = Figure((4.2, 3)), StringIO()
    draw(figure.add_axes((0.17, 0.16, 0.8, 0.75)))
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "edgemrf"}):
        figure.savefig(file, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    return address(file.getvalue())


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
