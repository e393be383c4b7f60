"""Run by solver.py in PGMax's own environment: max-product on one energy, at several settings."""

import json
import sys
import time
from pathlib import Path

import jax
import numpy as np
from pgmax import fgraph, fgroup, infer, vgroup

DAMPINGS, ITERATIONS, LONGEST_S = (0.0, 0.2, 0.5), (5, 10, 20, 40, 80, 160), 1.5

folder = Path(sys.argv[1])
unary = np.load(folder / "unary.npy")
count = unary.shape[1]
variables = vgroup.NDVarArray(num_states=count, shape=(len(unary),))
graph = fgraph.FactorGraph(variable_groups=variables)
steps = np.arange(count) - np.arange(count)[:, None]
for family in json.loads((folder / "edges.json").read_text()):
    before, onto, weight, offsets, least, greatest = map(np.array, family)
    # Only the pairs of labels that a beam allows are listed, which is PGMax's fastest form.
    pairs = np.argwhere((least.min() <= steps) & (steps <= greatest.max()))
    step = pairs[:, 1] - pairs[:, 0]
    allowed = (least[:, None] <= step) & (step <= greatest[:, None])
    costs = np.where(allowed, weight * (step - offsets[:, None]) ** 2, 1e5)
    ends = [[variables[a], variables[b]] for a, b in zip(before, onto, strict=True)]
    graph.add_factors(fgroup.EnumFactorGroup(ends, pairs, -costs))

propagation = infer.build_inferer(graph.bp_state, backend="bp")
start = propagation.init(evidence_updates={variables: -unary})
run = jax.jit(lambda arrays, d: propagation.run(arrays, num_iters=5, damping=d, temperature=0))
jax.block_until_ready(run(start, 0.0))  # compiles
runs = []
for damping in DAMPINGS:
    arrays, seconds = start, 0
    for iterations in range(5, ITERATIONS[-1] + 1, 5):
        began = time.perf_counter()
        arrays = jax.block_until_ready(run(arrays, damping))
        seconds += time.perf_counter() - began
        if iterations in ITERATIONS or seconds > LONGEST_S:
            labels = infer.decode_map_states(propagation.get_beliefs(arrays))[variables]
            runs.append((np.asarray(labels).tolist(), seconds))
        if seconds > LONGEST_S:
            break
print(json.dumps(runs))
