"""The things that a `for` statement goes through in a graph loop, rather than in Python."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...executor.composite.type_spec import BatchableTypeSpec
from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.errors import OperatorNotAllowedInGraphError
from ...graph.locations import user_location
from ...ops.array.creation import Range
from ..core import subgraphs
from ..core.symbolic import SymbolicTensor
from ..core.tensor_array import TensorArray
from ..guards.values import is_a, rest_of
from ..hooks.calls import callee
from ..signature import nest
from .mode import is_converting
from .state_slots import State


class Rows(NamedTuple):
    """A sequence whose length and indices are int32 tensors."""

    length: Tensor
    at: Callable[[Any], Any]


class Stream(NamedTuple):
    """A sequence whose end is known only once it is reached. Both functions take the index."""

    # Whether there is another item. It may fetch that, and keep it in one of the states.
    has: Callable[[Any], Any]
    at: Callable[[Any], Any]
    states: tuple[State, ...] = ()


def length_of(value: Operand) -> Any:
    """The size of the first axis: an int if it is known, and otherwise a tensor."""
    if value.shape.rank == 0:
        raise TypeError("A scalar tensor has no length, and cannot be iterated over.")
    return emit.Shape(value)[0] if value.shape[0] is None else value.shape[0]


def is_stream(value: Any) -> bool:
    return type(value) is Stream or (getattr(type(value), "_is_stream", False) and is_converting())


def stream_of(iterable: Any) -> Stream | None:
    """What a graph loop goes through, or None for what is left to Python."""
    if type(iterable) is Stream:
        return iterable
    if is_stream(iterable):
        return _elements(callee(iter)(iterable))
    rows = rows_of(iterable)
    return None if rows is None else Stream(lambda index: rows.length > index, rows.at)


def _elements(iterator: Any) -> Stream:
    """The loop carries the Optional with the next element, as its bare handle."""
    fetched, specs = State("next element", emit.OptionalNone()), []

    def has(index: Any) -> Any:
        optional = iterator.get_next_as_optional()
        specs.append(optional._type_spec)
        fetched.write(*nest.flatten(optional))
        return optional.has_value()

    def at(index: Any) -> Any:
        return nest.fill(specs[0], iter([fetched.read()])).get_value()

    return Stream(has, at, (fetched,))


def rows_of(iterable: Any) -> Rows | None:
    if type(iterable) is Rows:
        return iterable
    if is_a(iterable, Composite) and iterable._is_tensor_like and is_converting():
        return _rows_of_composite(iterable)
    rest = rest_of(iterable)
    if not (rest is not None or is_a(iterable, Operand)) or not is_converting():
        return None
    if rest is not None:
        return Rows(rest.length(), rest.__getitem__)
    if isinstance(iterable, SymbolicTensor) and iterable.dtype.is_integer:
        node = iterable.value.node
        if isinstance(node.op, Range):
            return _counting(*(SymbolicTensor(iterable.trace, value) for value in node.inputs))
    tensor = iterable.as_tensor()
    length = emit.Identity(length_of(tensor))
    if tensor.dtype not in dtypes.INEXACT:
        return Rows(length, tensor.__getitem__)
    # The gradient of a slice would be as large as the whole tensor, in every iteration.
    return Rows(length, TensorArray(tensor.dtype, length).unstack(tensor).read)


def _rows_of_composite(value: Any) -> Rows | None:
    spec = value._type_spec
    if not (isinstance(spec, BatchableTypeSpec) and hasattr(value, "__getitem__")):
        return None
    encoded = spec._to_batched_tensor_list(value)
    length = emit.Shape(encoded[0])[0]
    arrays = [TensorArray(x.dtype, length).unstack(x) for x in encoded]
    row: Any = spec._unbatch()
    return Rows(length, lambda i: row._from_compatible_tensor_list([x.read(i) for x in arrays]))


def _counting(start: Tensor, limit: Tensor, delta: Tensor) -> Rows:
    """The range itself is never built, since XLA cannot hold a tensor of unknown length."""
    start, limit, delta = (
        emit.Reshape(x, []) if x.shape.rank else x for x in (start, limit, delta)
    )
    steps = limit - start if delta.type.scalar() == 1 else -((start - limit) // delta)
    length = emit.Maximum(emit.Cast(steps, DstT=dtypes.int32), 0)
    return Rows(length, lambda index: start + emit.Cast(index, DstT=start.dtype) * delta)


def over_rows(function: Callable[..., Any]) -> Callable[..., Any]:
    """The version of `enumerate`, `reversed` or `zip` to use in the header of a `for`."""
    for builtin, version in ((enumerate, _enumerate), (reversed, _reversed), (zip, _zip)):
        if function is builtin:
            return version
    return callee(function)  # type: ignore[no-any-return]


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if is_stream(iterable) and (stream := stream_of(iterable)):
        # As in Dataset.enumerate, positions are int64.
        return stream._replace(at=lambda index: (_wide(index) + _wide(start), stream.at(index)))
    if (rows := rows_of(iterable)) is None:
        return callee(enumerate)(iterable, start)
    return Rows(rows.length, lambda index: (index + start, rows.at(index)))


def _wide(number: Any) -> Any:
    return number if type(number) is int else emit.Cast(number, DstT=dtypes.int64)


def _reversed(sequence: Any) -> Any:
    if (rows := rows_of(sequence)) is None:
        return callee(reversed)(sequence)
    return Rows(rows.length, lambda index: rows.at(rows.length - 1 - index))


def _zip(*iterables: Any, strict: bool = False) -> Any:
    if any(map(is_stream, iterables)):
        return _zip_streams(iterables, strict)
    found = list(map(rows_of, iterables))
    columns = [rows for rows in found if rows is not None]
    if not columns or len(columns) < len(found):
        return callee(zip)(*map(_in_python, iterables), strict=strict)
    for other in columns[1:] if strict else ():
        lengths = [columns[0].length, other.length]
        emit.several.Assert(lengths[0] == lengths[1], ["zip() got unequal lengths:", *lengths])
    length = functools.reduce(emit.Minimum, [rows.length for rows in columns])
    return Rows(length, lambda index: tuple(rows.at(index) for rows in columns))


def _zip_streams(iterables: Sequence[Any], strict: bool) -> Stream:
    """As in Python, nothing is taken from those that follow one which has ended."""
    found = [stream_of(_as_rows(x)) for x in iterables]
    streams = [stream for stream in found if stream is not None]
    if strict or len(streams) < len(found):
        raise OperatorNotAllowedInGraphError(
            "In a traced loop, a dataset can be zipped only with datasets, iterators, tensors and "
            f"ranges, and not strictly. Convert a list with fg.stack.\n  at {user_location()}"
        )
    states = tuple(state for stream in streams for state in stream.states)

    def has(index: Any) -> Any:
        go = streams[0].has(index)
        for stream in streams[1:]:
            go = has_if(go, stream, index)
        return go

    return Stream(has, lambda index: tuple(x.at(index) for x in streams), states)


def has_if(condition: Any, stream: Stream, index: Any) -> Any:
    """Whether the condition holds and the stream has an item, which is fetched only then."""
    if not isinstance(condition, Tensor):
        return condition and stream.has(index)
    if not stream.states:
        return emit.LogicalAnd(condition, stream.has(index))
    before = [state.read() for state in stream.states]

    def fetch() -> list[Tensor]:
        return [stream.has(index), *(state.read() for state in stream.states)]

    branches = {"fetch": fetch, "stop": lambda: [convert_to_tensor(False), *before]}
    go, *after = subgraphs.branch(condition, branches)
    for state, value in zip(stream.states, after, strict=True):
        state.write(value)
    return go


def _as_rows(iterable: Any) -> Any:
    if type(iterable) is not range:
        return iterable
    return _counting(*map(convert_to_tensor, (iterable.start, iterable.stop, iterable.step)))


def _in_python(iterable: Any) -> Any:
    """Beside a Python sequence, rows are taken one by one, which needs their number."""
    if not isinstance(iterable, Rows):
        return iterable
    if (count := iterable.length.type.scalar()) is None:
        raise OperatorNotAllowedInGraphError(
            "Cannot zip a Python sequence with rows whose number depends on a tensor. Convert the "
            f"sequence with fg.stack.\n  at {user_location()}"
        )
    return map(iterable.at, range(count))
