"""Ops that give each empty row of a sparse or ragged tensor one entry."""

from __future__ import annotations

import numpy as np

from ...graph.dtypes import MOVABLE, NUMERIC
from ...graph.errors import ShapeError
from ..core.base import (
    SCALAR,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Shape,
    TensorType,
    register_op,
    zeros_if_none,
)
from ..core.sparse_components import (
    VECTOR,
    OnComponents,
    check_size,
    filled,
    sparse_sizes,
)

_FILLED = {"output_values": "T", "empty_row_indicator": "bool", "reverse_index_map": "int64"}


class _FillingRows(OnComponents):
    def fill(
        self, xp: Namespace, indices: Array, values: Array, count: int, default: Array
    ) -> list[Array]:
        check_size([count, indices.shape[1]])
        rows = indices[:, 0]
        xp.require_in_range(rows, count, "rows")
        is_empty = np.ones(count, bool)
        is_empty[rows] = False
        if not (is_empty.any() or (rows[1:] < rows[:-1]).any()):
            return [indices, values, is_empty, np.arange(len(rows))]
        added = np.zeros((is_empty.sum(), indices.shape[1]), np.int64)
        added[:, 0] = is_empty.nonzero()[0]
        indices = np.concatenate([indices, added])
        values = np.concatenate([values, filled([len(added)], default)])
        order = indices[:, 0].argsort(kind="stable")
        return [indices[order], values[order], is_empty, order.argsort()[: len(rows)]]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        of_output = zeros_if_none(emit, upstream[1], node.outputs[1])
        of_values, of_default = emit.SparseFillEmptyRowsGrad(node.outputs[3], of_output)
        return [None, of_values, None, of_default]


@register_op(
    inputs={"indices": "int64", "values": "T", "dense_shape": "int64", "default_value": "T"},
    outputs={"output_indices": "int64", **_FILLED},
    T=MOVABLE,
)
class SparseFillEmptyRows(_FillingRows):
    """Gives each empty row one entry. Also says which rows, and where the old entries went."""

    hinted = ("dense_shape",)

    def shape(self, indices: Shape, values: Shape, dims: TensorType, default: Shape) -> list[Shape]:
        default.with_rank(0)
        count, rank = sparse_sizes(indices, values, dims.shape)
        if rank == 0:
            raise ShapeError("a sparse tensor of rank 0 has no rows")
        return [Shape([None, rank]), VECTOR, Shape([dims.as_shape()[0]]), Shape([count])]

    def kernel(
        self, xp: Namespace, indices: Array, values: Array, dims: Array, default: Array
    ) -> list[Array]:
        return self.fill(xp, indices, values, int(dims[0]), default)


@register_op(
    inputs={"value_rowids": "int64", "values": "T", "nrows": "int64", "default_value": "T"},
    outputs={"output_value_rowids": "int64", **_FILLED},
    T=MOVABLE,
)
class RaggedFillEmptyRows(_FillingRows):
    """SparseFillEmptyRows, for values that each have a row number in place of an index."""

    def shape(self, rows: Shape, values: Shape, count: Shape, default: Shape) -> list[Shape]:
        count.merge_with(default).with_rank(0)
        return [VECTOR, VECTOR, VECTOR, rows.merge_with(values).with_rank(1)]

    def kernel(
        self, xp: Namespace, rows: Array, values: Array, count: Array, default: Array
    ) -> list[Array]:
        indices, *rest = self.fill(xp, rows[:, None], values, count.item(), default)
        return [indices[:, 0], *rest]


@register_op(
    inputs={"reverse_index_map": "int64", "grad_values": "T"},
    outputs={"d_values": "T", "d_default_value": "T"},
    T=NUMERIC,
)
class SparseFillEmptyRowsGrad(OnComponents):
    """The gradients of SparseFillEmptyRows for the values and for the default."""

    def shape(self, places: Shape, upstream: Shape) -> list[Shape]:
        upstream.with_rank(1)
        return [places.with_rank(1), SCALAR]

    def kernel(self, xp: Namespace, places: Array, upstream: Array) -> list[Array]:
        xp.require_in_range(places, len(upstream), "reverse_index_map")
        return [upstream[places], np.delete(upstream, places).sum()]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        places, filled = node.inputs
        values, default = (
            zeros_if_none(emit, *x) for x in zip(upstream, node.outputs, strict=True)
        )
        defaults = emit.Fill(emit.Shape(filled), default)
        return [None, emit.TensorScatterUpdate(defaults, emit.ExpandDims(places, 1), values)]
