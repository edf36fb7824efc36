"""Writes a tensor, or a serialized Summary, to the default writer."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf.message import DecodeError

from ...executor.core.context import convert_to_tensor
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import name_scope, thread
from ...graph import dtypes
from ...graph.errors import DataLossError
from ...graph.serde.tensors import array_to_proto
from ...ops.core.base import Array
from ...protos.event_pb2 import Event
from ...tracing.autograph.cond_while import cond
from ...tracing.autograph.runtime import converted
from ..core.asserts import assert_scalar
from . import state
from .event_files import EventLog
from .writers import with_log

_NOT_IN_SCOPES = re.compile(r"[^\w./-]", re.ASCII)


@contextlib.contextmanager
def summary_scope(
    name: str | None, default_name: str = "summary", values: Any = None
) -> Iterator[tuple[str, str]]:
    """A name scope for a summary's ops. It gives the summary's tag, and the scope's name."""
    name = name or default_name
    tag = thread.name_prefix + name
    with name_scope(_NOT_IN_SCOPES.sub("", name) or default_name) as scope:
        yield tag, scope


def if_recording(
    action: Callable[..., None], name: str, step: Any, inputs: Callable[[], list[Tensor]]
) -> Tensor:
    """Run `action(log, step, *inputs())` if summaries are being recorded, and say if they are."""

    def record() -> None:
        with_log(action, name, state.setting("writer_key"), state.step_tensor(step), *inputs())

    is_recording = state.is_recording()
    cond(is_recording, record, lambda: None, name="summary_cond")
    return convert_to_tensor(is_recording)


def _merge(message: Any, data: bytes) -> None:
    try:
        message.MergeFromString(data)
    except DecodeError:
        raise DataLossError(f"{data!r:.60} is no serialized {message.DESCRIPTOR.name}.") from None


def _write_tensor(log: EventLog, step: Array, tag: Array, metadata: Array, tensor: Array) -> None:
    event = Event(step=step.item())
    value = event.summary.value.add(tag=tag.item(), tensor=array_to_proto(tensor))
    if metadata.item():
        _merge(value.metadata, metadata.item())
    log.append(event)


def write(
    tag: Any, tensor: Any, step: Any = None, metadata: Any = None, name: str | None = None
) -> Tensor:
    """Write any tensor under exactly this tag, and return whether it was written.

    `tensor` may be a function, which is called only if it is needed. `metadata` is a
    SummaryMetadata message, or its bytes.
    """
    if hasattr(metadata, "SerializeToString"):
        metadata = metadata.SerializeToString()

    def inputs() -> list[Tensor]:
        value = convert_to_tensor(converted(tensor)() if callable(tensor) else tensor)
        if not (value.dtype.is_plain or value.dtype is dtypes.string):
            raise TypeError(f"A summary holds numbers, bools or strings, not {value.dtype.name}.")
        return [_text(tag, "tag"), _text(b"" if metadata is None else metadata, "metadata"), value]

    return if_recording(_write_tensor, name or "write_summary", step, inputs)


def _text(value: Any, name: str) -> Tensor:
    tensor = convert_to_tensor(value, dtypes.string)
    if tensor.shape.rank != 0:
        assert_scalar(tensor, f"A summary's {name} must be one string.")
    return tensor


def _write_summaries(log: EventLog, step: Array, summaries: Array) -> None:
    event = Event(step=step.item(), summary={})
    for summary in summaries.flat:
        _merge(event.summary, summary)
    log.append(event)


def write_raw_pb(tensor: Any, step: Any = None, name: str | None = None) -> Tensor:
    """Write one or more serialized Summary messages as one event, and return whether it was."""
    return if_recording(
        _write_summaries,
        name or "write_raw_pb",
        step,
        lambda: [convert_to_tensor(tensor, dtypes.string)],
    )
