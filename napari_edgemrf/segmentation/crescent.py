"""The right ventricle: a thickness on each ray, from the epicardium to the free wall.

It is the same energy as the rings', minimised once those are known. So it cannot overlap the left
ventricle, and correcting it leaves the left ventricle's numbers as they were.
"""

from collections.abc import Sequence

import numpy as np
import shapely

from .. import contours
from ..arrays import Array
from ..data.edits import Drawing, Pin
from ..data.model import Theta
from ..errors import EdgeMRFError
from ..features import pins
from ..geometry import polar
from ..mrf import Energy
from .costs import Costs

LABELS = 64
STEP_MM = 1.4
# The free wall can leave the epicardium almost along a ray, so steps between rays are cheap.
RAY_BEAM, FRAME_BEAM = 24, 10
SPATIAL_SHARE, TEMPORAL_SHARE = 0.1, 0.5
MAX_LOG_ODDS = 6.0
THINNEST_MM = 1.0
SMALLEST_PART = 0.15
FREE_WALL_POINTS = 40
CLEARANCE_MM = 0.15


class Thickness:
    """Labels as even steps outward, from 0 where there is no crescent."""

    def radius_mm(self, label: Array | float) -> Array:
        return np.asarray(label) * STEP_MM

    def label_of(self, radius: Array | float) -> Array:
        return np.asarray(radius) / STEP_MM


def thickness_cost(costs: Costs, name: str, ring_mm: Array) -> Array:
    """(frame, ray, label): the summed cost of the samples between the ring and each thickness."""
    assert costs.prediction
    grid = costs.model.grid
    ends_mm = grid.radius_mm(np.arange(-1, polar.LABELS))
    lengths = (np.diff(ends_mm) / STEP_MM).astype(np.float32)
    each = np.clip(costs.prediction.cost[name], -MAX_LOG_ODDS, MAX_LOG_ODDS) * lengths
    totals = np.cumsum(each, axis=-1).ravel()
    radii = ring_mm[..., None].astype(np.float32) + np.arange(LABELS, dtype=np.float32) * STEP_MM
    places = np.clip(grid.label_of(radii), 0, polar.LABELS - 1.001)
    below = places.astype(np.int32)
    share = (places - below).astype(np.float32)
    below += np.arange(ring_mm.size, dtype=np.int32).reshape(*ring_mm.shape, 1) * polar.LABELS
    cost = totals[below] + share * (totals[below + 1] - totals[below])
    return np.asarray(cost - cost[..., :1])


def energy(costs: Costs, name: str, ring_mm: Array, theta: Theta) -> Energy:
    """The MRF of a crescent against a ring of (frame, ray) radii."""
    cost = thickness_cost(costs, name, ring_mm)
    # Only the network sees a crescent, so it keeps a say when its weight is 0.
    unary = cost * (costs.image_weight(name) * np.float32(theta["learned"] or 1))
    drift: Array = np.zeros(ring_mm.shape)
    if costs.linked:
        # Eq. 14's μ(t): each ray's share of the contraction goes with its usual thickness.
        best = cost.argmin(axis=-1)
        usual = (best * costs.image_weight(name)[:, 0]).sum(axis=0)
        drift = np.outer(costs.steps_of(best.sum(axis=1), name), usual / max(usual.sum(), 1e-9))
    return Energy(
        unary[:, None],
        spatial=SPATIAL_SHARE * theta["spatial"],
        temporal=TEMPORAL_SHARE * theta["temporal"] / costs.sparseness**2,
        drift=drift[:, None],
        ray_beam=RAY_BEAM,
        frame_beam=round(FRAME_BEAM * costs.sparseness),
        linked=costs.linked,
        cyclic=costs.cyclic,
    )


def anchor(own: Sequence[Pin | Drawing], costs: Costs, ring_mm: Array) -> pins.Anchors:
    """A crescent's pins as thicknesses. A drawing also says on which rays there is none."""
    radii, angles = np.full((2, *ring_mm.shape), np.nan)
    for pin in own:
        center = costs.centers[pin.frame]
        if isinstance(pin, Drawing):
            outline_mm = (np.array(pin.points) - center) * costs.pixel_mm
            reach = contours.radii(outline_mm, np.zeros(2), polar.DIRECTIONS)
            radii[pin.frame], angles[pin.frame] = np.nan_to_num(reach), polar.ANGLES
        else:
            ray, angle, radius = pins.ray_of(pin, center, costs.pixel_mm)
            radii[pin.frame, ray], angles[pin.frame, ray] = radius, angle
    labels = Thickness().label_of(np.maximum(radii - ring_mm, 0))
    return pins.Anchors(labels[:, None], angles[:, None])


def to_contours(thickness_mm: Array, angles: Array, ring_mm: Array, costs: Costs) -> Array:
    """(frame, point, 2) closed contours: along the free wall, and back along the ring."""
    free_wall = polar.to_points(ring_mm + thickness_mm, angles, costs.centers, costs.pixel_mm)
    points = np.full((len(ring_mm), polar.RAYS, 2), np.nan)
    back_angles, back_mm = np.full((2, len(ring_mm), polar.RAYS - FREE_WALL_POINTS), np.nan)
    for frame, thickness in enumerate(thickness_mm):
        if len(arc := _arc(thickness)):
            # Every ray keeps its own point, so that the contour passes through its pins.
            corners = np.linspace(0, FREE_WALL_POINTS - 1, len(arc))
            corners = corners.round() if len(arc) <= FREE_WALL_POINTS else corners
            for axis in (0, 1):
                along = free_wall[frame, arc % polar.RAYS, axis]
                points[frame, :FREE_WALL_POINTS, axis] = np.interp(
                    np.arange(FREE_WALL_POINTS), corners, along
                )
            back, step = np.linspace(arc[-1], arc[0], back_mm.shape[1] + 2, retstep=True)
            back_angles[frame] = back[1:-1] * polar.ANGLES[1]
            # A chord would otherwise cut into the ring.
            outward = 1 / np.cos(step * polar.ANGLES[1] / 2)
            back_mm[frame] = outward * np.interp(back[1:-1], arc, ring_mm[frame, arc % polar.RAYS])
    points[:, FREE_WALL_POINTS:] = polar.to_points(
        back_mm + CLEARANCE_MM, back_angles, costs.centers, costs.pixel_mm
    )
    return points


def as_drawn(drawing: Drawing, ring: Array) -> Array:
    """A drawn crescent as it is, which need not touch the ring, less what lies inside the ring."""
    drawn = shapely.make_valid(shapely.Polygon(drawing.points))
    outside = drawn.difference(shapely.Polygon(ring).buffer(CLEARANCE_MM))
    largest = max(shapely.get_parts(outside), key=shapely.area, default=outside)
    if largest.area <= drawn.area / 2 or largest.geom_type != "Polygon" or largest.interiors:
        raise EdgeMRFError(
            "The drawn right ventricle must be one loop that lies beside the left ventricle."
        )
    return contours.resample(np.array(largest.exterior.coords)[:-1], polar.RAYS)


def _arc(thickness_mm: Array) -> Array:
    """The rays from just before the crescent to just after it. Slivers elsewhere are left out."""
    start = int(thickness_mm.argmin())
    turned = np.roll(thickness_mm, -start)
    held = (turned > THINNEST_MM) & (np.arange(polar.RAYS) > 0)
    parts = np.cumsum(~held)
    sizes = np.bincount(parts, turned * held)
    rays = start + np.flatnonzero(held & (sizes[parts] >= SMALLEST_PART * sizes.max()))
    if not len(rays):
        return rays
    gaps = np.diff(rays, append=rays[0] + polar.RAYS)
    first = rays[(gaps.argmax() + 1) % len(rays)]
    return np.arange(first - 1, first + polar.RAYS - gaps.max() + 2)
