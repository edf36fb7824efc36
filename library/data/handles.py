"""The handle of a dataset, and how stages are built on handles, eagerly or by a graph."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core import thread_state
from ...executor.core.context import convert_to_tensor
from ...executor.core.tensor import EagerTensor, LocalTensor, Tensor
from ...executor.core.thread_state import thread
from ...executor.core.variable_storage import Cell, Handle
from ...executor.eager.context import current_context
from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.errors import InvalidArgumentError
from ...graph.locations import user_location
from ...graph.shapes import UNKNOWN
from ...graph.types import TensorType
from ...ops.control.callbacks import Callback
from ...tracing.core.context import executing_eagerly
from ...tracing.signature import nest
from .elements import as_tensors
from .functions import TracedFunction
from .stages.base import Stage
from .stages.functions import GraphFunction

HANDLE = TensorSpec([], dtypes.variant)
_Filler = Callable[[Iterator[Any]], Any]


class Scalar(NamedTuple):
    """A tensor that a stage takes as a Python value."""

    tensor: Tensor
    name: str


def scalar(value: Any, name: str, dtype: DType = dtypes.int64) -> Any:
    """A count, flag or path: a Python value if it is known now, and otherwise a Scalar."""
    if type(value) is bool if dtype.is_bool else type(value) is int and dtype.is_integer:
        return value
    tensor = convert_to_tensor(value, dtype)
    if isinstance(tensor, EagerTensor):
        return _item(name, tensor.view())
    return Scalar(tensor, name) if tensor.type.value is None else _item(name, tensor.type.value)


def optional_scalar(value: Any, name: str, default: int | None = None) -> Any:
    return default if value is None else scalar(value, name)


def as_paths(paths: Any) -> Tensor:
    """A string tensor, for what may also be a Path or a list of them."""
    encoded = (os.fsencode(x) if isinstance(x, os.PathLike) else x for x in nest.flatten(paths))
    tensor = convert_to_tensor(nest.fill(paths, encoded), dtype_hint=dtypes.string)
    if tensor.dtype is not dtypes.string:
        raise TypeError(f"Paths must be strings, not {tensor.dtype.name}.\n  at {user_location()}")
    return tensor


def known(value: Any) -> Any:
    """What `scalar` gave, or None if only a call will tell."""
    return None if isinstance(value, Scalar) else value


def _item(name: str, array: Any) -> Any:
    if array.ndim:
        raise InvalidArgumentError(f"{name} must be a scalar, but has shape {list(array.shape)}.")
    return array.item()


def build(make: Callable[..., Stage], *arguments: Any) -> Tensor:
    """The handle of the stage `make(*arguments)`."""
    return call(lambda *values: [make(*values)], [HANDLE], *arguments)[0]


def call(
    function: Callable[..., Sequence[Any]], results: Sequence[TensorSpec], *arguments: Any
) -> list[Tensor]:
    """Call a function of values now, or in a trace, each time that the graph runs.

    In lists and among the arguments, it is given a stage for each handle, an array for each other
    tensor, a Python value for each Scalar, and a stages' Function for each TracedFunction.
    """
    tensors: list[Tensor] = []
    fill = _filler(list(arguments), tensors)
    if executing_eagerly():
        if current_context().is_async:
            current_context().sync()
        return as_tensors(results, function(*fill(map(_value_of, tensors))))
    location = thread.location or user_location()

    def run(values: Sequence[Any]) -> Sequence[Any]:
        with thread_state.changed(location=location):
            return function(*fill(_HandleOf(x) if isinstance(x, Cell) else x for x in values))

    shapes = [x.shape for x in results]
    inputs, outputs = ([x.dtype for x in group] for group in (tensors, results))
    op = Callback(run).as_op("DatasetCall", inputs, outputs, output_shapes=shapes)
    return thread.context.apply(op, tensors)


def _filler(argument: Any, tensors: list[Tensor]) -> _Filler:
    """Add an argument's tensors to the list, and return what builds it from their values."""
    if isinstance(argument, Tensor):
        tensors.append(argument)
        return next
    if isinstance(argument, Scalar):
        tensors.append(argument.tensor)
        name = argument.name
        return lambda values: _item(name, next(values))
    if isinstance(argument, TracedFunction):
        if argument.eager is not None:
            return lambda values: argument.eager
        graph, captures = argument.graph, _filler(list(argument.captures), tensors)
        return lambda values: GraphFunction(graph, captures(values))
    if type(argument) is list:
        parts = [_filler(x, tensors) for x in argument]
        return lambda values: [fill(values) for fill in parts]
    return lambda values: argument


def _value_of(tensor: Tensor) -> Any:
    """The handle of a variable that is elsewhere stays a tensor."""
    settled = tensor.as_eager().settled()
    is_elsewhere = settled.dtype is dtypes.resource and not isinstance(settled, LocalTensor)
    return settled if is_elsewhere else settled.host_value()


class _HandleOf(Handle):
    """A kernel is given a variable's storage, where a function needs a handle."""

    def __init__(self, cell: Cell) -> None:
        self.private = cell
        self.declared = TensorType(cell.dtype, UNKNOWN)
