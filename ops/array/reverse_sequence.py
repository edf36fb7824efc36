"""Ops on batches of sequences that are padded to one length."""

from __future__ import annotations

from typing import Any

from ...graph import dtypes
from ...graph.dtypes import INDICES, MOVABLE, DType
from ...graph.errors import ShapeError
from ...graph.shapes import merge_dims
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Op,
    Shape,
    register_op,
)
from ..core.batching import Batch, joined, moved


@register_op(
    inputs={"input": "T", "seq_lengths": "Tlen"}, outputs={"output": "T"}, T=MOVABLE, Tlen=INDICES
)
class ReverseSequence(Op):
    """Reverses the first `seq_lengths[i]` elements of sequence `i`, and leaves the rest."""

    seq_dim: int
    batch_dim: int = 0
    Tlen: DType = dtypes.int64

    checked = ("seq_lengths",)

    def shape(self, x: Shape, lengths: Shape) -> Shape:
        axes = self.batch_dim, self.seq_dim
        if min(axes) < 0 or self.batch_dim == self.seq_dim:
            raise ShapeError(f"the batch and sequence axes must differ and not be negative: {axes}")
        batch = x.with_rank_at_least(max(axes) + 1)[self.batch_dim]
        merge_dims(batch, lengths.with_rank(1)[0], "the numbers of sequences and lengths")
        return x

    def check(self, xp: Namespace, x: Array, lengths: Array) -> None:
        xp.require_in_range(lengths, x.shape[self.seq_dim] + 1, "seq_lengths")

    def kernel(self, xp: Namespace, x: Array, lengths: Array) -> Array:
        if not x.size:
            return x
        axes = self.batch_dim, self.seq_dim
        places, lengths = xp.arange(x.shape[self.seq_dim]), lengths[:, None]
        sources = xp.where(places < lengths, lengths - 1 - places, places)
        taken = xp.moveaxis(x, axes, (0, 1))[xp.arange(len(lengths))[:, None], sources]
        return xp.moveaxis(taken, (0, 1), axes)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.ReverseSequence(upstream, node.inputs[1], **self.attrs)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        x, lengths = moved(emit, node.stacked(0), self.batch_dim + 1, 1), node.stacked(1)
        axes = {"batch_dim": 0, "seq_dim": self.seq_dim + (self.seq_dim < self.batch_dim)}
        result = node.again(joined(emit, x), joined(emit, lengths), **axes)
        return moved(emit, emit.Reshape(result, emit.Shape(x)), 1, self.batch_dim + 1)
