"""The loop that computes what has no batched form, one row at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph.calls import call_op
from ...graph.ir import Graph
from ...ops.core.batching import Size
from ...ops.lists.items import encode_shape
from ..core import subgraphs
from ..core.engines import new_trace
from ..core.subgraphs import Flat
from .values import Batched, Listed, row_reader, row_type


def loop_over_rows(graph: Graph, inputs: Sequence[Batched], count: Size) -> list[Listed]:
    """The graph's results for each row, in order. The loop's node is named after the graph."""
    readers = [row_reader(value, count) for value in inputs]
    types = [value.type.forget_value() for value in graph.outputs]

    def step(state: Flat) -> Flat:
        index, *columns = state
        row = thread.context.apply(graph.derived(call_op), [read(index) for read in readers])
        written = zip(columns, row, strict=True)
        return [index + 1, *(emit.TensorListSetItem(column, index, x) for column, x in written)]

    start = [convert_to_tensor(0)]
    start += [
        emit.TensorListReserve(encode_shape(x.shape), count, element_dtype=x.dtype) for x in types
    ]
    declared = [x.type.forget_value() for x in start]
    name = f"{graph.name}_for_each_row"
    _, *columns = subgraphs.loop(lambda state: state[0] < count, step, start, declared, name)
    return list(map(Listed, columns, types))


def map_over_rows(
    name: str, function: Callable[[Flat], Flat], inputs: Sequence[Batched], count: Size
) -> list[Listed]:
    """`loop_over_rows`, for a function that emits ops. Shared inputs reach it as they are."""
    varying = [value for value in inputs if not isinstance(value, Tensor)]
    with new_trace(name) as trace:
        row = [x if isinstance(x, Tensor) else trace.parameter(row_type(x), "row") for x in inputs]
        results = function(row)
    graph = trace.finish(results)
    return loop_over_rows(graph, [*varying, *trace.captures], count)
