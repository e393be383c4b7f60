"""Message passing in a window of a few labels about each node's own, which follows it.

One sweep over all labels finds each wall roughly. Where the image says little, whole patches then
need many more to agree, and in a window those cost a small share of a full one.
"""

import numpy as np

from ..arrays import Array
from ..kernels import kernel
from .decoding import backtrack, energy_of
from .energy import Graph
from .lanes import (
    NARROW,
    add,
    aligned,
    lane,
    least,
    load_narrow,
    minimum,
    multiply,
    store,
    subtract,
)
from .messages import FORBIDDEN

ROUNDS, ROUND_SWEEPS = 50, 8
# As shares of the energy: what the last round may gain, and leave above the windows' own bound.
LAST_GAIN, LAST_GAP = 0.002, 0.003


def settle(
    unary: Array, image: Array, graph: Graph, messages: Array, best: Array, count: int, floor: float
) -> tuple[Array, float]:
    """The best labels to be reached from `best`, and their energy.

    The arrays are as `pass_messages` left them, with `count` labels in use. `floor` is the sum of
    each node's least cost.
    """
    lowest, chosen, firsts = energy_of(unary, image, graph, best), best.copy(), np.zeros_like(best)
    own_unary, own_messages = aligned(len(unary), NARROW), aligned(len(messages), NARROW)
    own_image = np.zeros((len(unary) + 2, NARROW), np.float32)
    for _ in range(ROUNDS):
        before, firsts = firsts, np.clip(chosen - NARROW // 2, 0, max(count - NARROW, 0))
        take_windows(unary, firsts, own_unary)
        if len(image) > 1:
            take_windows(image[1:-1], firsts, own_image[1:-1])
        # After a backward pass, a message is about the labels of its edge's first end.
        take_windows(messages, (firsts - before).take(graph.ends[0]), own_messages)
        messages, own_graph = own_messages, shifted(graph, firsts)
        bound = sweep_windows(own_unary, own_image, own_graph, messages, ROUND_SWEEPS)
        backtrack(own_unary, own_image, own_graph, messages, chosen)
        chosen += firsts
        found = energy_of(unary, image, graph, chosen)
        if (gain := lowest - found) > 0:
            best, lowest = chosen.copy(), found
        if max(gain / LAST_GAIN, (lowest - bound) / LAST_GAP) <= lowest - floor + 1e-3:
            break
    return best, lowest


@kernel
def take_windows(rows: Array, firsts: Array, out: Array) -> None:
    """Fill `out` with each row's values from its first label on. Past an end, that one repeats."""
    last, taken = rows.shape[1] - 1, np.empty(NARROW, np.float32)
    for row in range(len(firsts)):
        if 0 <= firsts[row] <= last + 1 - NARROW:
            store(out, row * NARROW, load_narrow(rows, row * (last + 1) + firsts[row]))
        else:
            for label in range(NARROW):
                taken[label] = rows[row, min(max(firsts[row] + label, 0), last)]
            store(out, row * NARROW, load_narrow(taken, 0))


@kernel
def shifted(graph: Graph, firsts: Array) -> Graph:
    """The graph with each node's labels counted from its first."""
    ends, incident, start, weight, offset, contrast, lowest, highest = graph
    offset, lowest, highest = offset.copy(), lowest.copy(), highest.copy()
    for edge in range(len(weight)):
        apart = firsts[ends[1, edge]] - firsts[ends[0, edge]]
        offset[edge] -= apart
        lowest[edge] -= apart
        highest[edge] -= apart
    return Graph(ends, incident, start, weight, offset, contrast, lowest, highest)


@kernel
def sweep_windows(unary: Array, image: Array, graph: Graph, messages: Array, sweeps: int) -> float:
    """`pass_messages`, reweighted, forward and back so many times, for `NARROW` labels.

    The bound holds only for labels within the windows.
    """
    ends, incident, start, weight, offset, contrast, lowest, highest = graph
    # By side and edge, the cost of each step from the sender's label to the receiver's.
    steps = np.empty((2, len(weight), 2 * NARROW), np.float32)
    for side in range(2):
        for edge in range(len(weight)):
            for at in range(2 * NARROW):
                step = np.int32((NARROW - at) if side else (at - NARROW))
                pair = weight[edge] * (np.float32(step) - offset[edge]) ** 2
                allowed = (lowest[edge] <= step) & (step <= highest[edge])
                steps[side, edge, at] = pair if allowed else FORBIDDEN

    nodes, bound = len(unary), 0.0
    for passes in range(2 * sweeps):
        side, bound = passes % 2, 0.0
        for visit in range(nodes):
            node = np.uint32(nodes - 1 - visit if side else visit)
            belief = load_narrow(unary, node * NARROW)
            for end in range(2):
                for k in range(np.uint32(start[end, node]), np.uint32(start[end, node + 1])):
                    belief = add(belief, load_narrow(messages, incident[end, k] * NARROW))
            ahead = start[side, node + 1] - start[side, node]
            behind = start[1 - side, node + 1] - start[1 - side, node]
            share = np.float32(1) / np.float32(max(ahead, behind, 1))
            bound += (1 - share * ahead) * least(belief)
            for k in range(np.uint32(start[side, node]), np.uint32(start[side, node + 1])):
                link = np.uint32(incident[side, k])
                own = subtract(multiply(belief, share), load_narrow(messages, link * NARROW))
                table = (side * len(weight) + link) * 2 * NARROW + NARROW
                best = add(multiply(own, 0), FORBIDDEN)
                if contrast[link]:
                    seen = load_narrow(image, (ends[1 - side, link] + 1) * NARROW)
                    for label in range(NARROW):
                        gap = subtract(seen, image[node + 1, label])
                        cost = add(load_narrow(steps, table - label), lane(own, label))
                        best = minimum(
                            best, add(cost, multiply(multiply(gap, gap), contrast[link]))
                        )
                else:
                    for label in range(NARROW):
                        cost = add(load_narrow(steps, table - label), lane(own, label))
                        best = minimum(best, cost)
                floor = least(best)
                bound += floor
                store(messages, link * NARROW, subtract(best, floor))
    return bound
