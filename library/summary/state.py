"""Each thread's default writer, step and condition, which traces read under guards.

The writer and the step are held as tensors that are fed to a graph. So one trace serves all writers
and steps, and only their absence, or another condition, needs another.
"""

from __future__ import annotations

import contextlib
import numbers
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import EagerTensor, Tensor
from ...executor.core.thread_state import thread
from ...graph import dtypes
from ...graph.device_names import ANYWHERE
from ...tracing.autograph.runtime import converted
from ...tracing.core import replica_state
from ...tracing.core.context import executing_eagerly, never_embed
from ...tracing.core.subgraphs import as_condition
from ...tracing.guards.recorder import current
from ...tracing.guards.slots import Attribute


class _Settings(threading.local):
    def __init__(self) -> None:
        self.writer = self.writer_key = None
        # The step as it was given, and as a graph takes it.
        self.step = self.step_operand = None
        self.condition = True


_settings = _Settings()


def _slot(name: str) -> Attribute:
    if current.recorder is not None:
        current.recorder.add_loose(_settings, "fg.summary")
    return Attribute(_settings, name)


def setting(name: str) -> Any:
    return _slot(name).get() if current.recorder is None else current.recorder.read(_slot(name))


def change(**settings: Any) -> None:
    """Change settings for good. In a trace, each call of the function does."""
    for name, value in settings.items():
        if current.recorder is None:
            _slot(name).set(value)
        else:
            current.recorder.write(_slot(name), value)


class Scope:
    """Changes settings for a `with` block. A trace neither reads nor writes what it puts back."""

    def __init__(self, result: Any = None, **settings: Any) -> None:
        self._result = result
        self._settings = settings
        self._exits: list[contextlib.ExitStack] = []

    def __enter__(self) -> Any:
        undo, recorder = contextlib.ExitStack(), current.recorder
        writes = {} if recorder is None else recorder.logs[0 if recorder.is_final else -1].writes
        for slot in map(_slot, self._settings):
            undo.callback(slot.set, slot.get())
            if slot.key not in writes:
                undo.callback(writes.pop, slot.key, None)
        change(**self._settings)
        self._exits.append(undo)
        return self._result

    def __exit__(self, *exception: object) -> None:
        self._exits.pop().close()


def fed_constant(value: Any, dtype: dtypes.DType) -> Tensor:
    """An eager tensor that a graph takes as a parameter, so that another can stand in for it."""
    tensor = thread.context.eager.convert(value, dtype, ANYWHERE)
    never_embed(tensor)
    return tensor


def step_settings(step: Any) -> dict[str, Any]:
    operand = step
    if isinstance(step, numbers.Number | np.ndarray | list | tuple | str):
        operand = fed_constant(step, dtypes.int64)
    if isinstance(operand, Operand):
        _check_step(operand)
    return {"step": step, "step_operand": operand}


def _check_step(step: Any) -> None:
    if step.shape.num_elements() not in (None, 1) or not step.dtype.is_integer:
        raise ValueError(
            f"A summary's step must be one integer, but it is {step.dtype.name} with shape "
            f"{step.shape}."
        )


def step_tensor(step: Any) -> Tensor:
    """The given step, or else the default one, as it is at this point of the program."""
    if step is None and (step := setting("step_operand")) is None:
        raise ValueError(
            "A summary needs a step. Pass `step`, here or to the writer's as_default(), or call "
            "fg.summary.experimental.set_step()."
        )
    tensor = convert_to_tensor(step, None if hasattr(step, "dtype") else dtypes.int64)
    _check_step(tensor)
    return tensor


def get_step() -> Any:
    """This thread's default step, as it was given, or None."""
    return setting("step")


def set_step(step: Any) -> None:
    """Set this thread's default step: an integer, a tensor, a variable or None."""
    change(**step_settings(step))


@contextlib.contextmanager
def record_if(condition: Any) -> Iterator[None]:
    """Write the summaries of a `with` block only if a bool, tensor, variable or function says so.

    A variable is read, and a function called, for each summary.
    """
    if isinstance(condition, EagerTensor) and executing_eagerly():
        # A trace for False then has no summaries at all, and is compiled whole.
        condition = bool(condition)
    with Scope(condition=True if condition is None else condition):
        yield


def is_recording() -> bool | Tensor:
    """Whether a summary would be written here: a bool, unless only running the graph can tell."""
    if setting("writer_key") is None or replica_state.get("rank"):
        return False
    condition = setting("condition")
    if callable(condition):
        condition = converted(condition)()
    if executing_eagerly() or isinstance(condition, int | np.generic):
        return bool(condition)
    return as_condition(condition)


def should_record_summaries() -> Tensor:
    """Whether there is a default writer, and the condition of `record_if` holds."""
    return emit.Identity(is_recording())
