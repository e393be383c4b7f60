"""An image's place in the patient."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array

Vector = tuple[float, float, float]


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

    def to_patient(self, points: Array) -> Array:
        """(..., 2) points of (row, col) as (..., 3) places in the patient."""
        return np.asarray(self.origin + points @ np.array([self.row_step, self.col_step]))

    def from_patient(self, places: Array) -> Array:
        """The (row, col) of the nearest point of the plane to each (..., 3) place."""
        steps = np.array([self.row_step, self.col_step])
        return np.asarray((places - np.array(self.origin)) @ np.linalg.pinv(steps))
