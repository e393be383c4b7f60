"""The outflow tract: an arc of a basal slice on which blood, not muscle, lies between the walls.

There the two walls are one line across the opening, and a pin moves that line alone.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..arrays import Array
from ..data.edits import Drawing, Pin
from ..features import pins
from ..geometry import polar, temporal
from .costs import Costs
from .signs import Greys

BASAL_MM = 16.0
# The wall's darkest grey on a ray, from 0 for muscle to 1 for blood, at which it opens.
OPENING = (0.42, 0.58)
MIN_RAYS = 3
MAX_BULGE_MM, GAP_MM = 2.0, 0.05
PIN_RADIANS = 0.5


def is_near(costs: Costs) -> bool:
    """Whether a slice comes close enough to the base to cut the tract."""
    return bool(costs.prediction and costs.prediction.depth_mm[:, 0].min() < BASAL_MM)


def openness(costs: Costs, images: Array, walls_mm: Array, drawn: Sequence[Pin | Drawing]) -> Array:
    """(frame, ray) from 0 to 1, given (wall, frame, ray) radii. A drawn epicardium is not open."""
    assert costs.prediction
    endo, epi = walls_mm
    greys = Greys(images, costs.centers, costs.pixel_mm, endo, epi)
    darkest = greys.at(endo + np.linspace(0, 1.25, 6)[:, None, None] * (epi - endo)).min(axis=0)
    muscle = np.percentile(greys.wall, 25, axis=-1, keepdims=True)
    grey = (darkest - muscle) / np.maximum(greys.blood[:, None] - muscle, 1e-20)
    grey = np.clip(grey, 0, 1) * (costs.prediction.depth_mm[:, :1] < BASAL_MM)
    if costs.linked and len(grey) >= 10:
        grey = temporal.filtered(grey, [1, 2, 1], costs.cyclic)
    grey = maximum_filter1d(minimum_filter1d(grey, MIN_RAYS, mode="wrap"), MIN_RAYS, mode="wrap")
    opened = np.interp(grey, OPENING, (0, 1))
    opened[[pin.frame for pin in drawn if isinstance(pin, Drawing) and pin.wall == "epi"]] = 0
    # With less than half a wall there is no ventricle to open, but an atrium or a poor image.
    return np.asarray(opened * ((opened > 0).mean(axis=-1, keepdims=True) < 0.4))


def pins_on(opened: Array, costs: Costs, marks: Sequence[Pin | Drawing]) -> list[Pin]:
    """Those pins of either wall that lie on an opening."""
    points = [pin for pin in marks if isinstance(pin, Pin) and pin.wall in costs.rings]
    rays = (pins.ray_of(pin, costs.centers[pin.frame], costs.pixel_mm)[0] for pin in points)
    return [pin for pin, ray in zip(points, rays, strict=True) if opened[pin.frame, ray]]


def closed(
    walls_mm: Array,
    angles: Array,
    opened: Array,
    anchors: pins.Anchors,
    own: Sequence[Pin],
    costs: Costs,
) -> tuple[Array, Array]:
    """(wall, frame, ray) radii and angles, with each opening closed through its `own` pins.

    What `anchors` fix stays where it is.
    """
    (endo, epi), angles, rays = walls_mm.copy(), angles.copy(), np.arange(polar.RAYS)
    free_endo, free_epi = np.isnan(anchors.labels).swapaxes(0, 1)
    for frame in np.flatnonzero(opened.any(axis=1)):
        walled = opened[frame] == 0
        across = np.interp(rays, rays[walled], endo[frame, walled], period=polar.RAYS)
        bulge = np.maximum(endo[frame] - across - MAX_BULGE_MM, 0)
        endo[frame] -= opened[frame] * free_endo[frame] * bulge
    thickness = (epi - walls_mm[0]) * (1 - opened * free_epi) + GAP_MM * (opened > 0)
    wanted = np.full(endo.shape, np.nan)
    for pin in own:
        ray, angle, wanted_mm = pins.ray_of(pin, costs.centers[pin.frame], costs.pixel_mm)
        wanted[pin.frame, ray], angles[:, pin.frame, ray] = wanted_mm, angle
        thickness[pin.frame, ray] = GAP_MM
    if own:
        moves = pins.interpolated(wanted - endo, costs.linked, costs.cyclic, PIN_RADIANS)[0]
        endo = np.where(
            np.isnan(wanted), np.maximum(endo + moves * opened * free_endo, endo / 3), wanted
        )
    outer = np.where((opened > 0) & free_epi, endo + thickness, np.maximum(epi, endo + GAP_MM))
    return np.array([endo, np.where(opened > 0, outer, epi)]), angles
