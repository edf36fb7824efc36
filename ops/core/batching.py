"""What batching rules share. A rule computes an op for many rows at once.

A value that differs by row is *stacked*: it has the rows along one more axis, in front. Any other
is *shared*. A stacked list is one list whose elements are stacked.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...graph.op import NoBatchingRule
from .base import Builder, GradValue, Op, Shape, TensorType

# A number if it is known while tracing, and otherwise an int32 scalar.
Size = Any


@dataclass(frozen=True)
class Shared:
    """Marks a rule's result as the same for every row. All others are stacked."""

    value: GradValue


@dataclass(frozen=True)
class Batch:
    """One use of an op on many rows, as its batching rule sees it. No `static` input is stacked."""

    inputs: Sequence[GradValue]
    # Which of the inputs are stacked.
    varies: Sequence[bool]
    count: Size
    # What was known of one row's inputs and results when it was traced.
    types: Sequence[TensorType]
    results: Sequence[Shape]
    # Applies the op to other flat inputs. Keywords replace attrs.
    again: Callable[..., Any]
    # Makes a shared value a stacked one.
    repeat: Callable[[GradValue], GradValue]

    def stacked(self, position: int) -> GradValue:
        x = self.inputs[position]
        return x if self.varies[position] else self.repeat(x)

    def row_shape(self, position: int) -> Shape:
        shape: Shape = self.inputs[position].shape
        return shape[self.varies[position] :]

    def rank(self, position: int) -> int:
        """That of one row of an input."""
        return known_rank(self.inputs[position]) - self.varies[position]

    def require_shared(self, *positions: int) -> None:
        if any(self.varies[position] for position in positions):
            raise NoBatchingRule("one of its inputs differs by row, which its rule does not cover")

    def stacking(self, positions: Sequence[int]) -> list[GradValue]:
        """The inputs, with those at these positions stacked. The others must be shared."""
        self.require_shared(*set(range(len(self.inputs))).difference(positions))
        return [self.stacked(i) if i in positions else x for i, x in enumerate(self.inputs)]


# A function that a class can take for its `batch` method.
Rule = Callable[..., Any]


def known_rank(x: GradValue) -> int:
    if x.shape.rank is None:
        raise NoBatchingRule("the rank of an input is unknown")
    return int(x.shape.rank)


def known(x: GradValue) -> Any:
    """The Python value of an input that the rule cannot do without."""
    if x.type.value is None:
        raise NoBatchingRule("an axis or a size is not a constant")
    return x.type.value.tolist()


def as_size(scalar: GradValue) -> Size:
    return scalar if (number := scalar.type.scalar()) is None else number


def sizes_of(emit: Builder, x: GradValue) -> list[Size]:
    known_rank(x)
    sizes: GradValue = None if x.shape.is_fully_defined() else emit.Shape(x)
    return [sizes[axis] if n is None else n for axis, n in enumerate(x.shape)]


def total(sizes: Sequence[Size]) -> Size:
    """The product, by as few ops as it takes."""
    number = math.prod(size for size in sizes if isinstance(size, int))
    factors = [size for size in sizes if not isinstance(size, int)] + [number] * (number != 1)
    return functools.reduce(operator.mul, factors) if factors else 1


def length_of(vector: GradValue) -> int:
    """How many elements a vector of sizes has."""
    if len(vector.shape or ()) != 1 or vector.shape[0] is None:
        raise NoBatchingRule("the rank of its result is unknown")
    return int(vector.shape[0])


def shifted(emit: Builder, axes: GradValue) -> GradValue:
    """Axes of a row, as axes of the stacked tensor."""
    if isinstance(axes, int):
        return axes + (axes >= 0)
    if (array := axes.type.value) is not None:
        return np.asarray(array + (array >= 0))
    return axes + emit.Cast(axes >= 0, DstT=axes.dtype)


def prefixed(emit: Builder, first: Any, vector: GradValue) -> GradValue:
    """A vector with an element for each axis, with one more for that of the rows."""
    if isinstance(vector, np.ndarray):
        return np.append(vector.dtype.type(first), vector)
    if vector.type.value is not None and isinstance(first, int):
        return prefixed(emit, first, vector.type.value)
    vector = vector if vector.shape.rank == 1 else emit.Reshape(vector, [-1])
    return emit.ConcatV2([emit.Cast([first], DstT=vector.dtype), vector], 0)


def moved(emit: Builder, x: GradValue, source: int, target: int) -> GradValue:
    """The tensor with one axis in another place."""
    rank = known_rank(x)
    order = list(range(rank))
    order.insert(target % rank, order.pop(source))
    if order == sorted(order):
        return x
    longer = [axis for axis in order if x.shape[axis] != 1]
    if longer == sorted(longer):
        sizes = sizes_of(emit, x)
        return emit.Reshape(x, [sizes[axis] for axis in order])
    return emit.Transpose(x, order)


def joined(emit: Builder, x: GradValue, start: int = 0, stop: int = 2) -> GradValue:
    """The tensor with a run of axes made into one."""
    sizes = sizes_of(emit, x)
    return emit.Reshape(x, [*sizes[:start], total(sizes[start:stop]), *sizes[stop:]])


def divided(emit: Builder, x: GradValue, parts: Sequence[Size], axis: int = 0) -> GradValue:
    """The tensor with one axis made into several."""
    sizes = sizes_of(emit, x)
    return emit.Reshape(x, [*sizes[:axis], *parts, *sizes[axis + 1 :]])


def at_rank(emit: Builder, x: GradValue, rank: int) -> GradValue:
    """A stacked tensor whose rows have been given leading axes of size 1, up to this rank."""
    for _ in range(rank + 1 - known_rank(x)):
        x = emit.ExpandDims(x, 1)
    return x


def aligned(emit: Builder, inputs: Sequence[GradValue], varies: Sequence[bool]) -> list[GradValue]:
    """The inputs, in shapes that broadcast against each other as their rows do."""
    pairs = list(zip(inputs, varies, strict=True))
    if sum(is_stacked or x.shape.rank != 0 for x, is_stacked in pairs) == 1:
        return list(inputs)
    rank = max(known_rank(x) - is_stacked for x, is_stacked in pairs)
    return [at_rank(emit, x, rank) if is_stacked else x for x, is_stacked in pairs]


def in_one_shape(emit: Builder, node: Batch) -> list[GradValue]:
    """The inputs, all stacked and broadcast against each other."""
    inputs = aligned(emit, node.inputs, node.varies)
    sizes = emit.Shape(inputs[0])
    for x in inputs[1:]:
        sizes = emit.BroadcastArgs(sizes, emit.Shape(x))
    return [emit.BroadcastTo(x, sizes) for x in inputs]


def broadcasting(op: Op, emit: Builder, node: Batch) -> Any:
    """The rule of an op that broadcasts the leading axes of all its inputs."""
    return node.again(*aligned(emit, node.inputs, node.varies))


def scalars_broadcasting(op: Op, emit: Builder, node: Batch) -> Any:
    """The rule of an elementwise op whose inputs are scalars or have one shape."""
    return node.again(*in_one_shape(emit, node))


def leading(*positions: int) -> Rule:
    """The rule of an op that takes any leading axes on these inputs, or by default on all."""

    def rule(op: Op, emit: Builder, node: Batch) -> Any:
        return node.again(*node.stacking(positions or range(len(node.inputs))))

    return rule


def along_axes(op: Op, emit: Builder, node: Batch) -> Any:
    """The rule of an op whose first input is the data, and whose last names axes of it."""
    *inputs, axes = node.stacking([0])
    return node.again(*inputs, shifted(emit, axes))


def over_examples(*positions: int, sizes: int | None = None) -> Rule:
    """The rule of an op whose results, and these inputs, start with an axis of examples.

    The rows become more examples. `sizes` is the position of an input that states their number.
    """

    def rule(op: Op, emit: Builder, node: Batch) -> Any:
        inputs = node.stacking(positions or range(len(node.inputs)))
        if sizes is not None:
            stated = inputs[sizes]
            examples = stated[0] * emit.Cast(node.count, DstT=stated.dtype)
            inputs[sizes] = prefixed(emit, examples, stated[1:])
        return as_examples(op, emit, node, inputs, positions or range(len(inputs)))

    return rule


def as_examples(
    op: Op, emit: Builder, node: Batch, inputs: Sequence[GradValue], positions: Sequence[int]
) -> Any:
    """`over_examples`, for inputs that are stacked at these positions already."""
    first = sizes_of(emit, inputs[positions[0]])[:2]
    merged = [joined(emit, x) if i in positions else x for i, x in enumerate(inputs)]
    results = [divided(emit, y, first) for y in op.flatten(node.again(*merged))]
    return results[0] if op.returns_bare else results


def with_rows_at(emit: Builder, node: Batch, axis: int, result_axis: int) -> GradValue:
    """For an op that passes later axes of its first input through: the rows become one of them."""
    x, *others = node.stacking([0])
    return moved(emit, node.again(moved(emit, x, 0, axis), *others), result_axis, 0)


def row_numbers(emit: Builder, node: Batch, like: GradValue) -> GradValue:
    """0, 1, ... in the dtype of a stacked tensor, and in a shape that broadcasts against it."""
    numbers = emit.Cast(emit.Range(0, node.count, 1), DstT=like.dtype)
    return at_rank(emit, numbers, known_rank(like) - 1)
