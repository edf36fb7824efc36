"""The context that records ops into a graph."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ...executor.core import thread_state
from ...executor.core.context import Context
from ...executor.core.tensor import EagerTensor, Tensor
from ...executor.core.thread_state import thread
from ...executor.eager.variable import variable_of
from ...executor.runtime.events import Traced
from ...executor.runtime.graph_function import GraphFunction
from ...graph import dtypes, observers
from ...graph.builder import GraphBuilder, constant_op
from ...graph.device_names import ANYWHERE, DeviceName
from ...graph.dtypes import DType
from ...graph.error_context import describe_call, while_tracing
from ...graph.errors import (
    REJECTIONS,
    FailedPreconditionError,
    InvalidArgumentError,
    ShapeError,
)
from ...graph.ir import Graph, Node, Value
from ...graph.locations import user_location
from ...graph.op import Op
from ...graph.passes.dce import ancestors
from ...graph.shapes import Shape
from ...graph.types import TensorType
from ...ops.core.partial_eval import fold, is_small
from ..guards.recorder import Recorder, current
from .random_ops import RandomOps
from .replica_outlining import ReplicatedRun, outline_replicas
from .symbolic import SymbolicTensor

_NEVER_EMBEDDED: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()


def never_embed(tensor: Tensor) -> None:
    """Make traces take this tensor as a parameter, so that a saved one can be given another."""
    _NEVER_EMBEDDED[id(tensor)] = tensor


def is_never_embedded(tensor: Tensor) -> bool:
    return id(tensor) in _NEVER_EMBEDDED


class TracingContext(Context):
    """Records the ops that it is given. It is the `graphdef` engine, and the base of all others.

    An engine may override `run` to see each op, and set `finalizer` to choose the form in which
    the finished graph is stored and run. Inside `with trace:` it is the current context.
    """

    finalizer: ClassVar[Callable[[Graph], Graph] | None] = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.eager = thread.context.eager
        self.functions = self.eager.functions
        self.parent = thread.context if isinstance(thread.context, TracingContext) else None
        self.is_finalized = False
        # Whether it is a function of its own, rather than a branch or loop of its parent.
        self.is_function = False
        self.call_device = thread.context.call_device.overridden_by(thread.device)
        # Whether all eager tensors but handles are stored in the graph, so that it stands alone.
        self.embeds_captures = False
        # Tensors from outside that became parameters, in order of first use.
        self.captures: list[Tensor] = []
        # Stretches of its nodes that are to run at the same time, as the members of a group.
        self.replicated_runs: list[ReplicatedRun] = []
        self._builder = GraphBuilder(fold)
        self._declared: list[Value] = []
        self._captured: dict[int, tuple[Tensor, Value]] = {}
        # What a parameter holds in the call that caused this trace, if that is known.
        self._actual: dict[Value, Tensor] = {}
        # What has been computed for initial values, so that two variables see one random draw.
        self._evaluated: dict[Value, Tensor] = {}
        self._exits: list[tuple[Callable[[], None], Recorder | None]] = []
        self.random_ops: RandomOps = self.parent.random_ops if self.parent else RandomOps()
        # For a trace that no `function` has given a recorder.
        self._own_recorder: Recorder | None = None

    def add_parameter(self, dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
        """Declare the next parameter. None or -1 is an unknown size; no shape, an unknown rank."""
        try:
            dims = shape
            if not isinstance(shape, Shape | None):
                dims = [None if size == -1 else size for size in shape]
            return self.parameter(TensorType(dtypes.as_dtype(dtype), Shape(dims)), name or "arg")
        except ShapeError:
            raise InvalidArgumentError(
                f"A parameter cannot have shape {shape}: sizes are at least 0, or -1 if unknown."
            ) from None

    def parameter(self, type_: TensorType, name: str, actual: Tensor | None = None) -> Tensor:
        """Add a parameter. `actual` is the tensor of the call being traced, if there is one."""
        self._check_open()
        value = self._builder.parameter(type_, name, user_location())
        self._declared.append(value)
        if actual is not None:
            self._actual[value] = actual
        return SymbolicTensor(self, value)

    def run(
        self, op: Op, inputs: Sequence[Tensor], device: DeviceName, name: str | None
    ) -> list[Tensor]:
        if self.is_finalized:
            self._check_open()
        values = tuple(map(self.value_of, inputs))
        if thread.name_prefix:
            name = thread.name_prefix + (name or op.name)
        location = thread.location or user_location()
        if op.stream is not None:
            op = self.random_ops.for_node(op)
        try:
            node = self._builder.add(op, values, name, device, location)
        except REJECTIONS as error:
            raise self.rejection(error, describe_call(op.name, (v.type for v in values))) from None
        watched = tuple(inputs) if thread.interceptors else None
        results: list[Tensor] = []
        for value in node.outputs:
            results.append(SymbolicTensor(self, value, watched))
        return results

    def constant(self, array: NDArray[Any], device: DeviceName) -> Tensor:
        return self.run(constant_op(array), (), device, None)[0]

    def rejection(self, error: Exception, call: str) -> Exception:
        self._check_open()
        return while_tracing(error, call, user_location())

    def value_of(self, tensor: Tensor) -> Value:
        """The value in this graph for a tensor, which is captured if it comes from outside."""
        if isinstance(tensor, SymbolicTensor):
            if tensor.trace is self:
                return tensor.value
            if not self._is_inside(tensor.trace):
                raise tensor.out_of_scope()
        if id(tensor) not in self._captured:
            self._captured[id(tensor)] = (tensor, self._capture(tensor))
        return self._captured[id(tensor)][1]

    def _is_inside(self, outer: TracingContext) -> bool:
        trace = self.parent
        while trace is not None and trace is not outer:
            trace = trace.parent
        return trace is outer and not outer.is_finalized

    def _capture(self, tensor: Tensor) -> Value:
        dtype = tensor.dtype
        type_ = TensorType(dtype, tensor.shape, tensor.type.known, tensor.type.content)
        # Floats stay parameters, since a tape outside may want their gradient.
        is_fixed = dtype is dtypes.string or (is_small(type_) and dtype not in dtypes.INEXACT)
        recorder = current.recorder
        is_fixed &= not is_never_embedded(tensor) and not (recorder and recorder.must_feed(tensor))
        if isinstance(tensor, EagerTensor) and dtype not in (dtypes.resource, dtypes.variant):
            if is_fixed or self.embeds_captures:
                self.note_value_read(tensor)
                return self.value_of(self.constant(tensor.host_value().copy(), ANYWHERE))
        elif is_fixed and type_.value is not None:
            self.note_value_read(tensor)
            return self.value_of(self.constant(type_.value, ANYWHERE))
        variable = variable_of(tensor)
        name = "captured" if variable is None else variable.name.removesuffix(":0")
        value = self._builder.parameter(type_, name, user_location())
        self._actual[value] = tensor
        self.captures.append(tensor)
        return value

    def note_value_read(self, tensor: Tensor) -> None:
        if current.recorder is not None:
            current.recorder.pin(tensor)

    def convert(
        self, value: Any, dtype: DType | None = None, device: DeviceName | None = None
    ) -> Tensor:
        if isinstance(value, np.ndarray) and (recorder := current.recorder) is not None:
            convert = functools.partial(self.eager.convert, value, dtype, ANYWHERE)
            if (
                not self.embeds_captures
                and (fed := recorder.fed_array(value, dtype, convert)) is not None
            ):
                return SymbolicTensor(self, self.value_of(fed))
            recorder.pin(value)
        return super().convert(value, dtype, device)

    def stand_for(self, parameter: Tensor, handle: Tensor) -> None:
        """Make a parameter take the place of a variable's handle, however that is come by."""
        self._captured.setdefault(id(handle), (handle, self.value_of(parameter)))

    def count_effects(self) -> int:
        return len(self._builder.writes)

    def writes_to(self, handle: Tensor) -> bool:
        _, value = self._captured.get(id(handle), (None, None))
        return any(value in node.inputs for node in self._builder.writes)

    def next_op_seed(self) -> int:
        """A seed for a random op that states none. No two in one function get the same."""
        return self.random_ops.next_seed()

    def initial_value(self, tensor: Tensor) -> EagerTensor:
        recorder = current.recorder
        while recorder is not None:
            recorder.variables_created, recorder = recorder.variables_created + 1, recorder.parent
        return _evaluate_now(tensor)

    def initialize(self, handle: Tensor, tensor: Tensor) -> None:
        if not isinstance(tensor, SymbolicTensor) or not tensor.trace._follows_a_write(
            tensor.value
        ):
            return
        if not self.is_function:
            raise ValueError(
                "The initial value of a variable depends on one that was written before, and it is "
                f"created under a tensor condition. Create it outside.\n  at {user_location()}"
            )
        self.execute("AssignVariableOp", [handle, tensor])

    def _follows_a_write(self, wanted: Value) -> bool:
        """Whether the value needs a variable that this call may already have written."""
        nodes = ancestors(self._builder.nodes, {wanted.node})
        sources = {value for node in nodes for value in node.inputs} | {wanted}
        for actual in [self._actual[value] for value in sources if value in self._actual]:
            if isinstance(actual, SymbolicTensor):
                if not actual.trace.is_finalized and actual.trace._follows_a_write(actual.value):
                    return True
            elif actual.dtype is dtypes.resource and any(
                x.writes_to(actual) for x in self._lineage()
            ):
                return True
        return False

    def _lineage(self) -> Iterator[TracingContext]:
        trace: TracingContext | None = self
        while trace is not None:
            yield trace
            trace = trace.parent

    def _evaluate(self, wanted: Value) -> EagerTensor:
        """Run just the nodes that this value needs."""
        nodes = ancestors(self._builder.nodes, {wanted.node})
        values = self._evaluated

        def look_up(value: Value) -> Tensor:
            if value not in values:
                if value not in self._actual:
                    raise ValueError(
                        f"The initial value of a variable depends on {value.name!r}, which has "
                        f"no value while {self.name} is being traced. Create the variable "
                        f"outside, or call the function with real tensors.\n  at {user_location()}"
                    )
                values[value] = _evaluate_now(self._actual[value])
            return values[value]

        for node in nodes:
            if node.outputs and node.outputs[0] in values:
                continue
            if node.has_effects and not node.op.checked:
                raise ValueError(
                    f"The initial value of a variable depends on {node.name!r}, which has side "
                    f"effects. Create the variable outside {self.name}.\n  at {user_location()}"
                )
            device = self.call_device.overridden_by(node.device)
            outputs = self.eager.run(node.op, list(map(look_up, node.inputs)), device, None)
            values.update(zip(node.outputs, outputs, strict=True))
            self.random_ops.forget(node.op)
        return look_up(wanted).as_eager()

    def finalize(self, outputs: Any = ()) -> GraphFunction:
        """End the trace. The function returns these tensors, and has the trace's name."""
        self._check_open()
        outputs = outputs if isinstance(outputs, list | tuple) else [outputs]
        graph = self.finish([self.convert(output, device=ANYWHERE) for output in outputs])
        graph = graph.replace(has_final_name=True)
        observers.report(Traced(graph))
        return GraphFunction(graph, self.captures)

    def finish(
        self, outputs: Sequence[Tensor], captures: Sequence[Tensor] | None = None, **options: Any
    ) -> Graph:
        """The graph. `captures` may list more than were used, for graphs that share inputs."""
        results = [self.value_of(tensor) for tensor in outputs]
        captured = [self.value_of(x) for x in (self.captures if captures is None else captures)]
        self.abandon()
        parameters = [*self._declared, *captured]
        finalizer = type(self).finalizer
        options["capture_count"] = len(captured)
        graph = Graph(
            self.name, parameters, self._builder.nodes, results, finalizer=finalizer, **options
        )
        return outline_replicas(graph, self.replicated_runs) if self.replicated_runs else graph

    def abandon(self) -> None:
        """End the trace. Tensors that outlive it must not keep its inputs alive."""
        self.is_finalized, self._own_recorder = True, None
        self.parent, self._captured, self._actual, self._evaluated = None, {}, {}, {}

    def _check_open(self) -> None:
        if self.is_finalized:
            raise FailedPreconditionError(f"The trace of {self.name} has already been finalized.")

    def __enter__(self) -> Self:
        self._check_open()
        restore = thread_state.change(
            context=self, device=ANYWHERE, interceptors=(), name_prefix=""
        )
        self._exits.append((restore, current.recorder))
        if current.recorder is None:
            current.recorder = self._own_recorder = self._own_recorder or Recorder()
        return self

    def __exit__(self, *exception: object) -> None:
        restore, current.recorder = self._exits.pop()
        restore()


def nodes_of(trace: TracingContext) -> Sequence[Node]:
    """Those that it has recorded so far."""
    return trace._builder.nodes


def _evaluate_now(tensor: Tensor) -> EagerTensor:
    if isinstance(tensor, SymbolicTensor) and not tensor.trace.is_finalized:
        return tensor.trace._evaluate(tensor.value)
    return tensor.as_eager()


def executing_eagerly() -> bool:
    """False while a function is being traced."""
    return not isinstance(thread.context, TracingContext)


@contextlib.contextmanager
def init_scope() -> Iterator[None]:
    """Run a `with` block eagerly and off every tape, even while a function is being traced."""
    once = (
        contextlib.nullcontext()
        if current.recorder is None
        else current.recorder.setting(is_final=True)
    )
    with thread_state.changed(context=thread.context.eager, interceptors=()), once:
        yield


@contextlib.contextmanager
def control_dependencies(control_inputs: Iterable[Any] | None) -> Iterator[None]:
    """Run a `with` block after these. Effects always run in program order, so it already does."""
    for given in control_inputs or ():
        if callable(given):
            given()
    yield
