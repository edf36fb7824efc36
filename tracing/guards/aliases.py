"""Which of a trace's tensors are one object in plain Python, as when a call passes one twice.

Each argument has a parameter of its own, so that one graph serves all calls. A trace that depends
on the identity of a parameter, as a tape or `is` does, asks here, and is guarded on the answer.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...executor.core.tensor import EagerTensor, Tensor
from ...graph import dtypes
from .recorder import Recorder, current


def _recorders() -> Iterator[Recorder]:
    recorder = current.recorder
    while recorder is not None:
        yield recorder
        recorder = recorder.parent


def origin(tensor: Tensor) -> Tensor:
    """The tensor that the outermost caller passed for a parameter. Any other is its own origin."""
    for recorder in _recorders():
        if id(tensor) in recorder.passed:
            return recorder.passed[id(tensor)][1]
    return tensor


def aliases_of(tensor: Tensor) -> list[Tensor]:
    """The tensor, and then those that are the same object in plain Python."""
    source = origin(tensor)
    if current.recorder is None or tensor.dtype is dtypes.resource:
        return [tensor]
    if source is not tensor or isinstance(tensor, EagerTensor):
        current.recorder.depends_on_aliasing = True
    twins = [x for each in _recorders() for x, given in each.passed.values() if given is source]
    return [tensor, *(x for x in [*twins, source] if x is not tensor and isinstance(x, Tensor))]


def alias_pattern(ids: Iterable[int]) -> list[int]:
    """For each id, the position at which it first occurs."""
    first: dict[int, int] = {}
    return [first.setdefault(key, position) for position, key in enumerate(ids)]
