"""How much of `default`'s bias on Sunnybrook goes after training on eight accepted studies.

Usage: adaptation.py. It needs EDGEMRF_DATA and the train extra. The last line is JSON.
"""

import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from studies import data, labelled_cases

import napari_edgemrf as em
from napari_edgemrf.editor.review import ReviewQueue
from napari_edgemrf.io.readers.labelled import find_cases
from napari_edgemrf.training.evaluation import evaluate_cases, reference_indices

STUDIES = 8


def accept_as_drawn(case, results):
    """Correct a study to the experts' contours at their ED and ES, and accept it."""
    path = results / case.study.name / "work.edgemrf"
    editor, theirs = em.Editor(em.load(path), path=path), reference_indices(case)
    phases = {name: theirs[name] for name in ("ed_frame", "es_frame")}
    editor.edit(**phases)
    for frame in phases.values():
        for z in range(case.study.shape[1]):
            editor.include([frame], z, (frame, z) in case.drawn["endo"])
            for wall in (wall for wall in ("endo", "epi") if (frame, z) in case.drawn[wall]):
                with suppress(em.EdgeMRFError):  # a drawing that is not star-shaped
                    editor.draw(wall, frame, z, case.drawn[wall][frame, z])
                    _ = editor.result
    ReviewQueue(results).decide(editor, "accepted", "")


if __name__ == "__main__":
    loaders = find_cases(data() / "sunnybrook/train")
    cases = [loaders[n * len(loaders) // STUDIES]() for n in range(STUDIES)]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"], results = scratch, Path(scratch, "results")
        em.segment_cohort([data() / "sunnybrook/train" / c.study.name for c in cases], results)
        for case in cases:
            accept_as_drawn(case, results)
        start = time.perf_counter()
        models = {"before": em.load_model(), "after": em.train(results)}
        figures = {"minutes": round((time.perf_counter() - start) / 60, 1)}
    for name, model in models.items():
        error = evaluate_cases(labelled_cases("sunnybrook"), model).summary()["ef_percent_error"]
        figures[name] = {"bias": round(error.bias, 2), "error": round(error.mean_absolute, 2)}
    print(json.dumps(figures))
