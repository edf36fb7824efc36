"""Lowers a graph as a pure JAX function: variables are values, and randomness comes from a key."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.errors import REJECTIONS, UnimplementedError
from ...graph.ir import Graph, Node, Value
from ...graph.op import Op
from ...graph.regions import is_constant
from ...ops.core.namespace import Array, NeedsHost
from ...ops.core.rng_streams import RngStream
from ..core.tensor import Tensor
from ..host.interpreter import failure
from ..host.pass_manager import runnable
from .lowering import Lowering, Opaque, TracedVariable
from .partition import first_host_node

# The status of an integer result that does not fit in 32 bits. Those of checks count up from 1.
OVERFLOW = -1


def draws_of(graph: Graph) -> list[Op]:
    """The ops that draw random numbers."""
    return list(dict.fromkeys(node.op for node in runnable(graph).all_nodes() if node.op.stream))


def _host_ops(graph: Graph) -> list[str]:
    def is_host_op(node: Node) -> bool:
        computed = [v for v in [*node.inputs, *node.outputs] if not is_constant(v.node)]
        has_strings = any(value.type.dtype is dtypes.string for value in computed)
        is_own_fault = not node.op.functions and not is_constant(node)
        return is_own_fault and bool(node.op.host_only or node.op.is_collective or has_strings)

    return sorted({node.op.name for node in graph.all_nodes() if is_host_op(node)})


class PureLowering(Lowering):
    """One lowering of a graph whose first parameter is a random key.

    Each op in `draws` has a stream of its own. So it draws the same numbers in a derivative's
    graph, whichever other draws that graph has lost or gained.
    """

    def __init__(self, graph: Graph, draws: Sequence[Op]) -> None:
        super().__init__()
        self._graph = runnable(graph)
        self._draws = draws
        # About the innermost op that could not be lowered, rather than the loop around it.
        self._first_fault: Exception | None = None
        self.variables: dict[int, TracedVariable] = {}

    def run(self, arrays: Sequence[Array], captures: Sequence[Tensor]) -> list[Any]:
        """The graph's results. A handle among the parameters is given its variable's value."""
        graph = self._graph
        odd = {value.type.dtype.name for value in graph.outputs if not value.type.dtype.is_plain}
        if odd or first_host_node(graph, passes_lists=False) or graph.needs_group:
            results = [f"its {name} results" for name in sorted(odd)]
            raise self._refusal(", ".join([*_host_ops(graph), *results]))
        for number, op in enumerate(self._draws):
            key = self.jax.random.wrap_key_data(arrays[0], impl="threefry2x32")
            state = self.jax.random.bits(self.jax.random.fold_in(key, number), (3,), np.uint64)
            self.streams[RngStream(owner=op)] = TracedVariable(self, "random", dtypes.uint64, state)
        arguments = list(map(self._argument, range(len(arrays)), arrays))
        for position, tensor in enumerate(captures, len(arrays)):
            is_plain = tensor.dtype.is_plain
            arguments.append(np.asarray(tensor.as_eager()) if is_plain else Opaque(position))
        try:
            return self.evaluate(graph, arguments)
        except NeedsHost as obstacle:
            raise self._first_fault or obstacle from None

    def _argument(self, position: int, array: Array) -> Any:
        parameter = self._graph.parameters[position]
        dtype = (parameter.type.content or parameter.type).dtype
        array = self.lax.convert_element_type(array, dtype.numpy)
        if parameter.type.dtype is not dtypes.resource:
            return array
        self.variables[position] = TracedVariable(self, parameter.name, dtype, array)
        return self.variables[position]

    def _refusal(self, culprits: str) -> UnimplementedError:
        return UnimplementedError(
            f"JAX cannot run {self._graph.name}(), which needs the host for {culprits}. Convert "
            "only its numeric part, and do the rest before or after."
        )

    def lower(self, op: Op, values: Sequence[Any]) -> Sequence[Any]:
        node, _ = self._current
        try:
            return super().lower(op, values)
        except NeedsHost as obstacle:
            self._first_fault = self._first_fault or self._refusal(f"{op.name}, since {obstacle}")
            raise
        except REJECTIONS as error:
            self._first_fault = failure(error, op, values, node.location)
            raise

    def random_state(self, stream: RngStream) -> TracedVariable:
        node, _ = self._current
        return self.streams[RngStream(owner=node.op)]

    def source_of(self, position: int) -> Value:
        """The value that is the graph's result at this position."""
        return self._graph.outputs[position]

    def narrowed(self, array: Array, source: Value | None) -> Array:
        """The array in 32 bits. Floats are rounded, but an integer that does not fit fails."""
        with self.jax.enable_x64(False):
            dtype = self.jax.dtypes.canonicalize_dtype(array.dtype)
        narrow = self.lax.convert_element_type(array, dtype)
        is_count = source is not None and source.node.op.gives_positions
        if dtype != array.dtype and dtype.kind in "iu" and not is_count:
            report = self.zeros_like(self._status_or_ok()).at[0].set(OVERFLOW)
            self._merge_status(self.where((narrow == array).all(), 0, report))
        return narrow
