"""Lets graphs that differ only in scalar constants share one executable.

The first of them has all its constants compiled in. The next is compiled with those that differ as
arguments, and serves the rest. So a retrace for a new learning rate compiles nothing.
"""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np

from ...graph import observers
from ...graph.ir import Graph, Node
from ...graph.regions import is_constant
from ...ops.core.namespace import NeedsHost
from ..core.variable_storage import Cell
from ..host import pass_manager
from .constant_lifting import can_lift_from, lift_constants
from .executable import Executable, may_loop, streams_of
from .list_passing import layout_key
from .progress import showing_progress
from .resizing import Expected, ResizingExecutable

# Each constant that is fed costs every call a microsecond or two.
MAX_FED = 64


class _Template(Executable):
    """An executable, and what tells which other graphs it can serve."""

    # The constants of the graph that it was made for, and the positions of those that are fed.
    constants: Sequence[Any]
    fed: Sequence[int]
    lineage: object


class _ResizingTemplate(ResizingExecutable, _Template):
    """One whose lists have room for a guess at their lengths."""


class _Bound(Executable):
    """A template with one graph's values for the constants that are fed. It compiles nothing."""

    def __init__(self, template: _Template, constants: Sequence[Any]) -> None:
        self._template = template
        self._values = [constants[position] for position in template.fed]
        self.may_spin = template.may_spin

    def run(self, arguments: Sequence[Any], cells: Sequence[Cell] = ()) -> list[Any]:
        return self._template.run([*arguments, *self._values], cells)


# The latest template for each structure and input shapes, while some program runs it.
_templates: weakref.WeakValueDictionary[Hashable, _Template] = weakref.WeakValueDictionary()
forget_templates = _templates.clear
os.register_at_fork(after_in_child=forget_templates)


class Family:
    """One graph among those that have its structure. The parameters are those of `Executable`."""

    def __init__(
        self, graph: Graph, arguments: Sequence[Any], cells: Sequence[Cell], static: Collection[int]
    ) -> None:
        self._graph, self._arguments, self._cells, self._static = graph, arguments, cells, static
        self._nodes = list(filter(is_constant, graph.all_nodes()))
        self._constants = [node.op.attrs["value"] for node in self._nodes]
        self._key = _structure(graph), _inputs_key(arguments, cells, static), pass_manager.current
        # The members of a group must all compile alike, whatever each has compiled before.
        self._latest = None if graph.needs_group else _templates.get(self._key)
        self._fed = [] if self._latest is None else self._constants_to_feed(self._latest)

    def shared_executable(self, is_inner: bool) -> Executable | None:
        """Code that has been compiled already, if any serves.

        A function that only happens to equal another gets its own, for its dumps and profiles.
        """
        latest, lineage = self._latest, self._graph.lineage
        if latest is None or self._fed != latest.fed:
            return None
        is_retrace = lineage is not None and lineage is latest.lineage
        return self._bound(latest) if is_retrace or is_inner or latest.fed else None

    def compile(self, show: Callable[[Any], None]) -> Executable:
        if self._fed:
            with contextlib.suppress(NeedsHost):  # A shape may depend on one of them.
                return self._compile(self._fed, show)
        return self._compile([], show)

    def _compile(self, fed: Sequence[int], show: Callable[[Any], None]) -> Executable:
        graph = self._graph
        if fed:
            graph = lift_constants(graph, [self._nodes[position] for position in fed])
        arguments = [*self._arguments, *(self._constants[position] for position in fed)]
        static = self._static

        def again(arguments: Sequence[Any], cells: Sequence[Cell], rows: Expected) -> Executable:
            with (
                observers.span("compile", graph.name, nodes=len(graph.nodes)),
                showing_progress(graph),
            ):
                return Executable(graph, arguments, cells, static, show, rows)

        # The members of a group could not agree to make a step again, so they guess nothing.
        expected: Expected | None = None if graph.needs_group else {}
        with showing_progress(graph):
            template = _Template(graph, arguments, self._cells, static, show, expected)
        if template.has_guesses:
            template = _ResizingTemplate(template, again)
        template.constants, template.fed, template.lineage = self._constants, fed, graph.lineage
        _templates[self._key] = template
        return self._bound(template)

    def _bound(self, template: _Template) -> Executable:
        return _Bound(template, self._constants) if template.fed else template

    def _constants_to_feed(self, latest: _Template) -> list[int] | None:
        """The positions of all that have varied, or None if they cannot all be fed."""
        pairs = enumerate(zip(self._constants, latest.constants, strict=True))
        varying = sorted({*latest.fed, *(at for at, pair in pairs if not _is_same(*pair))})
        if not varying:
            return []
        # An integer may be a trip count, and a loop whose count is known compiles to better code.
        kinds = "bfcV" if may_loop(self._graph) else "bfcViu"  # bfloat16 is of the kind V.
        arrays = [self._constants[position] for position in varying]
        are_scalars = all(array.ndim == 0 and array.dtype.kind in kinds for array in arrays)
        can_feed = are_scalars and len(varying) <= MAX_FED and can_lift_from(self._graph)
        return varying if can_feed else None


def _is_same(a: Any, b: Any) -> bool:
    return a is b or _contents(a) == _contents(b)


def _contents(array: Any) -> Hashable:
    """Bits, which tell the zeros and the NaNs apart."""
    return tuple(array.flat) if array.dtype.hasobject else array.tobytes()


def _inputs_key(
    arguments: Sequence[Any], cells: Sequence[Cell], static: Collection[int]
) -> Hashable:
    return (
        tuple((argument.shape, layout_key(argument)) for argument in arguments),
        tuple((position, _contents(np.asarray(arguments[position]))) for position in static),
        tuple((cell.spec, cells.index(cell)) for cell in cells),
    )


def _structure(graph: Graph) -> Hashable:
    """All that decides the code and its errors' messages, but for the values of constants."""
    functions = {function: index for index, function in enumerate(graph.with_callees())}
    streams = {stream: index for index, stream in enumerate(streams_of(graph))}

    def of_attr(attr: Any) -> Hashable:
        match attr:
            case Graph():
                return functions[attr]
            case np.ndarray():
                return attr.dtype, attr.shape, _contents(attr)
            case float():
                return attr.hex()
            case tuple():
                return tuple(map(of_attr, attr))
        hashable: Hashable = attr
        return hashable

    def of_op(node: Node) -> tuple[Any, ...]:
        op = node.op
        if is_constant(node):
            return op.attrs["value"].dtype, op.attrs["value"].shape
        attrs = of_attr(tuple(op.attrs.items()))
        return type(op), op.name, attrs, streams.get(op.stream), node.location

    def of_function(function: Graph) -> Hashable:
        nodes = function.nodes_with_parameters()
        values = [value for node in nodes for value in node.outputs]
        slot = {value: index for index, value in enumerate(values)}.__getitem__
        return (
            tuple((of_op(node), *map(slot, node.inputs)) for node in nodes),
            tuple(value.type.shape.dims for value in values),
            tuple(map(slot, function.outputs)),
            function.finalizer,
        )

    return tuple(map(of_function, functions))
