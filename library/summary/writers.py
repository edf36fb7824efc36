"""Summary writers. A graph names one by a key, and reaches it by a callback on the client."""

from __future__ import annotations

import contextlib
import uuid
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...executor.eager.context import current_context
from ...graph import dtypes
from ...graph.errors import NotFoundError, UnimplementedError
from ...graph.util.files import local_path
from ...ops.control.callbacks import Callback
from ...ops.core.base import Array
from ...tracing.core.context import executing_eagerly
from ...tracing.guards.recorder import current
from ..core.tensors import get_static_value
from . import state
from .event_files import EventLog

PURPOSE = "writes summaries"

# Each lives as long as the tensor that holds its key, which a graph may have captured.
_LOGS: dict[bytes, EventLog] = {}


def with_log(action: Callable[..., None], name: str, key: Tensor, *inputs: Tensor) -> None:
    """Call `action(log, *arrays)` at this point of the program, each time that it runs."""

    def run(arrays: Sequence[Array]) -> list[Array]:
        if (log := _LOGS.get(arrays[0].item())) is None:
            raise NotFoundError("The summary writer no longer exists.")
        action(log, *arrays[1:])
        return []

    callback = Callback(run, purpose=PURPOSE)
    op = callback.as_op("PyFunc", [x.dtype for x in (key, *inputs)], [])
    thread.context.apply(op, [key, *inputs], name)


def _wait_for_writes() -> None:
    """Nothing is buffered, so only an async context can have events on their way."""
    if executing_eagerly() and current_context().is_async and not thread.runs_inline:
        current_context().sync()


class SummaryWriter:
    """Where summaries go while it is the default. `create_file_writer` makes one."""

    def as_default(self, step: Any = None) -> AbstractContextManager[Any]:
        """Make it this thread's default writer in a `with` block, and `step` the default step."""
        raise NotImplementedError

    def set_as_default(self, step: Any = None) -> None:
        """Like `as_default`, from now on."""
        raise NotImplementedError

    def init(self) -> None:
        """Do nothing, since a writer is ready from the start."""

    def flush(self) -> None:
        """Wait until readers can see every summary so far."""

    def close(self) -> None:
        """Finish the file. That also happens when the writer is collected, or Python exits."""


class _NoopWriter(SummaryWriter):
    def as_default(self, step: Any = None) -> AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def set_as_default(self, step: Any = None) -> None:
        pass


class _WriterScope(state.Scope):
    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        if exception[0] is None:
            _wait_for_writes()


class _FileWriter(SummaryWriter):
    def __init__(self, folder: str, suffix: str) -> None:
        key = uuid.uuid4().hex.encode()
        self._log = _LOGS[key] = EventLog(folder, suffix)
        self._key = state.fed_constant(key, dtypes.string)
        weakref.finalize(self._key, _LOGS.pop, key).atexit = False
        if executing_eagerly():
            weakref.finalize(self, self._log.release).atexit = False
        else:  # It stands for the new writer that each call would make.
            with_log(_reopen, "create_file_writer", self._key)

    def as_default(self, step: Any = None) -> AbstractContextManager[Any]:
        return _WriterScope(self, **self._settings(step))

    def set_as_default(self, step: Any = None) -> None:
        state.change(**self._settings(step))

    def _settings(self, step: Any) -> dict[str, Any]:
        self.init()
        steps = {} if step is None else state.step_settings(step)
        return {"writer": self, "writer_key": self._key, **steps}

    def init(self) -> None:
        if self._log.is_closed and executing_eagerly():
            raise RuntimeError(f"{self!r} is already closed.")

    def flush(self) -> None:
        _wait_for_writes()

    def close(self) -> None:
        if executing_eagerly():
            _wait_for_writes()
            self._log.close()
        else:
            with_log(EventLog.close, "close_summary_writer", self._key)

    def __repr__(self) -> str:
        return f"<SummaryWriter for {self._log.folder}>"


def _reopen(log: EventLog) -> None:
    log.is_closed = False


def _path(value: Any, name: str) -> str:
    if (known := get_static_value(value)) is None:
        raise ValueError(
            f"create_file_writer needs a path for `{name}`, or a tensor whose value is known while "
            f"tracing, but got {value!r}."
        )
    if current.recorder is not None:
        current.recorder.pin(value)
    return local_path(known)


def create_file_writer(
    logdir: Any,
    max_queue: Any = None,
    flush_millis: Any = None,
    filename_suffix: Any = None,
    name: str | None = None,
    experimental_trackable: bool = False,
    experimental_mesh: None = None,
) -> SummaryWriter:
    """A writer of a new event file in `logdir`.

    Each summary is written at once, which any `max_queue` and `flush_millis` allow.
    """
    if experimental_trackable or experimental_mesh is not None:
        raise UnimplementedError(
            "experimental_trackable and experimental_mesh are not supported: a SavedModel holds "
            "no summary writers."
        )
    suffix = ".v2" if filename_suffix is None else _path(filename_suffix, "filename_suffix")
    return _FileWriter(_path(logdir, "logdir"), suffix)


def create_noop_writer() -> SummaryWriter:
    """A writer whose methods do nothing. Even `as_default` leaves the default as it is."""
    return _NoopWriter()


def flush(writer: SummaryWriter | None = None, name: str | None = None) -> None:
    """Wait until readers can see every summary so far."""
    if writer is None:
        _wait_for_writes()
    elif isinstance(writer, SummaryWriter):
        writer.flush()
    else:
        raise ValueError(f"flush takes a SummaryWriter or None, not {writer!r}.")
