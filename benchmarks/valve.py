"""Volumes and the annulus's excursion on phantoms, by the valve's plane. The last line is JSON.

A simulated reader puts the hinges of both long-axis views on the truth, at ED alone.
"""

import json

import numpy as np

import napari_edgemrf as em
from napari_edgemrf.geometry.sections import crossings

SEEDS = (None, *range(1000, 1011))


def true_hinges(phantom, view, frame):
    """The (hinge, 2) pixels of a view."""
    stack, plane = phantom.study.acquisition, phantom.study.views[view].acquisition.plane(0)
    top = int(np.ceil(phantom.valve[frame]))
    places = crossings(phantom.endo[frame, top], stack.plane(top), plane)
    places[:, 2] = phantom.valve[frame] * stack.spacing[0]
    return plane.from_patient(places)


def confirm_true_hinges(editor, phantom, views=("2ch", "4ch")):
    for view in views:
        first, second = true_hinges(phantom, view, 0)
        editor.place_landmark(view, "first hinge", 0, *first)
        editor.place_landmark(view, "second hinge", 0, *second)
        editor.confirm_landmarks(view)


def errors(seed):
    phantom = em.make_phantom(seed=seed)
    editor = em.Editor(phantom.study)
    before = editor.result.indices(strain=False)
    confirm_true_hinges(editor, phantom)
    after = editor.result.indices(strain=False)
    return {
        "worst_frame_percent_without": 100 * np.abs(before.volume_ml / phantom.volume_ml - 1).max(),
        "worst_frame_percent": 100 * np.abs(after.volume_ml / phantom.volume_ml - 1).max(),
        "excursion_mm": abs(after.mapse_mm - np.ptp(phantom.valve) * phantom.study.spacing[0]),
    }


if __name__ == "__main__":
    rows = [errors(seed) for seed in SEEDS]
    columns = {name: [round(float(row[name]), 2) for row in rows] for name in rows[0]}
    print(json.dumps(columns))
