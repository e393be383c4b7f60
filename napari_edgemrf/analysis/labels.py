"""Contours as a label image."""

import numpy as np

from .. import contours
from ..arrays import Array
from ..data.structures import STRUCTURES
from ..data.work import Work


def label_image(work: Work, frame: int | None = None) -> Array:
    """A (frame, slice, row, col) image of each structure's label, or one frame of it.

    A slice that counts for less than half is left empty.
    """
    frames, *shape = work.acquisition.shape
    if frame is None:
        each_frame = (label_image(work, frame) for frame in range(frames))
        return np.fromiter(each_frame, (np.uint8, tuple(shape)), frames)
    labels = np.zeros(shape, np.uint8)
    for name, structure in reversed(STRUCTURES.items()):
        found = work.of(name)
        for z in np.flatnonzero(found.share[frame] >= 0.5):
            contours.paint(labels[z], found.points[frame, z], structure.label)
    if work.papillary == "mass" and (pixels := work.papillary_pixels) is not None:
        muscle = tuple(pixels[pixels[:, 0] == frame, 1:].T)
        in_cavity = labels[muscle] == STRUCTURES["endo"].label
        labels[muscle] = np.where(in_cavity, STRUCTURES["epi"].label, labels[muscle])
    return labels
