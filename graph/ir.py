"""Values, nodes and graphs."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .attrs import FunctionBody
from .device_names import ANYWHERE, DeviceName
from .errors import REJECTIONS
from .locations import Location
from .op import Effect, Op
from .types import TensorType

Derived = TypeVar("Derived")


@dataclass(slots=True, eq=False, repr=False)
class Value:
    """One output of a node."""

    node: Node
    index: int
    type: TensorType

    @property
    def name(self) -> str:
        return f"{self.node.name}:{self.index}" if self.index else self.node.name

    def __repr__(self) -> str:
        return f"<value {self.name}: {self.type}>"


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """One use of an op."""

    name: str
    op: Op
    inputs: Sequence[Value]
    control_inputs: Sequence[Node] = ()
    device: DeviceName = ANYWHERE
    location: Location | None = None
    outputs: Sequence[Value] = ()

    @property
    def has_effects(self) -> bool:
        """Whether the node must run even if nothing uses it."""
        return self.op.effect is Effect.WRITES

    @property
    def can_fail(self) -> bool:
        """Whether running it may raise an error that its inputs' shapes did not foretell."""
        op = self.op
        return bool(op.checked) or any(function.can_fail for function in op.functions)

    @property
    def is_bound_to_fail(self) -> bool:
        """Whether its op rejects its inputs, which inlining can bring to light."""
        try:
            self.op.infer([value.type for value in self.inputs])
        except REJECTIONS:
            return True
        return False

    def __repr__(self) -> str:
        return f"<node {self.name}: {self.op.name}>"


@dataclass(eq=False, repr=False)
class Graph(FunctionBody):
    """A function: parameters, nodes in an order in which they can run, and results.

    A graph is never changed once built. Each parameter is the output of a Placeholder node that
    is not among `nodes`.
    """

    name: str
    parameters: Sequence[Value]
    nodes: Sequence[Node]
    outputs: Sequence[Value]
    # False if `name` is only a stem, to be made unique by a digest of the contents.
    has_final_name: bool = False
    # How many of the last parameters stand for tensors that the function captured.
    capture_count: int = 0
    # True compiles at once, False never compiles, None compiles when that pays.
    jit_compile: bool | None = None
    # The tracing engine's last step, which `finalized` applies.
    finalizer: Callable[[Graph], Graph] | None = None
    # Whether the passes have run on it, or on the graph that it was cut from.
    is_optimized: bool = False
    # What all the traces of one decorated function have in common, and no other graph.
    lineage: object = None
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def replace(self, **changes: Any) -> Graph:
        return dataclasses.replace(self, **changes)

    def derived(self, compute: Callable[..., Derived], *arguments: Hashable) -> Derived:
        """`compute(self, *arguments)`, remembered for as long as this graph lives."""
        key = (compute, *arguments)
        try:
            return self._derived[key]  # type: ignore[no-any-return]
        except KeyError:
            return self.remember(compute(self, *arguments), compute, *arguments)

    def remember(self, result: Derived, *key: Hashable) -> Derived:
        """Settle what `derived(*key)` gives, unless that is settled already."""
        return self._derived.setdefault(key, result)  # type: ignore[no-any-return]

    def finalized(self) -> Graph:
        """The form that is stored and run. Gradients and passes work on the form before it."""
        return self if self.finalizer is None else self.derived(self.finalizer)

    @functools.cached_property
    def effect(self) -> Effect:
        return max((node.op.effect for node in self.nodes), default=Effect.PURE)

    @functools.cached_property
    def can_fail(self) -> bool:
        return any(node.can_fail for node in self.nodes)

    @functools.cached_property
    def needs_group(self) -> bool:
        return any(node.op.needs_group for node in self.nodes)

    @functools.cached_property
    def requested_devices(self) -> frozenset[DeviceName]:
        """The devices that its nodes, and those of its callees, are pinned to."""
        own = frozenset(node.device for node in self.nodes) - {ANYWHERE}
        return own.union(*(callee.requested_devices for callee in self.callees))

    @functools.cached_property
    def callees(self) -> list[Graph]:
        """The functions that this one's own nodes refer to."""
        return list(dict.fromkeys(f for node in self.nodes for f in node.op.functions))

    def with_callees(self) -> list[Graph]:
        """This graph and every function that it reaches, callees before their callers."""
        found: dict[Graph, None] = {}

        def visit(graph: Graph) -> None:
            if graph not in found:
                for callee in graph.callees:
                    visit(callee)
                found[graph] = None

        visit(self)
        return list(found)

    def all_nodes(self) -> Iterator[Node]:
        """The nodes of this graph and of every function that it reaches."""
        return (node for graph in self.with_callees() for node in graph.nodes)

    @functools.cached_property
    def size(self) -> int:
        """How many nodes `all_nodes` gives."""
        return sum(len(graph.nodes) for graph in self.with_callees())

    def nodes_with_parameters(self) -> list[Node]:
        return [*(value.node for value in self.parameters), *self.nodes]

    def __repr__(self) -> str:
        return f"<graph {self.name}: {len(self.nodes)} nodes>"
