"""The part of a tensor that a strided slice selects, and how to read and write it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...graph.errors import ShapeError
from ...graph.op import NoBatchingRule
from ...graph.shapes import Dim
from ..core.base import (
    UNKNOWN,
    Array,
    Builder,
    GradValue,
    Namespace,
    NeedsHost,
    Op,
    Shape,
    TensorType,
)
from ..core.batching import Batch, prefixed
from ..core.operands import widened

MAX_SUBSCRIPTS = 31
_COMPUTED_SHAPE = "the shape of its result depends on a computed value"
MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


@dataclass
class Span:
    """The elements taken along one axis: `length` of them, `step` apart, from `start`."""

    start: Any  # A tracer, or None, where it is not known.
    length: Any
    step: Any = 1
    subscript: int | None = None  # Its place in `begin`, `end` and `strides`.
    result_axis: int | None = None  # None for an index, whose axis is dropped.

    @property
    def extent(self) -> int:
        """How many elements lie between the first and the last, both included."""
        return int(self.length and (self.length - 1) * abs(self.step) + 1)

    @property
    def lowest(self) -> Any:
        return self.start if self.step > 0 else self.start - self.extent + 1


class Strided(Op):
    """An op that takes Python subscripts, encoded as `begin`, `end`, `strides` and masks.

    Bit `i` of a mask says that subscript `i` has no start, has no stop, is `...`, is `None`, or
    is an index.
    """

    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0

    static: ClassVar[tuple[str, ...]] = ("strides",)
    hinted = ("begin", "end")

    @property
    def masks(self) -> dict[str, int]:
        return {name: self.attrs[name] for name in MASKS}

    def sliced_shape(self, x: Shape, *bounds: TensorType) -> Shape:
        count = Shape([None])
        for bound in bounds:
            if not count.is_compatible_with(bound.shape):
                shapes = ", ".join(str(each.shape) for each in bounds)
                raise ShapeError(f"begin, end and strides must be equal vectors, not {shapes}")
            count = count.merge_with(bound.shape)
        if self.ellipsis_mask & (self.ellipsis_mask - 1):
            raise ShapeError("there may be only one `...`")
        length = count[0]
        if x.dims is None or length is None:
            return UNKNOWN
        if length > MAX_SUBSCRIPTS:
            raise ShapeError(f"there may be {MAX_SUBSCRIPTS} subscripts at most, not {length}")
        return Shape(self._plan(x.dims, *(b.elements() or [None] * length for b in bounds))[1])

    def key(self, begin: Array, end: Array, strides: Array) -> tuple[Any, ...]:
        """The Python subscripts for known bounds. They always select an array, never a scalar."""
        parts: list[Any] = []
        for start, stop, step in zip(begin.tolist(), end.tolist(), strides.tolist(), strict=True):
            bit = 1 << len(parts)
            if self.ellipsis_mask & bit:
                parts.append(...)
            elif self.new_axis_mask & bit:
                parts.append(None)
            elif self.shrink_axis_mask & bit:
                parts.append(start)
            else:
                start = None if self.begin_mask & bit else start
                parts.append(slice(start, None if self.end_mask & bit else stop, step))
        return tuple(parts) if ... in parts else (*parts, ...)

    def _subscripts(self, rank: int, count: int) -> Iterator[int | None]:
        """The subscripts' places, with None for each axis that `...` stands for."""
        places = range(count)
        ellipsis = next((i for i in places if self.ellipsis_mask >> i & 1), count)
        used = sum(i != ellipsis and not self.new_axis_mask >> i & 1 for i in places)
        if used > rank:
            raise ShapeError(f"{used} subscripts are too many for a tensor of rank {rank}")
        yield from places[:ellipsis]
        yield from [None] * (rank - used)
        yield from places[ellipsis + 1 :]

    def _plan(
        self, dims: Sequence[Dim], begin: list[Dim], end: list[Dim], strides: list[Dim]
    ) -> tuple[list[Span], list[Dim]]:
        """A span for each axis of the tensor, and the sizes of the result."""
        spans: list[Span] = []
        sizes: list[Dim] = []
        for i in self._subscripts(len(dims), len(begin)):
            if i is not None and self.new_axis_mask >> i & 1:
                sizes.append(1)
                continue
            size = dims[len(spans)]
            if i is None:
                span = Span(0, size)
            elif self.shrink_axis_mask >> i & 1:
                spans.append(Span(_index(begin[i], strides[i], size, len(spans)), 1, 1, i))
                continue
            else:
                span = self._range(i, begin[i], end[i], strides[i], size)
            span.result_axis = len(sizes)
            spans.append(span)
            sizes.append(span.length)
        return spans, sizes

    def _range(self, i: int, start: Dim, stop: Dim, step: Dim, size: Dim) -> Span:
        if step == 0:
            raise ShapeError(f"strides[{i}] must not be 0")
        no_start, no_stop = self.begin_mask >> i & 1, self.end_mask >> i & 1
        if size is None or None in (step, no_start or start, no_stop or stop):
            return Span(None, None, step, i)
        taken = range(size)[None if no_start else start : None if no_stop else stop : step]
        if len(taken) < 2:
            return Span(taken.start if taken else 0, len(taken), 1, i)
        return Span(taken.start, len(taken), step, i)

    def window(
        self,
        xp: Namespace,
        dims: Sequence[int],
        bounds: Sequence[Array],
        result: Sequence[int] | None = None,
        may_guess: bool = False,
    ) -> tuple[list[Span], list[Any]]:
        """For compiled kernels: the spans and the result's sizes. Traced bounds are checked.

        A range with traced bounds compiles only if the caller knows the `result` shape, or else
        if it `may_guess` and there is a likely length.
        """
        spans, sizes = self._plan(dims, *map(xp.elements, bounds))
        if result is not None:
            Shape(sizes).assert_is_compatible_with(result)
        for axis, (span, size) in enumerate(zip(spans, dims, strict=True)):
            if span.start is not None:
                continue
            if span.result_axis is None:
                span.start = _traced_index(xp, bounds[0][span.subscript], size, axis)
                continue
            length = None if result is None else result[span.result_axis]
            if may_guess:
                length = xp.likely_length(span.subscript)
            if length is None or length > size or span.step != 1:
                raise NeedsHost(_COMPUTED_SHAPE)
            span.length = sizes[span.result_axis] = length
            span.start, found = self._traced_range(xp, span, bounds, size)
            if may_guess:
                xp.reservations.assume(found == length, _COMPUTED_SHAPE)
            else:
                message = f"the slice has size {{}} along axis {span.result_axis}, not {length}"
                xp.require(found == length, message.format, found)
        return spans, sizes

    def _traced_range(self, xp: Namespace, span: Span, bounds: Sequence[Array], size: int) -> Any:
        """Its start and its length."""

        def edge(vector: Array, mask: int, default: int) -> Array:
            if mask >> (span.subscript or 0) & 1:
                return default
            given = vector[span.subscript].astype(np.int64)
            return xp.clip(xp.where(given < 0, given + size, given), 0, size)

        start, stop = edge(bounds[0], self.begin_mask, 0), edge(bounds[1], self.end_mask, size)
        return start, xp.maximum(stop - start, 0)

    def behind_rows(self, emit: Builder, *bounds: Any) -> tuple[list[Any], dict[str, int]]:
        """For batching: the bounds and masks, with a `:` in front."""
        masks = {name: mask << 1 for name, mask in self.masks.items()}
        masks["begin_mask"] |= 1
        masks["end_mask"] |= 1
        return [prefixed(emit, *pair) for pair in zip((0, 0, 1), bounds, strict=True)], masks

    def row_indices(
        self, emit: Builder, node: Batch, shape: Shape
    ) -> tuple[dict[int, GradValue], list[Array]]:
        """For batching, where only indices differ by row: by axis, those indices of each row.

        Also the bounds that select the same once each of those axes has been cut to size 1.
        """
        begin, end, strides = (type_.elements() for type_ in node.types[1:4])
        if shape.dims is None or begin is None or end is None or strides is None:
            raise NoBatchingRule("a rank is unknown")
        indices = {}
        for axis, span in enumerate(self._plan(shape.dims, begin, end, strides)[0]):
            if (i := span.subscript) is not None and span.result_axis is None and begin[i] is None:
                indices[axis] = widened(emit, node.stacked(1)[:, i])
                begin[i], end[i] = 0, 1
        if None in (*begin, *end, *strides):
            raise NoBatchingRule("the bounds of a range differ by row, or are not constants")
        return indices, [np.array(x, node.inputs[1].dtype.numpy) for x in (begin, end, strides)]


def _out_of_bounds(index: object, size: int, axis: int) -> str:
    return f"slice index {index} of dimension {axis} out of bounds for its size {size}"


def _index(index: Dim, step: Dim, size: Dim, axis: int) -> Dim:
    if step is not None and step <= 0:
        raise ShapeError(f"the stride of an index must be positive, not {step}")
    if size is None or index is None:
        return None
    if not -size <= index < size:
        raise ShapeError(_out_of_bounds(index, size, axis))
    return index % size


def _traced_index(xp: Namespace, index: Array, size: int, axis: int) -> Array:
    if not size:
        raise NeedsHost("it indexes an empty axis")
    index = index.astype(np.int64)
    xp.require((index >= -size) & (index < size), _out_of_bounds("{}", size, axis).format, index)
    return xp.where(index < 0, index + size, index)


def _corner(xp: Namespace, spans: Sequence[Span]) -> list[Array]:
    return [xp.asarray(span.lowest, np.int64) for span in spans]


def _steps(spans: Sequence[Span]) -> tuple[slice, ...]:
    return tuple(slice(None, None, span.step) for span in spans)


def _block(xp: Namespace, x: Array, spans: Sequence[Span]) -> Array:
    return xp.lax.dynamic_slice(x, _corner(xp, spans), [span.extent for span in spans])


def read_window(xp: Namespace, x: Array, spans: Sequence[Span]) -> Array:
    """For compiled kernels: the elements in the spans, at the rank of `x`."""
    return _block(xp, x, spans)[_steps(spans)]


def write_window(xp: Namespace, x: Array, spans: Sequence[Span], value: Array) -> Array:
    """For compiled kernels: `x` with the elements in the spans replaced."""
    value = value.reshape([span.length for span in spans])
    if any(span.step != 1 for span in spans):
        value = _block(xp, x, spans).at[_steps(spans)].set(value)
    return xp.lax.dynamic_update_slice(x, value, _corner(xp, spans))
