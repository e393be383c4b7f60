"""The solver on the problems that ship, beside PyMaxflow and PGMax. The last line is JSON.

The problems are the two walls, and then the right ventricle, of every slice that is solved in three
of Sunnybrook's test cines. Gaps are against the best energy of a far longer run, once each node's
least cost is taken off. Our time is the whole of `solve`; the peers' leave out building and
compiling their graphs. All run on one core.

The peers take a few of the slices, from end to end. Their graphs are pruned to the narrowest band
of labels in which the optimum is still as good as our answer, and PGMax gets its best damping on
each problem. It needs an old jax, so the first run makes an environment for it in .venv-pgmax.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from min_cut import exact_labels, pruned
from scipy.ndimage import gaussian_filter
from studies import labelled_cases

import napari_edgemrf as em
from napari_edgemrf.mrf import Energy, solve
from napari_edgemrf.segmentation import Pipeline, crescent
from napari_edgemrf.segmentation.outline import sweeps_for

HERE = Path(__file__).parent
STUDIES, PEER_SLICES, BANDS = 3, (0, 1 / 3, 2 / 3, 1), (8, 16, 24, 32, 48, 64)
NEAR_PERCENT = 0.1


@dataclass
class Problem:
    energy: Energy
    sweeps: int

    def __post_init__(self):
        self.best = solve(self.energy, max_sweeps=600, tolerance=2e-5)
        times = []
        for _ in range(7):
            fresh, start = replace(self.energy), time.perf_counter()
            solution = solve(fresh, max_sweeps=self.sweeps)
            times.append(time.perf_counter() - start)
        self.seconds, self.our_gap = np.median(times), self.gap(solution.labels)
        # A cheap guess, smooth enough that a band about it holds contours within the beams.
        guess = self.energy.unary.argmin(axis=-1).astype(float)
        self.middle = gaussian_filter(guess, (1.5, 0, 1.5), mode="wrap").round().astype(int)

    def gap(self, labels):
        excess = sum(self.energy.terms(labels).values()) - self.best.energy
        return 100 * max(excess, 0) / max(self.best.energy - self.best.floor, 1)


def slices_of(study):
    """Each slice's two problems."""
    pipeline = Pipeline(study, model := em.load_model())
    for z in np.flatnonzero(pipeline.survey(em.Edits()).candidates):
        costs, sweeps = pipeline.costs(z, em.Edits()), sweeps_for(model.theta, linked=True)
        walls = Problem(costs.energy(model.theta), sweeps)
        epi_mm = model.grid.radius_mm(solve(walls.energy, max_sweeps=sweeps).fine[:, -1])
        yield walls, Problem(crescent.energy(costs, "rv", epi_mm, model.theta), sweeps)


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


def by_pgmax(problem, band):
    """The seconds and the gap of PGMax's quickest run that comes near, or else of its best."""
    unary, families, firsts = pruned(problem.energy, problem.middle, band)
    with tempfile.TemporaryDirectory() as folder:
        listed = [[np.asarray(field).tolist() for field in terms] for terms in families]
        Path(folder, "edges.json").write_text(json.dumps(listed))
        np.save(Path(folder, "unary.npy"), unary.astype(np.float32))
        done = subprocess.run(
            [pgmax_python(), HERE / "pgmax_peer.py", folder], check=True, stdout=subprocess.PIPE
        )
    runs = [
        (seconds, problem.gap((firsts + labels).reshape(problem.middle.shape)))
        for labels, seconds in json.loads(done.stdout)
    ]
    return min(runs, key=lambda run: (max(run[1], problem.our_gap, NEAR_PERCENT), run[0]))


def by_cut(problems, band):
    """The mean seconds and gap of PyMaxflow."""
    found = [exact_labels(each.energy, each.middle, band) for each in problems]
    gaps = [each.gap(labels) for each, (labels, _) in zip(problems, found, strict=True)]
    return np.mean([seconds for _, seconds in found]), np.mean(gaps)


if __name__ == "__main__":
    pgmax_python()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    studies = [list(slices_of(case.study)) for case in labelled_cases("sunnybrook")[::4][:STUDIES]]
    every = [problem for slices in studies for pair in slices for problem in pair]
    shared = []
    for turn, place in enumerate(PEER_SLICES):
        slices = studies[turn % len(studies)]
        shared += slices[round(place * (len(slices) - 1))]
    ours, our_gap = np.mean([(each.seconds, each.our_gap) for each in shared], axis=0)
    for band in BANDS:
        cut, cut_gap = by_cut(shared, band)
        print(f"PyMaxflow, {band} labels: {cut:.2f} s, {cut_gap:.2f}% off", flush=True)
        if cut_gap <= max(our_gap, NEAR_PERCENT):
            break
    pgmax, pgmax_gap = np.mean([by_pgmax(each, band) for each in shared], axis=0)
    whole = by_cut(shared, None)[0]
    gaps = [each.our_gap for each in every]
    figures = {
        "problems": len(every),
        "mean_ms": 1000 * np.mean([each.seconds for each in every]),
        "gap_percent": np.mean(gaps),
        "worst_gap_percent": max(gaps),
        "over_half_percent": sum(gap > 0.5 for gap in gaps),
        "reference_gap_percent": 100 * max(each.best.gap for each in every),
        "ours_ms": 1000 * ours,
        "ours_gap_percent": our_gap,
        "band": band,
        "pymaxflow_ms": 1000 * cut,
        "pymaxflow_gap_percent": cut_gap,
        "pymaxflow_unpruned_ms": 1000 * whole,
        "pgmax_ms": 1000 * pgmax,
        "pgmax_gap_percent": pgmax_gap,
        "speedup_unpruned": whole / ours,
        "speedup": min(cut, pgmax) / ours,
    }
    print(json.dumps({name: round(float(value), 3) for name, value in figures.items()}))
