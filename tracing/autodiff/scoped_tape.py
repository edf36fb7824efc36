"""Follows a tape into the branches, loops and functions that are traced while it lives.

A tape intercepts ops only in its home: eager code, or one trace. In a subgraph it hides the nodes
that it must not see, and then records the finished branch or loop as one op.
"""

from __future__ import annotations

import contextlib
import dataclasses
import weakref
from collections.abc import Callable, Iterator, Sequence

from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph.errors import UnimplementedError
from ...graph.ir import Value
from ...graph.locations import Location, user_location
from ...graph.op import Op, Role
from ...ops.control.control_flow import While
from ..core import subgraphs
from ..core.context import TracingContext, nodes_of
from ..core.subgraphs import Flat
from ..core.symbolic import SymbolicTensor
from ..guards.aliases import aliases_of
from .backprop import Tape, active_tapes
from .cotangents import is_differentiable
from .hidden_ops import hide
from .higher_order import connected, recording
from .result_analysis import aliased_inputs, aliased_parameters
from .subgraph_records import SubgraphRecords

# A trace, or None for eager code.
Scope = TracingContext | None

_TAPES_AT_HOME: weakref.WeakKeyDictionary[TracingContext, weakref.WeakSet[ScopedTape]] = (
    weakref.WeakKeyDictionary()
)


@dataclasses.dataclass
class _Visit:
    """What a tape has done in a trace that is not its home."""

    was_recording: bool
    # The nodes before this position are hidden if they must be.
    settled: int = 0
    watched: list[Tensor] = dataclasses.field(default_factory=list)
    is_spent: bool = False
    # For each gradient asked: the parameters that led to its target, its outer sources, its line.
    questions: list[tuple[set[Value], Flat, Location | None]] = dataclasses.field(
        default_factory=list
    )


def _current() -> Scope:
    context = thread.context
    return context if isinstance(context, TracingContext) else None


def _starts_function(trace: TracingContext) -> bool:
    return trace.is_function or trace.parent is None


def _function_around(scope: Scope) -> Scope:
    while scope is not None and not _starts_function(scope):
        scope = scope.parent
    return scope


def _owned_by(traces: Sequence[TracingContext], tensor: Tensor) -> bool:
    return isinstance(tensor, SymbolicTensor) and tensor.trace in traces


class ScopedTape:
    """A `Tape`, whether it is recording, and where."""

    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.is_recording = False
        self._is_spent = False
        self._visits: dict[TracingContext, _Visit] = {}
        # The scope that it left for a traced function, whose ops it cannot bring back, and where.
        self._left: tuple[Scope, Location | None] | None = None
        self._make_home(_current())

    def _make_home(self, scope: Scope) -> None:
        self._home = scope
        if scope is not None:
            _TAPES_AT_HOME.setdefault(scope, weakref.WeakSet()).add(self)

    def _traces(self) -> list[TracingContext] | None:
        """The open traces within its home, the outermost first. None if this is somewhere else."""
        traces, scope = [], _current()
        while scope is not self._home:
            if scope is None:
                return None
            traces.append(scope)
            scope = scope.parent
        return traces[::-1]

    def _visit(self, trace: TracingContext) -> _Visit:
        return self._visits.setdefault(trace, _Visit(self.is_recording))

    def _settle(self, trace: TracingContext) -> None:
        visit = self._visit(trace)
        if not self.is_recording:
            hide(nodes_of(trace)[visit.settled :], self.tape.key)
        visit.settled = len(nodes_of(trace))

    @property
    def is_spent(self) -> bool:
        if self._is_spent or not self._visits:
            return self._is_spent
        return any(self._visits[x].is_spent for x in self._traces() or () if x in self._visits)

    @property
    def is_away(self) -> bool:
        context = thread.context
        return context is not (self._home or context.eager)

    def is_recording_here(self) -> bool:
        return self.is_recording if self.is_away else self.tape in active_tapes()

    def set_recording(self, is_on: bool) -> None:
        others = [tape for tape in active_tapes() if tape.key is not self.tape.key]
        if self.is_away:
            for trace in self._traces() or ():
                self._settle(trace)
        elif is_on:
            others.append(self.tape)
        thread.interceptors = recording(others)
        self.is_recording = is_on

    def start(self) -> None:
        if self.is_away:
            self._move_here()
        self.set_recording(True)

    @contextlib.contextmanager
    def recording_anyway(self) -> Iterator[None]:
        was_recording = self.is_recording_here()
        if not was_recording:
            self.start()
        try:
            yield
        finally:
            if not was_recording:
                self.set_recording(False)

    def _move_here(self) -> None:
        """A function's trace is reused, so a tape that is used in one has to live there."""
        traces = self._traces()
        if traces is None or any(map(_starts_function, traces)):
            if traces is not None:
                self._left = _function_around(self._home), user_location()
            self._make_home(_function_around(_current()))

    def watch(self, tensor: Tensor) -> None:
        if self.is_away and _owned_by(self._traces() or (), tensor):
            if not self.is_recording:
                self._move_here()
            traces = self._traces() or []
            if _owned_by(_from_first_function(traces), tensor):
                raise _in_another_function("watch")
            if isinstance(tensor, SymbolicTensor) and tensor.trace in traces:
                self._visit(tensor.trace).watched.append(tensor)
                return
        self.tape.watch(tensor)

    def other_names_of(self, tensor: Tensor) -> list[Tensor]:
        """The tensors within its reach that are the same object in plain Python."""
        beyond = self._traces() or ()
        return [x for x in aliases_of(tensor)[1:] if not _owned_by(beyond, x)]

    def spend(self) -> None:
        """Give up the record. In one branch, that leaves the other free to ask too."""
        traces = self._traces()
        if traces and not any(map(_starts_function, traces)):
            self._visit(traces[-1]).is_spent = True
        else:
            if self.is_recording:
                self.set_recording(False)
            self._is_spent = True
            self.tape, self._visits = Tape(False, self.tape.key), {}

    def check_may_be_replaced(self) -> None:
        """The scopes around this one would go on recording on the old tape."""
        if not self.is_away or self._is_spent:
            return
        traces = self._traces()
        if self._visit(traces[0]).was_recording if traces else self.is_recording:
            raise UnimplementedError(
                "A tape cannot be reset, or entered again after giving its gradients, in a traced "
                "function, branch or loop that it is recording from outside. Make a new tape "
                f"there.\n  at {user_location()}"
            )

    def for_gradient(self, targets: Flat, sources: Flat) -> tuple[Tape, Callable[[Tensor], Tensor]]:
        """The tape that can answer here, and what it knows each of these tensors as."""
        if self._left is not None or self.is_away:
            self._check_complete()
            traces = self._traces() or []
            if any(_owned_by(_from_first_function(traces), x) for x in [*targets, *sources]):
                raise _in_another_function("differentiate")
            if any(_owned_by(traces, x) for x in [*targets, *sources]):
                records = self._records(for_gradients=True)
                self._note_question(records, traces, targets, sources)
                return records.tape, records.known_as
        return self.tape, lambda tensor: tensor

    def _check_complete(self) -> None:
        left, where = self._left or (None, None)
        if self._left is not None and left is _function_around(_current()):
            raise UnimplementedError(
                f"This tape was used inside a traced function, at {where}, and keeps nothing of "
                "that once the function returns. Put the call inside `with tape:` instead, or ask "
                f"for the gradient inside the function.\n  at {user_location()}"
            )
        if self._home is not None and self._home.is_finalized:
            raise UnimplementedError(
                f"This tape was made, reset or last entered in the trace of {self._home.name}, "
                "which has ended. Ask for the gradient there, or make the tape before that "
                f"function, branch or loop.\n  at {user_location()}"
            )
        self._left = None

    def _records(self, for_gradients: bool) -> SubgraphRecords:
        traces = self._traces() or []
        for trace in traces:
            self._settle(trace)
        watched = [x for trace in traces for x in self._visits[trace].watched]
        records = SubgraphRecords(self.tape, traces, watched, for_gradients)
        for variable in records.tape.variables[len(self.tape.variables) :]:
            if not _owned_by(traces, variable.handle):
                self.tape.watch(variable.handle)
        return records

    def watch_variables_read_here(self) -> None:
        """Otherwise those of a branch or loop are watched only once it is finished."""
        if self.is_away:
            self._records(for_gradients=False)

    def _note_question(
        self, records: SubgraphRecords, traces: list[TracingContext], targets: Flat, sources: Flat
    ) -> None:
        targets = list(map(records.known_as, targets))
        used = [*targets, *(x for r in records.tape.leading_to(targets) for x in r.inputs)]
        values = {x.value for x in used if isinstance(x, SymbolicTensor)}
        parameters = {value for value in values if value.node.op.ir_role is Role.PARAMETER}
        for depth, trace in enumerate(traces):
            outer = [x for x in sources if not _owned_by(traces[depth:], x)]
            self._visit(trace).questions.append((parameters, outer, user_location()))

    @contextlib.contextmanager
    def around(self, op: Op, parts: Sequence[TracingContext], inputs: Flat) -> Iterator[None]:
        """Be ready to record a branch or loop that has just been traced."""
        traces = self._traces()
        visits = [self._visits[trace] for trace in parts if trace in self._visits]
        if traces is None or self.is_spent or not (visits or self._is_handed_on(op, inputs)):
            yield
            return
        if any(visit.was_recording != self.is_recording for visit in visits):
            raise UnimplementedError(
                "A tape that starts or stops recording in a branch or loop on a tensor must be "
                f"back as it was by the end of it. Use `with tape:`.\n  at {user_location()}"
            )
        for trace in parts:
            self._settle(trace)
            del self._visits[trace]
        is_spent = any(visit.is_spent for visit in visits)
        watched = [x for visit in visits for x in visit.watched]
        if isinstance(op, While):
            values = {x.value for x in watched if isinstance(x, SymbolicTensor)}
            for parameter, initial in zip(op.body.parameters, inputs, strict=True):
                if parameter in values:
                    self.watch(initial)
            for question in (x for visit in visits for x in visit.questions):
                self._check_one_iteration(op, inputs, *question, is_spent)
        if is_spent:
            self.spend()
        if is_spent or any(map(_starts_function, traces)):
            yield
            return
        if watched and traces:
            self._visit(traces[-1]).watched.append(inputs[0])
        self.tape.records_everything = bool(watched) and not traces
        try:
            with self.recording_anyway():
                yield
        finally:
            self.tape.records_everything = False

    def _is_handed_on(self, op: Op, inputs: Flat) -> bool:
        """Whether a result may be a tensor that this tape recorded before it stopped."""
        if self.is_recording or not self.tape.tracks_any(inputs):
            return False
        for result, value in enumerate(
            (op.body if isinstance(op, While) else op.functions[0]).outputs
        ):
            if isinstance(op, While) and (
                op.invariant[result] or not aliased_parameters(op.body, result)
            ):
                continue
            aliased = [inputs[i] for i in aliased_inputs(op, result)]
            if is_differentiable(value.type) and self.tape.tracks_any(aliased):
                return True
        return False

    def _check_one_iteration(
        self,
        op: While,
        inputs: Flat,
        parameters: set[Value],
        sources: Flat,
        location: Location | None,
        is_spent: bool,
    ) -> None:
        """Refuse a gradient asked for in a loop's body that depends on what came before."""
        slots = range(len(inputs))
        before = {i for i in slots if op.body.parameters[i] in parameters}
        while not is_spent:
            reach = connected(op.body, [i in before for i in slots], self.tape.key)
            if not (more := {i for i in slots if reach[i]} - before):
                break
            before |= more
        records = self._records(for_gradients=False)
        reached = set(map(id, records.tape.reached_from(list(map(records.known_as, sources)))))
        if any(id(records.known_as(inputs[i])) in reached for i in before):
            raise UnimplementedError(
                "This gradient is asked for inside a loop on a tensor, and would have to flow back "
                "through a variable of the loop into earlier iterations. Ask for it after the "
                "loop; or, for the gradient of one iteration alone, make the tape inside the "
                f"loop.\n  at {location}"
            )


def _from_first_function(traces: list[TracingContext]) -> list[TracingContext]:
    first = next((i for i, trace in enumerate(traces) if _starts_function(trace)), len(traces))
    return traces[first:]


def _in_another_function(action: str) -> Exception:
    return UnimplementedError(
        f"A tape from outside a traced function cannot {action} that function's own tensors. "
        f"Use the tape outside the function, or make one inside it.\n  at {user_location()}"
    )


@contextlib.contextmanager
def _tapes_around(op: Op, traces: Sequence[TracingContext], inputs: Flat) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        scope = _current()
        while scope is not None:
            for tape in list(_TAPES_AT_HOME.get(scope, ())):
                if tape._home is scope:
                    stack.enter_context(tape.around(op, traces, inputs))
            scope = scope.parent
        yield


subgraphs.around_statement = _tapes_around
