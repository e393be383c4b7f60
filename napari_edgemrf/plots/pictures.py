"""Colours, grey windows and small pictures, for every view."""

import base64
from collections.abc import Sequence
from io import BytesIO

import numpy as np

from ..arrays import Array
from ..data.structures import STRUCTURES
from ..data.work import Work

COLORS = {
    **{name: structure.color for name, structure in STRUCTURES.items()},
    "doubtful": "#ffc53d",
    "pin": "#ffffff",
    "center": "#4d7cff",
    "insertion": "#e08cff",
    "cut": "#ffe9a8",
}
STRAIN_LIMITS = (-30, 10)
SMALL_CAVITY = 0.25
# Even steps of viridis. Importing matplotlib for them would take as long as segmenting a study.
SHADES = [
    "#440154",
    "#48186a",
    "#472d7b",
    "#424086",
    "#3b528b",
    "#33638d",
    "#2c728e",
    "#26828e",
    "#21918c",
    "#1fa088",
    "#28ae80",
    "#3fbc73",
    "#5ec962",
    "#84d44b",
    "#addc30",
    "#d8e219",
    "#fde725",
]


def shade_of(values: Array, limits: tuple[float, float]) -> Array:
    """Each value's place in `SHADES`."""
    return np.interp(np.nan_to_num(values), limits, (0, len(SHADES) - 1)).round().astype(int)


def window(images: Array) -> tuple[float, float]:
    """The intensities to show as black and white."""
    low, high = np.percentile(images[..., ::3, ::3], [0.5, 99.5])
    return float(low), float(max(high, low + 1e-6))


def heart_window(work: Work, z: int) -> tuple[float, float]:
    """`window` of one of the study's slices, by its blood and not by the brighter fat."""
    assert work.study
    endo = work.of("endo")
    frame, widest = divmod(int((endo.area_px * endo.share).argmax()), endo.share.shape[1])
    first = work.study.read_slice(z, slice(1))[0]
    black, white = window(first)
    areas = endo.area_px[frame] * endo.share[frame]
    if not areas.any():
        return black, white
    # A small cavity is as dark as its wall, and would leave the rest of its slice white.
    shown = z if areas[z] > SMALL_CAVITY * areas[widest] else widest
    image = work.study.read_slice(shown, slice(frame, frame + 1))[0]
    outline, (low, high) = endo.outlines[frame, shown], window(image)
    inner = (outline + 2 * outline.mean(axis=0)) / 3
    rows, cols = np.clip(np.rint(inner), 0, np.array(image.shape) - 1).astype(int).T
    blood = np.percentile(image[rows, cols], 90)
    span = np.clip(1.3 * (blood - low) / (high - low), 0.25, 1.3)
    return black, float(black + span * (white - black))


def view_box(work: Work, frames: Sequence[int]) -> tuple[Array, Array]:
    """The first pixel and the size of a box around the heart on some frames."""
    shape, pixel_mm = np.array(work.acquisition.shape[2:]), work.acquisition.pixel_mm
    points = np.concatenate([each.points[frames].reshape(-1, 2) for each in work.contours.values()])
    points = points[np.isfinite(points[:, 0])]
    if not len(points):
        return np.zeros(2, int), shape
    side = 1.35 * (np.ptp(points, axis=0) * pixel_mm).max() / pixel_mm
    size = np.clip(side, 16, shape).astype(int)
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    return np.clip(np.rint(middle - size / 2), 0, shape - size).astype(int), size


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
