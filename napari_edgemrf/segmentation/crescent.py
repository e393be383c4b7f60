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
from ..kernels import kernel
from ..mrf import Energy
from .costs import Costs

LABELS = 64
STEP_MM, TABLE_MM = 1.4, 0.05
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
    cost = np.empty((*ring_mm.shape, LABELS), np.float32)
    # The label of every `TABLE_MM`, which spares a logarithm for each thickness.
    places = grid.label_of(np.arange(0, 2 * (grid.outer_mm + LABELS * STEP_MM), TABLE_MM))
    _summed(each, np.ascontiguousarray(ring_mm), np.clip(places, 0, polar.LABELS - 1.001), cost)
    return cost


@kernel
def _summed(each: Array, ring_mm: Array, places: Array, cost: Array) -> None:
    totals = np.empty(each.shape[2], np.float32)
    for frame, ray in np.ndindex(ring_mm.shape):
        total = np.float32(0)
        for label in range(len(totals)):
            total += each[frame, ray, label]
            totals[label] = total
        first, at_ring = min(int(ring_mm[frame, ray] / TABLE_MM + 0.5), len(places) // 2), 0.0
        for label in range(LABELS):
            place = places[first + label * round(STEP_MM / TABLE_MM)]
            below = int(place)
            summed = totals[below] + (place - below) * (totals[below + 1] - totals[below])
            at_ring = at_ring if label else summed
            cost[frame, ray, label] = summed - at_ring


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
    firsts, counts = np.zeros((2, len(ring_mm), 1), int)
    _arcs(np.ascontiguousarray(thickness_mm), firsts, counts)
    frames, steps = np.arange(len(ring_mm))[:, None], np.maximum(counts - 1, 1)

    def along(values: Array, rays: Array) -> Array:
        below = np.floor(rays).astype(int)
        low, high = (values[frames, (below + step) % polar.RAYS] for step in (0, 1))
        return np.asarray(low + ((rays - below).T * (high - low).T).T)

    # Every ray keeps its own point, so that the contour passes through its pins.
    point, apart = np.arange(FREE_WALL_POINTS), (FREE_WALL_POINTS - 1) / steps
    ray = np.ceil((point + 0.5) / apart) - 1
    here, following = np.floor(apart * ray + 0.5), np.floor(apart * (ray + 1) + 0.5)
    out = np.where(apart < 1, point / apart, ray + (point - here) / np.maximum(following - here, 1))
    shares, step = np.linspace(1, 0, polar.RAYS - FREE_WALL_POINTS + 2, retstep=True)
    back = firsts + steps * shares[1:-1]
    # A chord would otherwise cut into the ring.
    back_mm = along(ring_mm, back) / np.cos(step * steps * polar.ANGLES[1] / 2) + CLEARANCE_MM
    septum = polar.to_points(back_mm, back * polar.ANGLES[1], costs.centers, costs.pixel_mm)
    points = np.concatenate([along(free_wall, firsts + out), septum], axis=1)
    return np.where(counts[..., None] > 0, points, np.nan)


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


@kernel
def _arcs(thickness_mm: Array, firsts: Array, counts: Array) -> None:
    """Each frame's rays from just before the crescent to just after it, without stray slivers."""
    rays = thickness_mm.shape[1]
    parts, sizes = np.empty(rays, np.int64), np.empty(rays + 1)
    for frame, thickness in enumerate(thickness_mm):
        start, part, largest = 0, 0, 0.0
        for ray in range(rays):
            start = ray if thickness[ray] < thickness[start] else start
        sizes[:] = 0
        for turn in range(rays):
            held = turn > 0 and thickness[(start + turn) % rays] > THINNEST_MM
            part += not held
            parts[turn] = part if held else 0
            sizes[part] += held * thickness[(start + turn) % rays]
            largest = max(largest, sizes[part])
        # The arc is all but the widest gap between the parts that are kept.
        last, widest = -1, 0
        for turn in range(2 * rays):
            if parts[turn % rays] and sizes[parts[turn % rays]] >= SMALLEST_PART * largest:
                if last >= 0 and turn - last > widest:
                    firsts[frame, 0], widest = start + turn - 1, turn - last
                last = turn
        counts[frame, 0] = rays - widest + 3 if widest else 0
