"""What one call of a converted function knows about its own control flow."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from types import TracebackType
from typing import Any, NamedTuple, Protocol, Self

from ...executor.core.op_functions import emit
from ...executor.core.thread_state import thread
from ...graph.errors import InaccessibleTensorError, OperatorNotAllowedInGraphError
from ...graph.locations import user_location
from ..core.context import TracingContext
from ..core.deferred_errors import Unreachable as Unreachable
from ..core.deferred_errors import fail_unless
from ..core.symbolic import SymbolicTensor
from ..guards.logs import Log, Write, has_changed
from ..guards.recorder import Recorder, current
from ..guards.slots import Contents, Item, Membership
from ..guards.values import ABSENT, Unbound, is_atom, is_conflict
from ..rewriting.jumps import NO_EXIT, Exit
from . import phi
from .chosen_variable import ChosenVariable
from .snapshots import Snapshot, snapshot
from .state_slots import State, Written

# How many subgraphs and `try` statements are open.
Depth = tuple[int, int]


class Catcher(Protocol):
    """A `try` statement whose body is running."""

    # Whether its `finally` can jump, and so replace a jump from its body.
    overrides: bool
    # The errors that have been noted in its body, by their numbers.
    pending: set[int]

    def catches(self, error: BaseException) -> bool: ...


class _Open(NamedTuple):
    trace: TracingContext
    recorder: Recorder
    variables_built: int


class Flow:
    """The subgraphs that a call has open, and the jumps that it has noted but not taken."""

    def __init__(self) -> None:
        self._open: list[_Open] = []
        self.attempts: list[Catcher] = []
        # The exits that control may be on its way to. If there are several, `exit` is a tensor.
        self.possible = Exit.NEXT
        self.exit = State("exit", int(Exit.NEXT))
        self.returned = State("The returned value", ABSENT)
        self.error = State("error", ABSENT)
        self.returned.needed, self.error.needed = Exit.RETURN, Exit.RAISE
        self.states = self.exit, self.returned, self.error
        # The errors that have been noted, which `error` numbers.
        self.errors: list[BaseException] = []
        self.last_log: Log | None = None
        self._why_unbound: dict[str, Exception | None] = {}

    @property
    def depth(self) -> Depth:
        return len(self._open), len(self.attempts)

    @property
    def trace(self) -> TracingContext:
        return self._open[-1].trace

    def narrow(self, possible: Exit) -> None:
        """Take it as known that control is on its way to one of these exits."""
        self.possible = possible
        if len(possible) == 1:
            self.exit.write(int(possible))
        for state in (self.returned, self.error):
            if not state.needed & possible:
                state.write(ABSENT)

    def is_heading_for(self, exit_: Exit) -> Any:
        """A bool, or a tensor if that depends on one."""
        if exit_ not in self.possible or exit_ == self.possible:
            return exit_ == self.possible
        return self.exit.read() == int(exit_)

    def land(self, jump: Exit) -> None:
        """This kind of jump has arrived, and what follows runs again."""
        if jump in self.possible:
            arrived = self.is_heading_for(jump)
            self.narrow(self.possible & ~jump | Exit.NEXT)
            if len(self.possible) > 1:
                self.exit.write(emit.SelectV2(arrived, int(Exit.NEXT), self.exit.read()))

    def jumps(self, jump: Exit, depth: Depth) -> bool:
        """Whether Python can take a jump whose target has this much open around it."""
        if len(self._open) > depth[0] or any(x.overrides for x in self.attempts[depth[1] :]):
            self.narrow(jump)
            return False
        return True

    def returns(self, value: Any) -> bool:
        is_taken = self.jumps(Exit.RETURN, (0, 0))
        self.returned.write(value)
        return is_taken

    def leave_chain(self) -> None:
        self.narrow(Exit.LEAVE)

    def end_chain(self) -> None:
        self.land(Exit.LEAVE)

    def result(self) -> Any:
        value = self.returned.read()
        if type(value) is Unbound:
            return None
        if value is not None and self.possible == Exit.NEXT | Exit.RETURN:
            raise ValueError(
                "This function returns a value on some paths and reaches its end on others, and "
                f"a tensor decides which. Return a value on every path.\n  at {user_location()}"
            )
        return value

    def read(self, state: State) -> Any:
        value = state.read()
        if value is ABSENT and state.is_local and (reason := self._why_unbound.get(state.label)):
            return Unbound(reason)
        return value

    def snapshot(self, state: State) -> Snapshot:
        return snapshot(self.read(state)) if state.is_local else state.snapshot()

    def write(self, state: State, value: Any) -> None:
        """A local that cannot have a value is an error only once it is read."""
        if state.is_local:
            self._why_unbound[state.label] = value.reason if is_conflict(value) else None
        state.write(value)

    def enter(self, trace: TracingContext) -> None:
        scope = thread.name_prefix
        trace.__enter__()
        thread.name_prefix = scope  # As in plain Python, a name scope covers branches and loops.
        recorder = current.recorder
        assert recorder is not None
        recorder.open_log()
        self._open.append(_Open(trace, recorder, recorder.variables_built))

    def leave(self) -> list[tuple[Written, Snapshot]]:
        """Close a subgraph. Its writes to older objects are undone, and returned."""
        _, recorder, created = self._open[-1]
        is_building = recorder.variables_built > created
        written: list[tuple[Written, Snapshot]] = []
        lazy: list[tuple[Written, Snapshot]] = []
        for write in recorder.logs[-1].writes.values():
            if type(write.slot) is not Contents or has_changed(write):
                state = Written(recorder, write)
                value = state.snapshot()
                is_lazy = not self.holds_symbolic(value) and _is_lazy(recorder, write, is_building)
                (lazy if is_lazy else written).append((state, value))
        if (problem := recorder.problem()) is not None and not (is_building or lazy):
            recorder.refuse(problem)
        self._close()
        with recorder.setting(is_final=True):
            for state, value in lazy:
                state.write(value.value)
                recorder.built_lazily[state.slot.key] = state.location
        recorder.merged.update(state.slot.key for state, _ in written)
        return written

    def _close(self) -> TracingContext:
        trace, recorder, _ = self._open.pop()
        self.last_log = recorder.close_log()
        trace.__exit__()
        return trace

    @staticmethod
    def holds_symbolic(value: Snapshot) -> bool:
        if value.children is not None:
            return any(map(Flow.holds_symbolic, value.children.values()))
        return value.rest is not None or isinstance(value.value, SymbolicTensor | ChosenVariable)

    def absorb(self, error: BaseException, depth: Depth) -> bool:
        """An error is leaving a block. If that is a subgraph, it is raised only when it runs."""
        if len(self._open) != depth[0] + 1:
            return False
        recorder = self._open[-1].recorder
        if isinstance(error, Unreachable):
            self.narrow(NO_EXIT)
            return True
        is_ours = error is recorder.refusal or isinstance(error, _OF_TRACING)
        if is_ours or not isinstance(error, Exception | SystemExit):
            return False
        is_deliberate = id(error) in recorder.raised or type(error) is AssertionError
        if self.attempts and (is_deliberate or any(x.catches(error) for x in self.attempts)):
            self.attempts[-1].pending.add(number := self._number_of(error))
            self.narrow(Exit.RAISE)
            self.error.write(number)
        elif is_deliberate:
            fail_unless(False, error)
            self.narrow(NO_EXIT)
        else:
            for notify in reversed(recorder.attempts):
                notify(error)
            return False
        return True

    def _number_of(self, error: BaseException) -> int:
        """A loop's body may be traced again, and must then give the same numbers."""
        for number, other in enumerate(self.errors):
            if type(other) is type(error) and repr(other.args) == repr(error.args):
                return number
        self.errors.append(error)
        return len(self.errors) - 1

    @contextlib.contextmanager
    def unwinding(self) -> Iterator[None]:
        """Give up the subgraphs that an error leaves open."""
        depth, possible, exit_ = len(self._open), self.possible, self.exit.read()
        try:
            yield
        except BaseException:
            if len(self._open) > depth:
                self._abandon(depth)
                self.possible = possible
                self.exit.write(exit_)
            raise

    def _abandon(self, depth: int) -> None:
        while len(self._open) > depth:
            self._close().abandon()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, at: TracebackType | None) -> None:
        if error is None:
            return
        self._abandon(0)
        name = re.search(r"'(\w+)'", str(error)) if isinstance(error, NameError) else None
        if name and (reason := self._why_unbound.get(name[1])):
            raise reason.with_traceback(at) from None


_OF_TRACING = (OperatorNotAllowedInGraphError, InaccessibleTensorError, phi.BranchMismatchError)


def _is_lazy(recorder: Recorder, write: Write, is_building: bool) -> bool:
    """As in `if self.w is None: self.w = ...`, which happens once, whatever a tensor decides."""
    slot, value = write.slot, write.slot.get()
    if id(slot.owner) not in recorder.sources or not has_changed(write):
        return False
    was_empty = write.before is None or write.before is ABSENT
    if is_building:
        return was_empty or write.before is False or not is_atom(value)
    asked = [slot.key, *([Membership(slot.owner, slot.name).key] if type(slot) is Item else [])]
    is_set_up = not is_atom(value) or (value is None and write.before is ABSENT)
    return was_empty and is_set_up and any(map(recorder.was_read, asked))


def yielded(value: Any, flow: Flow | None) -> Any:
    if flow is not None and flow.depth[0] and current.recorder is not None:
        current.recorder.refuse(
            "A generator cannot `yield` under a tensor condition, since Python must know whether "
            "it does. Append to a list instead."
        )
    return value


def raised(error: Any) -> Any:
    """What a `raise` statement is about to raise."""
    if (recorder := current.recorder) is not None:
        if isinstance(error, type) and issubclass(error, BaseException):
            error = error()
        recorder.raised[id(error)] = error
    return error
