"""Algebraic simplification, by identities that hold bit for bit, for NaN, infinities and -0.0 too.

So `x * 0`, `x - x` and a float's `x + 0` are all left alone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..ir import Graph, Node, Value
from .dce import may_fail
from .dilations import undo_space_to_batch
from .rewriter import Editor, RewriteRule, rewrite

Replacement = Value | Sequence[Value] | None

_RULES: dict[str, RewriteRule] = {}


def simplify(graph: Graph) -> Graph:
    """Drop the nodes that change nothing, and join those that undo or extend each other."""
    return undo_space_to_batch(rewrite(graph, _simplify))


def _simplify(editor: Editor, node: Node) -> Replacement:
    rule = _RULES.get(node.op.name)
    return None if rule is None or node.is_bound_to_fail else rule(editor, node)


def _rule(*op_names: str) -> Callable[[RewriteRule], RewriteRule]:
    def register(rule: RewriteRule) -> RewriteRule:
        _RULES.update(dict.fromkeys(op_names, rule))
        return rule

    return register


@_rule("Identity", "IdentityN", "StopGradient")
def _passes_on(editor: Editor, node: Node) -> Replacement:
    return editor.forward(*node.inputs)


@_rule("EnsureShape", "PlaceholderWithDefault")
def _checks_what_is_known(editor: Editor, node: Node) -> Replacement:
    (x,) = node.inputs
    return editor.forward(x) if x.type.shape.is_subtype_of(node.op.attrs["shape"]) else None


@_rule("Cast")
def _casts_to_its_own_dtype(editor: Editor, node: Node) -> Replacement:
    (x,) = node.inputs
    return editor.forward(x) if x.type.dtype is node.outputs[0].type.dtype else None


@_rule("Neg", "LogicalNot", "Invert", "Conj")
def _undoes_itself(editor: Editor, node: Node) -> Replacement:
    inner = node.inputs[0].node
    return editor.forward(*inner.inputs) if inner.op.name == node.op.name else None


@_rule("AddN", "ConcatV2")
def _joins_one_tensor(editor: Editor, node: Node) -> Replacement:
    is_alone = node.op.attrs["N"] == 1 and not may_fail(node)
    return editor.forward(node.inputs[0]) if is_alone else None


@_rule("BroadcastTo", "Tile", "Pad", "PadV2", "Slice", "Squeeze")
def _keeps_the_shape(editor: Editor, node: Node) -> Replacement:
    x = node.inputs[0]
    is_same = x.type.shape == node.outputs[0].type.shape and not may_fail(node)
    return editor.forward(x) if is_same else None


@_rule("Reshape")
def _reshapes_needlessly(editor: Editor, node: Node) -> Replacement:
    x, sizes = node.inputs
    if _comes_from(x, "Reshape", node) and not may_fail(x.node):
        x = x.node.inputs[0]
    if x.type.shape == node.outputs[0].type.shape and not may_fail(node):
        return editor.forward(x)
    return None if x is node.inputs[0] else [editor.add(node.op, x, sizes)]


@_rule("Transpose")
def _transposes_needlessly(editor: Editor, node: Node) -> Replacement:
    x, order = node.inputs[0], _axis_order(node)
    if order is None:
        return None
    if _comes_from(x, "Transpose", node) and (first := _axis_order(x.node)) is not None:
        x, order = x.node.inputs[0], [first[axis] for axis in order]
    if order == sorted(order):
        return editor.forward(x)
    if x is node.inputs[0]:
        return None
    return [editor.add(node.op, x, editor.constant(order, node.inputs[1].type.dtype))]


def _comes_from(value: Value, op_name: str, user: Node) -> bool:
    return value.node.op.name == op_name and value.node.device == user.device


def _axis_order(transpose: Node) -> list[int] | None:
    x, axes = transpose.inputs
    if axes.type.value is None or axes.type.value.ndim != 1 or x.type.shape.rank is None:
        return None
    order: list[int] = axes.type.value.tolist()
    return order if sorted(order) == list(range(x.type.shape.rank)) else None


# The operand that changes nothing, and whether it may stand on the left too.
_NEUTRAL = {
    "Add": (-0.0, True),
    "AddV2": (-0.0, True),
    "Sub": (0.0, False),
    "Mul": (1.0, True),
    "RealDiv": (1.0, False),
    "LogicalAnd": (True, True),
    "LogicalOr": (False, True),
}


@_rule(*_NEUTRAL)
def _has_a_neutral_operand(editor: Editor, node: Node) -> Replacement:
    neutral, commutes = _NEUTRAL[node.op.name]
    a, b = node.inputs
    dtype = a.type.dtype
    if not dtype.is_plain or dtype.is_complex:  # (inf + 0j) * (1 + 0j) has a NaN in it.
        return None
    for x, other in [(a, b), (b, a)][: 1 + commutes]:
        if _is_filled_with(other, neutral) and _is_not_stretched(x, other):
            return editor.forward(x)
    return None


def _is_filled_with(value: Value, element: float) -> bool:
    array = value.type.value
    if array is None or (array.size and array.flat[0] != element):
        return False
    return bool(array.tobytes() == np.full_like(array, element).tobytes())


def _is_not_stretched(x: Value, other: Value) -> bool:
    """Whether broadcasting with `other`, whose shape is known, leaves the shape of `x` as it is."""
    own, given = x.type.shape.dims or (), other.type.shape.sizes()
    pairs = zip(reversed(own), reversed(given), strict=False)
    return len(given) <= len(own) and all(size in (1, mine) for mine, size in pairs)
