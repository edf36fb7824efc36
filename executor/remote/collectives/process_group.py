"""A process group, as one member sees it. It keeps the members' step counts equal."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ....graph import errors
from ....graph.errors import CancelledError, OpError
from ....graph.op import Op
from ...core import thread_state
from ...core.replicas import RegionsDiffer, Replica, has_conditional_collectives
from ..transport.addresses import Address
from ..transport.credentials import Credentials, check_may_use_gloo
from . import gloo
from .rendezvous import Incarnation, Rendezvous, passing


class ProcessGroup(Replica):
    """It outlasts failures: after each, a new Incarnation connects to the other members."""

    def __init__(
        self,
        group: int,
        rank: int,
        members: Mapping[str, Address],
        rendezvous: Rendezvous,
        credentials: Credentials,
        timeout: float,
    ) -> None:
        self.group, self.rank, self.size = group, rank, len(members)
        self.tasks, self.addresses = list(members), list(members.values())
        self.rendezvous, self.credentials, self.timeout = rendezvous, credentials, timeout
        self._incarnation: Incarnation | None = None
        self._noted: list[str] = []
        # How many steps the group has begun, failed ones included. None until it has first met.
        self._steps: int | None = None
        self._closure: OpError | None = None
        self._stepping = threading.Lock()

    @property
    def generation(self) -> object:
        return self._incarnation

    @contextlib.contextmanager
    def running(self, op: Op) -> Iterator[None]:
        """One step of the group, in which this thread runs the op as this member."""
        with thread_state.changed(replica=self), self._step():
            yield
            self._conclude(op)

    @contextlib.contextmanager
    def _step(self) -> Iterator[None]:
        """If a step fails here, the others hear of it in this step or their next."""
        with self._stepping:
            incarnation, is_new = self._incarnation or Incarnation(self), self._incarnation is None
            self._incarnation = incarnation
            self._steps = None if self._steps is None else self._steps + 1
            try:
                if self._closure is not None:
                    incarnation.end(self._closure)
                if verdict := incarnation.verdict():
                    raise verdict
                if is_new:
                    check_may_use_gloo(self.credentials, self.addresses)
                    incarnation.form(self)
                if self._catch_up(incarnation):
                    yield
                    return
            except BaseException as error:
                self._incarnation = None
                detail = str(error) or type(error).__name__
                incarnation.leave(
                    CancelledError(f"A step failed on {self.tasks[self.rank]}: {detail}")
                )
                raise
        raise passing(errors.AbortedError("This step has already failed on another member."))

    def _catch_up(self, incarnation: Incarnation) -> bool:
        """After a failure, members may be at different steps. Those behind must fail theirs too.

        Returns whether this member is level with the others. One that is new takes their count.
        """
        while not incarnation.is_level:
            own = -1 if self._steps is None else self._steps
            counts = incarnation.run(functools.partial(incarnation.mesh.gather, own))
            self._steps = max(*counts, 0) if own < 0 else own
            incarnation.is_level = len(set(counts) - {-1}) <= 1
            if self._steps < max(counts):
                return False
        return True

    def note(self, outline: str) -> None:
        self._noted.append(outline)

    def compile(
        self, function: Callable[..., Any], inputs: Sequence[Any], show: Callable[[Any], None]
    ) -> Callable[..., Any]:
        assert self._incarnation is not None
        mesh = self._incarnation.mesh
        self._noted = []
        step = mesh.compile(function, inputs, show)
        outline = ", ".join(self._noted)

        def meet_and_run(arrays: Sequence[Any]) -> list[Any]:
            is_same_program = self._agree(mesh, outline, step.collectives, step.fingerprint)
            run = step.whole if is_same_program else step.in_segments()
            return run(*arrays)

        def call(*arrays: Any) -> list[Any]:
            assert self._incarnation is not None
            return self._incarnation.run(functools.partial(meet_and_run, arrays))

        return call

    def _agree(
        self, mesh: gloo.Mesh, outline: str, sent: Sequence[str] = (), fingerprint: str = ""
    ) -> bool:
        """Gloo would take a message of another size for corruption, and abort the process.

        Returns whether every member's step has this fingerprint. Steps may be cut into regions at
        different places, by an empty batch or an op that only the chief runs. Then each member
        that sends several messages runs its collectives singly, and the others wait for that.
        """
        while True:
            outlines, is_same_program = mesh.agree(outline + "".join(sent), fingerprint)
            agreements = zip(self.tasks, outlines, strict=True)
            if not (others := [task for task, agrees in agreements if not agrees]):
                return is_same_program
            counts = mesh.gather(len(sent))
            if len(sent) > 1 or max(counts) <= 1:
                raise (RegionsDiffer if len(sent) > 1 else errors.InvalidArgumentError)(
                    f"the members' collectives differ: {self.tasks[self.rank]} has "
                    f"{outline or 'no more'}, but {', '.join(others)} has others"
                )

    def _conclude(self, op: Op) -> None:
        """After a step: make sure that no member took a way with more collectives on it."""
        if has_conditional_collectives(op) and (incarnation := self._incarnation):
            incarnation.run(functools.partial(self._agree, incarnation.mesh, ""))

    def close(self, reason: OpError) -> None:
        """Leave for good, from any thread. A step that is waiting fails with this reason."""
        self._closure = reason
        if incarnation := self._incarnation:
            incarnation.leave(reason)
            self._incarnation = incarnation if self._stepping.locked() else None
