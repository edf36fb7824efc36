"""Finds the length of a range whose ends move together, as in `x[i * 32 : (i + 1) * 32]`."""

from __future__ import annotations

import collections

from ...graph.ir import Node, Value
from ...graph.op import Role
from ...ops.array.concat_split import Pack

# A sum of integer values, each with its factor. The constant term has the key None.
_Linear = collections.Counter[Value | None]

_SIGNS = {"Add": 1, "AddV2": 1, "Sub": -1}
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
    numbers = [x.type.value for x in inputs]
    terms: list[tuple[Value, int]] = []
    if op.name in _SIGNS:
        terms = [(inputs[0], 1), (inputs[1], _SIGNS[op.name])]
    elif op.name == "Mul":
        terms = [(inputs[1 - i], int(x)) for i, x in enumerate(numbers) if x is not None][:1]
    elif op.ir_role is Role.IDENTITY or (op.name == "Cast" and inputs[0].type.dtype.is_integer):
        terms = [(inputs[value.index], 1)]
    if not terms or depth == _MAX_DEPTH:
        return _Linear({value: factor})
    total = _Linear()
    for term, own in terms:
        total.update(_linear(term, factor * own, depth + 1))
    return total
