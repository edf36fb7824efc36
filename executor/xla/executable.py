"""A graph compiled by XLA for one set of input shapes."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.errors import InternalError, ResourceExhaustedError
from ...graph.evaluation import picker
from ...graph.ir import Graph
from ...ops.control.control_flow import While
from ...ops.control.stablehlo import XlaCallModule
from ...ops.core.namespace import QUIET_NUMPY
from ...ops.core.rng_streams import RngStream
from ..core import jax_internals
from ..core.cancellation import STOP, Cancellation
from ..core.jax_runtime import is_wide, load_jax
from ..core.jax_settings import calls_need_own_settings, own_settings
from ..core.replicas import current_replica
from ..core.thread_state import thread
from ..core.variable_storage import Cell
from .compiler import compile_strictly
from .disk_cache import use_disk_cache
from .lowering import Lowering, Opaque, TracedVariable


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

        (*variables, *arrays, [stop flag]) -> (*written variables, *results, [status])

    `cells` holds the variable behind each handle among the arguments, then each random stream's
    state, and the caller holds their locks. The arguments at `static` positions are compiled in.
    The constructor raises NeedsHost if some node cannot be compiled for these arguments.
    It gives `show` the lowered form, before XLA has it.
    """

    # Whether `call` on the arguments is all there is to `run`.
    _is_bare = False
    # Whether `run` may keep its thread inside XLA until `thread.cancellation` stops a loop.
    may_spin = False

    def __init__(
        self,
        graph: Graph,
        arguments: Sequence[Any],
        cells: Sequence[Cell],
        static: Collection[int],
        show: Callable[[Any], None] = lambda lowered: None,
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
        self._pick_cells = picker(self._fed_cells)
        self._pick_arguments = picker(self._fed_arguments)
        self._donates_all = False
        self._written: list[int] = []
        self._known_forms: set[tuple[type, ...]] = set()
        # Results that need no computing, by position: an argument handed on, or a constant.
        self._given: list[tuple[int, Any]] = []
        self._checks: list[Any] = []
        jax = load_jax()
        inputs = [
            jax.ShapeDtypeStruct(cells[i].dims, cells[i].dtype.numpy) for i in self._fed_cells
        ]
        inputs += [
            jax.ShapeDtypeStruct(arguments[i].shape, arguments[i].dtype)
            for i in self._fed_arguments
        ]
        self._takes_flag = may_loop(graph)
        inputs += [jax.ShapeDtypeStruct((STOP,), np.int32)] if self._takes_flag else []
        # JAX would narrow these to 32 bits, if they came as NumPy arrays outside its x64 scope.
        self._wide = [position for position, x in enumerate(inputs) if is_wide(x.dtype)]

        def trace(*fed: Any) -> list[Any]:
            return QUIET_NUMPY.copy().run(self._trace, graph, arguments, cells, fed)

        self._compiled: Any = None
        self.call: Callable[..., Any] = self._first_call
        if graph.needs_group and not current_replica().is_local:
            self.call = current_replica().compile(trace, inputs, show)
            self.may_spin = False  # A group has a thread of its own for that.
            return
        with own_settings():
            jaxpr = jax.make_jaxpr(trace)(*inputs)
            donated = [
                self._fed_cells.index(index)
                for index, after in zip(self._written, jaxpr.out_avals, strict=False)
                if cells[index].dims == after.shape
            ]
            function = jax.jit(jax.extend.core.jaxpr_as_fun(jaxpr), donate_argnums=donated)
            lowered = function.lower(*inputs)
            show(lowered)
            use_disk_cache(lowered)
            self._compiled = compile_strictly(lowered)
        extras = self._fed_cells or self._written or self._checks or self._given or self._wide
        self._is_bare = len(self._fed_arguments) == len(inputs) == len(arguments) and not extras
        self._donates_all = len(donated) == len(self._written)

    def _trace(
        self, graph: Graph, arguments: Sequence[Any], cells: Sequence[Cell], fed: Sequence[Any]
    ) -> list[Any]:
        xp = _GroupLowering() if graph.needs_group else Lowering()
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
        for position, tracer in zip(self._fed_arguments, fed[len(current) :], strict=True):
            values.insert(position, tracer)
        for position, cell in zip(handles, cells, strict=False):
            if cell.dtype.is_plain:
                values[position] = variables[cell]

        computed = []
        for position, result in enumerate(xp.evaluate(graph, values)):
            if isinstance(result, TracedVariable):
                result = Opaque(next(i for i in handles if values[i] is result))
            if isinstance(result, Opaque) or type(result) is np.ndarray:
                self._given.append((position, result))
            else:
                computed.append(result)
        written = [cell for cell, variable in variables.items() if variable.is_written]
        self._written = list(map(cells.index, written))
        self._checks, self.may_spin = xp.checks, xp.polls
        status = [] if xp.status is None else [xp.status]
        return [*(variables[cell].current for cell in written), *computed, *status]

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
        if self._donates_all and np.ndarray not in forms:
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
            if self._takes_flag:
                return self._run_with_flag(fed, arguments, cells)
            return self._run(fed, arguments, cells)
        except load_jax().errors.JaxRuntimeError as error:
            kind = ResourceExhaustedError if "RESOURCE_EXHAUSTED" in str(error) else InternalError
            raise kind(f"XLA failed: {error}") from None

    def _run_with_flag(
        self, fed: Sequence[Any], arguments: Sequence[Any], cells: Sequence[Cell]
    ) -> list[Any]:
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
        if self._checks:
            status = np.asarray(results.pop())
            if status[0]:
                raise self._checks[status[0] - 1].failure(status[1:])
        for position, given in self._given:
            results.insert(position, arguments[given.position] if type(given) is Opaque else given)
        return results
