"""How much pins help: a simulated user on bad contours, and a misleading edge on the phantom.

Usage: corrections.py [--validation]. It needs EDGEMRF_DATA.
"""

import json

import numpy as np
from studies import labelled_cases

import napari_edgemrf as em
from napari_edgemrf import contours
from napari_edgemrf.analysis.metrics import mean_distance
from napari_edgemrf.segmentation import Pipeline
from napari_edgemrf.training.evaluation import BAD_DICE, contour_dice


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
        for image, truth in case.endo.items():
            found = start.endo[image]
            if (
                contours.exists(found)
                and contour_dice(found, truth, case.study.shape[2:]) < BAD_DICE
            ):
                distances.append(
                    [distance_mm(r, image, truth) for r in pin_worst_points(pipeline, image, truth)]
                )
    return np.array(distances)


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
    print(json.dumps(figures))
