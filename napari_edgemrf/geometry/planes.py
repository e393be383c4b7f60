"""An image's place in the patient."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array

Vector = tuple[float, float, float]
ACROSS_COSINE = 0.45


@dataclass(frozen=True)
class Plane:
    """The first pixel's centre, and the steps to the next row and column, in RAS millimetres."""

    origin: Vector
    row_step: Vector
    col_step: Vector

    @classmethod
    def of_slice(cls, affine: Array, index: float) -> "Plane":
        """A slice of a grid whose affine takes (column, row, slice)."""
        col_step, row_step, slice_step, origin = affine[:3].T
        vectors = origin + index * slice_step, row_step, col_step
        return cls(*(tuple(vector.tolist()) for vector in vectors))

    @cached_property
    def normal(self) -> Array:
        """The unit vector across the plane."""
        normal = np.cross(self.row_step, self.col_step)
        return np.asarray(normal / np.linalg.norm(normal))

    def height(self, places: Array) -> Array:
        """How far each (..., 3) place lies from the plane, along its normal."""
        return np.asarray((places - np.array(self.origin)) @ self.normal)

    def lies_across(self, other: "Plane") -> bool:
        """Whether two planes meet at about a right angle, as a long axis meets a short one."""
        return bool(abs(self.normal @ other.normal) < ACROSS_COSINE)

    def to_patient(self, points: Array) -> Array:
        """(..., 2) points of (row, col) as (..., 3) places in the patient."""
        return np.asarray(self.origin + points @ np.array([self.row_step, self.col_step]))

    def from_patient(self, places: Array) -> Array:
        """The (row, col) of the nearest point of the plane to each (..., 3) place."""
        steps = np.array([self.row_step, self.col_step])
        return np.asarray((places - np.array(self.origin)) @ np.linalg.pinv(steps))

    def shares_axes(self, other: "Plane") -> bool:
        """Whether another plane has these directions and this pixel size, but for rounding."""
        ours, theirs = (np.array([each.row_step, each.col_step]) for each in (self, other))
        return bool(np.abs(ours - theirs).max() < 0.004 * np.abs(ours).max())

    def resampled(self, images: Array, onto: "Plane", size: tuple[int, int], order: int) -> Array:
        """This plane's (..., row, col) images on a nearly parallel one's grid; 0 beyond them."""
        from scipy.ndimage import map_coordinates

        places = self.from_patient(onto.to_patient(np.moveaxis(np.indices(size), 0, -1)))
        inside = ((places > -0.501) & (places < np.array(images.shape[-2:]) - 0.499)).all(axis=-1)
        order *= np.abs(places - np.rint(places)).max() > 0.02
        at, flat = np.moveaxis(places, -1, 0), images.reshape(-1, *images.shape[-2:])
        each = [map_coordinates(image, at, order=order, mode="nearest") for image in flat]
        return np.asarray(inside * np.reshape(each, (*images.shape[:-2], *size)))
