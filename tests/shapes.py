"""Contours with known geometry."""

import numpy as np

import napari_edgemrf as em
from napari_edgemrf.data.work import Contours, Provenance


def circle(radius, center=(0, 0), points=400):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return center + radius * np.stack([np.sin(angles), np.cos(angles)], axis=1)


def result_of(acquisition, edits=None, **outlines):
    """A result whose contours are known exactly."""
    found = {name: Contours.whole(points) for name, points in outlines.items()}
    made, centers = Provenance("exact", "", {}, ""), np.zeros((*acquisition.shape[:2], 2))
    return em.Result(found, centers, acquisition, made, edits or em.Edits(), None, ())


def true_indices(phantom):
    outlines = {name: getattr(phantom, name) for name in ("endo", "epi", "rv")}
    return result_of(phantom.study.acquisition, **outlines).indices()
