"""The closest sequence that never rises."""

from __future__ import annotations

import math

import numpy as np

from ...graph.dtypes import FLOATS, REALS, DType, float32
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
    shape_of,
)


def _pool_adjacent_violators(row: list[float]) -> tuple[list[float], list[int]]:
    """The mean and size of each pool. Equal neighbours stay apart, where SciPy would pool them."""
    totals: list[float] = []
    sizes: list[int] = []
    for total in row:
        size = 1
        while totals and total / size > totals[-1] / sizes[-1]:
            total, size = total + totals.pop(), size + sizes.pop()
        totals.append(total)
        sizes.append(size)
    return [total / size for total, size in zip(totals, sizes, strict=True)], sizes


@register_op(
    inputs={"input": "T"},
    outputs={"output": "output_dtype", "segments": "int32"},
    T=REALS,
    output_dtype=FLOATS,
)
class IsotonicRegression(Op):
    """The least-squares fit that never rises along the last axis, and each element's pool."""

    output_dtype: DType = float32

    host_only = "it merges pools until none is out of order"

    def shape(self, x: Shape) -> list[Shape]:
        return [x.with_rank_at_least(1)] * 2

    def kernel(self, xp: Namespace, x: Array) -> list[Array]:
        rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1]).astype(np.float64)
        fit, segments = np.empty_like(rows), np.empty(rows.shape, np.int32)
        for place, row in enumerate(rows):
            means, sizes = _pool_adjacent_violators(row.tolist())
            fit[place] = np.repeat(means, sizes)
            segments[place] = np.repeat(range(len(sizes)), sizes)
        return [fit.reshape(x.shape), segments.reshape(x.shape)]

    def gradient(
        self, emit: Builder, node: Applied, upstream: GradValue, _: GradValue
    ) -> Gradients:
        segments = node.outputs[1]
        count = emit.Size(segments)
        places = emit.Reshape(emit.Range(0, count, 1), shape_of(emit, segments))
        pools = places[..., :1] + segments
        totals, sizes = (
            emit.GatherV2(emit.UnsortedSegmentSum(terms, pools, count), pools, 0)
            for terms in (upstream, emit.OnesLike(upstream))
        )
        return [emit.Cast(totals / sizes, DstT=self.T)]
