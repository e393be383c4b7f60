"""The overview as plain pictures, for a paper or a talk."""

import math
from typing import Any

import numpy as np

from ..analysis.indices import Indices
from ..data.work import Work
from . import overview
from .pictures import COLORS

TILE, CAPTION, MOST_COLUMNS = 256, 24, 7


def sheet(work: Work, indices: Indices, moving: bool) -> list[Any]:
    """Pillow images of every slice: one of ED above ES, or if `moving` one of each frame."""
    from PIL import Image, ImageDraw, ImageFont

    tiles, crop = overview.rows(work, indices), overview.Crop.of(work, indices)
    frames, first_row = overview.frames_of(work, tiles), next(iter(tiles.values()))
    walls, font = crop.walls(work, frames), ImageFont.load_default(15)
    pictures = {tile.slice: crop.pictures(work, tile.slice, frames) for tile in first_row}
    size = round(TILE * crop.aspect), TILE
    bands = math.ceil(len(first_row) / MOST_COLUMNS)
    columns = math.ceil(len(first_row) / bands)

    def drawn(frame: int, z: int, caption: str) -> Any:
        image = Image.new("RGB", (size[0], TILE + CAPTION))
        if work.acquisition.has_image[frame, z]:
            grey = Image.fromarray(pictures[z][frames.index(frame)])
            image.paste(grey.resize(size, Image.Resampling.BICUBIC))
        else:
            caption += ", no image"
        pen = ImageDraw.Draw(image)
        for name, points in reversed(walls.items()):
            if np.isfinite(outline := points[z, frames.index(frame)] * size).all():
                pen.line([*outline.ravel(), *outline[0]], COLORS[name], 2, "curve")
        pen.text((4, TILE + 3), caption, font=font)
        return image

    def page(rows: list[list[Any]]) -> Any:
        whole = Image.new("RGB", (columns * size[0], bands * len(rows) * (TILE + CAPTION)))
        for line, row in enumerate(rows):
            for place, image in enumerate(row):
                band, column = divmod(place, columns)
                whole.paste(image, (column * size[0], (band * len(rows) + line) * image.height))
        return whole

    if moving:
        playing = range(min(work.acquisition.shape[0], overview.MAX_FRAMES))
        return [
            page([[drawn(t, each.slice, f"Slice {each.slice}, frame {t}") for each in first_row]])
            for t in playing
        ]
    return [
        page(
            [
                [drawn(t.frame, t.slice, _caption(phase, t)) for t in row]
                for phase, row in tiles.items()
            ]
        )
    ]


def _caption(phase: str, tile: overview.Tile) -> str:
    return f"{phase}, slice {tile.slice}: {', '.join(badge.text for badge in tile.badges)}"
