"""The scale to work at. The networks know one size of heart, be it a mouse's or an athlete's."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..data.acquisition import Acquisition
from ..data.model import Model
from ..features import learned

USUAL_FIELD_MM = 350.0
USUAL_PIXEL_MM = 1.4
OTHER_ZOOMS = (0.7, 1.45, 2.1)
SURE_HEAT = 0.65
HEAD_START = 1.15
SIZING_SLICES = 3
MIN_SLICES = 4
"""With fewer, the largest slice may lie anywhere along the ventricle, and tells no size."""


def heart_size_mm(radii_mm: Array) -> float:
    """From (frame, slice) radii of the epicardium: the mean of the widest slices, at its most."""
    return float(np.sort(radii_mm, axis=1)[:, -SIZING_SLICES:].mean(axis=1).max())


def likeliest_pixel(model: Model, images: Sequence[Array], acquisition: Acquisition) -> Array:
    """A pixel size at which the locator sees a heart, from (frame, row, col) images by slice.

    That is the true size for an adult. Otherwise it is the one at which the locator is surest.
    """
    count = len(images)
    middle = np.array([images[z][0] for z in {count // 3, count // 2, 2 * count // 3}])
    # Formats round a spacing differently, and an 8-bit network would answer differently to each.
    stated = np.array([float(f"{mm:.4g}") for mm in acquisition.pixel_mm])
    stated = stated if acquisition.spacing else np.full(2, USUAL_PIXEL_MM)

    def heat_at(pixel_mm: Array) -> float:
        heat = learned.center_heat(model.networks["locator"], middle, pixel_mm)[0]
        return float(heat.max(axis=(1, 2)).mean())

    field_zoom = USUAL_FIELD_MM / (stated * middle.shape[1:]).max()
    if (first := heat_at(stated)) > SURE_HEAT:
        return stated
    zooms = [field_zoom, *OTHER_ZOOMS]
    if field_zoom > max(OTHER_ZOOMS):
        zooms = [field_zoom * zoom for zoom in (1, 0.7, 0.5, 0.35, 1.45)]
    heats = [HEAD_START * first, *(heat_at(stated * zoom) for zoom in zooms)]
    return np.asarray(stated * [1, *zooms][int(np.argmax(heats))])
