"""Which ops must run once for each row, and whether the rows can still be taken op by op."""

from __future__ import annotations

from collections.abc import Sequence

from ...executor.core.tensor import EagerTensor
from ...graph.ir import Graph, Node
from ...graph.op import Effect, Op
from ...ops.control.asserts import Assert, CheckNumerics


def _leaves(op: Op) -> list[Op]:
    """The op or, for a call, branch or loop, those that do its work."""
    inner = [node.op for function in op.functions for node in function.all_nodes()]
    return [leaf for leaf in (op, *inner) if not leaf.functions]


def writes(op: Op) -> bool:
    """Whether it has an effect besides failing. Such an op runs for one row after another."""
    return op.effect is Effect.WRITES and any(
        leaf.effect is Effect.WRITES and not isinstance(leaf, Assert | CheckNumerics)
        for leaf in _leaves(op)
    )


def differs_by_itself(op: Op) -> bool:
    """Whether rows get results of their own from it even if its inputs are shared."""
    if op.stream is not None or op.custom_gradient is not None:
        return True
    return bool(op.functions) and any(map(differs_by_itself, _leaves(op)))


def ordering_conflict(graph: Graph, arguments: Sequence[object]) -> Node | None:
    """A write that another node could observe, so that each row must finish before the next."""
    writers = [node for node in graph.nodes if writes(node.op)]
    if len(writers) != 1:
        return writers[0] if writers else None
    (writer,) = writers
    others = [node for node in graph.nodes if node is not writer]
    used = {node.inputs[i] for node in others for i in node.op.handle_positions}
    if writer.op.needs_client:  # Python can write to any variable.
        return writer if used else None
    written = {writer.inputs[i] for i in writer.op.handle_positions}
    # Of two handles that are only known when the graph runs, either may be the other.
    pairs = zip(graph.parameters, arguments, strict=True)
    distinct = {value for value, x in pairs if isinstance(x, EagerTensor)}
    are_apart = written.isdisjoint(used) and written | used <= distinct
    return writer if written and used and not are_apart else None
