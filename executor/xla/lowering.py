"""Turns a graph into JAX operations, for known input shapes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...graph.dtypes import DType, int64
from ...graph.error_context import describe_call, while_running
from ...graph.errors import REJECTIONS, CancelledError, InvalidArgumentError, OpError
from ...graph.evaluation import eval_graph
from ...graph.ir import Graph, Node
from ...graph.op import Effect, Op, has_numpy_kernel
from ...ops.control.control_flow import While, truth
from ...ops.core.namespace import MAX_REPORTED, Array, Namespace, NeedsHost
from ...ops.core.partial_eval import is_small
from ...ops.core.rng_streams import RngStream
from ...ops.lists.compiled_value import StackedList
from ..core.cancellation import CALLED_OFF, STOP
from ..core.cost_model import COMPILED_OP, elements_in
from ..core.jax_runtime import load_jax
from ..host.interpreter import kernel_of, result_types, type_of
from ..host.pass_manager import runnable
from ..stablehlo.call_module import ModuleCalls
from .loop_carry import Layouts, LoopLayouts, shapes_of
from .loop_schedule import Iteration, LoopSchedule
from .reservations import Reservations, count_lists
from .slice_lengths import likely_length

_NUMPY = Namespace()
# A loop that is sure to do no more work than this ends before anyone could want to stop it.
_BRIEF_LOOP = 1 << 25


@dataclass(eq=False)
class Opaque:
    """An argument that XLA cannot hold. It can be handed on, but not looked at."""

    position: int
    shape: tuple[int, ...] = ()


class TracedVariable:
    """Stands in for a variable's cell. Its value is threaded through the computation."""

    shape = ()

    def __init__(self, lowering: Lowering, name: str, dtype: DType, current: Array) -> None:
        self.name = name
        self.dtype = dtype
        self.current = current
        self.is_written = False
        self._lowering = lowering

    @property
    def value(self) -> Array:
        return self.current

    @value.setter
    def value(self, new: Array) -> None:
        xp = self._lowering
        new = xp.asarray(new, self.dtype.numpy)
        if xp.status is not None:
            if self.current is None or self.current.shape != new.shape:
                raise NeedsHost("it reshapes a variable after a check")
            new = xp.where(xp.status[0] == 0, new, self.current)
        self.current, self.is_written = new, True
        xp.written[self] = None


@dataclass
class Check:
    """How to report one run-time check, should it fail."""

    node: Node
    call: str
    error: type[OpError]
    describe: Callable[..., str]
    is_float: list[bool]

    def failure(self, reported: Any) -> OpError:
        scalars = [
            word.view(np.float64).item() if is_float else word.item()
            for word, is_float in zip(reported, self.is_float, strict=False)
        ]
        return while_running(self.error(self.describe(*scalars)), self.call, self.node.location)


class Lowering(Namespace):
    """The `xp` of compiled kernels: jax.numpy, and the state of one compilation.

    Values that are known now are NumPy arrays, so that they can serve as shapes and axes.
    """

    compiled = True

    def __init__(self) -> None:
        self.jax = load_jax()
        self.lax = self.jax.lax
        self.special = self.jax.scipy.special
        self._module = self.jax.numpy
        self.checks: list[Check] = []
        # None until a check is reached. Then a vector: 0 or the number of the first check that
        # failed, followed by the scalars for its message.
        self.status: Array | None = None
        self.streams: dict[RngStream, TracedVariable] = {}
        # What loops poll to learn that they are called off, if anything, and whether any does.
        self.stop_flag: Array | None = None
        self.polls = False
        # A bound on the work of the ops so far, by the cost model.
        self._work: float = 0
        self._current: tuple[Node, Sequence[Any]]
        self._module_calls = ModuleCalls()
        self.reservations = Reservations(self, self._guess)
        # By the number of each check that is a guess, what to raise if it fails.
        self.guesses: dict[int, tuple[str, Node]] = {}
        # The variables written so far, and those that may have been when a guess proves wrong.
        self.written: dict[TracedVariable, None] = {}
        self.written_before_guess: dict[TracedVariable, None] = {}

    @property
    def node(self) -> Node:
        return self._current[0]

    def allow_guesses(self, graph: Graph, expected: Mapping[Hashable, int]) -> None:
        """For a caller that can undo a run, and make it again with more room for its lists."""
        slots = graph.derived(count_lists)
        usage = TracedVariable(self, "usage", int64, self.zeros(slots, np.int64))
        self.reservations = Reservations(self, self._guess, expected, usage)

    def _guess(self, ok: Array, otherwise: str) -> None:
        self._check(ok, lambda: otherwise, (), InvalidArgumentError)
        self.guesses[len(self.checks)] = otherwise, self.node

    def evaluate(self, graph: Graph, arguments: Sequence[Any]) -> list[Any]:
        """The graph's results. NeedsHost names the node of this graph that stood in the way."""
        return eval_graph(graph, arguments, self._lower_node, constants_as_arrays=True)

    def _lower_node(self, node: Node, inputs: Sequence[Any]) -> Sequence[Any]:
        self._current = (node, inputs)
        guesses = len(self.guesses)
        try:
            results = self.lower(node.op, inputs)
        except NeedsHost as obstacle:
            obstacle.node = node
            raise
        except REJECTIONS as error:
            # An op that is bound to fail is left to the host too. There it fails in its turn,
            # after the writes before it, and not at all in a branch that is not taken.
            raise NeedsHost(str(error), node) from error
        if len(self.guesses) > guesses:
            # To the caller, the outermost node around a guess is the one that made it.
            for number in list(self.guesses)[guesses:]:
                self.guesses[number] = self.guesses[number][0], node
            self.written_before_guess |= self.written
        return results

    def lower(self, op: Op, values: Sequence[Any]) -> Sequence[Any]:
        if op.host_only:
            raise NeedsHost(op.host_only)
        if not op.functions and any(isinstance(value, Opaque) for value in values):
            raise NeedsHost("an input is not numeric")
        is_known = [type(value) is np.ndarray for value in values]
        if not all(is_known[position] for position in op.positions(op.static)):
            raise NeedsHost("the shape of its result depends on a computed value")
        types = result_types(op, values)
        is_foldable = op.effect is Effect.PURE and has_numpy_kernel(op)
        if is_foldable and not op.functions and all(is_known) and all(map(is_small, types)):
            return kernel_of(op)(_NUMPY, op, values)  # type: ignore[no-any-return]
        if op.checked:
            is_settled = all(is_known[position] for position in op.positions(op.checked))
            op.check(_NUMPY if is_settled else self, *op.group(values))
        operands = [
            value if op.functions or position in op.valued_positions else self._traced(value)
            for position, value in enumerate(values)
        ]
        results = op.flatten(op.lower(self, *op.group(operands)))
        self._work += COMPILED_OP + elements_in([*operands, *results])
        return [self._as_value(*pair) for pair in zip(op.output_dtypes, results, strict=True)]

    def _traced(self, value: Any) -> Any:
        is_numeric = type(value) is np.ndarray and not value.dtype.hasobject
        return self.asarray(value) if is_numeric else value

    def _as_value(self, dtype: DType, result: Any) -> Any:
        if isinstance(result, TracedVariable | Opaque | StackedList):
            return result
        if self.is_known(result) or isinstance(result, int):
            return np.asarray(result, dtype.numpy)
        return self.lax.convert_element_type(result, dtype.numpy)

    def is_known(self, array: Array) -> bool:
        return type(array) is np.ndarray or isinstance(array, np.generic)

    def elements(self, array: Array) -> list[Any]:
        if self.is_known(array):
            return super().elements(array)
        node, inputs = self._current
        types = (v.type for v, given in zip(node.inputs, inputs, strict=True) if given is array)
        return next((t.elements() for t in types), None) or [None] * array.size

    def likely_length(self, subscript: int) -> int | None:
        """Only in a loop is a guess worth more than cutting the graph around the slice."""
        may_guess = self.reservations.can_guess and self.reservations.is_in_loop
        return likely_length(self.node, subscript) if may_guess else None

    def scatter(self, target: Array, index: Any, updates: Array, combine: str = "set") -> Array:
        return getattr(self.asarray(target).at[index], combine)(updates, mode="drop")

    def require(
        self,
        ok: Array,
        describe: Callable[..., str],
        *scalars: Array,
        error: type[OpError] = InvalidArgumentError,
    ) -> None:
        if self.is_known(ok) and ok:
            return
        op = self._current[0].op
        assert op.checked, f"{op.name} can fail, so it must declare `checked`"
        self._check(ok, describe, scalars, error)

    def _check(
        self,
        ok: Array,
        describe: Callable[..., str],
        scalars: Sequence[Array],
        error: type[OpError],
    ) -> None:
        node, inputs = self._current
        call = describe_call(node.op.name, map(type_of, node.op.input_dtypes, inputs))
        arrays = [self.asarray(scalar) for scalar in scalars]
        is_float = [self.issubdtype(array.dtype, self.floating) for array in arrays]
        self.checks.append(Check(node, call, error, describe, is_float))
        words = [
            array.astype(np.float64).view(np.int64) if floating else array.astype(np.int64)
            for array, floating in zip(arrays, is_float, strict=True)
        ]
        report = self.array([len(self.checks), *words, *[0] * (MAX_REPORTED - len(words))])
        self._merge_status(self.where(ok, 0, report))

    def _merge_status(self, later: Array) -> None:
        first = self.status
        self.status = later if first is None else self.where(first[0] == 0, later, first)

    def _status_or_ok(self) -> Array:
        return self.zeros(1 + MAX_REPORTED, np.int64) if self.status is None else self.status

    def random_state(self, stream: RngStream) -> TracedVariable:
        return self.streams[stream]

    def call_module(self, op: Op, arguments: Sequence[Array]) -> Sequence[Array]:
        results, word = self._module_calls.apply(op, arguments, self.stop_flag)
        self._work = math.inf  # Its operands say nothing of what it does.
        if word is not None:
            self._fail_if_stopped(word)
        return results

    def _fail_if_stopped(self, word: Array) -> None:
        """A loop that was cut short leaves junk, which no later write may keep."""
        self.polls = True
        self._check(word < STOP, lambda: CALLED_OFF, (), CancelledError)

    def _poll(self, word: Array) -> Array:
        """Each word that is read says which to read next, so no compiler can hoist the read."""
        return self.lax.dynamic_index_in_dim(
            self.stop_flag, word, keepdims=False, allow_negative_indices=False
        )

    def call(self, graph: Graph, arguments: Sequence[Any]) -> list[Any]:
        return self.evaluate(runnable(graph), arguments)

    def _carried_state(self, functions: Sequence[Graph], arguments: Sequence[Any]) -> list[Any]:
        """The variables that these functions could write."""
        usage = self.reservations.usage
        own = [usage] if usage and any(x.derived(count_lists) for x in functions) else []
        if all(function.effect is Effect.PURE for function in functions):
            return own
        variables = dict.fromkeys(x for x in arguments if isinstance(x, TracedVariable))
        if any(variable.current is None for variable in variables):
            raise NeedsHost("it uses a variable that has no value yet")
        return [*variables, *self.streams.values(), *own]

    def branch(self, index: Array, branches: Sequence[Graph], arguments: Sequence[Any]) -> Any:
        variables, layouts = self._carried_state(branches, arguments), Layouts(self)
        entry_state, entry_status, checks_before = _save(variables), self.status, len(self.checks)
        shapes = set()

        def run_branch(graph: Graph, *state: Array) -> Any:
            self.status = entry_status
            _load(variables, state)
            results = layouts.pack(self.call(graph, arguments))
            state = _save(variables)
            shapes.add(shapes_of([*results, *state]))
            if len(shapes) > 1:
                raise NeedsHost("its branches give different shapes")
            return results, state, self._status_or_ok()

        def attempt() -> Any:
            runs = [functools.partial(run_branch, graph) for graph in branches]
            return self.lax.switch(index.astype(np.int32), runs, *entry_state)

        results, state, status = layouts.settle(attempt)
        _load(variables, state)
        self.status = status if len(self.checks) > checks_before else entry_status
        return layouts.unpack(results)

    def loop(self, op: While, arguments: Sequence[Any]) -> list[Any]:
        # A deferred write that entered with a list would be made again in each iteration.
        arguments = [
            x.flushed() if isinstance(x, StackedList) and not fixed else x
            for x, fixed in zip(arguments, op.invariant, strict=True)
        ]
        variables = self._carried_state(op.functions, arguments)
        moving = [position for position, fixed in enumerate(op.invariant) if not fixed]
        current, polls = self._current, False
        schedule = LoopSchedule(self, op, arguments)
        layouts = LoopLayouts(self, self.node, moving, schedule.trips)

        def with_carried(carried: Sequence[Any]) -> list[Any]:
            merged = list(arguments)
            for position, value in zip(moving, carried, strict=True):
                merged[position] = value
            return merged

        # The condition may have effects and checks, which JAX allows in the body only. So it is
        # evaluated before the loop and at the end of each iteration, and its result is carried.
        def decide(values: Sequence[Any]) -> tuple[Array, Sequence[Array], Array]:
            go = self.asarray(truth(self, self.call(op.cond, values)[0]))
            if self.status is not None:
                go &= self.status[0] == 0
            return go, _save(variables), self._status_or_ok()

        def carry(values: Sequence[Any]) -> Any:
            return layouts.pack([values[position] for position in moving])

        with self.reservations.in_loop():
            schedule.hoist(self._lower_unchecked)
        first = decide(arguments)
        entry_status, checks_before = self.status, len(self.checks)

        def iterate(before: Iteration) -> Iteration:
            nonlocal polls
            self.status = None  # An iteration starts only if nothing has failed.
            _load(variables, before.state)
            work_before, self._work = self._work, 0
            values = with_carried(layouts.unpack_for_iteration(before.carried))
            with self.reservations.in_loop():
                values = schedule.lower_body(values, before.turn, self._lower_node)
            if schedule.summed.decide():
                layouts.start_over()
            after = Iteration(*decide(values), carry(values), before.word, before.turn + 1)
            if before.shapes() != after.shapes():
                raise NeedsHost("a shape changes from one iteration to the next")
            work = math.inf
            if schedule.most_trips is not None:
                work = (COMPILED_OP + self._work) * max(schedule.most_trips, 1)
            self._work = work_before + work
            if polls := self.stop_flag is not None and work > _BRIEF_LOOP:
                word = self._poll(before.word)
                return after._replace(go=after.go & (word < STOP), word=word)
            return after

        def attempt() -> Iteration:
            self._work = work_so_far
            start = Iteration(*first, carry(arguments), np.int32(0), np.int32(0))
            return schedule.run(iterate, start, moving)

        work_so_far = self._work
        end = layouts.settle(attempt)
        _load(variables, end.state)
        self.status, self._current = entry_status, current
        if len(self.checks) > checks_before:
            self._merge_status(end.status)
        if polls:
            self._fail_if_stopped(end.word)
        results = with_carried(layouts.unpack_at_end(end.carried, [arguments[i] for i in moving]))
        return schedule.with_known_counters(results)

    def _lower_unchecked(self, node: Node, inputs: Sequence[Any]) -> Sequence[Any]:
        """For a node that is lowered once more, where its checks are made in their turn."""
        status, checks, current = self.status, len(self.checks), self._current
        results = self._lower_node(node, inputs)
        self.status, self._current = status, current
        del self.checks[checks:]
        self.guesses = {number: x for number, x in self.guesses.items() if number <= checks}
        return results


def _save(variables: Sequence[TracedVariable]) -> tuple[Array, ...]:
    return tuple(variable.current for variable in variables)


def _load(variables: Sequence[TracedVariable], state: Sequence[Array]) -> None:
    for variable, array in zip(variables, state, strict=True):
        variable.current = array
