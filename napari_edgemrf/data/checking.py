"""Arguments and fields checked against their annotations, by pydantic."""

import inspect
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache, wraps
from typing import Annotated, Any, ParamSpec, TypeVar, get_type_hints

from pydantic import GetPydanticSchema, TypeAdapter, ValidationError
from pydantic_core import core_schema

from ..errors import EdgeMRFError, one_line

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
Item = TypeVar("Item")


def _as_tuple(source: Any, handler: Any) -> Any:
    (item,) = source.__args__
    return core_schema.tuple_schema([handler.generate_schema(item)], variadic_item_index=0)


Many = Annotated[Sequence[Item], GetPydanticSchema(_as_tuple)]
"""Any list, array or set, which is kept as a tuple."""


class Opaque:
    """A class whose instances pass a check as they are, without a look inside."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return core_schema.is_instance_schema(cls)


class Checked:
    """A frozen dataclass that stores its fields as their annotations say, or refuses them.

    numpy numbers become Python's and lists become tuples, so values compare, hash and save alike.
    """

    def __post_init__(self: Any) -> None:
        for spec in fields(self):
            if (value := getattr(self, spec.name)) is not spec.default:
                object.__setattr__(self, spec.name, _converted(type(self), spec.name, value))


def checking_arguments(function: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Make an argument of the wrong type an `EdgeMRFError`."""
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        call = signature.bind(*args, **kwargs)
        for name, value in call.arguments.items():
            parameter = signature.parameters[name]
            if name in function.__annotations__ and value is not parameter.default:
                call.arguments[name] = _converted(function, name, value)
        return function(*call.args, **call.kwargs)

    return checked


def _converted(owner: Any, name: str, value: object) -> Any:
    try:
        return _adapter(owner, name).validate_python(value)
    except ValidationError as error:
        causes = dict.fromkeys(problem["msg"] for problem in error.errors()[:3])
        raise EdgeMRFError(
            f"{owner.__qualname__.removesuffix('.__init__')} cannot take "
            f"{name}={one_line(reprlib.repr(value))}. {'. '.join(causes)}."
        ) from None


@cache
def _adapter(owner: Any, name: str) -> TypeAdapter[Any]:
    hint = get_type_hints(owner, include_extras=True)[name]
    return TypeAdapter(hint)
