"""All that a traced loop carries, and the passes through its body that find out."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.eager.variable import Variable
from ...graph import dtypes
from ...graph.locations import user_location
from ...graph.types import TensorType
from ..core.context import TracingContext
from ..core.engines import new_trace
from ..guards.logs import has_changed
from ..guards.recorder import current
from ..guards.slots import Key
from ..guards.values import ABSENT, Unbound, is_atom
from .carried import Carried, Invariants
from .chosen_variable import ChosenVariable
from .frames import Flow
from .snapshots import Snapshot
from .state_slots import State

MAX_PASSES = 50


def _variables(value: Snapshot) -> Iterator[Variable]:
    for leaf in value.leaves():
        if isinstance(leaf, Variable):
            yield leaf
        elif isinstance(leaf, ChosenVariable):
            yield from leaf.variables


class LoopState:
    """All that a loop carries. Trace the body between `begin` and `end` until `end` is content."""

    body: TracingContext

    def __init__(self, flow: Flow, states: Sequence[State], invariants: Invariants = ()) -> None:
        self._flow = flow
        self._invariants = invariants
        self._loop = f"the loop at {user_location()}"
        self._carried = [Carried(x, flow.snapshot(x), invariants, self._loop) for x in states]
        self._written: set[Key] = set()
        self._after: list[Snapshot] = []
        self._passes = 0
        self._will_run: Tensor | None = None
        self._effects_while_building: int | None = None

    @property
    def types(self) -> list[TensorType]:
        return [type_ for carried in self._carried for type_ in carried.types]

    def begin(self, own: Sequence[TensorType] = ()) -> list[Tensor]:
        """Open the body, and return its first parameters, which have these types."""
        self.body = body = new_trace("while_body")
        self._rewind = body.random_ops.mark()
        self._flow.enter(body)
        self._created = current.recorder.variables_built  # type: ignore[union-attr]
        parameters = [body.parameter(type_, "state") for type_ in own]
        self.assign([body.parameter(t, x.state.label) for x in self._carried for t in x.types])
        self._at_top = [state.read() for state in self._flow.states]
        return parameters

    def assign(self, tensors: Sequence[Tensor]) -> None:
        rest = iter(tensors)
        for carried in self._carried:
            self._flow.write(carried.state, carried.value_from(rest))

    def assign_final(self, tensors: Sequence[Tensor]) -> None:
        rest = iter(tensors)
        for carried in self._carried:
            self._flow.write(carried.state, carried.final_value(rest, self._will_run))

    def end(self, is_stale: bool = False) -> bool:
        """Close the body. Returns whether it stands, which it cannot if the caller says so."""
        flow, body, recorder = self._flow, self.body, current.recorder
        assert recorder is not None
        for state, value in zip(flow.states, self._at_top, strict=True):
            if state.read() is ABSENT:
                state.write(value)  # It is still needed if there is no iteration at all.
        self._after = [flow.snapshot(carried.state) for carried in self._carried]
        written = [(state, x) for state, x in flow.leave() if state.slot.key not in self._written]
        pairs = zip(self._carried, self._after, strict=True)
        kept = {
            id(x) for after in [*self._after, *(x for _, x in written)] for x in _variables(after)
        }
        must_retrace = True in [carried.learn(after, body, kept) for carried, after in pairs]
        must_retrace |= is_stale
        for state, after in written:
            carried = Carried(state, state.snapshot(), self._invariants, self._loop)
            if carried.learn(after, body, kept):
                self._carried.append(carried)
                self._written.add(state.slot.key)
                must_retrace = True
            if type(state.read()) is not Unbound and state.read() is not None:
                state.depend_on_value()
        if recorder.variables_built > self._created:
            must_retrace, self._effects_while_building = True, body.count_effects()
        elif not must_retrace and (self._effects_while_building or 0) > body.count_effects():
            recorder.refuse(
                f"A variable is created within {self._loop}, beside a write that is to happen only "
                "then. Create the variable before the loop."
            )
        if must_retrace:
            self._abandon()
        return not must_retrace

    def _abandon(self) -> None:
        self.body.abandon()
        self._rewind()
        assert self._flow.last_log is not None
        has_built = current.recorder.variables_built > self._created  # type: ignore[union-attr]
        for entries, length in self._flow.last_log.tallied.values():
            # The next pass makes its tallies again, but not the objects of a lazy build.
            entries[length:] = [x for x in entries[length:] if has_built and not is_atom(x)]
        self._passes += 1
        if self._passes == MAX_PASSES:
            raise ValueError(
                f"Each pass through {self._loop} creates a variable or changes another object, so "
                "no one graph serves for all of its iterations."
            )

    @contextlib.contextmanager
    def read_only(self, tensors: Sequence[Tensor]) -> Iterator[None]:
        """For a condition that is a graph of its own, and so can carry nothing."""
        recorder = current.recorder
        assert recorder is not None
        log = recorder.open_log()
        try:
            self.assign(tensors)
            assigned = {key: write.slot.get() for key, write in log.writes.items()}
            yield
            if (problem := recorder.problem()) is not None:
                recorder.refuse(problem)
            for key, write in log.writes.items():
                if has_changed(dataclasses.replace(write, before=assigned.get(key, write.before))):
                    recorder.refuse(
                        f"The condition of {self._loop} changes a Python object at "
                        f"{write.location}. Do that in the body."
                    )
        finally:
            recorder.close_log()

    def results(self) -> list[Tensor]:
        with self.body:
            return [
                x
                for carried, after in zip(self._carried, self._after, strict=True)
                for x in carried.tensors(after)
            ]

    def initial(self) -> list[Tensor]:
        return [x for carried in self._carried for x in carried.tensors()]

    @property
    def lacking(self) -> list[str]:
        """The labels of what has no value unless there is an iteration."""
        return [
            x.state.label
            for x in self._carried
            if x.needs_an_iteration and x.state not in self._flow.states
        ]

    def prepare_for_no_iteration(self, first_test: Callable[[], Tensor]) -> None:
        """Call it before the loop's op. `first_test` says if the body will run at all."""
        if not (self.lacking or any(x.starts_from_variable for x in self._carried)):
            return
        go = first_test()
        if go.type.scalar() is not True:
            self._will_run = go
        if self.lacking and self._will_run is not None:
            labels = ", ".join(f"`{label}`" for label in self.lacking)
            message = f"The loop did not run, so it gave no value to {labels}."
            emit.several.Assert(go, [convert_to_tensor(message, dtypes.string)])
