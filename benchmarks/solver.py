"""The solver beside PyMaxflow and PGMax, one thread each. The last line is JSON.

The problems are the endocardium of mid-ventricular slices of Sunnybrook's test cines, 20 frames ×
64 rays × 128 labels, under the default θ less eq. 13. Our time is the whole of `solve`, with the
graph and the sub-label refinement. The peers' times leave out building and compiling their graphs.
PGMax needs an old jax, so the first run makes an environment for it in .venv-pgmax.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from min_cut import exact_labels, pair_terms
from studies import labelled_cases

import napari_edgemrf as em
from napari_edgemrf.mrf import solve
from napari_edgemrf.segmentation import Pipeline

HERE = Path(__file__).parent
PROBLEMS = 4


def problems():
    model = em.load_model()
    for case in labelled_cases("sunnybrook")[::3][:PROBLEMS]:
        middle = int(np.median([z for _, z in case.drawn["endo"]]))
        costs = Pipeline(case.study, model).costs(middle, em.Edits())
        both = costs.energy(model.overridden({"intensity": 0}))
        # Each node's least cost is taken off, or a constant would flatter the gaps.
        unary = both.unary[:, :1] - both.unary[:, :1].min(axis=-1, keepdims=True)
        yield replace(
            both, unary=unary, drift=both.drift[:, :1], frame_beam=int(both.frame_beam.max())
        )


def pgmax_python():
    folder = HERE.parent / ".venv-pgmax"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        packages = ["pgmax", "jax==0.4.30", "jaxlib==0.4.30", "numpy<2"]
        subprocess.run(
            [folder / "bin/pip", "install", "-q", *packages], check=True, stdout=sys.stderr
        )
        (folder / "ready").touch()
    return folder / "bin/python"


def by_pgmax(energy):
    """The labels and seconds of PGMax, after the fewest iterations that do as well as it can."""
    with tempfile.TemporaryDirectory() as folder:
        families = [[np.asarray(field).tolist() for field in terms] for terms in pair_terms(energy)]
        Path(folder, "edges.json").write_text(json.dumps(families))
        np.save(Path(folder, "unary.npy"), energy.unary.reshape(-1, energy.unary.shape[-1]))
        done = subprocess.run(
            [pgmax_python(), HERE / "pgmax_peer.py", folder], check=True, stdout=subprocess.PIPE
        )
    return [
        (np.reshape(labels, energy.unary.shape[:3]), seconds)
        for labels, seconds in json.loads(done.stdout)
    ]


def measure(energy):
    def gap(labels):
        return 100 * (sum(energy.terms(labels).values()) / optimum - 1)

    exact, cut_seconds = exact_labels(energy)
    optimum = sum(energy.terms(exact).values())
    times = []
    for _ in range(31):
        fresh = replace(energy)
        start = time.perf_counter()
        solution = solve(fresh)
        times.append(time.perf_counter() - start)
    runs = by_pgmax(energy)
    labels, pgmax_seconds = next((run for run in runs if gap(run[0]) <= 0.1), runs[-1])
    return {
        "ours_ms": 1000 * np.median(times),
        "sweeps": solution.sweeps,
        "gap_percent": gap(solution.labels),
        "pymaxflow_ms": 1000 * cut_seconds,
        "pgmax_ms": 1000 * pgmax_seconds,
        "pgmax_gap_percent": gap(labels),
    }


if __name__ == "__main__":
    energies = list(problems())
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    rows = []
    for energy in energies:
        rows.append(measure(energy))
        print({name: round(float(value), 3) for name, value in rows[-1].items()}, flush=True)
    mean = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    mean["speedup"] = min(mean["pymaxflow_ms"], mean["pgmax_ms"]) / mean["ours_ms"]
    mean["gap_percent"] = max(row["gap_percent"] for row in rows)
    print(json.dumps({name: round(value, 3) for name, value in mean.items()}))
