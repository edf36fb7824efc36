"""Ops that pack a ragged tensor, or each of its rows, into a variant, and unpack it."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ...graph.dtypes import INDICES, MOVABLE, NUMERIC, DType, int64
from ...graph.errors import InvalidArgumentError, ShapeError
from ..core.base import (
    SCALAR,
    UNKNOWN,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Shape,
    TensorType,
    register_op,
)
from ..core.shape_rules import require_rank
from ..core.sparse_components import VECTOR, OnComponents, check_size, lengths_of, splits_of
from ..lists.variants import EncodedRagged, boxed, of_elements
from .basic import levels_of


def _decoded(variant: Any, dtype: DType) -> list[EncodedRagged]:
    elements: list[Any] = boxed(variant).ravel().tolist()
    for element in elements:
        if not isinstance(element, EncodedRagged):
            raise InvalidArgumentError("the variant does not hold a ragged tensor")
        if element.values is not None and element.values.dtype != dtype.numpy:
            raise InvalidArgumentError(f"the variant's values are not of dtype {dtype.name}")
    return elements


def _row(splits: list[Array], values: Array, start: int, limit: int) -> EncodedRagged:
    own = []
    for level in splits:
        own.append(level[start : limit + 1] - level[start])
        start, limit = level[start], level[limit]
    return EncodedRagged(values[start:limit], tuple(own))


@register_op(
    inputs={"rt_nested_splits": "RAGGED_RANK * Tsplits or none", "rt_dense_values": "Tvalues"},
    outputs={"encoded_ragged": "variant"},
    Tvalues=MOVABLE,
    Tsplits=INDICES,
)
class RaggedTensorToVariant(OnComponents):
    """A scalar that holds the ragged tensor, or a vector that holds each of its rows."""

    Tsplits: DType = int64
    batched_input: bool

    def shape(self, splits: list[Shape], values: Shape) -> Shape:
        require_rank(1, *splits)
        if splits or self.batched_input:
            values.with_rank_at_least(1)
        if not self.batched_input:
            return SCALAR
        if not splits:
            return Shape([values[0]])
        count = splits[0][0]
        return Shape([count - 1 if count else None])

    def kernel(self, xp: Namespace, splits: list[Array], values: Array) -> Any:
        if splits:
            levels_of(splits, values)
        if not self.batched_input:
            return EncodedRagged(values, tuple(splits))
        if splits:
            bounds = itertools.pairwise(splits[0].tolist())
            rows = [_row(splits[1:], values, start, limit) for start, limit in bounds]
        else:
            rows = [EncodedRagged(values[index, ...]) for index in range(len(values))]
        return of_elements(rows, (len(rows),))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        *splits, values = node.inputs
        if not (values.dtype.is_floating or values.dtype.is_complex):
            return []
        bounds = splits[0] if splits and self.batched_input else 0
        for inner in splits[1:] if self.batched_input else ():
            bounds = emit.GatherV2(inner, bounds, 0)
        attrs = {"Tvalues": values.dtype, "Tsplits": self.Tsplits}
        found = emit.RaggedTensorToVariantGradient(upstream, bounds, emit.Shape(values), **attrs)
        return [*[None] * len(splits), found]


@register_op(
    inputs={"encoded_ragged": "variant"},
    outputs={
        "output_nested_splits": "output_ragged_rank * Tsplits or none",
        "output_dense_values": "Tvalues",
    },
    Tvalues=MOVABLE,
    Tsplits=INDICES,
)
class RaggedTensorFromVariant(OnComponents):
    """The stack of the ragged tensors in a variant. An `input_ragged_rank` of -1 is inferred."""

    input_ragged_rank: int
    output_ragged_rank: int
    Tvalues: DType
    Tsplits: DType = int64

    def depth_within(self, rank: int) -> int:
        """The ragged rank of each element of a variant of this rank."""
        depth, wanted = self.input_ragged_rank, self.output_ragged_rank
        if (depth, wanted, rank) == (-1, 0, 1):  # Dense rows stack into a dense tensor.
            return 0
        if wanted < rank or depth not in (-1, wanted - rank):
            raise ShapeError(
                f"output_ragged_rank {wanted} must be input_ragged_rank plus the variant's rank, "
                f"{rank}"
            )
        return wanted - rank

    def shape(self, variant: Shape) -> list[Shape]:
        splits = [VECTOR] * self.output_ragged_rank
        if variant.rank is not None:
            self.depth_within(variant.rank)
        if splits and variant.rank and (nrows := variant[0]) is not None:
            splits[0] = Shape([nrows + 1])
        return [*splits, UNKNOWN]

    def kernel(self, xp: Namespace, variant: Any) -> list[Array]:
        dims, elements = variant.shape, _decoded(variant, self.Tvalues)
        depth = self.depth_within(len(dims))
        values: list[Any] = [element.values for element in elements]
        if any(x.values is None or len(x.splits) != depth for x in elements):
            raise InvalidArgumentError(f"each element must be set, and have ragged_rank {depth}")
        if not dims:
            return [*elements[0].splits, values[0]]
        if not self.output_ragged_rank:
            values = [x[None] for x in values]
        if len(inner := {x.shape[1:] if x.ndim else None for x in values}) > 1 or None in inner:
            raise ShapeError("the elements' values must have rows, and all of one shape")
        joined = np.concatenate(values) if values else np.empty(0, self.Tvalues.numpy)
        if not self.output_ragged_rank:
            return [joined]
        uniform = [np.arange(math.prod(dims[:i]) + 1) * dims[i] for i in range(1, len(dims))]
        levels: list[Any] = [
            [len(x.splits[0]) - 1 for x in elements] if depth else list(map(len, values))
        ]
        for level in range(depth):
            levels.append(np.concatenate([[], *(np.diff(x.splits[level]) for x in elements)]))
        return [*uniform, *map(splits_of, levels), joined]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        (variant,), splits = node.inputs, node.outputs[:-1]
        rank = min(len(splits), 1) if variant.shape.rank is None else variant.shape.rank
        attrs = {"batched_input": rank > 0, "Tsplits": self.Tsplits}
        rows = emit.RaggedTensorToVariant(splits[max(rank - 1, 0) :], upstream[-1], **attrs)
        return [emit.Reshape(rows, emit.Shape(variant)) if rank > 1 else rows]


@register_op(
    inputs={
        "encoded_ragged_grad": "variant",
        "row_splits": "Tsplits",
        "dense_values_shape": "int32",
    },
    outputs={"dense_values_grad": "Tvalues"},
    Tvalues=NUMERIC,
    Tsplits=INDICES,
)
class RaggedTensorToVariantGradient(OnComponents):
    """The values in a variant, end to end. `row_splits` tells how many an unset element has."""

    Tvalues: DType
    Tsplits: DType = int64

    hinted = ("dense_values_shape",)

    def shape(self, variant: Shape, splits: Shape, dims: TensorType) -> Shape:
        splits.with_rank_at_most(1)
        return dims.as_shape()

    def kernel(self, xp: Namespace, variant: Any, splits: Array, dims: Array) -> Array:
        check_size(sizes := dims.tolist(), self.Tvalues.size)
        parts: list[Any] = [element.values for element in _decoded(variant, self.Tvalues)]
        if any(part is None for part in parts):
            counts = np.full(len(parts), math.prod(sizes) // len(parts))
            if splits.shape == (len(parts) + 1,) and sizes:
                counts = lengths_of(splits, sizes[0]) * math.prod(sizes[1:])
            zeros = (np.zeros(count, self.Tvalues.numpy) for count in counts)
            parts = [z if part is None else part for part, z in zip(parts, zeros, strict=True)]
        flat = np.concatenate([np.empty(0, self.Tvalues.numpy), *(x.ravel() for x in parts)])
        if flat.size != math.prod(sizes):
            raise ShapeError(f"the variant has {flat.size} values, which cannot have shape {sizes}")
        return flat.reshape(sizes)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        variant, splits, _ = node.inputs
        is_batched = bool(splits.shape.rank if variant.shape.rank is None else variant.shape.rank)
        rows = [splits] if is_batched and splits.shape.rank else []
        attrs = {"batched_input": is_batched, "Tsplits": self.Tsplits}
        return [emit.RaggedTensorToVariant(rows, upstream, **attrs)]
