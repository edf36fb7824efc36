"""Rewrites of StableHLO that keep float arithmetic as it was written, where XLA has no option."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from typing import Any

from ...ops.core.summation import LONGEST_RUN
from ..stablehlo.mlir_utils import dialect, load_mlir, operations_in


def _stablehlo(*names: str) -> set[str]:
    return {f"stablehlo.{name}" for name in names}


_SUMS = _stablehlo("add", "subtract")
# Operations whose machine code may end in a multiplication, as that of x / 2 and x ** 2 does.
_PRODUCTS = {"chlo.square", *_stablehlo("multiply", "divide", "power", "exponential", "rsqrt")}
# On complex numbers, MLIR cancels these with their inverses, as in (a - b) + b and log(exp(x)).
_UNDONE = _SUMS | _stablehlo("exponential", "log")
# Users that add nothing to their operand before they have rounded or stored it.
_SAFE_USERS = {"func.return", *_stablehlo("multiply", "divide", "compare", "dot_general")}
# The regions of any other operation are reducers and comparators, which XLA matches by form.
_CONTROL_FLOW = _stablehlo("while", "case", "if")
# The body of a group's step, which can use no value from outside.
_ISOLATED = "sdy.manual_computation"
# XLA adds a long axis up as a tree, whose leaves have this many elements of each axis.
TREE_WINDOW = 32


def fence_sums(entry: Any) -> None:
    """Hide from each sum what it could be simplified with, by subtracting a zero from that.

    LLVM contracts a * b + c into one instruction that rounds once, and XLA drops the addition in
    x + 0.0, which turns -0.0 into 0.0. The zero is known only at run time, so it stays. LLVM
    contracts it into the product instead, which rounds the product and costs no instruction more.
    """
    exposed = list(_exposed_uses(entry, {}))
    if not exposed:
        return
    ir, hlo = load_mlir().ir, dialect("stablehlo")
    with ir.InsertionPoint.at_block_begin(entry):
        zero = hlo.replica_id()  # There is one replica: a group's members are partitions.
    for value, uses in exposed:
        with ir.InsertionPoint.after(value.owner):
            scalar = hlo.convert(ir.RankedTensorType.get([], value.type.element_type), zero)
            fenced = hlo.subtract(value, hlo.broadcast_in_dim(value.type, scalar, []))
        for user, position in uses:
            user.operands[position] = fenced


def _exposed_uses(
    block: Any, constants: dict[Any, bool]
) -> Iterator[tuple[Any, list[tuple[Any, int]]]]:
    """The values of a block, its branches and its loops that need a fence, and for which uses.

    `constants` gathers the values that follow from constants alone, and whether each may be zero.
    """
    for view in block:
        operation = view.operation
        name, operands = operation.name, list(operation.operands)
        if name in _CONTROL_FLOW:
            for region in operation.regions:
                yield from _exposed_uses(region.blocks[0], constants)
        elif name == _ISOLATED:
            fence_sums(operation.regions[0].blocks[0])
        elif len(operation.results) == 1:
            value = operation.result
            if all(operand in constants for operand in operands):
                constants[value] = _may_be_zero(operation, constants)
            if uses := _uses_to_fence(value, name, constants.get(value, False)):
                yield value, uses


def _uses_to_fence(value: Any, made_by: str, may_be_zero: bool) -> list[tuple[Any, int]]:
    if made_by in _PRODUCTS and _holds(value, "FloatType"):
        uses = _uses(value)
        return uses if any(user.name not in _SAFE_USERS for user, _ in uses) else []
    if made_by in _UNDONE and _holds(value, "ComplexType"):
        return _uses(value)
    if may_be_zero and _holds(value, "FloatType", "ComplexType"):
        return [use for use in _uses(value) if use[0].name in _SUMS]
    return []


def _may_be_zero(operation: Any, constants: dict[Any, bool]) -> bool:
    if operation.name == "stablehlo.broadcast_in_dim":
        return constants[operation.operands[0]]
    if operation.name != "stablehlo.constant" or not _holds(operation.result, "FloatType"):
        return True
    elements = operation.attributes["value"]
    return bool(elements.is_splat and elements.get_splat_value().value == 0)


def _uses(value: Any) -> list[tuple[Any, int]]:
    return [(use.owner.operation, use.operand_number) for use in value.uses]


def _holds(value: Any, *kinds: str) -> bool:
    """Whether it is a tensor whose elements are of one of these classes of MLIR's types."""
    ir, element = load_mlir().ir, getattr(value.type, "element_type", None)
    return any(isinstance(element, getattr(ir, kind)) for kind in kinds)


def split_long_reductions(module: Any) -> None:
    """Sum over many axes a few at a time, since one leaf of XLA's tree would be long, and drift."""
    ir = load_mlir().ir
    for operation in filter(is_float_sum, operations_in(module)):
        while True:
            (x, zero), axes = operation.operands, sorted(operation.attributes["dimensions"])
            shape = x.type.shape
            runs = itertools.accumulate((min(shape[at], TREE_WINDOW) for at in axes), operator.mul)
            count = len(list(itertools.takewhile(lambda run: run <= LONGEST_RUN, runs)))
            if count == len(axes):
                break
            first = operation.clone(ir.InsertionPoint(operation))
            first.attributes["dimensions"] = ir.DenseI64ArrayAttr.get(axes[:count])
            left = [size for at, size in enumerate(shape) if at not in axes[:count]]
            first.results[0].set_type(ir.RankedTensorType.get(left, zero.type.element_type))
            operation.operands[0] = first.results[0]
            later = [at - count for at in axes[count:]]
            operation.attributes["dimensions"] = ir.DenseI64ArrayAttr.get(later)


def is_float_sum(operation: Any) -> bool:
    if operation.name != "stablehlo.reduce" or len(operation.results) != 1:
        return False
    steps = [view.operation.name for view in operation.regions[0].blocks[0]]
    is_sum = steps == ["stablehlo.add", "stablehlo.return"]
    return is_sum and _holds(operation.result, "FloatType", "ComplexType")
