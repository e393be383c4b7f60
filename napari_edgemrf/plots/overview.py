"""The whole heart at a glance: a tile for each slice at ED and at ES, for every view to draw."""

import base64
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis.doubts import doubts
from ..analysis.indices import Indices
from ..analysis.strain import local_circumferential
from ..arrays import Array
from ..data.structures import STRUCTURES, VENTRICLES
from ..data.work import Work
from .pictures import (
    COLORS,
    SHADES,
    STRAIN_LIMITS,
    data_uri,
    heart_window,
    shade_of,
    to_bytes,
    view_box,
)

TILE_PIXELS = 128
MAX_FRAMES = 60
ARCS = 16
NO_POINT = -32768
ACTIONS = {True: "Count", False: "Leave out", None: "Let the model decide on"}
KEY = {name: structure.title for name, structure in STRUCTURES.items()} | {"doubtful": "in doubt"}
"""What each of `pictures.COLORS` on a tile stands for."""


@dataclass(frozen=True)
class Badge:
    """A ventricle's share of a tile's slice, and the decision that a click on it makes.

    Clicks lead from automatic to counted, to left out, and back; a whole slice skips the first.
    """

    structure: str
    text: str
    doubtful: bool
    decided: bool
    counted_next: bool | None
    action: str


@dataclass(frozen=True)
class Tile:
    """One image. With slices out of step, `frame` differs along a row."""

    frame: int
    slice: int
    missing: bool
    badges: list[Badge]


@dataclass(frozen=True)
class Crop:
    """The part of the images that tiles show. A view keeps it, so that tiles do not shift."""

    corner: Array
    size: Array
    aspect: float

    @classmethod
    def of(cls, work: Work, indices: Indices) -> "Crop":
        """A box around both ventricles."""
        corner, size = view_box(work, indices.key_frames)
        return cls(corner, size, float(np.divide(*(size * work.acquisition.pixel_mm)[::-1])))

    def pictures(self, work: Work, z: int, frames: list[int]) -> Array:
        """(frame, row, col) bytes of a slice, windowed on the heart."""
        assert work.study
        rows, cols = (
            np.linspace(first, first + n - 1, min(n, TILE_PIXELS)).round().astype(int)
            for first, n in zip(self.corner, self.size, strict=True)
        )
        images = work.study.read_slice(z, np.array(frames))
        return to_bytes(images[:, rows][:, :, cols], heart_window(work, z))

    def walls(self, work: Work, frames: list[int]) -> dict[str, Array]:
        """By structure, (slice, frame, point, 2) contours as (x, y) from 0 to 1 across a tile."""
        return {
            name: ((found.points[frames] - self.corner + 0.5) / self.size)[..., ::-1].swapaxes(0, 1)
            for name, found in work.contours.items()
        }

    def strain_arcs(self, work: Work, ed: int, frames: list[int]) -> tuple[Array, Array] | None:
        """The mid-wall as `walls` gives contours, and each arc's place in `SHADES`."""
        if work.tissue is None:
            return None
        step = work.tissue.shape[3] // ARCS
        points = (work.tissue[frames, :, 1, ::step] - self.corner + 0.5) / self.size
        strain = local_circumferential(work, ed, ARCS)[frames]
        points[np.isnan(strain)] = np.nan
        return points[..., ::-1].swapaxes(0, 1), shade_of(strain, STRAIN_LIMITS).swapaxes(0, 1)


def strain_key() -> list[list[str]]:
    """Some of `SHADES`, each with its circumferential strain."""
    strains = np.linspace(*STRAIN_LIMITS, len(SHADES))
    return [[SHADES[at], f"{strains[at]:+.0f}%"] for at in range(0, len(SHADES), 4)]


def rows(work: Work, indices: Indices) -> dict[str, list[Tile]]:
    """By the name of a phase, its tiles from base to apex."""
    known, counted = work.acquisition, work.edits.counted()
    named = {"ED": indices.ed_frame, "ES": indices.es_frame}
    phases = {name: frame for name, frame in named.items() if frame is not None} or {"Frame 0": 0}
    doubted = {(d.structure, frame, d.slice) for d in doubts(work, indices) for frame in d.frames}
    has_image = known.has_image

    def badge(name: str, frame: int, z: int) -> Badge:
        share, decision = work.of(name).share[frame, z], counted.get((name, frame, z))
        short = VENTRICLES[name]
        text = f"{short} {share:.0%}" if 0 < share < 1 else short if share else f"no {short}"
        counted_next = bool(share < 1) if decision is None else False if decision else None
        action = f"{ACTIONS[counted_next]} this slice for the {short}"
        return Badge(
            name, text, (name, frame, z) in doubted, decision is not None, counted_next, action
        )

    def tile(phase: int, z: int) -> Tile:
        frame = (phase + (work.lags[z] if work.lags else 0)) % known.shape[0]
        badges = [badge(name, frame, z) for name in VENTRICLES if name in work.contours]
        return Tile(frame, z, not has_image[frame, z], badges)

    order = range(known.shape[1])[
        :: -1 if work.orientation and not work.orientation.base_first else 1
    ]
    return {name: [tile(frame, z) for z in order] for name, frame in phases.items()}


def frames_of(work: Work, tiles: dict[str, list[Tile]]) -> list[int]:
    """The frames that a view needs: those that play, then any other that a tile shows."""
    playing = range(min(work.acquisition.shape[0], MAX_FRAMES))
    return [*dict.fromkeys([*playing, *(tile.frame for row in tiles.values() for tile in row)])]


def page_pictures(work: Work, crop: Crop, frames: list[int]) -> dict[str, Any]:
    """For `overview.js`: each slice's frames one below the other, if the images are at hand."""
    slices = range(work.acquisition.shape[1] if work.study else 0)
    strips = [data_uri(np.vstack([*crop.pictures(work, z, frames)])) for z in slices]
    return {"strips": strips, "frames": frames}


def page_tiles(work: Work, crop: Crop, tiles: dict[str, list[Tile]], ed: int) -> dict[str, Any]:
    """For `overview.js`: all else that it draws."""
    known, frames = work.acquisition, frames_of(work, tiles)
    walls = {name: _packed(points) for name, points in crop.walls(work, frames).items()}
    strain = None
    if arcs := crop.strain_arcs(work, ed, frames):
        shown = {"colors": SHADES, "key": strain_key()}
        strain = {"points": _packed(arcs[0]), "shades": _packed(arcs[1], 1), **shown}
    return {
        "rows": [[phase, [asdict(tile) for tile in row]] for phase, row in tiles.items()],
        "frames": frames,
        "playing": min(known.shape[0], MAX_FRAMES) * known.linked,
        "walls": walls,
        "strain": strain,
        "missing": known.missing,
        "aspect": crop.aspect,
        "key": [[COLORS[name], title] for name, title in KEY.items()],
        "colors": COLORS,
    }


def _packed(values: Array, scale: int = 10_000) -> str:
    numbers = np.nan_to_num((scale * values).clip(-30_000, 30_000), nan=NO_POINT).astype("<i2")
    return base64.b64encode(numbers.tobytes()).decode()


def page_source(kind: str) -> str:
    """The "js" or the "css" that draws an overview in a page."""
    return Path(__file__).with_suffix(f".{kind}").read_text("utf-8")
