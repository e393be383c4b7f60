"""Loops that numba compiles."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on the first call, and keep the code on disk if there is anywhere to write it."""
    compiled = partial(njit, nogil=True, fastmath=True, error_model="numpy")
    try:
        return compiled(cache=True)(function)
    except RuntimeError:
        return compiled()(function)
