"""Lets a tape from outside a branch or loop body give gradients within it.

The tape sees no op of a subgraph, so when it is asked there, its records are made from the nodes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...executor.core.tensor import Tensor
from ...graph.calls import call_op
from ...graph.errors import UnimplementedError
from ...graph.ir import Node, Value
from ...graph.locations import user_location
from ...graph.op import Op
from ..core.context import TracingContext, nodes_of
from ..core.engines import new_trace
from ..core.subgraphs import Flat
from ..core.symbolic import SymbolicTensor
from .backprop import Record, Tape, active_layers, active_tapes
from .cotangents import carries_gradient
from .higher_order import gradient_of, rule_for


class SubgraphRecords:
    """A copy of a tape that has also recorded these open traces, the outermost first.

    Unless it is `for_gradients`, it only tells what depends on what, and changes no node.
    """

    def __init__(
        self, tape: Tape, traces: Sequence[TracingContext], watched: Flat, for_gradients: bool
    ) -> None:
        self.tape = tape.copy() if traces else tape
        self._traces = traces
        self._for_gradients = for_gradients
        # Tapes tell tensors apart by identity, so those that other tapes know must be used again.
        self._tensors: dict[Value, Tensor] = {
            x.value: x for other in active_tapes() for x in self._own(other.tracked())
        }
        for trace in traces:
            self._tensors.update({trace.value_of(x): self.known_as(x) for x in trace.captures})
        for tensor in watched:
            self.tape.watch(self.known_as(tensor))
        for trace in traces:
            for node in nodes_of(trace):
                self._record(trace, node)

    def _own(self, tensors: Iterable[Tensor]) -> list[SymbolicTensor]:
        return [x for x in tensors if isinstance(x, SymbolicTensor) and x.trace in self._traces]

    def known_as(self, tensor: Tensor) -> Tensor:
        """The tensor that stands for this one on the tape."""
        if isinstance(tensor, SymbolicTensor) and tensor.trace in self._traces:
            return self._tensors.setdefault(tensor.value, tensor)
        return tensor

    def _known(self, trace: TracingContext, values: Sequence[Value]) -> list[Tensor]:
        return [self.known_as(SymbolicTensor(trace, value)) for value in values]

    def _record(self, trace: TracingContext, node: Node) -> None:
        op, inputs = _op_as_traced(node), self._known(trace, node.inputs)
        if not self.tape.is_interested(op, inputs):
            return
        is_differentiable = any(map(carries_gradient, self._known(trace, node.outputs)))
        needs_residuals = op.functions and is_differentiable and self._for_gradients
        if needs_residuals and not add_residuals(node, inputs):
            raise UnimplementedError(
                "This tape was made outside a branch or loop on a tensor, and another tape or an "
                "accumulator inside it is to record its gradient. Make both inside."
                f"\n  at {user_location()}"
            )
        self.tape.add(self.record_of(trace, node))

    def record_of(self, trace: TracingContext, node: Node) -> Record:
        op = _op_as_traced(node)
        inputs, outputs = self._known(trace, node.inputs), self._known(trace, node.outputs)
        return Record(rule_for(op), inputs, outputs, node.device, op)


def _op_as_traced(node: Node) -> Op:
    op: Op = node.op.memo.get(add_residuals, node.op)
    return op


def add_residuals(node: Node, inputs: Flat) -> bool:
    """Make a node of an open trace also return what its backward pass needs.

    False if that cannot be, since an active tape or accumulator would not know where it came from.
    """
    is_observed = any(layer.tracks_any(inputs) for layer in active_layers())
    if add_residuals in node.op.memo:
        return not is_observed
    with new_trace(f"{node.op.name}_forward") as trace:
        parameters = [trace.parameter(value.type, value.name) for value in node.inputs]
        outputs = gradient_of(node.op).forward(parameters)
    graph, count = trace.finish(outputs), len(node.outputs)
    if len(outputs) == count:
        return True
    if not is_observed:
        more = [Value(node, i, x.type) for i, x in enumerate(graph.outputs[count:], count)]
        twin = call_op(graph)
        twin.memo[add_residuals] = node.op
        node.op, node.outputs = twin, [*node.outputs, *more]
    return not is_observed
