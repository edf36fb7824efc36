"""`funcgraph launch`."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import queue
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import IO, Any, NoReturn

from funcgraph._commands import execute
from funcgraph.graph.errors import InvalidArgumentError

SUMMARY = "run a Python program as several peers on this machine"

Process = subprocess.Popen[bytes]

# How long the others have to report a peer's failure, and then how long to obey a signal.
_SECONDS_TO_NOTICE, _SECONDS_TO_END = 3.0, 3.0
_STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Leads the peers' process group, and kills it when its input closes, however the launcher ends.
_WATCHDOG = "trap '' INT TERM HUP; echo; read line; kill -s KILL 0"


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.usage = "funcgraph launch --workers N (SCRIPT | -- -m MODULE) [ARGS...]"
    parser.epilog = "Each runs as under `exec`. The exit code is that of the first that fails."
    parser.add_argument("--workers", type=int, required=True, metavar="N", help="how many peers")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="what is given to Python")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> NoReturn:
    program = arguments.program[arguments.program[:1] == ["--"] :]
    if arguments.workers < 1:
        raise InvalidArgumentError(f"--workers must be at least 1, not {arguments.workers}.")
    if not program:
        raise InvalidArgumentError("launch needs a script, or `-- -m MODULE`.")
    # Each event is the task of a peer that has ended, or a signal.
    events: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in _STOPPING_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda number, frame: events.put(signal.Signals(number)))
    peers: list[Process] = []
    relays: list[threading.Thread] = []
    with _process_group() as group:
        for task, environment in enumerate(_environments(arguments.workers)):
            pipes: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            pipes |= {"stdin": subprocess.DEVNULL, "env": environment, "process_group": group}
            peers.append(peer := Process([sys.executable, *program], **pipes))
            relays.append(_in_thread(_relay, task, peer.stdout, sys.stdout.fileno()))
            relays.append(_in_thread(_relay, task, peer.stderr, sys.stderr.fileno()))
            _in_thread(_report_end, task, peer, events)
        code = _supervise(peers, group, events)
    for peer in peers:
        peer.kill()  # It may have left the group.
        peer.wait()
    deadline = time.monotonic() + _SECONDS_TO_END
    for relay in relays:
        relay.join(max(0, deadline - time.monotonic()) if code else _SECONDS_TO_END)
    sys.exit(code)


def _environments(count: int) -> list[dict[str, str]]:
    with contextlib.ExitStack() as reserved:
        free = [
            reserved.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        cluster = {"worker": [f"127.0.0.1:{x.getsockname()[1]}" for x in free]}
    shared = {**execute.environment(), "PYTHONUNBUFFERED": "1"}
    shared["FUNCGRAPH_TOKEN"] = secrets.token_urlsafe(32)
    # These are for another cluster, whose certificates would not name loopback.
    for name in ("TOKEN_FILE", "TLS_CA", "TLS_CERT", "TLS_KEY"):
        shared.pop(f"FUNCGRAPH_{name}", None)
    tasks = [{"type": "worker", "index": index} for index in range(count)]
    return [shared | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": x})} for x in tasks]


@contextlib.contextmanager
def _process_group() -> Iterator[int]:
    """A new process group, all of which is killed after the block."""
    pipe = subprocess.PIPE
    with Process(["/bin/sh", "-c", _WATCHDOG], stdin=pipe, stdout=pipe, process_group=0) as leader:
        assert leader.stdout is not None
        leader.stdout.readline()
        yield leader.pid


def _supervise(peers: Sequence[Process], group: int, events: queue.SimpleQueue[int]) -> int:
    """Wait until all have ended, one has failed or a signal has come. Returns the exit code."""
    for _ in peers:
        event = events.get()
        if isinstance(event, signal.Signals):
            os.killpg(group, event)
            _wait(peers, _SECONDS_TO_END)
            return 128 + event
        if code := peers[event].returncode:
            how = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
            print(f"funcgraph: worker {event} {how}, so the job is stopped.", file=sys.stderr)
            _wait(peers, _SECONDS_TO_NOTICE)
            os.killpg(group, signal.SIGTERM)
            _wait(peers, _SECONDS_TO_END)
            return code if code > 0 else 128 - code
    return 0


def _wait(peers: Sequence[Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    with contextlib.suppress(subprocess.TimeoutExpired):
        for peer in peers:
            peer.wait(max(0, deadline - time.monotonic()))


def _in_thread(function: Any, *args: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


def _report_end(task: int, peer: Process, events: queue.SimpleQueue[int]) -> None:
    peer.wait()
    events.put(task)


_writing = threading.Lock()


def _relay(task: int, source: IO[bytes], descriptor: int) -> None:
    """Copy whole lines under a label. If nobody reads them any more, the job carries on."""
    for line in source:
        # A progress bar redraws its line. Only the last state is kept, so that the label stays.
        text = line.rstrip(b"\r\n").rpartition(b"\r")[2]
        with _writing, contextlib.suppress(OSError), open(descriptor, "wb", closefd=False) as sink:
            sink.write(b"[worker %d] %s\n" % (task, text))
