"""What commands show while they work."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

from funcgraph.graph.dumps import escaping

# Work that is over sooner shows no progress, and does not pay for importing rich.
PATIENCE_SECONDS = 0.5


class Status:
    """The step that a command is at, and for some steps how far it has got."""

    def __init__(self, step: str) -> None:
        self.begin(step)

    def begin(self, step: str) -> None:
        self.state: tuple[str, int, int | None] = (step, 0, None)

    def advance(self, done: int, total: int) -> None:
        self.state = (self.state[0], done, total)


@contextlib.contextmanager
def progress(step: str) -> Iterator[Status]:
    """Show a block's status on stderr, if that is a terminal, and erase it afterwards."""
    status, finished = Status(step), threading.Event()
    drawing = threading.Thread(target=_draw, args=(status, finished.wait), daemon=True)
    if is_shown := sys.stderr.isatty():
        drawing.start()
    try:
        yield status
    finally:
        finished.set()
        if is_shown:
            drawing.join()


def _draw(status: Status, finishes_within: Callable[[float], bool]) -> None:
    if finishes_within(PATIENCE_SECONDS):
        return
    from rich import console, progress  # Slow to import.

    columns = [progress.TextColumn("{task.description}", markup=False), progress.BarColumn()]
    with progress.Progress(
        *columns,
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as display:
        shown, task = status.state[0], display.add_task(status.state[0], total=None)
        while not finishes_within(0.1):
            step, done, total = status.state
            if step != shown:
                display.remove_task(task)
                shown, task = step, display.add_task(step, total=None)
            display.update(task, completed=done, total=total)


def printable(text: str) -> str:
    """Text from a file, with whatever could steer a terminal spelled out."""
    return "\n".join(map(escaping.printable, text.split("\n")))
