"""Which declaration each of an op's inputs falls under, and so which dtype a Python value takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...graph import dtypes
from ...graph.attrs import REQUIRED
from ...graph.dtypes import DType, as_dtype
from ...graph.errors import OpError
from ...graph.ir import Graph
from ...graph.schema import ArgDef, Schema
from .conversion import has_tensor_protocol
from .operators import Operand

_UNDECLARED = ArgDef("input")


def with_lists_opened(schema: Schema, inputs: Sequence[Any]) -> Sequence[Any]:
    """Flatten inputs that give each list input as a list of tensors."""
    if len(inputs) != len(schema.inputs):
        return inputs
    flat: list[Any] = []
    for arg, value in zip(schema.inputs, inputs, strict=True):
        is_group = arg.is_list and isinstance(value, list | tuple)
        flat += value if is_group and any(map(_is_typed, value)) else [value]
    return flat


def _is_typed(value: Any) -> bool:
    return hasattr(value, "dtype") or has_tensor_protocol(value)


def schema_args(schema: Schema, count: int, attrs: Mapping[str, Any]) -> Sequence[ArgDef]:
    """The declaration that each of `count` inputs falls under."""
    args = schema.inputs
    if len(args) == count and not schema.has_list_input:
        return args
    try:
        lengths = schema.lengths(args, count, attrs)
    except OpError:  # A wrong count is reported when the op is bound.
        return [_UNDECLARED] * count
    return [arg for arg, length in zip(args, lengths, strict=True) for _ in range(length)]


def parameter_args(function: Graph | None, count: int) -> Sequence[ArgDef]:
    parameters = function.parameters[:count] if function else ()
    args = [ArgDef(value.name, value.type.dtype) for value in parameters]
    return args + [_UNDECLARED] * (count - len(args))


def first_operand(rows: Sequence[Any]) -> Any:
    """The first tensor, variable or object with `__tf_tensor__` in nested lists, or None."""
    if not set(map(type, rows)) <= {int, float, bool}:
        for row in rows:
            found = first_operand(row) if isinstance(row, list | tuple) else row
            if isinstance(found, Operand) or has_tensor_protocol(found):
                return found
    return None


def dtype_for(schema: Schema, name: str, value: Any, attrs: Mapping[str, Any]) -> DType | None:
    """The dtype for a Python value that is the first input of its type attr. None is its own."""
    if name in attrs:
        return as_dtype(attrs[name])
    attr = schema.attrs[name]
    if isinstance(value, list | tuple | range) and not value and attr.allowed:
        # An empty list would be float32, but as axes or sizes it is meant to be integers.
        fallback: DType = attr.allowed[0] if attr.default is REQUIRED else attr.default
        return None if dtypes.float32 in attr.allowed else fallback
    if isinstance(value, list | tuple) and attr.allowed and attr.default is not REQUIRED:
        first = first_operand(value)
        if isinstance(first, Operand) and first.dtype not in attr.allowed:
            return attr.default  # type: ignore[no-any-return]
    return None
