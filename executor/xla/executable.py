"""A graph compiled by XLA for one set of input shapes."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ...graph import dtypes, observers
from ...graph.errors import InternalError, OpError, ResourceExhaustedError
from ...graph.evaluation import picker
from ...graph.ir import Graph, Node
from ...ops.control.control_flow import While
from ...ops.control.stablehlo import XlaCallModule
from ...ops.core.namespace import QUIET_NUMPY, NeedsHost
from ...ops.core.rng_streams import RngStream
from ...ops.lists.compiled_value import StackedList
from ...ops.lists.packed_value import PackedList
from ..core import jax_internals
from ..core.cancellation import STOP, Cancellation
from ..core.jax_runtime import is_wide, load_jax
from ..core.jax_settings import calls_need_own_settings, own_settings
from ..core.replicas import current_replica
from ..core.thread_state import thread
from ..core.variable_storage import Cell
from . import disk_cache, list_passing
from .compiler import compile_strictly
from .graph_keys import graph_key
from .lowering import Check, Lowering, Opaque, TracedVariable
from .reservations import Reservation, WrongGuess

_UNREAD_FLAG = Cancellation().flag
_HELD_BY_CALLER = (TracedVariable, StackedList)
# What lowering finds out and calls need, if there are no guesses.
_NOTES = ("_written", "_given", "_list_arrays", "_has_status", "_donates_all", "may_spin")


def handle_positions(graph: Graph) -> list[int]:
    return [i for i, value in enumerate(graph.parameters) if value.type.dtype is dtypes.resource]


def streams_of(graph: Graph) -> list[RngStream]:
    return list(dict.fromkeys(node.op.stream for node in graph.all_nodes() if node.op.stream))


def may_loop(graph: Graph) -> bool:
    return any(isinstance(node.op, While | XlaCallModule) for node in graph.all_nodes())


class _GroupLowering(Lowering):
    """The `xp` for a graph that has collectives."""

    def __init__(self) -> None:
        super().__init__()
        self.replica = current_replica()
        # The status as it was when the members last told each other of failures.
        self.shared_status = None


class Executable:
    """The compiled form of a graph, which lets XLA update each variable in place:

        (*variables, *arrays, *lists, [stop flag])
            -> (*written variables, *results, *lists, [rows needed], [status])

    `cells` holds the variable behind each handle among the arguments, then each random stream's
    state, and the caller holds their locks. The arguments at `static` positions are compiled in.
    The constructor raises NeedsHost if some node cannot be compiled for these arguments.
    It gives `show` the lowered form, before XLA has it.

    Given the rows that are `expected` of some lists, it may guess. If it `has_guesses`, `run`
    raises WrongGuess or gives a last result with the rows that each reservation needed.
    """

    # Whether `call` on the arguments is all there is to `run`.
    _is_bare = False
    # Whether `run` may keep its thread inside XLA until `thread.cancellation` stops a loop.
    may_spin = False
    has_guesses = False
    reserved: Mapping[Hashable, Reservation] = {}

    def __init__(
        self,
        graph: Graph,
        arguments: Sequence[Any],
        cells: Sequence[Cell],
        static: Collection[int],
        show: Callable[[Any], None] = lambda lowered: None,
        expected: Mapping[Hashable, int] | None = None,
    ) -> None:
        self._fed_cells = [
            index
            for index, cell in enumerate(cells)
            if cell.dtype.is_plain and cell.dims is not None and cells.index(cell) == index
        ]
        self._fed_arguments = [
            position
            for position, parameter in enumerate(graph.parameters)
            if parameter.type.dtype.is_plain and position not in static
        ]
        self._fed_lists = [i for i, x in enumerate(arguments) if type(x) is PackedList]
        self._pick_cells = picker(self._fed_cells)
        self._pick_arguments = picker(self._fed_arguments)
        self._donates_all = False
        self._written: list[int] = []
        self._known_forms: set[tuple[type, ...]] = set()
        # Results that need no computing, by position: an argument handed on, or a constant.
        # For a list, its form.
        self._given: list[tuple[int, Any]] = []
        self._list_arrays = 0
        self._has_status = False
        self._checks: list[Check] = []
        self._guesses: dict[int, tuple[str, Node]] = {}
        jax = load_jax()
        inputs = [
            jax.ShapeDtypeStruct(cells[i].dims, cells[i].dtype.numpy) for i in self._fed_cells
        ]
        inputs += [
            jax.ShapeDtypeStruct(arguments[i].shape, arguments[i].dtype)
            for i in self._fed_arguments
        ]
        inputs += [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in self._arrays_of_lists(arguments)]
        self._takes_flag = may_loop(graph)
        inputs += [jax.ShapeDtypeStruct((STOP,), np.int32)] if self._takes_flag else []
        # JAX would narrow these to 32 bits, if they came as NumPy arrays outside its x64 scope.
        self._wide = [position for position, x in enumerate(inputs) if is_wide(x.dtype)]
        self._source = graph, inputs, expected
        self._compiled: Any = None
        self.call: Callable[..., Any] = self._first_call
        if graph.needs_group and not current_replica().is_local:
            self.call = current_replica().compile(self._tracer(arguments, cells), inputs, show)
            self.may_spin = False  # A group has a thread of its own for that.
            return
        with own_settings():
            key = self._key_on_disk(arguments, cells, static)
            if key and (found := disk_cache.load(key)):
                self._compiled, notes = found
                vars(self).update(notes)
            else:
                lowered = self._lower(arguments, cells)
                show(lowered)
                self._compile_and_keep(lowered, key)
        extras = self._fed_cells or self._written or self._has_status or self._given or self._wide
        self._is_bare = len(self._fed_arguments) == len(inputs) == len(arguments) and not extras

    def _key_on_disk(
        self, arguments: Sequence[Any], cells: Sequence[Cell], static: Collection[int]
    ) -> bytes | None:
        graph, inputs, expected = self._source
        if expected or graph.needs_group or observers.is_dumping() or not disk_cache.is_on():
            return None
        given = [np.asarray(x) if i in static else x.shape for i, x in enumerate(arguments)]
        held = [(cell.spec, cells.index(cell)) for cell in cells]
        fed = [(x.shape, x.dtype.name) for x in inputs]
        lists = list(map(list_passing.layout_key, arguments))
        return graph_key(graph, (given, held, fed, lists, expected))

    def _tracer(self, arguments: Sequence[Any], cells: Sequence[Cell]) -> Callable[..., list[Any]]:
        graph, _, expected = self._source

        def trace(*fed: Any) -> list[Any]:
            return QUIET_NUMPY.copy().run(self._trace, graph, arguments, cells, fed, expected)

        return trace

    def _lower(self, arguments: Sequence[Any], cells: Sequence[Cell]) -> Any:
        jax, (_, inputs, _) = load_jax(), self._source
        jaxpr = jax.make_jaxpr(self._tracer(arguments, cells))(*inputs)
        donated = [
            self._fed_cells.index(index)
            for index, after in zip(self._written, jaxpr.out_avals, strict=False)
            if cells[index].dims == after.shape
        ]
        self._donates_all = len(donated) == len(self._written)
        function = jax.jit(jax.extend.core.jaxpr_as_fun(jaxpr), donate_argnums=donated)
        return function.lower(*inputs)

    def _compile_and_keep(self, lowered: Any, key: bytes | None) -> None:
        if key is None or self.has_guesses or jax_internals.calls_back(lowered):
            disk_cache.use_disk_cache(lowered)
            self._compiled = compile_strictly(lowered)
        else:
            self._compiled = compile_strictly(lowered)
            disk_cache.store(key, self._compiled, {name: getattr(self, name) for name in _NOTES})

    def _failure(self, status: Any, arguments: Sequence[Any], cells: Sequence[Cell]) -> OpError:
        if not self._checks:  # The code came from disk, and only lowering can word its errors.
            twin, (_, inputs, _) = copy.copy(self), self._source
            twin._given = []
            with own_settings():
                load_jax().make_jaxpr(twin._tracer(arguments, cells))(*inputs)
            self._checks = twin._checks
        return self._checks[int(status[0]) - 1].failure(status[1:])

    def _arrays_of_lists(self, arguments: Sequence[Any]) -> list[Any]:
        return [x for i in self._fed_lists for x in list_passing.arrays_of(arguments[i])]

    def _trace(
        self,
        graph: Graph,
        arguments: Sequence[Any],
        cells: Sequence[Cell],
        fed: Sequence[Any],
        expected: Mapping[Hashable, int] | None,
    ) -> list[Any]:
        xp = _GroupLowering() if graph.needs_group else Lowering()
        if expected is not None:
            xp.allow_guesses(graph, expected)
        if self._takes_flag:
            *fed, xp.stop_flag = fed
        current = dict(zip((cells[index] for index in self._fed_cells), fed, strict=False))
        variables = {c: TracedVariable(xp, c.name, c.dtype, current.get(c)) for c in cells}
        handles = handle_positions(graph)
        xp.streams = dict(
            zip(streams_of(graph), map(variables.__getitem__, cells[len(handles) :]), strict=True)
        )
        values: list[Any] = [
            np.array(argument) if parameter.type.dtype.is_plain else Opaque(i, argument.shape)
            for i, (parameter, argument) in enumerate(zip(graph.parameters, arguments, strict=True))
            if i not in self._fed_arguments
        ]
        tracers = iter(fed[len(current) :])
        for position in self._fed_arguments:
            values.insert(position, next(tracers))
        for position in self._fed_lists:
            values[position] = list_passing.entering(xp, arguments[position], tracers)
        for position, cell in zip(handles, cells, strict=False):
            if cell.dtype.is_plain:
                values[position] = variables[cell]

        computed = self._computed(graph, values, xp.evaluate(graph, values))
        written = [cell for cell, variable in variables.items() if variable.is_written]
        self._written = list(map(cells.index, written))
        self._checks, self._has_status, self.may_spin = xp.checks, bool(xp.checks), xp.polls
        if xp.guesses:
            self.has_guesses, self._guesses, self.reserved = True, xp.guesses, xp.reservations.made
            _undo_if_wrong(xp, {variables[cell]: current.get(cell) for cell in written})
            computed.append(xp.reservations.usage.current)
        status = [] if xp.status is None else [xp.status]
        return [*(variables[cell].current for cell in written), *computed, *status]

    def _computed(self, graph: Graph, values: Sequence[Any], results: Sequence[Any]) -> list[Any]:
        """The arrays that XLA is to return for these results. It notes how to get the rest."""
        computed, of_lists = [], []
        handed_on = {id(x): i for i, x in enumerate(values) if type(x) in _HELD_BY_CALLER}
        for position, result in enumerate(results):
            if id(result) in handed_on:
                result = Opaque(handed_on[id(result)])
            if isinstance(result, Opaque) or type(result) is np.ndarray:
                self._given.append((position, result))
            elif isinstance(result, StackedList):
                form, arrays = list_passing.leaving(result, graph.outputs[position].node)
                self._given.append((position, form))
                of_lists += arrays
            else:
                computed.append(result)
        self._list_arrays = len(of_lists)
        return computed + of_lists

    def _first_call(self, *fed: Any) -> Any:
        fresh = copy.copy(self._compiled)
        results = fresh(*fed)
        # JAX's Python wrapper costs a tenth of a small call, and by now has made its C++ one.
        self.call = jax_internals.without_python_wrapper(fresh)
        return results

    def _update(self, fed: Sequence[Any], cells: Sequence[Cell]) -> list[Any]:
        """Call, and give the variables their new buffers whatever happens: the old are gone."""
        forms = tuple(map(type, fed))
        is_known = forms in self._known_forms
        # A new mix of NumPy and JAX arrays goes through JAX's Python, which Ctrl-C can cut short.
        # Views keep the variables' values through that call, even if JAX deletes their arrays.
        views = [] if is_known else list(map(np.asarray, fed[: len(self._fed_cells)]))
        returned: list[list[Any]] = []
        try:
            # Python raises KeyboardInterrupt between bytecodes, so C code must store the result.
            returned.extend(itertools.starmap(self.call, (fed,)))
            self._rebind(returned[0], cells, forms)
        except BaseException as error:
            if returned:
                self._rebind(returned[0], cells, forms)
            elif views and self._compiled is not None:
                for index, given, view in zip(self._fed_cells, fed, views, strict=False):
                    if type(given) is not np.ndarray and given.is_deleted():
                        cells[index].rebind(view)
                # JAX remembers the interruption, and would use its Python for these from now on.
                self.call, self._known_forms = self._first_call, set()
            if type(error) is ValueError and "\nKeyboardInterrupt" in str(error):
                raise KeyboardInterrupt from None  # JAX's caches report one as a bad key.
            raise
        if not is_known:
            self._known_forms.add(forms)
        return returned[0][len(self._written) :]

    def _rebind(self, results: Sequence[Any], cells: Sequence[Cell], forms: Sequence[type]) -> None:
        pairs = zip(self._written, results, strict=False)
        if self._donates_all and np.ndarray not in forms[: len(self._fed_cells)]:
            for index, buffer in pairs:
                cells[index].buffer = buffer  # It replaces one of the same shape.
        else:
            for index, buffer in pairs:
                cells[index].rebind(buffer)

    def run(self, arguments: Sequence[Any], cells: Sequence[Cell] = ()) -> list[Any]:
        try:
            if self._is_bare and not calls_need_own_settings():
                return self.call(*arguments)  # type: ignore[no-any-return]
            fed = self._pick_arguments(arguments)
            if self._fed_lists:
                fed = [*fed, *self._arrays_of_lists(arguments)]
            if self._takes_flag:
                return self._run_with_flag(fed, arguments, cells)
            return self._run(fed, arguments, cells)
        except load_jax().errors.JaxRuntimeError as error:
            kind = ResourceExhaustedError if "RESOURCE_EXHAUSTED" in str(error) else InternalError
            raise kind(f"XLA failed: {error}") from None

    def _run_with_flag(
        self, fed: Sequence[Any], arguments: Sequence[Any], cells: Sequence[Cell]
    ) -> list[Any]:
        if not self.may_spin and self._compiled is not None:
            return self._run([*fed, _UNREAD_FLAG], arguments, cells)
        cancellation = thread.cancellation or Cancellation()
        try:
            return self._run([*fed, cancellation.flag], arguments, cells)
        finally:
            if cancellation is not thread.cancellation:
                cancellation.cancel()  # A group's thread may have been left behind in a loop.

    def _run(
        self, fed: Sequence[Any], arguments: Sequence[Any], cells: Sequence[Cell]
    ) -> list[Any]:
        if cells:
            held = self._pick_cells(cells)
            fed = [*[x.xla_value() if x.buffer is None else x.buffer for x in held], *fed]
        if calls_need_own_settings():
            with own_settings():
                results = self._update(fed, cells)
        elif self._wide and np.ndarray in [type(fed[position]) for position in self._wide]:
            with load_jax().enable_x64(True):
                results = self._update(fed, cells)
        else:
            results = self._update(fed, cells) if self._written else self.call(*fed)
        status = np.asarray(results.pop()) if self._has_status else (0,)
        if self.has_guesses:
            needed = dict(zip(self.reserved, np.asarray(results.pop()).tolist(), strict=False))
            if status[0] in self._guesses:
                raise WrongGuess(*self._guesses[status[0]], needed)
        if status[0]:
            raise self._failure(status, arguments, cells)
        if count := self._list_arrays:
            results, of_lists = results[:-count], iter(results[-count:])
        for position, given in self._given:
            if type(given) is Opaque:
                given = arguments[given.position]
            elif type(given) is PackedList:
                given = list_passing.filled(given, of_lists)
            results.insert(position, given)
        return [*results, needed] if self.has_guesses else results


def _undo_if_wrong(xp: Lowering, before: Mapping[TracedVariable, Any]) -> None:
    """A failed check masks only later writes. A wrong guess must undo the earlier ones too."""
    is_wrong = xp.isin(xp.status[0], np.array(list(xp.guesses)))  # type: ignore[index]
    for variable, old in before.items():
        if variable in xp.written_before_guess:
            if old is None or old.shape != variable.current.shape:
                _, node = next(iter(xp.guesses.values()))
                raise NeedsHost("a list grows after a variable has changed its shape", node)
            variable.current = xp.where(is_wrong, old, variable.current)
