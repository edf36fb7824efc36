"""One process's part in a group whose collectives run between processes.

Every member watches every other over gRPC. That carries the entries that Gloo connects with, and
later the news that a member has left, died or frozen. Gloo itself runs on a thread that can be
abandoned, so no wait depends on its timeouts, and a slow member is simply waited for.
"""

from __future__ import annotations

import atexit
import concurrent.futures
import contextlib
import ctypes
import os
import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

import grpc

from ....graph.error_context import own_copy
from ....graph.errors import OpError, PermissionDeniedError, UnavailableError
from ....protos import worker_pb2 as pb
from ...core.cancellation import stop_if_cancelled
from ...core.daemon_executor import DaemonExecutor
from ..transport.addresses import Address
from ..transport.credentials import Credentials
from ..transport.rpc import Channel, failure_from_proto, failure_to_proto
from . import gloo

Result = TypeVar("Result")

# Before its rank, the key under which a member gives its uid.
_USER = "user/"
# The key under which rank 0 gives the name of the mesh.
_NAME = "name"
_RELAY_SECONDS = 0.005
_POLL_SECONDS = 0.1
# Gloo and gRPC learn of a loss at about the same time, and a member may leave as soon as its own
# part is done. So whichever speaks first, the other is given this long.
_GRACE_SECONDS = 1.0
# Counted from when every member has arrived, so one that is slow is still waited for.
_CONNECTING_SECONDS = 120.0
_NOT_CONNECTED = (
    "The group's members all answer, but Gloo could not connect them. It needs to reach any port "
    "of each, and all need the same release of JAX. If both hold, restart them all."
)


class GroupMember(Protocol):
    """Where in which group a member is, and how it reaches the others."""

    group: int
    rank: int
    size: int
    tasks: list[str]
    addresses: list[Address]
    rendezvous: Rendezvous
    credentials: Credentials
    timeout: float


class Rendezvous:
    """A server's members that are still connecting, where their watchers find them."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.forming: dict[int, Incarnation] = {}

    def events(self, group: int, is_active: Callable[[], bool]) -> Iterator[pb.MemberEvent]:
        """What the next member to join this group has to say, until it leaves."""
        member, told = None, None
        while is_active():
            with self.changed:
                member = member or self.forming.get(group)
                if member is None or (told == len(member.published) and not member.departure):
                    self.changed.wait(1.0)
                    continue
                fresh, told = dict(member.published[told:]), len(member.published)
            yield pb.MemberEvent(entries=fresh, departure=member.departure)
            if member.departure:
                return


class Incarnation:
    """One attempt at being in a group. After any failure it is dropped, and a new one forms."""

    def __init__(self, member: GroupMember) -> None:
        self.published = [(f"{_USER}{member.rank}", str(os.geteuid()).encode())]
        if member.rank == 0:
            self.published.append((_NAME, secrets.token_bytes(8)))
        self.departure: pb.Failure | None = None
        # Completes with the reason why the group is over.
        self.news: Future[OpError] = Future()
        self.mesh: gloo.Mesh
        self.is_level = False
        self._group, self._rendezvous = member.group, member.rendezvous
        self._received: dict[str, bytes] = {}
        self._channels: list[Channel] = []
        self._executor = DaemonExecutor()

    def form(self, member: GroupMember) -> None:
        host = member.addresses[member.rank].bare_host
        with self._rendezvous.changed:
            self._rendezvous.forming[self._group] = self
            self._rendezvous.changed.notify_all()
        for arrival in [
            self._watch(member, rank) for rank in range(member.size) if rank != member.rank
        ]:
            self._wait(arrival)
        name = (dict(self.published) | self._received).get(_NAME, b"").hex()
        with contextlib.closing(gloo.Store()) as store:
            mesh = self._executor.submit(
                lambda: gloo.Mesh(store, host, member.rank, member.size, name)
            )
            known: set[str] = set()
            either: list[Future[Any]] = [mesh, self.news]
            deadline = time.monotonic() + _CONNECTING_SECONDS
            while not concurrent.futures.wait(either, _RELAY_SECONDS, "FIRST_COMPLETED").done:
                if time.monotonic() > deadline:
                    self.end(UnavailableError(_NOT_CONNECTED))
                self._relay(store, known)
            self._relay(store, known)
            self.mesh = self._wait(mesh)
        self._stop_forming()
        if not member.credentials.insecure_collectives:
            self._refuse_strangers()

    def _refuse_strangers(self) -> None:
        """Gloo has no authentication, but on loopback the kernel knows who has connected."""
        entries = [*self.published, *self._received.copy().items()]
        members = {uid.decode() for key, uid in entries if key.startswith(_USER)}
        if strangers := set(map(str, self.mesh.local_callers)) - members:
            raise passing(
                PermissionDeniedError(
                    f"User {min(strangers)}, who runs none of the group's members, connected to "
                    "Gloo while the group formed. Nothing was sent; try again."
                )
            )

    def _relay(self, store: gloo.Store, known: set[str]) -> None:
        for key in self._received.copy().keys() - known:
            known.add(key)
            store.put(key, self._received[key])
        own = [entry for entry in store.entries().items() if entry[0] not in known]
        known.update(key for key, _ in own)
        with self._rendezvous.changed:
            self.published += own
            self._rendezvous.changed.notify_all()

    def _watch(self, member: GroupMember, rank: int) -> Future[None]:
        channel = Channel(
            member.tasks[rank], member.addresses[rank], member.credentials, member.timeout
        )
        self._channels.append(channel)
        events = channel.stream("WatchMember", pb.WatchMemberRequest(group=self._group))
        arrival: Future[None] = Future()

        def read() -> None:
            reason: OpError = UnavailableError(f"{channel.peer} has left the group.")
            try:
                for event in events:
                    self._received.update(event.entries)
                    if event.HasField("departure"):
                        reason = failure_from_proto(event.departure)
                    elif not arrival.done():
                        arrival.set_result(None)
            except grpc.RpcError as error:
                reason = channel.failure(error)
            self.end(reason)

        threading.Thread(target=read, name="funcgraph-group", daemon=True).start()
        return arrival

    def run(self, work: Callable[[], Result]) -> Result:
        return self._wait(self._executor.submit(work))

    def _wait(self, future: Future[Result]) -> Result:
        both: list[Future[Any]] = [future, self.news]
        while not concurrent.futures.wait(both, _POLL_SECONDS, "FIRST_COMPLETED").done:
            stop_if_cancelled()
        if not future.done() or future.exception() is not None:
            is_ours = future.done() and isinstance(future.exception(), OpError)
            concurrent.futures.wait(both, 0 if is_ours else _GRACE_SECONDS)
        failure = future.exception() if future.done() else None
        if future.done() and (failure is None or isinstance(failure, OpError)):
            return future.result()
        raise self.verdict() or passing(UnavailableError(f"A collective failed: {failure}"))

    def verdict(self) -> OpError | None:
        if not self.news.done():
            return None
        return passing(own_copy(self.news.result()))

    def end(self, reason: OpError) -> None:
        with contextlib.suppress(concurrent.futures.InvalidStateError):  # The first reason stands.
            self.news.set_result(reason)

    def leave(self, reason: OpError) -> None:
        self.end(reason)
        self.departure = failure_to_proto(self.news.result())
        self._stop_forming()
        for channel in self._channels:
            channel.close()
        _leaving.add(self)
        self._executor.submit(self._close)  # Once Gloo has let go of its thread.

    def _close(self) -> None:
        if mesh := getattr(self, "mesh", None):
            mesh.close()
        _leaving.discard(self)

    def _stop_forming(self) -> None:
        with self._rendezvous.changed:
            if self._rendezvous.forming.get(self._group) is self:
                del self._rendezvous.forming[self._group]
            self._rendezvous.changed.notify_all()


_leaving: set[Incarnation] = set()


@atexit.register
def _park_abandoned_threads() -> None:
    """Gloo waits for a lost member until its sockets close, which may be while Python shuts down.

    Before 3.14, Python ends a thread that comes back then, at which C++ aborts the process. This
    has the thread sleep instead, as it does in later versions.
    """
    if _leaving and sys.platform == "linux" and sys.version_info < (3, 14):
        set_terminate = ctypes.CDLL("libstdc++.so.6")["_ZSt13set_terminatePFvvE"]
        set_terminate(ctypes.CDLL(None).pause)


def passing(error: OpError) -> OpError:
    """An error about the group, which the op that met it must not claim or recast."""
    error.names_op = True
    return error
