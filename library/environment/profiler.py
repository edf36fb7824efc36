"""TensorFlow's profiler calls, on `fg.profile`."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from ...executor.eager.profile_scopes import profile
from ...graph import observers
from ...graph.errors import AlreadyExistsError, UnavailableError, UnimplementedError
from ...graph.util.files import AnyPath, local_path, trying_to
from ...graph.util.forking import new_lock


class ProfilerOptions(NamedTuple):
    """Every profile has the same detail, whatever the levels. A delay is refused."""

    host_tracer_level: int = 2
    python_tracer_level: int = 0
    device_tracer_level: int = 1
    delay_ms: int | None = None


@contextlib.contextmanager
def profile_into(folder: AnyPath) -> Iterator[str]:
    """Profile a block into a new file of this folder, whose path it is given."""
    with trying_to(f"make the folder {local_path(folder)}"):
        os.makedirs(local_path(folder), exist_ok=True)
    path = os.path.abspath(os.path.join(local_path(folder), f"{time.time_ns()}.json"))
    with profile(path):
        yield path


_lock = new_lock()
_running: tuple[contextlib.ExitStack, str] | None = None


def start(logdir: AnyPath, options: ProfilerOptions | None = None) -> None:
    """Profile the process until `stop`. `logdir` gets the file that `fg.profile` would write."""
    global _running
    if options is not None and options.delay_ms:
        raise UnimplementedError("A profile cannot be delayed. Start it later.")
    with _lock:
        if _running is not None:
            raise AlreadyExistsError("A profile is running already. Stop it first.")
        block = contextlib.ExitStack()
        _running = block, block.enter_context(profile_into(logdir))


def stop(save: bool = True) -> None:
    """End the profile that `start` began."""
    global _running
    with _lock:
        if _running is None:
            raise UnavailableError("No profile is running. Start one first.")
        (block, path), _running = _running, None
        block.close()
    if not save:
        os.remove(path)


class Profile:
    """`start` and `stop` around a `with` block."""

    def __init__(self, logdir: AnyPath, options: ProfilerOptions | None = None) -> None:
        self._logdir, self._options = logdir, options

    def __enter__(self) -> None:
        start(self._logdir, self._options)

    def __exit__(self, *exception: Any) -> None:
        stop()


class Trace:
    """Shows a `with` block in any profile that is running, with the keywords as its details."""

    def __init__(self, name: str, **kwargs: Any) -> None:
        self._name, self._metadata = name, kwargs

    def set_metadata(self, **kwargs: Any) -> None:
        """Add details before the block ends."""
        self._metadata.update(kwargs)

    def __enter__(self) -> Self:
        self._span = observers.span("user", self._name)
        self._details = self._span.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        if observers.is_timing:
            self._details.update({key: str(value) for key, value in self._metadata.items()})
        self._span.__exit__(*exception)
