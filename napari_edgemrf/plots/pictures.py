"""Small pictures and tables as HTML, for notebooks and reports."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from io import BytesIO

import numpy as np

from ..arrays import Array

COLORS = {
    "endo": "#ff5a5a",
    "epi": "#3fdc8f",
    "doubtful": "#ffc53d",
    "pin": "#5cc8ff",
    "center": "#4d7cff",
    "insertion": "#e08cff",
}


def window(images: Array) -> tuple[float, float]:
    """The intensities to show as black and white."""
    low, high = np.percentile(images[..., ::3, ::3], [0.5, 99.5])
    return float(low), float(max(high, low + 1e-6))


def to_bytes(images: Array, limits: tuple[float, float]) -> Array:
    """Intensities as 0 to 255."""
    low, high = limits
    return np.asarray(np.clip((images - low) * (255 / (high - low)), 0, 255), np.uint8)


def data_uri(pixels: Array) -> str:
    """A uint8 picture as a JPEG that lives inside a page."""
    from PIL import Image

    file = BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def strip(images: Sequence[Array], walls: Sequence[dict[str, Array]] = (), size: int = 192) -> str:
    """An <img> of images side by side, each with its contours by wall."""
    from PIL import Image, ImageDraw

    tiles = []
    for index, image in enumerate(images):
        zoom = 2 * size / max(image.shape)
        tile = Image.fromarray(to_bytes(image, window(image))).convert("RGB")
        tile = tile.resize((round(zoom * tile.width), round(zoom * tile.height)))
        for wall, contour in (walls[index] if walls else {}).items():
            if np.isfinite(contour).all():
                points = ((contour[:, ::-1] + 0.5) * zoom).ravel().tolist()
                ImageDraw.Draw(tile).line(points + points[:2], COLORS[wall], 2)
        tiles.append(np.asarray(tile))
    picture = np.hstack(tiles)
    return (
        f'<img alt="short-axis images" width="{picture.shape[1] // 2}" src="{data_uri(picture)}">'
    )


def summary(picture: str, rows: Iterable[tuple[str, str]], notes: Iterable[str]) -> str:
    """A picture above a table of (label, value) and some notes."""
    cells = "".join(f"<tr><th>{escape(k)}</th><td>{escape(v)}</td></tr>" for k, v in rows)
    remarks = "".join(f"<p><b>Note:</b> {escape(note)}</p>" for note in notes)
    return f"<div>{picture}{remarks}<table>{cells}</table></div>"
