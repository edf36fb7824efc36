"""Assertions. They fail as early as they can: while tracing if the values are known by then."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import binary_assertion, dispatchable, unary_elementwise
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.eager.context import current_context
from ...graph import dtypes
from ...graph.dtypes import as_dtype
from .tensors import as_operands, get_static_value, is_tensor

_RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": emit.Equal,
    "!=": emit.NotEqual,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def Assert(
    condition: Any, data: Sequence[Any], summarize: int | None = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError unless the condition holds.

    The message shows `summarize` elements of each tensor in `data`: 3 by default, all if negative.
    """
    emit.several.Assert(condition, data, summarize=summarize, name=name)


@unary_elementwise
def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """The tensor, which raises InvalidArgumentError if it or its gradient is not finite."""
    return emit.CheckNumerics(tensor, message=message, name=name)


def assert_all_finite(x: Any, message: str, name: str | None = None) -> Tensor:
    """`x`, which raises InvalidArgumentError if it is not finite."""
    tensor = convert_to_tensor(x)
    check_numerics(tensor, message, name)
    return tensor


def _explained(message: Any, problem: str) -> str:
    return f"{message} {problem}" if message else problem


def _require_all(
    holds: Tensor,
    claim: str,
    shown: Mapping[str, Tensor],
    message: Any,
    summarize: int | None,
    name: str | None,
) -> None:
    known = get_static_value(holds)
    if known is not None and known.all():
        return
    text = f"Condition {claim} did not hold."
    data: list[Any] = [message, text] if is_tensor(message) else [_explained(message, text)]
    for label, tensor in shown.items():
        data += [f"{label} =", tensor]
    values = [get_static_value(datum) for datum in data]
    if known is None or any(value is None for value in values):
        Assert(emit.All(emit.Reshape(holds, [-1]), 0), data, summarize, name)
        return
    attrs = {} if summarize is None else {"summarize": summarize}
    current_context().execute("Assert", [False, *values], attrs, name=name)


def _compare(
    x: Any, relation: str, y: Any, message: Any, summarize: int | None, name: str | None
) -> None:
    x, y = as_operands(x, y)
    holds = _RELATIONS[relation](x, y)
    _require_all(holds, f"x {relation} y", {"x": x, "y": y}, message, summarize, name)


def _compare_with_zero(
    x: Any, relation: str, message: Any, summarize: int | None, name: str | None
) -> None:
    x = convert_to_tensor(x)
    _require_all(_RELATIONS[relation](x, 0), f"x {relation} 0", {"x": x}, message, summarize, name)


def _binary_assertion(function_name: str, relation: str) -> Callable[..., None]:
    def assertion(
        x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None
    ) -> None:
        _compare(x, relation, y, message, summarize, name)

    return binary_assertion(_documented(assertion, function_name, f"x {relation} y"))


def _sign_assertion(function_name: str, relation: str) -> Callable[..., None]:
    def assertion(
        x: Any, message: Any = None, summarize: int | None = None, name: str | None = None
    ) -> None:
        _compare_with_zero(x, relation, message, summarize, name)

    return dispatchable(_documented(assertion, function_name, f"x {relation} 0"))


def _documented(assertion: Callable[..., None], name: str, claim: str) -> Callable[..., None]:
    assertion.__name__ = assertion.__qualname__ = name
    assertion.__doc__ = f"Raise InvalidArgumentError unless {claim} for every element."
    return assertion


assert_equal = _binary_assertion("assert_equal", "==")
assert_less = _binary_assertion("assert_less", "<")
assert_less_equal = _binary_assertion("assert_less_equal", "<=")
assert_greater = _binary_assertion("assert_greater", ">")
assert_greater_equal = _binary_assertion("assert_greater_equal", ">=")
assert_positive = _sign_assertion("assert_positive", ">")
assert_negative = _sign_assertion("assert_negative", "<")
assert_non_positive = _sign_assertion("assert_non_positive", "<=")
assert_non_negative = _sign_assertion("assert_non_negative", ">=")


@binary_assertion
def assert_none_equal(
    x: Any, y: Any, summarize: int | None = None, message: Any = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError unless x != y for every element."""
    _compare(x, "!=", y, message, summarize, name)


@binary_assertion
def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    message: Any = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Raise InvalidArgumentError unless |x - y| < atol + rtol * |y| for every element.

    Each tolerance is by default ten times the dtype's epsilon.
    """
    x = convert_to_tensor(x)
    y, real = convert_to_tensor(y, x.dtype), x.dtype.real_dtype
    default = 10 * float(np.spacing(real.numpy.type(1)))
    rtol, atol = (convert_to_tensor(default if t is None else t, real) for t in (rtol, atol))
    holds, shown = abs(x - y) < atol + rtol * abs(y), {"x": x, "y": y, "rtol": rtol, "atol": atol}
    _require_all(holds, "|x - y| < atol + rtol * |y|", shown, message, summarize, name)


def _require_of_shape(holds: Tensor, claim: str, x: Tensor, message: Any, name: str | None) -> None:
    """A wrong shape is a ValueError if it is known now, and else an error when the graph runs."""
    known = get_static_value(holds)
    if known is None:
        Assert(holds, [_explained(message, f"{claim}, but its shape is"), emit.Shape(x)], 8, name)
    elif not known:
        raise ValueError(_explained(message, f"{claim}, but its shape is {x.shape}."))


def _as_rank(rank: Any) -> Tensor:
    tensor = convert_to_tensor(rank)
    tensor.shape.assert_has_rank(0)
    assert_type(tensor, dtypes.int32, "A rank is wrong.")
    return tensor


def _shown_rank(rank: Tensor) -> str:
    known = get_static_value(rank)
    return "as computed" if known is None else str(known)


def assert_rank(x: Any, rank: Any, message: Any = None, name: str | None = None) -> None:
    """Raise an error unless `x` has this rank."""
    assert_rank_in(x, [rank], message, name)


@dispatchable
def assert_rank_in(x: Any, ranks: Any, message: Any = None, name: str | None = None) -> None:
    """Raise an error unless `x` has one of these ranks."""
    x, ranks = convert_to_tensor(x), [_as_rank(rank) for rank in ranks]
    claim = f"The tensor must have rank {' or '.join(map(_shown_rank, ranks))}"
    _require_of_shape(emit.Any(emit.Rank(x) == ranks, 0), claim, x, message, name)


@dispatchable
def assert_rank_at_least(x: Any, rank: Any, message: Any = None, name: str | None = None) -> None:
    """Raise an error unless `x` has this rank or a higher one."""
    x, rank = convert_to_tensor(x), _as_rank(rank)
    claim = f"The tensor must have rank at least {_shown_rank(rank)}"
    _require_of_shape(emit.Rank(x) >= rank, claim, x, message, name)


def assert_scalar(tensor: Any, message: Any = None, name: str | None = None) -> None:
    """Raise an error unless the tensor has rank 0."""
    assert_rank(tensor, 0, message, name)


def assert_shapes(
    shapes: Iterable[tuple[Any, Any]],
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """Raise an error unless each tensor has the shape that it is paired with.

    A size is a number, a name that stands for one size throughout, or None or "." for any size.
    A leading `...` or "*" stands for any outer axes. A scalar may stand in for the shape [1].
    """
    named: dict[Any, Tensor] = {}
    for tensor, spec in shapes.items() if isinstance(shapes, Mapping) else shapes:
        if spec is None:
            continue
        x, wanted = convert_to_tensor(tensor), list(spec)
        claim = f"The tensor must have the shape {wanted}"
        if is_open := bool(wanted) and wanted[0] in (..., "*"):
            del wanted[0]
        if any(size in (..., "*") for size in wanted):
            raise ValueError(f"Only the first size may be `...` or '*', but got {spec!r}.")
        rank, sizes = emit.Rank(x), emit.ConcatV2([[1], emit.Shape(x)], 0)
        if is_open:
            holds = [rank >= len(wanted)]
        else:
            holds = [rank == len(wanted) if len(wanted) > 1 else rank <= 1]
        _require_of_shape(holds[0], claim, x, message, name)
        for axis, size in enumerate(wanted or [1] * (not is_open), -max(len(wanted), 1)):
            if size not in (None, "."):
                is_number = str(size).isdigit()
                actual = sizes[axis]
                holds.append(actual == (int(size) if is_number else named.setdefault(size, actual)))
        for condition in holds[1:]:
            if data is not None and get_static_value(condition) is None:
                Assert(condition, data, summarize, name)
            else:
                _require_of_shape(condition, claim, x, message, name)


@dispatchable
def assert_type(tensor: Any, tf_type: Any, message: Any = None, name: str | None = None) -> None:
    """Raise TypeError unless the tensor has this dtype."""
    actual = (tensor if is_tensor(tensor) else convert_to_tensor(tensor)).dtype
    expected = as_dtype(tf_type)
    if actual is not expected:
        raise TypeError(_explained(message, f"Expected {expected.name}, but got {actual.name}."))


def assert_integer(x: Any, message: Any = None, name: str | None = None) -> None:
    """Raise TypeError unless `x` has an integer dtype."""
    if not (dtype := convert_to_tensor(x).dtype).is_integer:
        raise TypeError(_explained(message, f"Expected integers, but got {dtype.name}."))


def assert_proper_iterable(values: Any) -> None:
    """Raise TypeError unless this is a collection, and not a tensor, an array or a string."""
    if isinstance(values, Tensor | np.ndarray | str | bytes) or not hasattr(values, "__iter__"):
        raise TypeError(f"Expected a collection such as a list, not a {type(values).__name__}.")


def assert_same_float_dtype(tensors: Any = None, dtype: Any = None) -> dtypes.DType:
    """The floating-point dtype that the tensors and `dtype` share, by default float32."""
    found = {dtypes.as_dtype(x.dtype) for x in tensors or () if x is not None}
    found |= set() if dtype is None else {dtypes.as_dtype(dtype)}
    if len(found) > 1 or not all(each.is_floating for each in found):
        names = sorted(each.name for each in found)
        raise ValueError(f"Expected one floating-point dtype, but found {names}.")
    return found.pop() if found else dtypes.float32
