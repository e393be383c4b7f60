"""64 float32 values as one numba value, so that a message stays in vector registers.

LLVM's own vectoriser spends more on overlap checks and remainders than on a loop of 128 labels.
It splits this type over whatever registers the processor has. Nothing here checks bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 64
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FAST = ("nnan", "nsz", "contract")


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _Lanes()


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(None), scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b, flags=_FAST[:2]), a, b)


def _binary(emit: Callable[[Any, Any, Any], Any], name: str) -> Any:
    def typer(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(signature.args, args, strict=True)
            return emit(builder, *(_vector(context, builder, *pair) for pair in pairs))

        return _LANES(a, b), generate

    typer.__name__ = name
    return intrinsic(typer)


# Each takes lanes or numbers, and gives lanes.
add = _binary(lambda builder, a, b: builder.fadd(a, b, flags=_FAST), "add")
subtract = _binary(lambda builder, a, b: builder.fsub(a, b, flags=_FAST), "subtract")
multiply = _binary(lambda builder, a, b: builder.fmul(a, b, flags=_FAST), "multiply")
minimum = _binary(_lesser, "minimum")


def _load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _LANES(array, index), generate


def _store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, index, lanes), generate


def _least(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, width = args[0], WIDTH
        while width := width // 2:
            indices = ir.VectorType(cgutils.int32_t, width)
            halves = (indices(list(range(start, start + width))) for start in (0, width))
            value = _lesser(builder, *(builder.shuffle_vector(value, value, h) for h in halves))
        return builder.extract_element(value, cgutils.int32_t(0))

    return types.float32(lanes), generate


load: Any = intrinsic(_load)
"""load(array, index): the lanes at a flat index of a contiguous float32 array."""
store: Any = intrinsic(_store)
"""store(array, index, lanes)."""
least: Any = intrinsic(_least)
"""least(lanes): the smallest, as a number."""
