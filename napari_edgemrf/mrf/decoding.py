"""From messages to labels: backtracking (eq. 18 to 20), the exact ring, and fractions of a label.

`image` is (node + 2, label), as in `messages`.
"""

import numpy as np

from ..arrays import Array
from ..kernels import kernel
from .energy import Graph
from .lanes import WIDTH, add, least, load, minimum

_NEVER = 1e30


@kernel
def backtrack(unary: Array, image: Array, graph: Graph, messages: Array, chosen: Array) -> None:
    """After a backward pass, fill `chosen` with labels that break no beam."""
    ends, incident, start, weight, offset, contrast, lowest, highest = graph
    nodes, labels = unary.shape
    costs = np.empty(labels, np.float32)
    broken = False
    for node in range(nodes):
        low, high = 0, labels - 1
        for k in range(start[1, node], start[1, node + 1]):
            edge = incident[1, k]
            other = chosen[ends[0, edge]]
            low, high = max(low, other + lowest[edge]), min(high, other + highest[edge])
        if low > high:
            low, high, broken = max(high, 0), min(low, labels - 1), True
        span = range(np.uint32(low), np.uint32(high + 1))
        for label in span:
            costs[label] = unary[node, label]
        for k in range(start[0, node], start[0, node + 1]):
            edge = incident[0, k]
            for label in span:
                costs[label] += messages[edge, label]
        for k in range(start[1, node], start[1, node + 1]):
            edge = incident[1, k]
            other = ends[0, edge]
            expected = np.float32(chosen[other]) + offset[edge]
            for label in span:
                costs[label] += weight[edge] * (np.float32(label) - expected) ** 2
            if contrast[edge]:
                seen = image[other + 1, chosen[other]]
                for label in span:
                    costs[label] += contrast[edge] * (image[node + 1, label] - seen) ** 2
        best = span.start
        for label in span:
            if costs[label] < costs[best]:
                best = label
        chosen[node] = best

    # Greedy choices can leave a ring unable to close. Lowering labels always mends that.
    while broken:
        broken = False
        for edge in range(len(weight)):
            for side in range(2):
                limit = chosen[ends[1 - side, edge]] + (highest[edge] if side else -lowest[edge])
                if chosen[ends[side, edge]] > limit:
                    chosen[ends[side, edge]], broken = limit, True


@kernel
def energy_of(unary: Array, image: Array, graph: Graph, chosen: Array) -> float:
    """The energy of some labels; enormous if they break a beam."""
    ends, _, _, weight, offset, contrast, lowest, highest = graph
    energy = 0.0
    for node in range(len(chosen)):
        energy += unary[node, chosen[node]]
    for edge in range(len(weight)):
        a, b = ends[0, edge], ends[1, edge]
        step = chosen[b] - chosen[a]
        if not lowest[edge] <= step <= highest[edge]:
            return _NEVER
        energy += weight[edge] * (step - offset[edge]) ** 2
        if contrast[edge]:
            energy += contrast[edge] * (image[b + 1, chosen[b]] - image[a + 1, chosen[a]]) ** 2
    return energy


@kernel
def cheapest_closed_path(unary: Array, image: Array, graph: Graph, chosen: Array) -> float:
    """Solve one ring exactly, by a shortest path from each first label that could win.

    Edge `n` of a lone ring leads onto ray `n`, and edge 0 is stored the other way round.
    """
    _, _, _, weight, offset, contrast, _, beam = graph
    rays, labels = unary.shape
    totals = np.empty((rays + 1, labels))
    came_from = np.empty((rays + 1, labels), np.int32)
    # The first round starts anywhere, which bounds what each first label can achieve.
    bounds = np.empty(labels)
    best, first = _NEVER, -1
    while True:
        for label in range(labels):
            totals[0, label] = 0.0 if first in (-1, label) else _NEVER
        for step in range(1, rays + 1):
            ray = step % rays
            expected = offset[ray] if ray else -offset[ray]
            for label in range(labels):
                lowest, source = _NEVER, label
                for last in range(max(label - beam[ray], 0), min(label + beam[ray] + 1, labels)):
                    cost = totals[step - 1, last] + weight[ray] * (label - last - expected) ** 2
                    if contrast[ray]:
                        cost += contrast[ray] * (image[ray + 1, label] - image[step, last]) ** 2
                    if cost < lowest:
                        lowest, source = cost, last
                totals[step, label], came_from[step, label] = lowest + unary[ray, label], source
        if first < 0:
            for label in range(labels):
                bounds[label] = totals[rays, label]
        else:
            bounds[first] = _NEVER
            if totals[rays, first] < best:
                best, label = totals[rays, first], first
                for step in range(rays, 0, -1):
                    chosen[step % rays] = label
                    label = came_from[step, label]
        first = 0
        for label in range(labels):
            if bounds[label] < bounds[first]:
                first = label
        if bounds[first] >= best:
            return best


@kernel
def refine(unary: Array, graph: Graph, chosen: Array, count: int, fine: Array) -> None:
    """Move `fine` from `chosen` by up to a label, within the beams, to the continuous optimum.

    Each node's cost is taken as the parabola through its label and the two beside it.
    """
    ends, incident, start, weight, offset, _, lowest, highest = graph
    for _ in range(8):
        for node in range(len(chosen)):
            label = chosen[node]
            if not 0 < label < count - 1:
                continue
            below, here, above = unary[node, label - 1], unary[node, label], unary[node, label + 1]
            stiffness = max(below - 2 * here + above, 0.25 * abs(above - below), 1e-9)
            pull = stiffness * label - (above - below) / 2
            low, high = label - 1.0, label + 1.0
            for side in range(2):
                for k in range(start[side, node], start[side, node + 1]):
                    edge = incident[side, k]
                    other = fine[ends[1 - side, edge]]
                    pull += 2 * weight[edge] * (other + (offset[edge] if side else -offset[edge]))
                    stiffness += 2 * weight[edge]
                    low = max(low, other + (lowest[edge] if side else -highest[edge]))
                    high = min(high, other + (highest[edge] if side else -lowest[edge]))
            # Overshooting a little makes the sweeps converge much sooner.
            fine[node] = min(max(1.3 * pull / stiffness - 0.3 * fine[node], low), high)


@kernel
def expected_error(beliefs: Array, fine: Array, unit: float, out: Array) -> None:
    """Each node's mean distance from `fine`, with its min-marginals read as log probabilities."""
    for node in range(len(fine)):
        lowest = add(beliefs[node, 0], 0)
        for label in range(0, beliefs.shape[1], WIDTH):
            lowest = minimum(lowest, load(beliefs, node * beliefs.shape[1] + label))
        floor, total, distance = least(lowest), 0.0, 0.0
        for label in range(beliefs.shape[1]):
            if beliefs[node, label] < floor + 8 * unit:
                chance = np.exp((floor - beliefs[node, label]) / unit)
                total += chance
                distance += chance * abs(label - fine[node])
        out[node] = distance / total
