"""The exact optimum of an energy without eq. 13, by a minimum cut (Ishikawa 2003).

It shares no code with the solver, so the tests use it as an oracle too.
"""

import itertools
import time

import maxflow
import numpy as np

UNCUTTABLE = 1e7


def pair_terms(energy):
    """Each family of edges as (before, onto, weight, expected step, least step, greatest step).

    All but the weight are flat over its edges.
    """
    *shape, count = energy.unary.shape
    nodes = np.arange(np.prod(shape)).reshape(shape)

    def family(axis, kept, weight, offset, least, greatest):
        fields = np.roll(nodes, 1, axis), nodes, offset, least, greatest
        before, onto, offset, *limits = (np.broadcast_to(f, shape)[kept].ravel() for f in fields)
        return before, onto, weight, offset, *np.array(limits, int)

    yield family(2, np.s_[:], energy.spatial, energy.mu, -energy.ray_beam, energy.ray_beam)
    if energy.linked and shape[0] > 1:
        kept = np.s_[:] if energy.cyclic and shape[0] > 2 else np.s_[1:]
        drift, beam = np.atleast_3d(energy.drift), energy.frame_beam
        yield family(0, kept, energy.temporal, drift, -beam, beam)
    if shape[1] > 1:
        yield family(1, np.s_[:, 1:], 0, 0, 0, count)


def pruned(energy, around=0, count=None):
    """The (node, label) costs, `pair_terms` and first labels of `count` labels `around` some."""
    unary = energy.unary.reshape(-1, total := energy.unary.shape[-1]).astype(float)
    count = count or total
    firsts = np.clip(np.ravel(around) - count // 2, 0, total - count)
    firsts = np.broadcast_to(firsts, len(unary))
    families = []
    for before, onto, weight, *steps in pair_terms(energy):
        families.append((before, onto, weight, *(s - firsts[onto] + firsts[before] for s in steps)))
    return np.take_along_axis(unary, firsts[:, None] + np.arange(count), 1), families, firsts


def exact_labels(energy, around=0, count=None):
    """The best labels, of those that are not `pruned`, and the seconds that the cut alone took."""
    unary, families, firsts = pruned(energy, around, count)
    count = unary.shape[1]
    # Cell k of a node is on the source's side if its label is above k.
    graph = maxflow.Graph[float]()
    cells = graph.add_grid_nodes((len(unary), count - 1))

    def link(tails, heads, capacity, back=0.0):
        graph.add_edges(
            tails.ravel(), heads.ravel(), np.full(tails.size, capacity), np.full(tails.size, back)
        )

    def hinge(high, low, step, capacity):
        """Charge `capacity` for each label by which one node's exceeds another's plus `step`."""
        if step < 0:  # the hinge is open at either end of the labels
            np.add.at(unary, low, capacity * np.maximum(-step - labels, 0))
            np.add.at(unary, high, capacity * np.maximum(labels - (count - 1 + step), 0))
        own = np.arange(max(step, 0), count - 1 + min(step, 0))
        link(cells[high][:, own], cells[low][:, own - step], capacity)

    link(cells[:, 1:], cells[:, :-1], UNCUTTABLE)
    labels = np.arange(count)
    for before, onto, weight, offset, least, greatest in families:
        # w (d - o)² is a constant, a term linear in each label, and hinges at each whole d.
        # They open away from the cheapest step, or much flow would only cancel itself.
        best = np.clip(np.rint(offset), least, greatest)
        slope = 2 * weight * (best - offset)
        np.add.at(unary, onto, slope[:, None] * labels)
        np.add.at(unary, before, -slope[:, None] * labels)
        sides = [(onto, before, best, greatest), (before, onto, -best, -least)]
        for (high, low, first, last), step in itertools.product(sides, range(1 - count, count - 1)):
            inner = (first <= step) & (step < last)
            for edges, capacity in [
                (inner & (step == first), weight),
                (inner & (step > first), 2 * weight),
                (step == last, UNCUTTABLE),
            ]:
                if capacity and edges.any():
                    hinge(high[edges], low[edges], step, capacity)
    # Each node is a chain from source to sink, cut at its label.
    unary -= unary.min(axis=1, keepdims=True)
    graph.add_grid_tedges(cells[:, 0], unary[:, 0], 0)
    graph.add_grid_tedges(cells[:, -1], 0, unary[:, -1])
    link(cells[:, :-1], cells[:, 1:], unary[:, 1:-1].ravel())
    start = time.perf_counter()
    graph.maxflow()
    seconds = time.perf_counter() - start
    found = firsts + (~graph.get_grid_segments(cells)).sum(axis=1)
    return found.reshape(energy.unary.shape[:3]), seconds
