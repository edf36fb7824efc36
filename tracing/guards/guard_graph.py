"""What a recorder has seen, less the objects: a node for each source, and an edge for each read."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...executor.core.tensor import Tensor
from ...executor.eager.variable import Variable
from ...graph import dtypes
from .aliases import origin
from .expectations import ArrayLike, AtAddress, Equal, Expectation, Identical, OfClass, TensorLike
from .provenance import Provenance, Read, Source
from .slots import Slot
from .values import ARRAYS, compares_by_identity, is_a, is_structural

# Of one call: the objects that its key describes, and the tensors that it feeds.
Passed = tuple[Sequence[Any], Sequence[Any]]


@dataclass(eq=False)
class Node:
    label: str
    # None for an argument, if the call's key says all that matters.
    expected: Expectation | None
    argument: int | None
    is_pinned: bool
    is_loose: bool
    # Whether it is always taken from `direct`, even if a read leads to it too.
    is_root: bool = False
    # Gives the object without a read, or None once it has died.
    direct: Callable[[], Any] | None = None
    # An array that was built into the graph. No call is likely to need the trace once it is gone.
    array: Callable[[], Any] | None = None
    guards: list[Guard] = field(default_factory=list)


class Guard(NamedTuple):
    kind: type[Slot]
    # The slot's name. A key that is an object is held weakly.
    name: Any
    source: str | None
    label: str
    expected: Expectation | Node
    is_guess: bool

    def slot(self, owner: Any) -> Slot:
        return self.kind(owner, self.name() if type(self.name) is WeakKey else self.name)


class WeakKey(weakref.ref[Any]):
    __slots__ = ()


def nodes_for(
    provenance: Provenance, captured: Collection[int], wanted: Collection[Source]
) -> dict[Source, Node]:
    """`captured` has the ids of the graph's captures."""
    sources = [*provenance.sources.values(), *provenance.copies.values()]
    nodes = {source: _node(source, provenance.pinned, captured) for source in sources}

    def guard(owner: Source, read: Read) -> Guard:
        slot, name = read.slot, read.slot.name
        is_object = type(name).__weakrefoffset__ and compares_by_identity(name)
        expected = Equal(read.value) if read.found is None else nodes[read.found]
        source, label = slot.source(read.value), slot.label(owner.label)
        return Guard(
            type(slot), WeakKey(name) if is_object else name, source, label, expected, read.is_guess
        )

    def is_needed(read: Read) -> bool:
        return (
            not read.slot.is_constant
            or read.found is None
            or bool(read.found.reads)
            or read.found.image is not None
            or read.found in wanted
        )

    for source, node in nodes.items():
        node.guards = [guard(source, read) for read in source.reads if is_needed(read)]
    return nodes


def _node(source: Source, pinned: Collection[int], captured: Collection[int]) -> Node:
    value = source.value
    is_pinned = id(value) in pinned or (is_a(value, Variable) and id(value.handle) in pinned)
    if is_a(value, Tensor):
        # Shape rules may have looked at one that is small, without the graph capturing it.
        is_input = id(value) in captured or source.argument is not None
        is_fed = is_input or value.dtype in dtypes.INEXACT
        is_pinned |= not is_fed or value.type.content is not None
    expected = _expectation(source, is_pinned)
    node = Node(source.label, expected, source.argument, is_pinned, source.is_loose)
    is_weak = bool(type(value).__weakrefoffset__)
    if source.argument is None:
        is_identical = type(expected) is Identical
        node.is_root = source.is_root or (source.is_loose and not is_identical)
        if node.is_root or (is_identical and is_weak):
            node.direct = weakref.ref(value) if is_weak else lambda: value
    if source.image is not None and is_weak:
        node.array = weakref.ref(value)
    return node


def _expectation(source: Source, is_pinned: bool) -> Expectation | None:
    value = source.value
    if source.argument is not None and not is_pinned:
        return None
    if is_a(value, Tensor):
        return Identical(value) if is_pinned else TensorLike(value)
    if is_a(value, ARRAYS) or source.image is not None:
        return ArrayLike(value, source.image)
    if is_structural(type(value)):
        return AtAddress(value) if is_pinned else OfClass(value)
    return Identical(value)


class Step(NamedTuple):
    owner: Node
    guard: Guard
    # The node that the guard leads to, unless an earlier step has found its object.
    defines: Node | None


class Finding(NamedTuple):
    """What is there now, for a root or a step."""

    node: Node | None
    guard: Guard | None
    slot: Slot | None
    value: Any
    expected: Expectation | Node | None
    holds: bool


class Schedule:
    """An order in which to find every object that still lives: roots first, and then by reads."""

    def __init__(self, nodes: Sequence[Node], wanted: Collection[Node]) -> None:
        self.roots: list[Node] = []
        self.steps: list[Step] = []
        self.defined: dict[Node, None] = {}
        living = dict.fromkeys(x for x in nodes if x.direct is not None and x.direct() is not None)
        self._walk([x for x in nodes if x.argument is not None or (x.is_root and x in living)])
        for node in living:
            if node not in self.defined and (node.guards or node in wanted):
                self._walk([node])

    def _walk(self, pending: list[Node]) -> None:
        self.roots += pending
        self.defined.update(dict.fromkeys(pending))
        for owner in pending:
            for guard in owner.guards:
                found = guard.expected
                if isinstance(found, Node) and found not in self.defined:
                    self.defined[found] = None
                    pending.append(found)
                    self.steps.append(Step(owner, guard, found))
                elif not (isinstance(found, Node) and guard.kind.is_constant):
                    self.steps.append(Step(owner, guard, None))

    def essential(self) -> set[Node]:
        """The nodes that the function and its arguments lead to."""
        pending = [
            x for x in self.roots if x.argument is not None or (x.is_root and not x.is_loose)
        ]
        reached = set(pending)
        for node in pending:
            new = {x.expected for x in node.guards if isinstance(x.expected, Node)} - reached
            reached |= new
            pending += new
        return reached

    def evaluate(self, passed: Passed | None) -> Iterator[Finding]:
        """Take each step whose owner is as expected. Without `passed`, arguments are left out."""
        found: dict[Node, Any] = {}

        def finding(
            node: Node | None, guard: Guard | None, slot: Slot | None, value: Any
        ) -> Finding:
            expected = node.expected if node is not None else guard.expected if guard else None
            if isinstance(expected, Node):
                holds = found.get(expected, value) is value
            else:
                holds = expected is None or expected.accepts(value)
            if node is not None and holds:
                found[node] = value
            return Finding(node, guard, slot, value, expected, holds)

        for root in self.roots:
            value = root.direct() if root.direct else _argument(passed, root.argument or 0)
            if value is not None:
                yield finding(root, None, None, value)
        for owner, guard, node in self.steps:
            if owner in found:
                slot = guard.slot(found[owner])
                yield finding(node, guard, slot, slot.get())

    def objects(self, passed: Passed | None) -> dict[Node, Any]:
        return {x.node: x.value for x in self.evaluate(passed) if x.node and x.holds}


def _argument(passed: Passed | None, place: int) -> Any:
    if passed is None:
        return None
    held, fed = passed
    return origin(fed[~place]) if place < 0 else held[place]
