"""Curves and bullseyes for a page. matplotlib would take longer than the rest of a study's run."""

import base64
from html import escape

import numpy as np

from ..analysis.indices import Indices
from ..analysis.regional import Segments
from ..analysis.strain import Strain
from ..arrays import Array
from . import charts
from .charts import Curves
from .pictures import SHADES

WIDTH, HEIGHT, SIDE = 350, 250, 230
LEFT, RIGHT, TOP, BOTTOM = 52, 340, 24, 212


def page_figures(
    segments: Segments | None, strain: Strain | None, indices: Indices | None = None
) -> dict[str, str]:
    """By title, the address of each figure that there are numbers for."""
    curves = {
        "Volumes": charts.volumes(indices) if indices else None,
        "Strain over time": charts.strains(strain) if strain else None,
    }
    return {title: _curves(each) for title, each in curves.items() if each} | {
        title: _bullseye(title, *scale)
        for title, scale in charts.bullseyes(segments, strain).items()
    }


def address(svg: str) -> str:
    """A picture as an address that lives inside a page."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _curves(curves: Curves) -> str:
    values = np.concatenate([line.values for line in curves.lines])
    values = values[np.isfinite(values)]
    margin = 0.08 * np.ptp(values) or 1
    low, high = values.min() - margin, values.max() + margin
    last = max(len(curves.lines[0].values) - 1, 1)

    def x(frame: float) -> float:
        return LEFT + 10 + (RIGHT - LEFT - 20) * frame / last

    def y(value: float) -> float:
        return float(BOTTOM + (TOP - BOTTOM) * (value - low) / (high - low))

    parts = [_text((LEFT + RIGHT) / 2, 242, "Frame"), _text(10, 118, curves.label, upright=True)]
    for tick in _ticks(low, high):
        parts.append(f'<path d="M{LEFT} {y(tick):.1f}H{RIGHT}" stroke="#e4e4e4"/>')
        parts.append(_text(LEFT - 16, y(tick), f"{tick:g}"))
    parts += [_text(x(t), BOTTOM + 12, f"{t:g}") for t in _ticks(0, last) if t == round(t)]
    for line in curves.lines:
        points = [f"{x(t):.1f} {y(v):.1f}" for t, v in enumerate(line.values) if np.isfinite(v)]
        path = "M" + ("L" if line.is_joined else "h0M").join(points) + "h0"
        width, opacity = (2 if line.is_joined else 7, 1) if line.name else (0.6, 0.35)
        look = f'stroke="{line.color}" stroke-width="{width}" opacity="{opacity}"'
        if points:
            parts.append(f'<path d="{path}" fill="none" stroke-linecap="round" {look}/>')
    named = [line for line in curves.lines if line.name]
    for place, line in enumerate(named):
        at = LEFT + (RIGHT - LEFT) * (place + 0.5) / len(named)
        parts.append(_text(at, 11, line.name, mark=line.color))
    parts += [_text(x(t), y(v) - lift - 4, name) for name, (t, v, lift) in curves.marks.items()]
    return _picture(WIDTH, parts)


def _bullseye(title: str, values: Array, limits: tuple[float, float]) -> str:
    unit = 25

    def at(place: complex) -> tuple[float, float]:
        return round(SIDE / 2 + unit * place.real, 1), round(121 - unit * place.imag, 1)

    def arc(radius: float, start: float, end: float) -> str:
        (x0, y0), (x1, y1) = (at(radius * np.exp(1j * np.radians(turn))) for turn in (start, end))
        return f"{x0} {y0}A{unit * radius:.1f} {unit * radius:.1f} 0 0 {int(end < start)} {x1} {y1}"

    parts = [_text(SIDE / 2, 10, title, size=12)]
    for each in charts.sectors(values, limits):
        path = (
            f"M{arc(each.outer, each.start, each.end)}L{arc(each.outer - 1, each.end, each.start)}Z"
        )
        parts.append(f'<path d="{path}" fill="{each.color}" stroke="white"/>')
        parts.append(_text(*at(each.middle), each.text, each.ink, size=10))
    for name, place in charts.SIDES.items():
        parts.append(_text(*at(place), name, size=9, upright=bool(place.real)))
    left = (SIDE - 10 * len(SHADES)) / 2
    for place, shade in enumerate(SHADES):
        parts.append(f'<path d="M{left + 10 * place} 224h10.3v8h-10.3" fill="{shade}"/>')
    for tick in _ticks(*limits):
        x = np.interp(tick, limits, (left + 5, SIDE - left - 5))
        parts.append(_text(x, 241, f"{tick:g}", size=9))
    return _picture(SIDE, parts)


def _ticks(low: float, high: float) -> list[float]:
    """Up to seven round numbers between two limits."""
    steps = 10 ** np.floor(np.log10((high - low) / 6)) * np.array([1, 2, 5, 10])
    step = steps[(high - low) / steps <= 6.5][0]
    return [n * float(step) for n in range(int(np.ceil(low / step)), int(high // step) + 1)]


def _text(
    x: float,
    y: float,
    words: str,
    ink: str = "black",
    size: int = 11,
    upright: bool = False,
    mark: str = "",
) -> str:
    place = f'transform="translate({x:.1f} {y:.1f}) rotate({-90 * upright})" dy=".35em"'
    key = f'<tspan fill="{mark}">● </tspan>' if mark else ""
    return f'<text {place} fill="{ink}" font-size="{size}">{key}{escape(words)}</text>'


def _picture(width: int, parts: list[str]) -> str:
    return address(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{HEIGHT}" '
        f'viewBox="0 0 {width} {HEIGHT}" font-family="sans-serif" text-anchor="middle">'
        f'<path d="M0 0H{width}V{HEIGHT}H0" fill="white"/>{"".join(parts)}</svg>'
    )
