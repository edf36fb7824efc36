"""Finds the length of a range whose ends move together, as in `x[i * 32 : (i + 1) * 32]`."""

from __future__ import annotations

import collections
from collections.abc import Callable

from ...graph.ir import Node, Value
from ...graph.op import Role
from ...ops.array.concat_split import Pack

# A sum of integer values, each with its factor. The constant term has the key None.
_Linear = collections.Counter[Value | None]

# What makes an op linear: from its inputs, the terms that it adds up, each with its factor.
_Terms = list[tuple[Value, int]]
_TERMS: dict[str, Callable[..., _Terms]] = {
    "Add": lambda x, y: [(x, 1), (y, 1)],
    "AddV2": lambda x, y: [(x, 1), (y, 1)],
    "Sub": lambda x, y: [(x, 1), (y, -1)],
    "Mul": lambda x, y: _scaled(x, y) or _scaled(y, x),
    "Cast": lambda x: [(x, 1)] if x.type.dtype.is_integer else [],
}
_MAX_DEPTH = 6


def likely_length(node: Node, subscript: int) -> int | None:
    """For a strided slice: `end - begin`, if that is constant. An edge may cut the range short."""
    begin, end = (bound.node for bound in node.inputs[1:3])
    if not (isinstance(begin.op, Pack) and isinstance(end.op, Pack)):
        return None
    gap = _linear(end.inputs[subscript])
    gap.subtract(_linear(begin.inputs[subscript]))
    length = gap.pop(None, 0)
    return length if length > 0 and not any(gap.values()) else None


def _linear(value: Value, factor: int = 1, depth: int = 0) -> _Linear:
    if (number := value.type.value) is not None:
        return _Linear({None: factor * int(number)})
    op, inputs = value.node.op, value.node.inputs
    if op.ir_role is Role.IDENTITY:
        terms = [(inputs[value.index], 1)]
    else:
        terms = _TERMS[op.name](*inputs) if op.name in _TERMS else []
    if not terms or depth == _MAX_DEPTH:
        return _Linear({value: factor})
    total = _Linear()
    for term, own in terms:
        total.update(_linear(term, factor * own, depth + 1))
    return total


def _scaled(term: Value, factor: Value) -> _Terms:
    return [] if factor.type.value is None else [(term, int(factor.type.value))]
