"""The Levenshtein distance between the sequences of two sparse tensors."""

from __future__ import annotations

import numpy as np

from ...graph.dtypes import MOVABLE
from ...graph.shapes import merge_dims
from ..core.base import Array, Namespace, NoGradient, Shape, TensorType, register_op
from ..core.sparse_components import (
    OnComponents,
    check_indices,
    filled,
    rows_and_columns,
    sparse_sizes,
    splits_of,
)
from .matching import numbered


def _levenshtein(a: Array, a_lengths: Array, b: Array, b_lengths: Array) -> Array:
    """The distance of each pair, where those with the longest sequences in `a` come first.

    The usual table is filled a row at a time, for all pairs at once. The pairs' current rows lie
    end to end in `costs`, so those that are not finished are a prefix of it.
    """
    a_starts, row_starts = splits_of(a_lengths), splits_of(b_lengths + 1)
    pairs, columns = rows_and_columns(b_lengths + 1)
    symbols = np.zeros(len(pairs), b.dtype)
    symbols[columns > 0] = b
    # A running minimum of `costs - ramp` finds the insertions. The step keeps the pairs apart.
    ramp = columns + pairs * (a_lengths.max(initial=0) + b_lengths.max(initial=0) + 2)
    costs = columns.copy()
    unfinished = np.searchsorted(-a_lengths, -np.arange(a_lengths.max(initial=0)))
    for step, end in enumerate(row_starts[unfinished].tolist()):
        above = costs[:end]
        replaced = np.roll(above, 1) + (a[a_starts[pairs[:end]] + step] != symbols[:end])
        best = np.where(columns[:end] > 0, np.minimum(above + 1, replaced), above + 1)
        costs[:end] = np.minimum.accumulate(best - ramp[:end]) + ramp[:end]
    return costs[row_starts[1:] - 1]


@register_op(
    inputs={
        f"{operand}_{part}": kind
        for operand in ("hypothesis", "truth")
        for part, kind in (("indices", "int64"), ("values", "T"), ("shape", "int64"))
    },
    outputs={"output": "float32"},
    T=MOVABLE,
)
class EditDistance(OnComponents, NoGradient):
    """The edits between sequences along the last axis, by default over the truth's length."""

    normalize: bool = True

    hinted = ("hypothesis_shape", "truth_shape")
    checked = ("hypothesis_indices", "truth_indices")

    def shape(
        self,
        a_indices: Shape,
        a: Shape,
        a_dims: TensorType,
        b_indices: Shape,
        b: Shape,
        b_dims: TensorType,
    ) -> Shape:
        _, a_rank = sparse_sizes(a_indices, a, a_dims.shape)
        _, b_rank = sparse_sizes(b_indices, b, b_dims.shape)
        shape = Shape.unknown(merge_dims(a_rank, b_rank, "the ranks")).with_rank_at_least(2)
        if a_dims.value is not None and b_dims.value is not None:
            shape = Shape(np.maximum(a_dims.value, b_dims.value).tolist())
        return shape[:-1]

    def kernel(self, xp: Namespace, *parts: Array) -> Array:
        a_indices, a, a_dims, b_indices, b, b_dims = parts
        dims = np.maximum(a_dims, b_dims)[:-1]
        result = filled(dims.tolist(), np.zeros((), np.float32))
        places, (a_pairs, b_pairs) = numbered(a_indices[:, :-1], b_indices[:, :-1])
        check_indices(places, dims)
        a_lengths, b_lengths = (np.bincount(x, minlength=len(places)) for x in (a_pairs, b_pairs))
        order = np.argsort(-a_lengths)
        ranks = np.argsort(order)
        a = a[np.lexsort([a_indices[:, -1], ranks[a_pairs]])]
        b = b[np.lexsort([b_indices[:, -1], ranks[b_pairs]])]
        distances = _levenshtein(a, a_lengths[order], b, b_lengths[order])[ranks]
        result[tuple(places.T)] = distances / b_lengths if self.normalize else distances
        return result
