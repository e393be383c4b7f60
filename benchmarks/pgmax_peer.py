"""Run by solver.py in PGMax's own environment: max-product on one energy, at several lengths."""

import json
import sys
import time
from pathlib import Path

import jax
import numpy as np
from pgmax import fgraph, fgroup, infer, vgroup

folder = Path(sys.argv[1])
unary = np.load(folder / "unary.npy")
count = unary.shape[1]
variables = vgroup.NDVarArray(num_states=count, shape=(len(unary),))
graph = fgraph.FactorGraph(variable_groups=variables)
for before, onto, weight, offsets, beam in json.loads((folder / "edges.json").read_text()):
    # Only the pairs of labels within the beam are listed, which is PGMax's fastest form.
    pairs = np.argwhere(np.abs(np.subtract.outer(range(count), range(count))) <= beam)
    misses = pairs[:, 1] - pairs[:, 0] - np.array(offsets)[:, None]
    ends = [[variables[a], variables[b]] for a, b in zip(before, onto, strict=True)]
    graph.add_factors(fgroup.EnumFactorGroup(ends, pairs, -weight * misses**2))

propagation = infer.build_inferer(graph.bp_state, backend="bp")
start = propagation.init(evidence_updates={variables: -unary})
runs = []
for iterations in (5, 10, 20, 40):
    run = jax.jit(
        lambda arrays, n=iterations: propagation.run(
            arrays, num_iters=n, damping=0.3, temperature=0
        )
    )
    jax.block_until_ready(run(start))  # compiles
    began = time.perf_counter()
    arrays = jax.block_until_ready(run(start))
    seconds = time.perf_counter() - began
    labels = infer.decode_map_states(propagation.get_beliefs(arrays))[variables]
    runs.append((np.asarray(labels).tolist(), seconds))
print(json.dumps(runs))
