"""Min-sum inference on rings of labels that are linked through time. It knows no hearts."""

from .energy import Energy
from .solver import Solution, is_compiled, solve

__all__ = ["Energy", "Solution", "is_compiled", "solve"]
