"""Bounds what XLA may fuse and duplicate, so that its time grows no faster than the module.

XLA computes a cheap value anew in each kernel that uses it, and for each index at which it is read.
In an unrolled loop that takes in every earlier step. A barrier makes it store the value instead.
"""

from __future__ import annotations

import math
from typing import Any

from ..stablehlo.mlir_utils import dialect, load_mlir, operations_in

# The most operations that may be repeated for the further users of one value.
MAX_DUPLICATED = 160
# The most operations in the expression of one kernel.
MAX_FUSED = 512
# XLA makes one kernel of a loop that touches fewer bytes than this, and such a kernel can hold no
# barrier. There is then too little to repeat for that to matter.
_SMALL_LOOP_BYTES = 1024

_BARRIER, _BROADCAST = "stablehlo.optimization_barrier", "stablehlo.broadcast_in_dim"
# Besides those that have regions, the operations that read and write whole buffers.
_NEVER_FUSED = {
    _BARRIER,
    *(f"stablehlo.{name}" for name in ("convolution", "custom_call", "dot_general", "fft")),
}
_LOOP = "stablehlo.while"
# A kernel that reads from a computed offset may not be vectorized, so a row is copied first.
_ROW = "stablehlo.dynamic_slice"
_HOLDS_KERNELS = {_LOOP, "stablehlo.case", "stablehlo.if", "sdy.manual_computation"}


def limit_fusion(block: Any, is_in_loop: bool = False) -> None:
    """Put a barrier after each value that is too costly to repeat."""
    # The size of each value's expression as a tree, whose leaves are buffers and constants.
    sizes: dict[Any, int] = {}
    constants: set[Any] = set()
    stored = []
    for view in block:
        operation = view.operation
        name, operands = operation.name, list(operation.operands)
        if name in _HOLDS_KERNELS:
            for region in operation.regions:
                limit_fusion(region.blocks[0], is_in_loop or name == _LOOP)
        if name in _NEVER_FUSED or len(operation.regions) or len(operation.results) != 1:
            continue
        value = operation.result
        if constants.issuperset(operands):
            constants.add(value)
            continue
        size = 1 + sum(sizes.get(operand, 0) for operand in set(operands))
        is_row = is_in_loop and name == _ROW and _bytes_of(value) >= _SMALL_LOOP_BYTES
        if is_row or (name != _BROADCAST and _is_too_costly(value, size)):
            stored.append(value)
        else:
            sizes[value] = size
    if not is_in_loop or sum(map(_bytes_of, stored)) >= _SMALL_LOOP_BYTES:
        for value in stored:
            _store(value)


def _is_too_costly(value: Any, size: int) -> bool:
    users = {use.owner.operation for use in value.uses}
    return size > MAX_FUSED or size * (len(users) - 1) > MAX_DUPLICATED


def _bytes_of(value: Any) -> int:
    return math.prod(value.type.shape) * getattr(value.type.element_type, "width", 64) // 8


def _store(value: Any) -> None:
    with load_mlir().ir.InsertionPoint.after(value.owner):
        barrier = dialect("stablehlo").OptimizationBarrierOp([value])
    value.replace_all_uses_except(barrier.results[0], barrier.operation)


def passes_against_barriers(module: Any) -> list[str]:
    """The passes of XLA that would drop this module's barriers, or fail on them."""
    operations = operations_in(module)
    if not any(operation.name == _BARRIER for operation in operations):
        return []
    loops = (operation for operation in operations if operation.name == _LOOP)
    is_in_loop = any(inner.name == _BARRIER for loop in loops for inner in operations_in(loop))
    return ["cse_barrier_expander", *(["small-while-loop-hoisting"] if is_in_loop else [])]
