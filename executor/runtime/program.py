"""Chooses how to run a graph for each set of input shapes, and remembers the choice."""

from __future__ import annotations

import functools
import math
import operator
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ...graph import dtypes, observers
from ...graph.builder import GraphBuilder
from ...graph.errors import UnimplementedError
from ...graph.evaluation import picker
from ...graph.ir import Graph, Node
from ...graph.op import Op
from ...graph.passes.pipeline import Pipeline
from ...graph.regions import is_constant
from ...graph.shapes import UNKNOWN, Shape
from ...graph.types import TensorType
from ...graph.util.forking import new_lock, reset_in_child
from ...ops.control.control_flow import While, check_shapes
from ...ops.core.namespace import Namespace, NeedsHost
from ...ops.lists.packed_value import packed
from ..core import jax_runtime
from ..core.cancellation import handles_signals, interruptibly
from ..core.plan_cache import invalidate_plans
from ..core.replicas import RegionsDiffer
from ..core.variable_storage import Cell, Locked
from ..host import pass_manager
from ..host.interpreter import Runner, interpreter_of
from ..host.straight_line import StraightLine
from ..host.unrolled import Unrolled
from ..xla.code_sharing import Family, forget_templates
from ..xla.executable import Executable, handle_positions, streams_of
from ..xla.list_passing import layout_key
from ..xla.partition import first_host_node, has_list, is_list_loop, may_vary_in_length
from .compile_policy import (
    FEW_SHAPES,
    SMALL_INPUT,
    InterpretUntilHot,
    is_quicker_in_numpy,
    is_trivial,
    possible_sizes,
)
from .events import Divided, Lowered, whole
from .stages import Stages
from .timed import TimedExecutable, timed_function

MAX_SHAPES_PER_FUNCTION = 256
_UNTIL_HOT = "shapes may vary and the inputs are small, so compiling waits until it would pay"
_NOT_WORTH_A_CALL = "it does so little that NumPy is done before XLA could be called"

_shape_of, _spec_of = operator.attrgetter("shape"), operator.attrgetter("spec")

_programs: weakref.WeakSet[Program] = weakref.WeakSet()
_programs_lock = new_lock()


def clear_programs() -> None:
    forget_templates()
    with _programs_lock:
        for program in _programs:
            program.forget()


def program_for(graph: Graph, jit_compile: bool | None, is_inner: bool = False) -> Program:
    return graph.derived(_whole_program, jit_compile, is_inner, pass_manager.current)


def _whole_program(
    graph: Graph, jit_compile: bool | None, is_inner: bool, passes: Pipeline
) -> Program:
    runnable = passes.optimize(graph).finalized()
    passes_lists = not (is_inner and has_list(graph.parameters))
    return Program(runnable, jit_compile, (), weakref.ref(graph), True, is_inner, passes_lists)


class Program:
    """Runs one graph on values: NumPy or JAX arrays, handles and lists.

    The graph is the runnable form of `function` if `is_whole`, and otherwise a region of that.
    It `is_inner` if that function is a loop's, branch's or call's that runs on the host.
    If it `passes_lists`, they may enter and leave its compiled loops.
    """

    def __init__(
        self,
        graph: Graph,
        jit_compile: bool | None,
        static: Collection[int] = (),
        function: Callable[[], Graph | None] = lambda: None,
        is_whole: bool = False,
        is_inner: bool = False,
        passes_lists: bool = True,
    ) -> None:
        self.graph = graph
        self._function = function
        self._is_whole = is_whole
        self._is_inner = is_inner
        self._jit_compile = jit_compile
        self._static = static
        handles = handle_positions(graph)
        self._pick_handles = picker(handles)
        self._streams = streams_of(graph)
        self._is_stateless = not handles and not self._streams
        self._needs_group = graph.needs_group
        self._passes_lists = passes_lists and not self._needs_group
        types = [value.type for value in graph.parameters]
        self._lists = [i for i, type_ in enumerate(types) if type_.dtype is dtypes.variant]
        if self._lists and (jit_compile is False or first_host_node(graph, self._passes_lists)):
            self._lists = []
        self._runners: dict[tuple[Any, ...], Executable | Runner] = {}
        self._stages: dict[tuple[Node | None, bool], Stages] = {}
        self._shapes_of_loops: set[tuple[Any, ...]] = set()
        self._lock = new_lock()
        with _programs_lock:
            _programs.add(self)
        reset_in_child(self, Program.forget)

    def forget(self) -> None:
        self._runners, self._stages = {}, {}

    def entry_point(self, xp: Namespace, arguments: Sequence[Any]) -> Callable[..., list[Any]]:
        """What to call with arguments of these shapes: their executable, if that needs no more."""
        runner = self._runners.get(tuple(map(_shape_of, arguments)))
        is_direct = isinstance(runner, Executable) and not runner.may_spin
        if is_direct and self._is_stateless and not observers.is_timing:
            return runner.run  # type: ignore[union-attr]
        return functools.partial(self.run, xp)

    def numpy_code(self, arguments: Sequence[Any]) -> Callable[..., list[Any]] | None:
        """The function of NumPy arrays of these shapes that is all there is to run, if any."""
        runner = self._runners.get(tuple(map(_shape_of, arguments)))
        return runner.code if isinstance(runner, StraightLine) and not observers.is_timing else None

    def run(self, xp: Namespace, arguments: Sequence[Any]) -> list[Any]:
        key = list(map(_shape_of, arguments))
        for position in self._static:
            key.append(np.asarray(arguments[position]).tobytes())
        if self._needs_group:
            key.append(weakref.ref(xp.replica.generation))
        fed = list(arguments) if self._lists else arguments
        for position in self._lists:
            fed[position] = packed(fed[position])  # type: ignore[index]
            key.append(layout_key(fed[position]))
        try:
            if self._is_stateless:
                runner = self._runner(tuple(key), fed, ())
                if isinstance(runner, Executable) and not (runner.may_spin and handles_signals()):
                    return runner.run(fed)
            else:
                cells = [
                    handle.private or handle.cell() for handle in self._pick_handles(arguments)
                ]
                cells += map(xp.random_state, self._streams) if self._streams else ()
                with Locked(cells):
                    key += map(_spec_of, cells)
                    if len(set(cells)) < len(cells):
                        key += map(cells.index, cells)
                    runner = self._runner(tuple(key), fed, cells)
                    if isinstance(runner, Executable) and not (
                        runner.may_spin and handles_signals()
                    ):
                        return runner.run(fed, cells)
        except RegionsDiffer:
            runner = self._around_collectives
        except NeedsHost as obstacle:  # The code took for granted what is not so, and did nothing.
            with self._lock:
                runner = self._runners[tuple(key)] = self._without_xla(obstacle)
        if isinstance(runner, Executable):
            # The other thread takes the locks, or a signal's handler could see donated buffers.
            return interruptibly(lambda: self.run(xp, fed))
        return runner(xp, arguments)

    def _runner(
        self, key: tuple[Any, ...], arguments: Sequence[Any], cells: Sequence[Cell]
    ) -> Executable | Runner:
        runner = self._runners.get(key)
        if runner is None or (isinstance(runner, InterpretUntilHot) and runner.is_hot):
            runner = self._choose(key, arguments, cells)
        if not observers.is_timing:
            return runner
        if isinstance(runner, Executable):
            return TimedExecutable(runner, self.graph.name, self._is_whole)
        return timed_function(runner, self.graph.name) if self._is_whole else runner

    def _choose(
        self, key: tuple[Any, ...], arguments: Sequence[Any], cells: Sequence[Cell]
    ) -> Executable | Runner:
        with self._lock:
            runners = self._runners
            runner = runners.get(key)
            if runner is None:
                check_shapes(self.graph, [Shape(argument.shape) for argument in arguments])
                for old in list(filter(_is_for_a_past_group, runners) if self._needs_group else ()):
                    del runners[old]
                if len(runners) >= MAX_SHAPES_PER_FUNCTION:
                    del runners[next(iter(runners))]
                runner = runners[key] = self._first_runner(arguments, cells)
            elif isinstance(runner, InterpretUntilHot) and runner.is_hot:
                runner = runners[key] = self._compile(arguments, cells)
            is_direct = isinstance(runner, Executable | StraightLine)
            if is_direct and self._is_whole and not self._is_inner:
                invalidate_plans()  # Some may now lead straight to it, or to one that was dropped.
            return runner

    def _first_runner(self, arguments: Sequence[Any], cells: Sequence[Cell]) -> Executable | Runner:
        graph = self.graph
        if self._jit_compile is False or all(map(is_constant, graph.nodes)):
            if self._is_whole:
                self._report(Divided, whole(graph, on_host=True), "jit_compile is False")
            return interpreter_of(graph)
        if jax_runtime.is_lost:
            return interpreter_of(graph)
        if graph.derived(first_host_node, self._passes_lists):
            return self._around(None)
        may_skip_xla = self._jit_compile is None and not observers.is_dumping()
        if may_skip_xla and graph.derived(is_quicker_in_numpy):
            self._report(Divided, whole(graph, on_host=True), _NOT_WORTH_A_CALL)
            return StraightLine(graph)
        shapes = [argument.shape for argument in arguments] + [cell.dims or () for cell in cells]
        size = sum(math.prod(shape) for shape in shapes if None not in shape)
        if self._jit_compile is None and self._is_inner and is_trivial(graph, size):
            self._report(Divided, whole(graph, on_host=True), _NOT_WORTH_A_CALL)
            return Unrolled(graph)
        if self._jit_compile is None and self._may_meet_many_shapes():
            if not graph.derived(_has_loop):
                if size <= SMALL_INPUT:
                    self._report(Divided, whole(graph, on_host=True), _UNTIL_HOT)
                    return InterpretUntilHot(interpreter_of(graph), graph)
            elif may_vary_in_length(graph, self._passes_lists):
                # Small inputs say nothing of how long a loop takes. But one that fills lists is
                # slow to compile for each length, while by itself it serves for many.
                return InterpretUntilHot(self._around(None), graph)
            elif any(map(is_list_loop, graph.nodes)) and not self._is_among_first(
                shapes, arguments
            ):
                return InterpretUntilHot(self._around(None, passes_lists=False), graph)
        return self._compile(arguments, cells)

    def _is_among_first(self, shapes: Sequence[Any], arguments: Sequence[Any]) -> bool:
        key = (*shapes, *(np.asarray(arguments[position]).tobytes() for position in self._static))
        if len(self._shapes_of_loops) < FEW_SHAPES:
            self._shapes_of_loops.add(key)
        return key in self._shapes_of_loops

    def _may_meet_many_shapes(self) -> bool:
        if self._needs_group:
            return False  # The members must all choose alike, and their shapes may differ.
        shapes = [value.type.shape for value in self.graph.parameters]
        return bool(self._static) or not all(shape.is_fully_defined() for shape in shapes)

    def _compile(self, arguments: Sequence[Any], cells: Sequence[Cell]) -> Executable | Runner:
        graph, show = self.graph, functools.partial(self._report, Lowered)
        shapes = ", ".join(str(list(argument.shape)) for argument in arguments)
        family = Family(graph, arguments, cells, self._static)
        try:
            if (executable := family.shared_executable(self._is_inner)) is None:
                with observers.span("compile", graph.name, shapes=shapes, nodes=len(graph.nodes)):
                    executable = family.compile(show)
        except NeedsHost as obstacle:
            return self._without_xla(obstacle)
        if self._is_whole:
            self._report(Divided, whole(graph, on_host=False), "")
        return executable

    def _without_xla(self, obstacle: NeedsHost) -> Runner:
        stages = self._around(obstacle.node, str(obstacle))
        if self._is_inner or self._needs_group or not self._is_whole or self._jit_compile:
            return stages
        # What stood in the way may be a count or a size that is given as a tensor.
        sizes = possible_sizes(self.graph)
        return _ForValues(self.graph, sizes, self._function, stages).run if sizes else stages

    def _around(self, obstacle: Node | None, reason: str = "", passes_lists: bool = True) -> Runner:
        key = obstacle, passes_lists and self._passes_lists
        stages = self._stages.get(key)
        if stages is None:
            stages = Stages(
                self.graph,
                [obstacle] if obstacle else [],
                self._static,
                self._runner_of_region,
                key[1],
            )
            self._stages[key] = stages
        self._report(Divided, stages.regions, reason, obstacle)
        return stages

    @functools.cached_property
    def _around_collectives(self) -> Runner:
        collectives = {node for node in self.graph.nodes if node.op.needs_group}
        return Stages(self.graph, collectives, self._static, self._runner_of_region, False)

    def _runner_of_region(self, region: Graph, static: Collection[int]) -> Runner:
        options = {"is_inner": self._is_inner, "passes_lists": self._passes_lists}
        run = Program(region, self._jit_compile, static, self._function, **options).run
        if static and any(map(is_list_loop, region.nodes)):
            # One of those sizes is likely to be the trip count, which need not be compiled in.
            return _Otherwise(run, region, self._jit_compile, (), self._function, **options).run
        return run

    def _report(self, event: type[Divided | Lowered], *details: Any) -> None:
        if (function := self._function()) is not None:
            observers.report(event(function, self.graph, *details))


def _has_loop(graph: Graph) -> bool:
    return any(isinstance(node.op, While) for node in graph.all_nodes())


def _is_for_a_past_group(key: tuple[Any, ...]) -> bool:
    return any(isinstance(part, weakref.ref) and part() is None for part in key)


class _ForValues(Program):
    """Compiles a function for each value of its small integer arguments that keeps coming back."""

    def __init__(
        self,
        graph: Graph,
        static: Collection[int],
        function: Callable[[], Graph | None],
        stages: Runner,
    ) -> None:
        super().__init__(graph, None, static, function)
        self._meanwhile = stages

    def _first_runner(self, arguments: Sequence[Any], cells: Sequence[Cell]) -> Executable | Runner:
        return InterpretUntilHot(self._meanwhile, self.graph)

    def _without_xla(self, obstacle: NeedsHost) -> Runner:
        return self._meanwhile


class _Otherwise(Program):
    """Leaves to another runner what it cannot compile whole."""

    def __init__(self, otherwise: Runner, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._otherwise = otherwise

    def _without_xla(self, obstacle: NeedsHost) -> Runner:
        return self._otherwise


class OpProgram(Program):
    """Runs one op that has no NumPy kernel, so there is no host to fall back on."""

    def __init__(self, op: Op) -> None:
        builder = GraphBuilder()
        inputs = [builder.parameter(TensorType(dtype, UNKNOWN), "x") for dtype in op.input_dtypes]
        unknown = [TensorType(dtype, UNKNOWN) for dtype in op.output_dtypes]
        graph = builder.finish(op.name, builder.add(op, inputs, types=unknown).outputs)
        super().__init__(graph, True, op.valued_positions)

    def _first_runner(self, arguments: Sequence[Any], cells: Sequence[Cell]) -> Executable | Runner:
        return self._compile(arguments, cells)

    def _without_xla(self, obstacle: NeedsHost) -> Runner:
        raise obstacle.__cause__ or UnimplementedError(f"XLA cannot run it: {obstacle}")
