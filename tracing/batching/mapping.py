"""Maps a function over rows: what `vectorized_map` and Jacobians are built on."""

from __future__ import annotations

import functools
import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.ir import Graph, Node
from ...graph.locations import Location
from ...graph.shapes import SCALAR
from ...graph.types import TensorType
from ...ops.core.batching import Size
from ..core.context import executing_eagerly
from ..core.subgraphs import Flat
from ..signature import nest
from .effects import writes
from .row_function import RowFunction, TracedRow, run_as_graph, trace_row, try_to_trace_row
from .row_loop import loop_over_rows, map_over_rows
from .transform import Batcher
from .values import Batched, Stacked, from_rows, to_rows

# The elements that one value of a chunk may have, unless the results are nearly as large.
CHUNK_ELEMENTS = 2**23


def map_rows(
    function: RowFunction, rows: Flat, count: Size, may_loop: bool = True, warn: bool = False
) -> tuple[Any, Flat]:
    """The function's stacked results for the `count` rows of these tensors."""
    types = [TensorType(x.dtype, x.shape[1:]) for x in rows]
    is_optional = executing_eagerly() and count and may_loop
    row = try_to_trace_row(function, types) if is_optional else trace_row(function, types)
    if row is None:
        return map_in_python(function, rows, count)

    def batched() -> Flat:
        batcher = Batcher(count, may_loop)
        results = batcher.stacked_results(row.graph, [*map(from_rows, rows), *row.captures])
        _report(batcher.fallbacks, may_loop, warn)
        return results

    return row.form, run_as_graph(batched, row.deferred)


def map_in_python(function: RowFunction, rows: Flat, count: int) -> tuple[Any, Flat]:
    """`map_rows` in eager code, by one call for each row."""
    columns = [emit.several.Unpack(x, num=count) for x in rows]
    forms, results = zip(*map(function, zip(*columns, strict=True)), strict=True)
    for form in forms[1:]:
        nest.assert_same_structure(forms[0], form)
    return forms[0], [emit.Pack(column) for column in zip(*results, strict=True)]


def _report(fallbacks: Mapping[Node, str], may_loop: bool, warn: bool) -> None:
    for node, reason in fallbacks.items():
        if not may_loop:
            raise ValueError(
                f"fg.vectorized_map needs a loop for {node.op.name}: {reason}. Allow that with "
                f"fallback_to_while_loop=True.\n  at {node.location}"
            )
        if warn:
            _warn_once(node.op.name, reason, node.location)


@functools.lru_cache(maxsize=1024)
def _warn_once(op_name: str, reason: str, location: Location | None) -> None:
    message = "fg.vectorized_map uses a loop for %s: %s.\n  at %s"
    logging.getLogger("funcgraph").warning(message, op_name, reason, location)


def tabulate(
    function: RowFunction, count: Size, row_size: Size, chunk_size: int | None
) -> tuple[Any, Flat]:
    """The function's stacked results for each index below `count`, a chunk of them at a time.

    Without a `chunk_size`, one is chosen that bounds memory. The function works on at least
    `row_size` elements.
    """
    types = [TensorType(dtypes.int32, SCALAR)]
    if executing_eagerly() and count:
        row = None if chunk_size == 1 else try_to_trace_row(function, types)
    else:
        row = trace_row(function, types)
    if row is None:
        return map_in_python(function, [emit.Range(0, count, 1)], count)
    return row.form, run_as_graph(
        lambda: _in_chunks(row, count, row_size, chunk_size), row.deferred
    )


def _in_chunks(row: TracedRow, count: Size, row_size: Size, chunk_size: Size | None) -> Flat:
    def chunk(indices: Tensor, size: Size) -> Flat:
        return Batcher(size).stacked_results(row.graph, [Stacked(indices), *row.captures])

    if chunk_size == 1 or any(writes(node.op) for node in row.graph.nodes):
        inputs: list[Batched] = [Stacked(emit.Range(0, count, 1)), *row.captures]
        return [to_rows(x, count) for x in loop_over_rows(row.graph, inputs, count)]
    if chunk_size is None:
        chunk_size = _affordable_rows(row, count, row_size)
    if isinstance(count, int) and isinstance(chunk_size, int) and count <= chunk_size:
        return chunk(emit.Range(0, count, 1), count)
    # Chunks have one size, so the last may repeat a row.
    chunks = _larger(-(-count // chunk_size), 1)
    size = -(-count // chunks)
    indices = emit.Reshape(emit.Minimum(emit.Range(0, chunks * size, 1), count - 1), [chunks, size])
    columns = map_over_rows("chunk", lambda x: chunk(x[0], size), [Stacked(indices)], chunks)
    stacks = [to_rows(column, chunks) for column in columns]
    return [
        emit.Reshape(x, emit.ConcatV2([[chunks * size], emit.Shape(x)[2:]], 0))[:count]
        for x in stacks
    ]


def _affordable_rows(row: TracedRow, count: Size, row_size: Size) -> Size:
    largest = _larger(row_size, max(_sizes_in_a_row(row.graph), default=1))
    # A backward pass makes values as large as those of the forward pass, which it captures.
    for x in row.captures:
        if x.dtype in dtypes.INEXACT and not x.shape.is_fully_defined():
            largest = _larger(largest, emit.Size(x))
    results = sum(value.type.shape.num_elements() or 0 for value in row.graph.outputs)
    if isinstance(largest, int) and isinstance(count, int) and largest <= 2 * results:
        return count
    return _larger(CHUNK_ELEMENTS // _larger(largest, 1), 1)


def _sizes_in_a_row(graph: Graph) -> Sequence[int]:
    """Those of the values that may depend on the first parameter, as far as they are known."""
    reached = {graph.parameters[0]}
    for node in graph.nodes:
        if not reached.isdisjoint(node.inputs):
            inner = [x for function in node.op.functions for x in function.all_nodes()]
            reached.update(value for x in (node, *inner) for value in x.outputs)
    return [math.prod(n or 1 for n in value.type.shape.dims or ()) for value in reached]


def _larger(a: Size, b: Size) -> Size:
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else emit.Maximum(a, b)
