"""Versions of built-in functions that take tensors while tracing."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.locations import user_location
from ..guards.values import is_a
from ..hooks import builtins  # noqa: F401  (The models that these build on.)
from ..hooks.calls import MODELS, call_ours, call_unseen, callee, model
from .expressions import choice, truth
from .iterables import is_stream, length_of
from .mode import is_converting

Version = TypeVar("Version", bound=Callable[..., Any])


def _has_tensor(*args: Any) -> bool:
    return any(is_a(x, Operand) for x in args)


def overload(
    original: Any, applies: Callable[..., bool] = _has_tensor
) -> Callable[[Version], Version]:
    """Have converted code call the decorated function instead, if it passes a tensor."""
    otherwise = MODELS.get(id(original)) or functools.partial(call_unseen, original)

    def register(version: Version) -> Version:
        @model(original)
        def dispatch(*args: Any, **kwargs: Any) -> Any:
            is_for_tensors = not kwargs and applies(*args) and is_converting()
            return (version if is_for_tensors else otherwise)(*args, **kwargs)

        return version

    return register


@overload(len, lambda *args: _has_tensor(*args) or any(map(is_stream, args)))
def _len(value: Any) -> Any:
    if not is_stream(value):
        return length_of(value)
    if not hasattr(value, "cardinality"):
        return len(value)
    count = value.cardinality()
    emit.several.Assert(count >= 0, ["len() needs a dataset whose length is finite and known."])
    return count


def _cast(dtype: DType, value: Operand) -> Tensor:
    if value.dtype is dtypes.string:
        return emit.StringToNumber(value, out_type=dtype)
    return emit.Cast(value, DstT=dtype)


overload(float)(functools.partial(_cast, dtypes.float32))


@overload(int)
def _int(value: Operand) -> Tensor:
    """Python's integers have no limit, so one that 32 bits cannot hold is an error."""
    tensor = value.as_tensor()
    if tensor.dtype.is_floating or (
        tensor.dtype.is_integer and tensor.dtype.max > dtypes.int32.max
    ):
        wide = emit.Cast(tensor, DstT=dtypes.float64)
        fits = emit.All(emit.Reshape((wide > -(2.0**31) - 1) & (wide < 2.0**31), [-1]), 0)
        if fits.type.scalar() is not True:
            emit.several.Assert(
                fits, ["int() gives an int32, which cannot hold", tensor, "Use fg.cast."]
            )
    return _cast(dtypes.int32, tensor)


@overload(range)
def _range(*bounds: Any) -> Tensor:
    if not 1 <= len(bounds) <= 3:
        raise TypeError(f"range expected 1 to 3 arguments, got {len(bounds)}")
    dtype = next(x.dtype for x in bounds if isinstance(x, Operand))
    if not dtype.is_integer:
        raise TypeError(f"range() needs integers, but got a {dtype.name} tensor. Use fg.range.")
    given = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    start, stop, step = (convert_to_tensor(x, dtype) for x in given)
    # A range that leads the wrong way is empty in Python, and an error for the op.
    stop = emit.SelectV2(step > 0, emit.Maximum(start, stop), emit.Minimum(start, stop))
    return emit.Range(start, stop, step)


def _compares_tensors(*args: Any) -> bool:
    listed = args[0] if len(args) == 1 and is_a(args[0], list | tuple) else args
    return _has_tensor(*listed)


def _extreme(op_name: str, *args: Any) -> Tensor:
    values = call_ours(convert_to_tensor, args[0] if len(args) == 1 else args)
    if values.shape.rank not in (0, 1):
        name = op_name.lower()
        raise ValueError(
            f"{name}() takes scalars, or one vector. Use fg.{name}imum or fg.reduce_{name}."
            f"\n  at {user_location()}"
        )
    if values.shape.rank == 0:
        return values  # type: ignore[no-any-return]
    # Python keeps the first of equals, and no comparison with a NaN displaces what it has.
    is_number = emit.Equal(values, values)
    place = getattr(emit, f"Arg{op_name}")(emit.SelectV2(is_number, values, values[0]), 0)
    return values[emit.SelectV2(is_number[0], place, 0)]  # type: ignore[no-any-return]


overload(min, _compares_tensors)(functools.partial(_extreme, "Min"))
overload(max, _compares_tensors)(functools.partial(_extreme, "Max"))


def _is_dataset(value: Any) -> bool:
    return is_stream(value) and hasattr(value, "reduce")


def _takes_a_dataset(*args: Any) -> bool:
    return 0 < len(args) <= 2 and _is_dataset(args[-1])


@overload(next, lambda *args: len(args) == 2 and is_stream(args[0]))
def _next(iterator: Any, default: Any) -> Any:
    optional = iterator.get_next_as_optional()
    return choice(optional.has_value(), optional.get_value, lambda: default)


def _on_elements(method: str, function: Any, dataset: Any) -> Any:
    """Python's built-ins hand on each element whole, where a dataset would unpack a tuple."""
    if function is None:
        function = truth
    boxed = type(dataset.element_spec) is tuple
    return getattr(dataset, method)(lambda *x: callee(function)(x if boxed else x[0]))


def _quantified(op_name: str, initial: bool, dataset: Any) -> Any:
    return dataset.reduce(initial, lambda found, x: getattr(emit, op_name)(found, truth(x)))


overload(map, _takes_a_dataset)(functools.partial(_on_elements, "map"))
overload(filter, _takes_a_dataset)(functools.partial(_on_elements, "filter"))
overload(any, _takes_a_dataset)(functools.partial(_quantified, "LogicalOr", False))
overload(all, _takes_a_dataset)(functools.partial(_quantified, "LogicalAnd", True))
overload(enumerate, lambda *args: any(map(_is_dataset, args[:1])))(lambda x, *y: x.enumerate(*y))
overload(zip, lambda *args: set(map(_is_dataset, args)) == {True})(lambda *x: x[0].zip(x))
