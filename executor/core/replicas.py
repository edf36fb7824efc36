"""Membership of a group that runs collectives, and the group of threads in one process."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...graph.errors import CancelledError, FailedPreconditionError, InvalidArgumentError
from ...graph.ir import Graph
from ...graph.op import Op
from ...ops.control.control_flow import Call
from .thread_state import thread

# A worker runs its stream in order, and both a collective and a pull make it wait for another.
# Held while either is sent, so that no two workers meet them in opposite orders.
STREAM_ORDER = threading.Lock()


class Replica:
    """One member, as `thread.replica` holds it while its work runs."""

    rank: int
    size: int
    is_local = False

    @property
    def generation(self) -> object:
        """Code that is compiled for this member is good for as long as this object lives."""
        return Replica

    def compile(
        self, function: Callable[..., Any], inputs: Sequence[Any], show: Callable[[Any], None]
    ) -> Callable[..., Any]:
        """Between processes: a JAX function with collectives, as a function of NumPy arrays.

        `show` is given the lowered form.
        """
        raise NotImplementedError

    def note(self, outline: str) -> None:
        """Record a collective of the function being compiled."""
        raise NotImplementedError


class RegionsDiffer(InvalidArgumentError):
    """The members' compiled regions hold different collectives. None of them has run."""


def has_conditional_collectives(op: Op) -> bool:
    """Whether it takes values to know which collectives the op will run."""
    if not op.needs_group or not op.functions:
        return False
    return not isinstance(op, Call) or op.f.derived(_any_conditional)


def _any_conditional(graph: Graph) -> bool:
    return any(has_conditional_collectives(node.op) for node in graph.nodes)


def current_replica() -> Replica:
    if thread.replica is None:
        raise FailedPreconditionError(
            "a collective needs a group: run it on a ParallelDevice, or after fg.join_cluster"
        )
    return thread.replica


class ThreadRendezvous:
    """Where the threads that run one op meet for each of its collectives."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._changed = threading.Condition()
        self._round: dict[int, tuple[str, Any]] = {}
        self._has_ended = self._has_failed = False

    def exchange(self, rank: int, what: str, value: Any) -> list[Any]:
        with self._changed:
            arrivals = self._round
            arrivals[rank] = (what, value)
            if len(arrivals) == self.size:
                self._round = {}
                self._changed.notify_all()
            self._changed.wait_for(lambda: len(arrivals) == self.size or self._has_ended)
        if len(arrivals) < self.size:
            if self._has_failed:
                raise CancelledError("another member has failed")
            raise InvalidArgumentError("the members' collectives differ: one did not reach this")
        calls = [arrivals[member][0] for member in range(self.size)]
        if len(set(calls)) > 1:
            raise mismatch(calls)
        return [arrivals[member][1] for member in range(self.size)]

    def end(self, has_failed: bool = True) -> None:
        """A member is done, so nobody can be met any more."""
        with self._changed:
            self._has_ended = True
            self._has_failed |= has_failed
            self._changed.notify_all()


def mismatch(calls: Sequence[str]) -> InvalidArgumentError:
    listing = "; ".join(f"member {rank} has {call}" for rank, call in enumerate(calls))
    return InvalidArgumentError(f"the members' collectives differ: {listing}")


@dataclass
class LocalReplica(Replica):
    rendezvous: ThreadRendezvous
    rank: int
    is_local = True

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.rendezvous.size

    def exchange(self, what: str, value: Any) -> list[Any]:
        return self.rendezvous.exchange(self.rank, what, value)


@dataclass
class RemoteReplica(Replica):
    """A member on a worker, which is told this with each op."""

    group: int
    tasks: Sequence[str]
    rank: int
