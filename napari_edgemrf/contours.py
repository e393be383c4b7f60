"""Plane geometry of closed contours: (..., point, 2) arrays of (row, col), NaN where absent.

Areas, centroids and resampling are in numpy, where they measure faster than in shapely.
"""

import math

import numpy as np
import shapely

from .arrays import Array
from .kernels import kernel


def _cross(a: Array, b: Array) -> Array:
    return np.asarray(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])


def _next(contours: Array) -> Array:
    return np.roll(contours, -1, axis=-2)


def exists(contours: Array) -> Array:
    """Whether each contour is there."""
    return np.asarray(np.isfinite(contours[..., 0, 0]))


def area(contours: Array) -> Array:
    """The enclosed area; 0 where there is no contour."""
    return np.asarray(np.nan_to_num(np.abs(_cross(contours, _next(contours)).sum(-1)) / 2))


def perimeter(contours: Array) -> Array:
    """The length once around."""
    return np.asarray(shapely.length(shapely.linearrings(contours)))


def centroid(contours: Array) -> Array:
    """The centre of the enclosed area."""
    weights = _cross(contours, _next(contours))[..., None]
    return np.asarray(((contours + _next(contours)) * weights).sum(-2) / (3 * weights.sum(-2)))


def radii(contours: Array, center: Array, directions: Array) -> Array:
    """(..., ray): how far each ray from `center` goes to its last crossing; NaN if it misses."""
    start = (contours - center)[..., None, :, :]
    edge = _next(start) - start
    with np.errstate(divide="ignore", invalid="ignore"):
        slant = _cross(directions[:, None], edge)
        reach = _cross(start, edge) / slant
        along = _cross(start, directions[:, None]) / slant
    crossed = (along > -1e-9) & (along < 1 + 1e-9) & (reach > 0)
    return np.asarray(np.fmax.reduce(np.where(crossed, reach, np.nan), axis=-1))


def distances(points: Array, contour: Array) -> Array:
    """The perpendicular distance from each point to the nearest edge of one contour."""
    return np.asarray(shapely.distance(shapely.points(points), shapely.linearrings(contour)))


def resample(contour: Array, count: int) -> Array:
    """One contour as `count` evenly spaced points."""
    closed = np.vstack([contour, contour[:1]])
    walked = np.r_[0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1))]
    stops = np.linspace(0, walked[-1], count, endpoint=False)
    return np.stack([np.interp(stops, walked, closed[:, axis]) for axis in (0, 1)], axis=-1)


def fill(contour: Array, shape: tuple[int, ...]) -> Array:
    """The mask of the pixels whose centres lie inside one contour."""
    mask = np.zeros(shape, np.uint8)
    paint(mask, contour, 1)
    return mask.view(bool)


def paint(image: Array, contour: Array, value: int) -> None:
    """Set the pixels of a uint8 image whose centres lie inside one contour.

    It goes row by row: scikit-image tests every pixel against every edge, which took most of
    the time of exporting a large study.
    """
    if exists(contour):
        _paint(image, np.array(contour, float, order="C"), value)


@kernel
def _paint(image: Array, contour: Array, value: int) -> None:
    rows, cols = image.shape
    top, bottom = float(rows), 0.0
    for point in range(len(contour)):
        top, bottom = min(top, contour[point, 0]), max(bottom, contour[point, 0])
    crossed = np.zeros(cols + 1, np.bool_)
    for row in range(math.ceil(max(top, 0)), math.ceil(min(bottom, rows))):
        left, right = cols, 0
        for point in range(len(contour)):
            row0, col0 = contour[point - 1, 0], contour[point - 1, 1]
            row1, col1 = contour[point, 0], contour[point, 1]
            if (row0 <= row) != (row1 <= row):
                crossing = col0 + (row - row0) * (col1 - col0) / (row1 - row0)
                at = math.ceil(min(max(crossing, 0), cols))
                crossed[at], left, right = not crossed[at], min(left, at), max(right, at)
        inside = False
        for col in range(left, right + 1):
            inside, crossed[col] = inside != crossed[col], False
            if inside:
                image[row, col] = value


def trace(mask: Array) -> Array | None:
    """The outline of the largest region of a mask, or None if it is empty."""
    from skimage.measure import find_contours

    outlines = find_contours(np.pad(mask, 1).astype(float), 0.5)
    return max(outlines, key=lambda outline: float(area(outline)))[:-1] - 1 if outlines else None
