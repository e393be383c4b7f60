"""Min-sum inference on rings of labels that are linked through time. It knows no hearts."""

from .energy import Energy
from .solver import Solution, solve

__all__ = ["Energy", "Solution", "solve"]
