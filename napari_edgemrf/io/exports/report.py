"""One self-contained page about a study. It has no script and fetches nothing."""

from __future__ import annotations

import base64
from collections.abc import Callable
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import contours, plots
from ...analysis.doubts import DOUBTFUL
from ...arrays import Array
from ...data.structures import VENTRICLES
from ...data.work import is_corrected
from ...plots import pictures

if TYPE_CHECKING:
    from ...result import Result

MAX_MOVIE_FRAMES = 60
MAX_DOUBTS = 12
TILE_PIXELS = 160


@cache
def template(name: str) -> Any:
    """A page's template, which escapes all that it is given."""
    import jinja2

    loader = jinja2.PackageLoader(__package__)
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template(name)


def write_report(result: Result, path: Path) -> None:
    """Write the page. Without the images it shows the contours on black."""
    frames, slices = result.confidence.shape
    indices, segments = result.indices(), result.segments()
    doubts = result.doubts()
    held = np.flatnonzero(contours.exists(result.endo).mean(axis=0) > 0.9)
    moving = np.unique(held[len(held) * np.array([1, 3, 5]) // 6]) if len(held) else held
    beat = range(min(frames, MAX_MOVIE_FRAMES)) if result.acquisition.linked else range(0)
    order = list(range(slices))
    if result.orientation and not result.orientation.base_first:
        order.reverse()
    named = {"ED": indices.ed_frame, "ES": indices.es_frame}
    phases = {name: t for name, t in named.items() if t is not None} or {"First frame": 0}
    tile = _tiler(result)

    figures = [
        _svg(lambda ax: plots.volume_curve(indices, ax), 4.2),
        _svg(lambda ax: plots.shortening(result.shortening(), ax), 4.2),
    ]
    if segments:
        figures += [
            _svg(
                lambda ax: plots.bullseye(segments.ed_thickness_mm, ax, "Thickness at ED (mm)"), 3
            ),
            _svg(lambda ax: plots.bullseye(segments.thickening_percent, ax, "Thickening (%)"), 3),
        ]
    page = template("report.html").render(
        name=result.study.name if result.study else "Saved work",
        result=result,
        corrected=is_corrected(result),
        rows=indices.rows(),
        movies=[tile(list(beat), z) for z in moving.tolist() if beat],
        seconds=len(beat) * (result.acquisition.frame_ms or 45) / 1000,
        phases={f"{name}, frame {t}": [tile([t], z) for z in order] for name, t in phases.items()},
        doubts=[(doubt, tile([doubt.frame], doubt.slice)) for doubt in doubts[:MAX_DOUBTS]],
        doubt_count=len(doubts),
        figures=figures,
        colors=pictures.COLORS,
    )
    path.write_text(page, "utf-8", errors="replace")


def _tiler(result: Result) -> Callable[[list[int], int], dict[str, Any]]:
    """Gives some frames of a slice side by side, cropped to the heart, with their contours."""
    corner, size = result.view_box()
    box = (slice(None), *map(slice, corner, corner + size))
    step = -(-int(size.max()) // TILE_PIXELS)

    @cache
    def crops(z: int) -> Array:
        assert result.study
        images = result.study.read_slice(z)[box]
        return pictures.to_bytes(images, pictures.window(images))

    def tile(frames: list[int], z: int) -> dict[str, Any]:
        paths = []
        for place, t in enumerate(frames):
            for wall, found in result.contours.items():
                if contours.exists(outline := found.points[t, z]):
                    points = (outline - corner + 0.5)[:, ::-1] + (place * size[1], 0)
                    doubted = wall in VENTRICLES and found.confidence[t, z] < DOUBTFUL
                    text = " ".join(map("{:.1f}".format, points.ravel().tolist()))
                    paths.append(("doubtful" if doubted else wall, text))
        picture = result.study and pictures.data_uri(np.hstack([*crops(z)[frames]])[::step, ::step])
        return {
            "slice": z,
            "frames": len(frames),
            "width": int(size[1]),
            "height": int(size[0]),
            "aspect": float(np.divide(*(size * result.pixel_mm)[::-1])),
            "picture": picture,
            "paths": paths,
            "shares": {
                short: float(result.of(name).share[frames[0], z])
                for name, short in VENTRICLES.items()
                if name in result.contours
            },
        }

    return tile


def _svg(draw: Callable[[Any], object], width: float) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, file = Figure((width, 3)), BytesIO()
    square = width <= 3
    draw(figure.add_axes((0.02, 0.02, 0.96, 0.86) if square else (0.16, 0.16, 0.81, 0.8)))
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "edgemrf"}):
        figure.savefig(file, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
