"""Ops on the values and row splits of ragged tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ...graph.dtypes import (
    INDICES,
    MOVABLE,
    NUMERIC,
    DType,
    bfloat16,
    float32,
    float64,
    int32,
    int64,
)
from ...graph.errors import InvalidArgumentError, ShapeError
from ...graph.shapes import merge_dims
from ..core.base import (
    UNKNOWN,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    NoGradient,
    Shape,
    TensorType,
    register_op,
    unbroadcast,
)
from ..core.shape_rules import require_rank
from ..core.sparse_components import (
    VECTOR,
    OnComponents,
    check_size,
    filled,
    lengths_of,
    ragged_indices,
    rows_and_columns,
    sparse_shapes,
    splits_of,
)
from ..sparse.fill_empty_rows import SparseFillEmptyRowsGrad


def levels_of(nested_splits: Sequence[Array], values: Array) -> list[Array]:
    """The row lengths at each depth."""
    totals = [len(splits) - 1 for splits in nested_splits[1:]] + [len(values)]
    return list(map(lengths_of, nested_splits, totals))


@register_op(
    inputs={
        "shape": "Tshape",
        "values": "T",
        "default_value": "T",
        "row_partition_tensors": "num_row_partition_tensors * Tindex",
    },
    outputs={"result": "T"},
    T=MOVABLE,
    Tindex=INDICES,
    Tshape=INDICES,
)
class RaggedTensorToTensor(OnComponents):
    """Pads or cuts a ragged tensor to `shape`, where -1 stands for just enough."""

    row_partition_types: tuple[Literal["FIRST_DIM_SIZE", "VALUE_ROWIDS", "ROW_SPLITS"], ...]

    hinted = ("shape",)
    checked = ("row_partition_tensors",)

    @property
    def depth(self) -> int:
        """The number of ragged axes."""
        return len(self.row_partition_types) - self.row_partition_types.count("FIRST_DIM_SIZE")

    def shape(self, dims: TensorType, values: Shape, default: Shape, parts: list[Shape]) -> Shape:
        kinds = self.row_partition_types
        is_orderly = self.depth and kinds[0] != "VALUE_ROWIDS" and "FIRST_DIM_SIZE" not in kinds[1:]
        if len(kinds) != len(parts) or not is_orderly:
            raise ShapeError(f"{len(parts)} tensors cannot partition rows as {list(kinds)}")
        for kind, part in zip(kinds, parts, strict=True):
            part.with_rank(0 if kind == "FIRST_DIM_SIZE" else 1)
        inner = values.with_rank_at_least(1)[1:]
        if default.rank and inner.rank is not None:
            pairs = zip(default.with_rank_at_most(inner.rank)[::-1], inner[::-1], strict=False)
            for size, wanted in pairs:
                merge_dims(None if size == 1 else size, wanted, "the default's and values' sizes")
        natural = Shape.unknown(self.depth + 1) + inner
        sizes = dims.elements() if dims.shape.with_rank_at_most(1).rank else None
        stated = UNKNOWN if sizes is None else Shape(None if x == -1 else x for x in sizes)
        return natural.merge_with(stated)

    def kernel(
        self, xp: Namespace, dims: Array, values: Array, default: Array, parts: list[Array]
    ) -> Array:
        indices, bounds = ragged_indices(self.levels(parts, len(values)))
        if dims.ndim:
            outer = dims[: len(bounds)]
            bounds = np.where(outer < 0, bounds, outer).tolist()
            is_kept = (indices < bounds).all(1)
            indices, values = indices[is_kept], values[is_kept]
        dense = filled([*bounds, *values.shape[1:]], default)
        dense[tuple(indices.T)] = values
        return dense

    def levels(self, parts: list[Array], total: int) -> list[Array]:
        """The row lengths at each depth, however they are given."""
        levels, rows = [], 0
        for kind, part in zip(self.row_partition_types, parts, strict=True):
            if kind == "FIRST_DIM_SIZE":
                check_size([rows := part.item()])
                continue
            if kind == "VALUE_ROWIDS":
                if part.size and (np.diff(part, prepend=0, append=rows - 1) < 0).any():
                    raise InvalidArgumentError(f"row ids must be sorted and in [0, {rows})")
                part = part.searchsorted(np.arange(rows + 1))
            levels.append(part)
            rows = int(part[-1]) if part.size else 0
        return levels_of(levels, range(total))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        _, values, default, *parts = node.inputs
        count, outer = emit.Shape(values)[0], emit.Shape(upstream)[: self.depth + 1]
        # Padding the values' row numbers shows where each went. The default is number 0.
        origins = emit.RaggedTensorToTensor(
            outer,
            emit.Range(1, count + 1, 1),
            0,
            parts,
            row_partition_types=self.row_partition_types,
        )
        totals = emit.UnsortedSegmentSum(upstream, origins, count + 1)
        return [None, totals[1:], unbroadcast(emit, totals[0], default)]


@register_op(
    inputs={"rt_nested_splits": "RAGGED_RANK * Tsplits", "rt_dense_values": "T"},
    outputs={"sparse_indices": "int64", "sparse_values": "T", "sparse_dense_shape": "int64"},
    T=MOVABLE,
    Tsplits=INDICES,
)
class RaggedTensorToSparse(OnComponents):
    """The sparse tensor with the same values, in the smallest shape that holds them."""

    Tsplits: DType = int64

    def shape(self, splits: list[Shape], values: Shape) -> list[Shape]:
        require_rank(1, *splits)
        rank = values.with_rank_at_least(1).rank
        return sparse_shapes(values.num_elements(), rank and rank + len(splits))

    def kernel(self, xp: Namespace, splits: list[Array], values: Array) -> list[Array]:
        inner = values.shape[1:]
        uniform = [np.full(math.prod(values.shape[: i + 1]), size) for i, size in enumerate(inner)]
        indices, dims = ragged_indices(levels_of(splits, values) + uniform)
        return [indices, values.ravel(), [*dims[: len(splits) + 1], *inner]]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        *splits, values = node.inputs
        return [*[None] * len(splits), emit.Reshape(upstream[1], emit.Shape(values))]


@register_op(
    inputs={"starts": "T", "limits": "T", "deltas": "T"},
    outputs={"rt_nested_splits": "Tsplits", "rt_dense_values": "T"},
    T=(bfloat16, float32, float64, *INDICES),
    Tsplits=INDICES,
)
class RaggedRange(OnComponents, NoGradient):
    """A ragged matrix with a range in each row. A scalar serves every row."""

    T: DType = int32
    Tsplits: DType = int64

    def shape(self, *bounds: Shape) -> list[Shape]:
        rows = 1 if all(bound.rank == 0 for bound in bounds) else None
        for bound in bounds:
            if bound.with_rank_at_most(1).rank:
                rows = merge_dims(rows, bound[0], "the numbers of rows")
        return [Shape([None if rows is None else rows + 1]), VECTOR]

    def kernel(self, xp: Namespace, *bounds: Array) -> tuple[Array, Array]:
        starts, limits, deltas = np.broadcast_arrays(*map(np.atleast_1d, bounds))
        if not deltas.all():
            raise InvalidArgumentError("deltas must not be 0")
        if self.T.is_integer:
            lengths = np.maximum(-((starts.astype(object) - limits) // deltas), 0)
        else:
            lengths = np.fmax(np.ceil((limits - starts) / deltas).astype(np.float64), 0)
        check_size([int(min(lengths.sum(), int64.max))])
        lengths = lengths.astype(np.int64)
        rows, steps = rows_and_columns(lengths)
        return splits_of(lengths), starts[rows] + steps * deltas[rows]


@register_op(
    inputs={
        "params_nested_splits": "PARAMS_RAGGED_RANK * Tsplits",
        "params_dense_values": "Tvalues",
        "indices": "Tindices",
    },
    outputs={
        "output_nested_splits": "OUTPUT_RAGGED_RANK * Tsplits",
        "output_dense_values": "Tvalues",
    },
    Tvalues=MOVABLE,
    Tindices=INDICES,
    Tsplits=INDICES,
)
class RaggedGather(OnComponents):
    """The rows of a ragged tensor at the indices."""

    Tsplits: DType = int64
    OUTPUT_RAGGED_RANK: int

    def shape(self, splits: list[Shape], values: Shape, indices: Shape) -> list[Shape]:
        require_rank(1, *splits)
        if (rank := self.OUTPUT_RAGGED_RANK - len(splits) + 1) < 0:
            raise ShapeError(f"OUTPUT_RAGGED_RANK must be at least {len(splits) - 1}")
        indices.with_rank(rank)
        return [*[VECTOR] * self.OUTPUT_RAGGED_RANK, VECTOR + values.with_rank_at_least(1)[1:]]

    def kernel(self, xp: Namespace, splits: list[Array], values: Array, indices: Array) -> Any:
        levels, dims = levels_of(splits, values), indices.shape
        xp.require_in_range(indices, len(levels[0]))
        found = [np.arange(math.prod(dims[:i]) + 1) * dims[i] for i in range(1, len(dims))]
        picks = indices.ravel()
        for starts, lengths in zip(splits, levels, strict=True):
            found.append(splits_of(lengths[picks]))
            rows, columns = rows_and_columns(lengths[picks])
            picks = starts[picks[rows]] + columns
        # A scalar index leaves no outer rows to split.
        return [*(found if dims else found[1:]), values[picks]]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        *splits, values, indices = node.inputs
        count = emit.Shape(values)[0]
        _, origins = emit.RaggedGather(
            splits, emit.Range(0, count, 1), indices, OUTPUT_RAGGED_RANK=self.OUTPUT_RAGGED_RANK
        )
        return [*[None] * len(splits), emit.UnsortedSegmentSum(upstream[-1], origins, count)]


@register_op(
    inputs={"reverse_index_map": "int64", "grad_values": "T"},
    outputs={"d_values": "T", "d_default_value": "T"},
    T=NUMERIC,
)
class RaggedFillEmptyRowsGrad(SparseFillEmptyRowsGrad):
    """The gradients of RaggedFillEmptyRows for the values and for the default."""
