"""The exact optimum of a one-wall energy without eq. 13, by a minimum cut (Ishikawa 2003).

It shares no code with the solver, so the tests use it as an oracle too.
"""

import time

import maxflow
import numpy as np

UNCUTTABLE = 1e7


def pair_terms(energy):
    """Each family of edges as (before, onto, weight, expected step, beam), flat over its edges."""
    shape = energy.unary.shape[:3]
    nodes = np.arange(np.prod(shape)).reshape(shape)

    def family(axis, kept, weight, offset, beam):
        fields = np.roll(nodes, 1, axis), nodes, offset, beam
        before, onto, offset, beam = (np.broadcast_to(f, shape)[kept].ravel() for f in fields)
        return before, onto, weight, offset, int(beam.max(initial=0))

    yield family(2, np.s_[:], energy.spatial, energy.mu, energy.ray_beam)
    if energy.linked and shape[0] > 1:
        kept = np.s_[:] if energy.cyclic and shape[0] > 2 else np.s_[1:]
        yield family(
            0, kept, energy.temporal, np.asarray(energy.drift)[..., None], energy.frame_beam
        )


def exact_labels(energy):
    """The best labels, and the seconds that the cut alone took."""
    count = energy.unary.shape[-1]
    unary = energy.unary.reshape(-1, count).astype(float)
    # Cell k of a node is on the source's side if its label is above k.
    graph = maxflow.Graph[float]()
    cells = graph.add_grid_nodes((len(unary), count - 1))

    def link(tails, heads, capacity, back=0.0):
        graph.add_edges(
            tails.ravel(), heads.ravel(), np.full(tails.size, capacity), np.full(tails.size, back)
        )

    link(cells[:, 1:], cells[:, :-1], UNCUTTABLE)
    labels = np.arange(count)
    for before, onto, weight, offset, beam in pair_terms(energy):
        # w (d - o)² is w d², a term linear in each label, and a constant.
        np.add.at(unary, onto, -2 * weight * offset[:, None] * labels)
        np.add.at(unary, before, 2 * weight * offset[:, None] * labels)
        link(cells[before], cells[onto], weight, weight)
        for step in range(1, min(beam, count - 2) + 1):
            capacity = UNCUTTABLE if step == beam else 2 * weight
            link(cells[before, step:], cells[onto, :-step], capacity)
            link(cells[onto, step:], cells[before, :-step], capacity)
    # Each node is a chain from source to sink, cut at its label.
    unary -= unary.min(axis=1, keepdims=True)
    graph.add_grid_tedges(cells[:, 0], unary[:, 0], 0)
    graph.add_grid_tedges(cells[:, -1], 0, unary[:, -1])
    link(cells[:, :-1], cells[:, 1:], unary[:, 1:-1].ravel())
    start = time.perf_counter()
    graph.maxflow()
    seconds = time.perf_counter() - start
    return (~graph.get_grid_segments(cells)).sum(axis=1).reshape(energy.unary.shape[:3]), seconds
