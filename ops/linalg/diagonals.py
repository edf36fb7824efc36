"""Diagonals and bands of matrices."""

from __future__ import annotations

import math
from typing import Any, Literal

from ...graph import dtypes
from ...graph.dtypes import INDICES, NUMERIC, PLAIN, DType
from ...graph.errors import ShapeError
from ...graph.shapes import Dim, merge_dims
from ..core.base import (
    UNKNOWN,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Op,
    Shape,
    TensorType,
    register_op,
)
from ..core.batching import Batch, joined, leading, sizes_of


@register_op(inputs={"diagonal": "T"}, outputs={"output": "T"}, T=NUMERIC)
class Diag(Op):
    """A tensor of twice the rank, in which [*i, *i] is diagonal[*i] and all else is zero."""

    def shape(self, diagonal: Shape) -> Shape:
        return diagonal.with_rank_at_least(1) + diagonal

    def kernel(self, xp: Namespace, diagonal: Array) -> Array:
        return xp.diag(diagonal.ravel()).reshape(diagonal.shape * 2)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.DiagPart(upstream)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        sizes = sizes_of(emit, node.inputs[0])[1:]
        matrices = from_diagonal(emit, joined(emit, node.inputs[0], 1, len(sizes) + 1))
        return emit.Reshape(matrices, [node.count, *sizes, *sizes])


@register_op(inputs={"input": "T"}, outputs={"diagonal": "T"}, T=NUMERIC)
class DiagPart(Op):
    """The elements [*i, *i] of a tensor of even rank."""

    def shape(self, x: Shape) -> Shape:
        if x.rank is None:
            return UNKNOWN
        if x.rank == 0 or x.rank % 2:
            raise ShapeError(f"the rank must be even and positive, but the shape is {x}")
        return x[: x.rank // 2].merge_with(x[x.rank // 2 :])

    def kernel(self, xp: Namespace, x: Array) -> Array:
        half = x.shape[: x.ndim // 2]
        return xp.diagonal(x.reshape(math.prod(half), math.prod(half))).reshape(half)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.Diag(upstream)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        half = node.rank(0) // 2
        matrices = joined(emit, joined(emit, node.inputs[0], 1, half + 1), 2, half + 2)
        return emit.Reshape(diagonal_of(emit, matrices), sizes_of(emit, node.inputs[0])[: half + 1])


@register_op(
    inputs={"input": "T", "num_lower": "Tindex", "num_upper": "Tindex"},
    outputs={"band": "T"},
    T=PLAIN,
    Tindex=INDICES,
)
class MatrixBandPart(Op):
    """Keeps so many diagonals below and above the main one, or all for a negative number."""

    Tindex: DType = dtypes.int64

    checked = ("num_lower", "num_upper")
    batch = leading(0)

    def shape(self, x: Shape, num_lower: Shape, num_upper: Shape) -> Shape:
        num_lower.with_rank(0)
        num_upper.with_rank(0)
        return x.with_rank_at_least(2)

    def check(self, xp: Namespace, x: Array, num_lower: Array, num_upper: Array) -> None:
        rows, cols = x.shape[-2:]

        def describe(lower: int, upper: int) -> str:
            return f"num_lower {lower} and num_upper {upper} must be at most {rows} and {cols}"

        xp.require((num_lower <= rows) & (num_upper <= cols), describe, num_lower, num_upper)

    def kernel(self, xp: Namespace, x: Array, num_lower: Array, num_upper: Array) -> Array:
        offset = xp.arange(x.shape[-1]) - xp.arange(x.shape[-2])[:, None]
        not_below = (num_lower < 0) | (-offset <= num_lower)
        not_above = (num_upper < 0) | (offset <= num_upper)
        return xp.where(not_below & not_above, x, xp.zeros((), x.dtype))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.MatrixBandPart(upstream, *node.inputs[1:])]


def _band(k: TensorType) -> tuple[int, int] | None:
    """The lowest and highest diagonal that `k` names, if it is known."""
    if k.shape.with_rank_at_most(1).num_elements() not in (None, 1, 2):
        raise ShapeError(f"k must hold one or two numbers, but has shape {k.shape}")
    if k.value is None:
        return None
    low, high = _ends(k.value)
    if low > high:
        raise ShapeError(f"the lower diagonal {low} is above the upper diagonal {high}")
    return low, high


def _ends(k: Array) -> tuple[int, int]:
    return int(k.flat[0]), int(k.flat[-1])


def _packed_shape(matrices: Shape, k: TensorType) -> Shape:
    """The shape of a band of these matrices: a row for each diagonal, if there are several."""
    matrices.with_rank_at_least(2)
    if (band := _band(k)) is None:
        return UNKNOWN
    (low, high), rows, cols = band, matrices[-2], matrices[-1]
    length = None
    if rows is not None and cols is not None:
        if any(offset and not -rows < offset < cols for offset in band):
            raise ShapeError(f"k = {band} is out of bounds for a matrix of shape {(rows, cols)}")
        length = min(rows + min(high, 0), cols - max(low, 0))
    return matrices[:-2].concatenate([length] if low == high else [high - low + 1, length])


class _Banded(Op):
    """Moves elements between matrices and their diagonals `k`, packed as rows, highest first."""

    # The end that short diagonals are pushed to: first those above the main one, then those below.
    align: Literal["LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"] = "RIGHT_LEFT"

    batch = leading(0)

    def padding_before(
        self, xp: Namespace, offset: Array, rows: int, cols: int, longest: int
    ) -> Array:
        above, below = (side == "RIGHT" for side in self.align.split("_"))
        length = xp.minimum(rows + xp.minimum(offset, 0), cols - xp.maximum(offset, 0))
        return xp.where(xp.where(offset > 0, above, below), longest - length, 0)

    def unpack(self, xp: Namespace, packed: Array, k: Array, background: Array) -> Array:
        """`background`, with its band replaced."""
        if not packed.size:
            return background
        (low, high), (rows, cols), longest = _ends(k), background.shape[-2:], packed.shape[-1]
        row, col = xp.arange(rows)[:, None], xp.arange(cols)
        offset = col - row
        if low == high == 0 and rows == cols:
            return xp.where(offset == 0, packed[..., None], background)
        in_band = (low <= offset) & (offset <= high)
        along = xp.minimum(row, col) + self.padding_before(xp, offset, rows, cols, longest)
        flat = packed.reshape(*background.shape[:-2], -1)
        source = xp.where(in_band, (high - offset) * longest + along, 0)
        return xp.where(in_band, flat[..., source], background)

    def band_of(self, emit: Builder, matrices: GradValue, k: GradValue) -> GradValue:
        return emit.MatrixDiagPartV3(matrices, k, 0, align=self.align)


@register_op(
    inputs={
        "diagonal": "T",
        "k": "int32",
        "num_rows": "int32",
        "num_cols": "int32",
        "padding_value": "T",
    },
    outputs={"output": "T"},
    T=PLAIN,
)
class MatrixDiagV3(_Banded):
    """Matrices with these diagonals. A size of -1 is the smallest that holds them."""

    static = ("k", "num_rows", "num_cols")

    def shape(
        self, diagonal: Shape, k: TensorType, rows: TensorType, cols: TensorType, padding: Shape
    ) -> Shape:
        padding.with_rank(0)
        diagonal.with_rank_at_least(1)
        if (band := _band(k)) is None:
            return UNKNOWN
        if count := band[1] - band[0]:
            merge_dims(diagonal.with_rank_at_least(2)[-2], count + 1, "the numbers of diagonals")
        sizes = _matrix_sizes(band, diagonal[-1], rows.scalar(), cols.scalar())
        return diagonal[: -2 if count else -1].concatenate(sizes)

    def kernel(
        self, xp: Namespace, diagonal: Array, k: Array, rows: Array, cols: Array, padding: Array
    ) -> Array:
        low, high = band = _ends(k)
        sizes = _matrix_sizes(band, diagonal.shape[-1], int(rows), int(cols))
        batch = diagonal.shape[: -1 if low == high else -2]
        return self.unpack(xp, diagonal, k, xp.broadcast_to(padding, (*batch, *sizes)))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.band_of(emit, upstream, node.inputs[1])]


def _matrix_sizes(band: tuple[int, int], longest: Dim, rows: Dim, cols: Dim) -> tuple[Dim, Dim]:
    if longest is None or rows is None or cols is None:
        return (None if rows == -1 else rows), (None if cols == -1 else cols)
    least_rows, least_cols = longest - min(band[1], 0), longest + max(band[0], 0)
    if rows == cols == -1:
        rows = cols = max(least_rows, least_cols)
    rows, cols = (least_rows if rows == -1 else rows), (least_cols if cols == -1 else cols)
    if min(rows - least_rows, cols - least_cols) != 0:
        raise ShapeError(
            f"the diagonals {band} of a {rows} by {cols} matrix do not have length {longest}"
        )
    return rows, cols


@register_op(
    inputs={"input": "T", "k": "int32", "padding_value": "T"}, outputs={"diagonal": "T"}, T=PLAIN
)
class MatrixDiagPartV3(_Banded):
    """The diagonals `k` of each matrix."""

    static = ("k",)

    def shape(self, x: Shape, k: TensorType, padding: Shape) -> Shape:
        padding.with_rank(0)
        return _packed_shape(x, k)

    def kernel(self, xp: Namespace, x: Array, k: Array, padding: Array) -> Array:
        (low, high), (rows, cols) = _ends(k), x.shape[-2:]
        if low == high:
            return xp.diagonal(x, low, -2, -1)
        longest = min(rows + min(high, 0), cols - max(low, 0))
        offset = xp.arange(high, low - 1, -1)[:, None]
        along = xp.arange(longest) - self.padding_before(xp, offset, rows, cols, longest)
        row, col = along - xp.minimum(offset, 0), along + xp.maximum(offset, 0)
        inside = (along >= 0) & (row < rows) & (col < cols)
        return xp.where(inside, x[..., row * inside, col * inside], padding)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x, k, _ = node.inputs
        return [emit.MatrixSetDiagV3(emit.ZerosLike(x), upstream, k, align=self.align)]


@register_op(inputs={"input": "T", "diagonal": "T", "k": "int32"}, outputs={"output": "T"}, T=PLAIN)
class MatrixSetDiagV3(_Banded):
    """The matrices, with their diagonals `k` replaced."""

    static = ("k",)
    batch = leading(0, 1)

    def shape(self, x: Shape, diagonal: Shape, k: TensorType) -> Shape:
        _packed_shape(x, k).assert_is_compatible_with(diagonal.with_rank_at_least(1))
        return x

    def kernel(self, xp: Namespace, x: Array, diagonal: Array, k: Array) -> Array:
        return self.unpack(xp, diagonal, k, x)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        _, diagonal, k = node.inputs
        outside = emit.MatrixSetDiagV3(upstream, emit.ZerosLike(diagonal), k, align=self.align)
        return [outside, self.band_of(emit, upstream, k)]


def diagonal_of(emit: Builder, matrices: GradValue) -> GradValue:
    return emit.MatrixDiagPartV3(matrices, 0, 0)


def from_diagonal(emit: Builder, vectors: GradValue) -> GradValue:
    return emit.MatrixDiagV3(vectors, 0, -1, -1, 0)
