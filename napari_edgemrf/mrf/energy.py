"""The energy of eq. 4, and the graph that it lives on."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Array

RAY, FRAME, WALL = range(3)


class Graph(NamedTuple):
    """An energy's edges, as the kernels want them.

    Edge `e` joins nodes `ends[0, e] < ends[1, e]`. With `step` the second's label less the first's,
    it costs `weight * (step - offset)**2`, plus `contrast` times the squared difference of the two
    labels' intensities, and demands `lowest <= step <= highest`.
    Node `i` is end `side` of the edges `incident[side, start[side, i]:start[side, i + 1]]`.
    """

    ends: Array
    incident: Array
    start: Array
    weight: Array
    offset: Array
    contrast: Array
    lowest: Array
    highest: Array


@dataclass(frozen=True)
class Energy:
    """A cost for every choice of one label at each (frame, wall, ray).

    Attributes
    ----------
    unary : (frame, wall, ray, label) cost of each label. Each wall lies at or outside the last.
    spatial, mu : weight of eq. 12, and the expected step onto each ray
    intensity, image : weight of eq. 13 on wall 0, and the (frame, ray, label) intensities
    temporal, drift : weight of eq. 15, and the expected step onto each (frame, wall), or onto
        each (frame, wall, ray)
    ray_beam, frame_beam : the largest step onto a node from the ray or the frame before;
        a number, or a (frame, wall, ray) array
    linked, cyclic : whether each frame joins the one before, and the first joins the last
    """

    unary: Array
    spatial: float = 0.0
    mu: Array | float = 0.0
    intensity: float = 0.0
    image: Array | None = None
    temporal: float = 0.0
    drift: Array | float = 0.0
    ray_beam: Array | int = 4
    frame_beam: Array | int = 12
    linked: bool = True
    cyclic: bool = True

    @cached_property
    def graph(self) -> Graph:
        """The edges, with their weights."""
        shape = self.unary.shape[:3]
        ends, incident, start, kind, place, sign = _topology(shape, self.linked, self.cyclic)

        def per_edge(on_ray: Array | float, on_frame: Array | float, on_wall: float) -> Array:
            table = np.empty((3, *shape), np.float32)
            table[RAY], table[FRAME], table[WALL] = on_ray, on_frame, on_wall
            return table.take(place)

        first_wall = np.arange(shape[1])[:, None] == 0
        widest = self.unary.shape[3] - 1
        beam = np.minimum(per_edge(self.ray_beam, self.frame_beam, widest), widest).astype(np.int32)
        return Graph(
            ends,
            incident,
            start,
            per_edge(self.spatial, self.temporal, 0),
            per_edge(self.mu, np.atleast_3d(self.drift), 0) * sign,
            per_edge(self.intensity * first_wall * (self.image is not None), 0, 0),
            np.where(kind == WALL, 0, -beam),
            beam,
        )

    def terms(self, labels: Array) -> dict[str, float]:
        """What (frame, wall, ray) whole labels cost, by term. The beams are not checked."""
        kind = _topology(labels.shape, self.linked, self.cyclic)[3]
        first, second = self.graph.ends
        steps = labels.ravel()[second] - labels.ravel()[first]
        costs = self.graph.weight * (steps - self.graph.offset.astype(float)) ** 2
        contrast = 0.0
        if self.image is not None:
            seen = np.take_along_axis(self.image[:, None], labels[..., None], -1).ravel()
            contrast = float(self.graph.contrast @ (seen[second] - seen[first]) ** 2)
        return {
            "unary": float(np.take_along_axis(self.unary, labels[..., None], -1).sum(dtype=float)),
            "spatial": float(costs[kind == RAY].sum()),
            "intensity": contrast,
            "temporal": float(costs[kind == FRAME].sum()),
        }


@lru_cache(maxsize=8)
def _topology(shape: tuple[int, int, int], linked: bool, cyclic: bool) -> tuple[Array, ...]:
    """Nodes are numbered frame by frame, which is the paper's schedule."""
    nodes: Array = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    pairs: list[tuple[int, Array, Array]] = [
        (RAY, np.roll(nodes, 1, axis=2), nodes),
        (WALL, nodes[:, :-1], nodes[:, 1:]),
    ]
    if linked and cyclic and shape[0] > 2:
        pairs.append((FRAME, np.roll(nodes, 1, axis=0), nodes))
    elif linked:
        pairs.append((FRAME, nodes[:-1], nodes[1:]))
    kind = np.concatenate([np.full(onto.size, kind) for kind, _, onto in pairs])
    before, onto = np.concatenate([[a.ravel(), b.ravel()] for _, a, b in pairs], axis=1)
    ends = np.array([np.minimum(before, onto), np.maximum(before, onto)])
    incident = np.argsort(ends, axis=1, kind="stable").astype(np.int32)
    start = np.array([np.searchsorted(np.sort(end), np.arange(nodes.size + 1)) for end in ends])
    sign = np.sign(onto - before).astype(np.float32)
    return ends, incident, start.astype(np.int32), kind, kind * nodes.size + onto, sign
