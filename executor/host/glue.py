"""Glue: the few numeric ops between two host ops, whose shapes change with the data.

On tiny inputs NumPy is done with them before compiled code could be found and called.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ...graph.ir import Graph
from ...graph.op import Effect, Role, has_numpy_kernel
from ...graph.regions import is_constant
from ...ops.core.namespace import Namespace
from .interpreter import Runner
from .unrolled import Unrolled

_MAX_NODES = 32
# In elements: of the inputs, the constants and the variables that are read whole.
_TINY = 1 << 14


def is_glue(region: Graph, static: Collection[int]) -> bool:
    """`static` has the positions of the inputs whose values would be compiled in."""
    ops = [node.op for node in region.nodes if not is_constant(node)]
    if len(ops) > _MAX_NODES or region.effect is Effect.WRITES or region.needs_group:
        return False
    may_vary = static or not all(x.type.shape.is_fully_defined() for x in region.parameters)
    is_for_numpy = all(has_numpy_kernel(op) and not op.functions for op in ops)
    return bool(may_vary) and is_for_numpy and _room(region) >= 0


def _room(region: Graph) -> int:
    """How many elements are left for the inputs."""
    held = (node for node in region.nodes if node.op.ir_role in (Role.CONSTANT, Role.LOAD))
    sizes = (node.outputs[0].type.shape.num_elements() for node in held)
    return _TINY - sum(_TINY + 1 if size is None else size for size in sizes)


class OnHostIfTiny:
    def __init__(self, region: Graph, otherwise: Runner) -> None:
        self._on_host, self._otherwise, self._room = Unrolled(region), otherwise, _room(region)

    def __call__(self, xp: Namespace, arguments: Sequence[Any]) -> list[Any]:
        size = sum([getattr(argument, "size", 0) for argument in arguments])
        return (self._on_host if size <= self._room else self._otherwise)(xp, arguments)
