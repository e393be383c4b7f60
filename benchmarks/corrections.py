"""How much corrections help: pins on bad contours, the first three doubts, and the basal slice.

Usage: corrections.py [--validation]. It needs EDGEMRF_DATA.
"""

import json
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
from studies import labelled_cases

import napari_edgemrf as em
from napari_edgemrf import contours
from napari_edgemrf.analysis.metrics import mean_distance
from napari_edgemrf.editor.handles import included
from napari_edgemrf.segmentation import Pipeline
from napari_edgemrf.training.evaluation import BAD_DICE, contour_dice, reference_indices


def pin_worst_points(pipeline, image, truth):
    """The results after none to three pins, each on the point of `truth` that is farthest off."""
    results, line = [pipeline.run(pipeline.model.theta, em.Edits())], contours.resample(truth, 200)
    for _ in range(3):
        worst = line[contours.distances(line, results[-1].endo[image]).argmax()]
        pins = [*results[-1].edits.pins, em.Pin("endo", *image, *worst)]
        results.append(pipeline.run(pipeline.model.theta, em.Edits(pins)))
    return results


def distance_mm(result, image, truth):
    return mean_distance(result.endo[image] * result.pixel_mm, truth * result.pixel_mm)


def simulated_user(cases, model):
    """(bad contour, pins) mean distances to the expert's line."""
    distances = []
    for case in cases:
        pipeline = Pipeline(case.study, em.load_model(model))
        start = pipeline.run(pipeline.model.theta, em.Edits())
        for image, truth in case.drawn["endo"].items():
            found = start.endo[image]
            if (
                contours.exists(found)
                and contour_dice(found, truth, case.study.shape[2:]) < BAD_DICE
            ):
                distances.append(
                    [distance_mm(r, image, truth) for r in pin_worst_points(pipeline, image, truth)]
                )
    return np.array(distances)


def settled(edits, doubt, case, phases):
    """The edits with a doubt decided as the expert did. `phases` maps our ED and ES to theirs."""
    frame, z = phases.get(doubt.frame), doubt.slice
    if frame is None:
        return edits
    drawn = case.drawn[doubt.structure].get((frame, z))
    if drawn is not None:
        drawing = em.Drawing(doubt.structure, doubt.frame, z, drawn)
        edits = replace(edits, pins=[*edits.pins, drawing])
    structure = None if doubt.structure == "endo" else doubt.structure
    return included(edits, [doubt.frame], z, drawn is not None, structure)


def simulated_reader(cases, model):
    """(study, doubts settled) errors of the ejection fraction and widths of its interval."""
    errors, widths = [], []
    for case in cases:
        pipeline, theirs = Pipeline(case.study, em.load_model(model)), reference_indices(case)
        results, visited = [pipeline.run(pipeline.model.theta, em.Edits())], set()
        for _ in range(3):
            last = results[-1]
            phases = dict(
                zip(last.key_frames, (theirs["ed_frame"], theirs["es_frame"]), strict=True)
            )
            if doubt := next((each for each in last.doubts() if each.place not in visited), None):
                visited.add(doubt.place)
                with suppress(em.EdgeMRFError):  # a drawing that the model cannot hold
                    last = pipeline.run(last.theta, settled(last.edits, doubt, case, phases))
            results.append(last)
        found = [result.indices(strain=False) for result in results]
        errors.append([abs(each.ef_percent - theirs["ef_percent"]) for each in found])
        widths.append([each.ef_high_percent - each.ef_low_percent for each in found])
    return np.array(errors), np.array(widths)


def with_the_experts_slices(case, model):
    """The error of the ejection fraction that is left if every slice counts as the expert's did."""
    theirs, edits = reference_indices(case), em.Edits()
    phases = {name: theirs[name] for name in ("ed_frame", "es_frame")}
    for frame, z in product(phases.values(), range(case.study.shape[1])):
        edits = included(edits, [frame], z, (frame, z) in case.drawn["endo"], "endo")
    result = em.segment(case.study, model=model, edits=replace(edits, **phases))
    return abs(result.indices(strain=False).ef_percent - theirs["ef_percent"])


def basal_decisions(study):
    """For leaving out the last basal slice and counting the next, at ED and at ES: the volume's
    change as a share of the slice's worth, and the growth of the curve's steepest step."""
    pipeline = Pipeline(study, em.load_model())
    start = pipeline.run(pipeline.model.theta, em.Edits())
    before, outward, rows = (
        start.indices(strain=False),
        -1 if start.orientation.base_first else 1,
        [],
    )
    for frame, name in zip(start.key_frames, ("edv_ml", "esv_ml"), strict=True):
        share = start.coverage["endo"][frame]
        last = np.flatnonzero(share >= 0.5)[0 if outward < 0 else -1]
        for z, counts in [(last, False), (last + outward, True)]:
            if 0 <= z < len(share):
                result = pipeline.run(start.theta, included(em.Edits(), [frame], z, counts, None))
                whole_ml = result.of("endo").area_px[frame, z] * np.prod(study.spacing) / 1000
                change = getattr(result.indices(strain=False), name) - getattr(before, name)
                steps = [
                    np.abs(np.diff(each.volume_ml)).max()
                    for each in (before, result.indices(strain=False))
                ]
                rows.append([change / (whole_ml * (counts - share[z])), steps[1] / steps[0]])
    return rows


def misleading_edge_errors():
    """Mean distances on the two frames beside the pinned one, before and after three pins."""
    phantom, index, pinned = em.make_phantom(), 3, 13
    pixels = np.array(phantom.study.images, float)
    rows, cols = np.indices(pixels.shape[2:])
    for frame in range(pinned - 3, pinned + 4):
        # Muscle-dark signal loss that eats into the cavity along half of its wall.
        wall = phantom.endo[frame, index]
        place = (rows - wall[:, 0].mean()) * 1j + cols - wall[:, 1].mean()
        depth = 7 * np.clip(np.cos(np.angle(place) * 0.9), 0, 1) ** 0.7
        radius = np.sqrt(contours.area(wall) / np.pi)
        dark = (
            np.clip(np.abs(place) - radius + depth, 0, 1)
            * contours.fill(wall, rows.shape)
            * (depth > 0)
        )
        pixels[frame, index] *= 1 - 0.75 * dark
    pipeline = Pipeline(em.Study(pixels, phantom.study.spacing), em.load_model())
    results = pin_worst_points(pipeline, (pinned, index), phantom.endo[pinned, index])
    beside = [(pinned - 1, index), (pinned + 1, index)]
    return [np.mean([distance_mm(r, at, phantom.endo[at]) for at in beside]) for r in results[::3]]


if __name__ == "__main__":
    figures = {"misleading_edge_mm": np.round(misleading_edge_errors(), 2).tolist()}
    for name, model in [("acdc", "default"), ("sunnybrook", "sunnybrook")]:
        found = simulated_user(labelled_cases(name), model)
        figures[name] = {
            "bad_contours": len(found),
            "mm_by_pins": found.mean(axis=0).round(2).tolist(),
        }
        errors, widths = simulated_reader(labelled_cases(name), model)
        figures[name]["ef_error_by_doubts"] = errors.mean(axis=0).round(2).tolist()
        figures[name]["interval_by_doubts"] = widths.mean(axis=0).round(1).tolist()
        left = [with_the_experts_slices(case, model) for case in labelled_cases(name)]
        figures[name]["ef_error_with_the_experts_slices"] = round(float(np.mean(left)), 2)
    rows = [row for case in labelled_cases("sunnybrook") for row in basal_decisions(case.study)]
    for name, column in zip(("change_by_worth", "steepest_step"), np.transpose(rows), strict=True):
        figures[f"basal_{name}_least_median_most"] = (
            np.percentile(column, [0, 50, 100]).round(2).tolist()
        )
    print(json.dumps(figures))
