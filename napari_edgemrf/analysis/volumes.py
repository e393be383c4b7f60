"""Areas and volumes of contours."""

import math

import numpy as np

from ..arrays import Array
from ..data.acquisition import Acquisition
from ..data.work import Work

MYOCARDIUM_G_PER_ML = 1.05
MIN_SLICES = 4
"""Fewer slices give areas, but no volumes."""


def slab_thickness(acquisition: Acquisition) -> Array:
    """How much of the long axis each slice stands for: half-way to each neighbour."""
    positions = acquisition.slice_positions
    return np.abs(np.gradient(positions)) if len(positions) > 1 else np.ones(1)


def ml_per_pixel(acquisition: Acquisition) -> Array:
    """(slice,) volume of one pixel. One of unknown size is taken as a cubic millimetre."""
    return np.asarray(acquisition.pixel_mm.prod() * slab_thickness(acquisition) / 1000)


def volume_ml(area_px: Array, share: Array, acquisition: Acquisition) -> Array:
    """The volume on each frame, from (frame, slice) areas and shares."""
    return np.asarray((area_px * share) @ ml_per_pixel(acquisition))


def papillary_area_px(work: Work) -> Array:
    """(frame, slice) area of the muscle inside the cavity."""
    images = work.acquisition.shape[:2]
    if work.papillary_pixels is None:
        return np.zeros(images)
    places = np.ravel_multi_index(tuple(work.papillary_pixels[:, :2].T), images)
    return np.bincount(places, minlength=math.prod(images)).reshape(images)


def cavity_area_px(work: Work) -> Array:
    """(frame, slice) area of the left ventricle's cavity by the work's convention."""
    muscle = papillary_area_px(work) * (work.papillary == "mass")
    return np.maximum(work.of("endo").area_px - muscle, 0)


def area_px(work: Work, name: str) -> Array:
    """(frame, slice) area that a structure adds to its volume, wherever it counts."""
    return cavity_area_px(work) if name == "endo" else work.of(name).area_px


def volume_of(work: Work, name: str) -> Array:
    """A structure's volume on each frame."""
    return volume_ml(area_px(work, name), work.of(name).share, work.acquisition)
