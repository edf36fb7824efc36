"""The dataset stages, and the rewrites of a pipeline, that share its input among replicas."""

from __future__ import annotations

import dataclasses
import functools
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.op_functions import emit
from ...graph import dtypes
from ...graph.builder import GraphBuilder
from ...graph.calls import with_functions
from ...graph.errors import InvalidArgumentError
from ...graph.ir import Graph
from ...ops.core.rng_streams import SEED_LIMIT, RngStream
from ...tracing.core.context import init_scope
from ..data.options import AutoShardPolicy
from ..data.stages import batching, caching, files, nesting, selection, shuffling, sources
from ..data.stages.base import Element, Stage, Transform
from ..data.stages.functions import GraphFunction, RowLookup, rows_at


@dataclass(eq=False, repr=False)
class Split(Transform):
    """Each batch in `count` pieces. The last ones may be smaller, or empty."""

    count: int

    def cardinality(self) -> int:
        batches = self.input.cardinality()
        return batches if batches < 0 else batches * self.count

    def start(self) -> None:
        super().start()
        self.batch: Element | None = None
        self.turn = 0

    def next(self) -> Element | None:
        if self.turn == 0:
            self.batch = self.source.next()
        if self.batch is None:
            return None
        size = -(-sources.row_count(self, self.batch) // self.count)
        start, self.turn = self.turn * size, (self.turn + 1) % self.count
        return rows_at(self.batch, slice(start, start + size))


@dataclass(eq=False, repr=False)
class Deal(Transform):
    """Takes `stride` batches for each step, and gives `count` of them from `first` on.

    Those that the input lacks are `empty`. A leaf of an element has `widths[i]` components, and
    those of all the replicas follow each other.
    """

    stride: int
    first: int
    count: int
    widths: Sequence[int]
    empty: Element

    def cardinality(self) -> int:
        batches = self.input.cardinality()
        return batches if batches < 0 else -(-batches // self.stride)

    def next(self) -> Element | None:
        taken = [self.source.next() for _ in range(self.stride)]
        if taken[0] is None:
            return None
        empty = emptied(taken[0], self.empty)
        own = [empty if x is None else x for x in taken[self.first : self.first + self.count]]
        ends = np.cumsum(self.widths)
        spans = [slice(end - width, end) for end, width in zip(ends, self.widths, strict=True)]
        return [x for span in spans for batch in own for x in batch[span]]


def empty_batch(spec: TensorSpec) -> Any:
    """No rows, for a component of this spec. A scalar has none to leave out, and is zero."""
    sizes = [size or 0 for size in spec.shape.dims or ()]
    shape = (
        [0, *sizes[1:]] if sizes or spec.shape.rank is None or spec.dtype is dtypes.variant else []
    )
    return np.full(shape, b"" if spec.dtype is dtypes.string else 0, spec.dtype.numpy)


def emptied(batch: Element, empty: Element) -> Element:
    """No rows of the sizes that a real batch has."""
    return [
        x[:0] if isinstance(x, np.ndarray) and x.ndim else blank
        for x, blank in zip(batch, empty, strict=True)
    ]


def in_pieces(stage: Stage, count: int, size: int | None, first: int) -> Stage:
    """Each global batch in `count` pieces, of which the one at `first` comes first."""
    if size is None:
        return Split(stage, count)
    share, extra = divmod(size, count)
    sizes = [share + (rank < extra) for rank in range(count)]
    return batching.Rebatch(stage, sizes[first:] + sizes[:first], False)


def _inputs(stage: Stage) -> Sequence[Stage]:
    return [stage.input] if isinstance(stage, Transform) else getattr(stage, "inputs", ())


def _with_inputs(stage: Stage, change: Callable[[Stage], Stage]) -> Stage:
    inputs = list(map(change, _inputs(stage)))
    if all(new is old for new, old in zip(inputs, _inputs(stage), strict=True)):
        return stage
    changes: Any = {"input": inputs[0]} if isinstance(stage, Transform) else {"inputs": inputs}
    return dataclasses.replace(stage, **changes)


def shared_seed() -> int:
    with init_scope():
        return int(emit.Broadcast(1 + secrets.randbelow(SEED_LIMIT - 1)).numpy())


def seeded(stage: Stage, seeds: Iterator[int]) -> Stage:
    """The pipeline with a seed for each shuffle and random op that has none.

    Peers that each take some rows of the same batches must put the examples in the same order.
    """
    stage = _with_inputs(stage, lambda inner: seeded(inner, seeds))
    changes: dict[str, Any] = {}
    for name, part in vars(stage).items():
        if isinstance(part, shuffling.Seeds) and not any(part.description[0]):
            changes[name] = shuffling.Seeds((next(seeds), 0), part.description[1])
        elif type(part) is GraphFunction:
            graph, captures = part.description
            if (changed := _seeded_graph(graph, seeds)) is not graph:
                changes[name] = GraphFunction(changed, captures)
    return dataclasses.replace(stage, **changes) if changes else stage


def _seeded_graph(graph: Graph, seeds: Iterator[int]) -> Graph:
    if not any(node.op.stream == RngStream() for node in graph.all_nodes()):
        return graph
    builder = GraphBuilder()
    copies = {x: builder.parameter(x.type, x.name) for x in graph.parameters}
    for node in graph.nodes:
        op = node.op
        if op.stream == RngStream():
            op = type(op)(op.attrs | {"seed": next(seeds)}).for_node()
        elif op.functions:
            op = with_functions(op, lambda function: _seeded_graph(function, seeds))
        copy = builder.add_like(node, [copies[x] for x in node.inputs], op=op)
        copies.update(zip(node.outputs, copy.outputs, strict=True))
    outputs = [copies[x] for x in graph.outputs]
    return graph.replace(parameters=builder.parameters, nodes=builder.nodes, outputs=outputs)


def own_input(
    stage: Stage, policy: AutoShardPolicy, count: int, rank: int, check: Callable[[Any], None]
) -> Stage | None:
    """The pipeline for one peer alone, or None if each is to go through all of the input.

    `check` is given the names of the files that are shared out.
    """
    if policy is AutoShardPolicy.OFF:
        return stage
    if policy is AutoShardPolicy.DATA:
        return None
    # These store the whole input under one name, or count positions in it.
    obstacles: tuple[type, ...] = (caching.Cache, selection.AssertCardinality)
    if policy is AutoShardPolicy.AUTO:
        obstacles += (selection.Take, selection.Skip)
    chain = [stage]
    while isinstance(chain[0], Transform) and not isinstance(chain[0], obstacles):
        chain.insert(0, chain[0].input)
    source, *rest = chain
    names = None if isinstance(source, Transform) else _file_names(rest)
    if names is not None and source.cardinality() >= count:
        check(names)
        # The names are shared out before they are shuffled or repeated.
        own: Stage = selection.Shard(source, count, rank)
        return functools.reduce(_followed_by, rest, own)
    if policy is AutoShardPolicy.FILE:
        raise InvalidArgumentError(
            "The dataset cannot be sharded by file. It must read one list of files, with at least "
            f"one for each of the {count} peers, and neither cache them in a file nor assert its "
            "cardinality. Set auto_shard_policy to DATA."
        )
    return None


def _followed_by(inner: Stage, stage: Any) -> Stage:
    if isinstance(stage, caching.MemoryCache):
        return caching.MemoryCache(inner, caching.Memory())
    return dataclasses.replace(stage, input=inner)  # type: ignore[no-any-return]


def _file_names(stages: Sequence[Stage]) -> list[bytes] | None:
    """The strings that they look up in a list, if they then make a dataset of each."""
    names = []
    for stage in stages:
        function = getattr(stage, "function", None)
        if isinstance(function, RowLookup):
            columns = [x for x in function.description if type(x) is np.ndarray]
            names = [name for x in columns if x.dtype.kind == "O" for name in x.flat]
        elif isinstance(stage, nesting.Interleave):
            return names if names or isinstance(function, files.ForEachFile) else None
    return None
