"""Sequential min-sum message passing (section V), with Kolmogorov's tree reweighting."""

import numpy as np

from ..arrays import Array
from ..kernels import kernel
from .energy import Graph
from .lanes import WIDTH, add, least, load, minimum, multiply, store, subtract

FORBIDDEN = np.float32(1e12)
# The cost of labels that only fill a lane. No message, at most FORBIDDEN, can cancel it.
FILLER = np.float32(1e30)


@kernel
def pass_messages(
    unary: Array,
    image: Array,
    graph: Graph,
    messages: Array,
    beliefs: Array,
    side: int,
    reweighted: bool,
) -> float:
    """Visit the nodes forward (`side` 0) or backward (1), and send on along their edges.

    Each edge keeps only its latest message, as the next pass needs no other. Returns a lower bound
    on the energy if `reweighted`. `unary` is (node, label), with whole lanes of labels. `image` is
    the same with a spare row at each end, so that reading past a row's labels is safe.
    """
    ends, incident, start, weight, offset, contrast, least_step, beam = graph
    nodes, labels = unary.shape
    # The sender's costs, between two margins of forbidden labels.
    outgoing = np.full(3 * labels, FORBIDDEN, np.float32)
    bound = 0.0
    for visit in range(nodes):
        node = nodes - 1 - visit if side else visit
        lowest = add(FORBIDDEN, 0)
        for label in range(0, labels, WIDTH):
            belief = load(unary, node * labels + label)
            for end in range(2):
                for k in range(start[end, node], start[end, node + 1]):
                    belief = add(belief, load(messages, incident[end, k] * labels + label))
            store(beliefs, node * labels + label, belief)
            lowest = minimum(lowest, belief)

        ahead = start[side, node + 1] - start[side, node]
        behind = start[1 - side, node + 1] - start[1 - side, node]
        share = np.float32(1 / max(ahead, behind, 1) if reweighted else 1)
        bound += (1 - share * ahead) * least(lowest)
        for k in range(start[side, node], start[side, node + 1]):
            edge = incident[side, k]
            message = edge * labels
            for label in range(0, labels, WIDTH):
                own = multiply(load(beliefs, node * labels + label), share)
                store(outgoing, labels + label, subtract(own, load(messages, message + label)))

            lowest = add(FORBIDDEN, 0)
            if least_step[edge] == 0 < beam[edge]:  # one wall need only lie outside the other
                running = FORBIDDEN
                for step in range(labels):
                    at = np.uint32(labels - 1 - step if side else step)
                    running = min(running, outgoing[np.uint32(labels) + at])
                    messages[np.uint32(edge), at] = running
                lowest = add(running, 0)
            else:
                expected = offset[edge] if side else -offset[edge]
                stiffness, likeness = weight[edge], contrast[edge]
                sender, receiver = (node + 1) * labels, (ends[1 - side, edge] + 1) * labels
                for label in range(0, labels, WIDTH):
                    best = add(FORBIDDEN, 0)
                    miss = np.float32(-beam[edge]) - expected
                    sources = range(label - beam[edge], label + beam[edge] + 1)
                    # Two loops, because a branch inside one spills every register.
                    if likeness:
                        for source in sources:
                            gap = subtract(
                                load(image, sender + source), load(image, receiver + label)
                            )
                            cost = add(load(outgoing, labels + source), stiffness * miss * miss)
                            best = minimum(best, add(cost, multiply(multiply(gap, gap), likeness)))
                            miss += np.float32(1)
                    else:
                        for source in sources:
                            cost = add(load(outgoing, labels + source), stiffness * miss * miss)
                            best = minimum(best, cost)
                            miss += np.float32(1)
                    store(messages, message + label, best)
                    lowest = minimum(lowest, best)

            floor = least(lowest)
            bound += floor
            for label in range(0, labels, WIDTH):
                store(messages, message + label, subtract(load(messages, message + label), floor))
    return bound
