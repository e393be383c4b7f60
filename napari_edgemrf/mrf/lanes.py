"""Many float32 values as one numba value, so that a message stays in vector registers.

LLVM's own vectoriser spends more on overlap checks and remainders than on a loop of 128 labels.
It splits these types over whatever registers the processor has. Nothing here checks bounds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from ..arrays import Array

WIDTH, NARROW = 64, 8
_FAST = ("nnan", "nsz", "contract")


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(name=f"Lanes{width}")
        self.width = width

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.FloatType(), self.width)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.vector)


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: _Lanes) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), lanes.vector.as_pointer())


def _vector(context: Any, builder: Any, kind: Any, value: Any, lanes: _Lanes) -> Any:
    if kind == lanes:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(lanes.vector(None), scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, lanes.width)(None))


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b, flags=_FAST[:2]), a, b)


def _binary(emit: Callable[[Any, Any, Any], Any], name: str) -> Any:
    def typer(_: Any, a: Any, b: Any) -> Any:
        lanes = next((each for each in (a, b) if isinstance(each, _Lanes)), _Lanes(WIDTH))

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(signature.args, args, strict=True)
            return emit(builder, *(_vector(context, builder, *pair, lanes) for pair in pairs))

        return lanes(a, b), generate

    typer.__name__ = name
    return intrinsic(typer)


# Each takes lanes or numbers, and gives lanes; two numbers give `WIDTH` of them.
add = _binary(lambda builder, a, b: builder.fadd(a, b, flags=_FAST), "add")
subtract = _binary(lambda builder, a, b: builder.fsub(a, b, flags=_FAST), "subtract")
multiply = _binary(lambda builder, a, b: builder.fmul(a, b, flags=_FAST), "multiply")
minimum = _binary(_lesser, "minimum")


def _loader(lanes: _Lanes) -> Any:
    def typer(_: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, signature, args, lanes), align=4)

        return lanes(array, index), generate

    return intrinsic(typer)


def _store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, lanes), align=4)

    return types.void(array, index, lanes), generate


def _least(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, width = args[0], lanes.width
        while width := width // 2:
            indices = ir.VectorType(cgutils.int32_t, width)
            halves = (indices(list(range(start, start + width))) for start in (0, width))
            value = _lesser(builder, *(builder.shuffle_vector(value, value, h) for h in halves))
        return builder.extract_element(value, cgutils.int32_t(0))

    return types.float32(lanes), generate


def _lane(_: Any, lanes: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return types.float32(lanes, index), generate


load, load_narrow = _loader(_Lanes(WIDTH)), _loader(_Lanes(NARROW))
"""load(array, index): the lanes at a flat index of a contiguous float32 array."""
store: Any = intrinsic(_store)
"""store(array, index, lanes)."""
least: Any = intrinsic(_least)
"""least(lanes): the smallest, as a number."""
lane: Any = intrinsic(_lane)
"""lane(lanes, index): one of them, as a number."""


def aligned(rows: int, columns: int) -> Array:
    """Uninitialised float32 rows that start on a cache line, which numpy does not promise."""
    block = np.empty(rows * columns + 16, np.float32)
    skip = -block.ctypes.data % 64 // 4
    return block[skip : skip + rows * columns].reshape(rows, columns)
