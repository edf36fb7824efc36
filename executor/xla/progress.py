"""Tells whoever waits at a terminal that a long compilation is under way."""

from __future__ import annotations

import contextlib
import itertools
import sys
import threading
from collections.abc import Iterator
from typing import TextIO

from ...graph.ir import Graph

QUIET_SECONDS = 2.0
TICK_SECONDS = 1.0
# A line that wrapped could not be erased.
_MAX_NAME = 30


@contextlib.contextmanager
def showing_progress(graph: Graph) -> Iterator[None]:
    """If the block takes long, count its seconds on one line of stderr, which is then erased."""
    terminal = sys.stderr
    if not _is_terminal(terminal):
        yield
        return
    label = f"funcgraph: compiling {graph.name[:_MAX_NAME]!r}, {graph.size:,} nodes"
    done = threading.Event()
    counter = threading.Thread(target=_count, args=(terminal, label, done), daemon=True)
    counter.start()
    try:
        yield
    finally:
        done.set()
        counter.join()


def _is_terminal(stream: TextIO) -> bool:
    try:
        return stream.isatty()
    except (AttributeError, ValueError):  # Programs replace it with all sorts, and close it.
        return False


def _count(terminal: TextIO, label: str, done: threading.Event) -> None:
    if done.wait(QUIET_SECONDS):
        return
    with contextlib.suppress(OSError, ValueError):
        for seconds in itertools.count(QUIET_SECONDS, TICK_SECONDS):
            line = f"{label}, {seconds:.0f} s"
            print(f"\r{line}", end="", file=terminal, flush=True)
            if done.wait(TICK_SECONDS):
                break
        print(f"\r{' ' * len(line)}\r", end="", file=terminal, flush=True)
