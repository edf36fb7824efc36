"""Pools that shrink images by any ratio, through windows of two sizes in a random order.

A pooling sequence holds the bounds of the windows along one axis: 0, ..., its size.
"""

from __future__ import annotations

import numpy as np

from ...graph.dtypes import INDICES, float32, float64
from ...graph.errors import InvalidArgumentError, ShapeError, UnimplementedError
from ...graph.shapes import Dim
from ..core.base import (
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
from ..core.sparse_components import filled
from ..random.basic import Stateful
from ..random.philox import Philox

_TYPES = (float32, float64, *INDICES)
_SEQUENCES = {"row_pooling_sequence": "int64", "col_pooling_sequence": "int64"}
_pool = register_op(inputs={"value": "T"}, outputs={"output": "T", **_SEQUENCES}, T=_TYPES)


class _OverWindows(Op):
    # Each window also takes in the first row and column of the next.
    overlapping: bool = False

    host_only = "the sizes of its windows are drawn at random"

    def along(self, bounds: Array, size: int) -> tuple[Array, Array]:
        """The places in each window, padded with repeats of its last, and which are no padding."""
        firsts, lasts = bounds[:-1], np.minimum(bounds[1:] - 1 + self.overlapping, size - 1)
        if (firsts < 0).any() or (lasts < firsts).any():
            raise InvalidArgumentError(f"{bounds} are not the bounds of windows in {size} places")
        places = firsts[:, None] + np.arange((lasts - firsts).max(initial=0) + 1)
        return np.minimum(places, lasts[:, None]), places <= lasts[:, None]

    def windows(self, dims: tuple[int, ...], rows: Array, columns: Array) -> list[Array]:
        """For [window row, window column, member]: its row, its column, and if it is no padding."""
        (ys, has_y), (xs, has_x) = self.along(rows, dims[1]), self.along(columns, dims[2])
        down, across = np.s_[:, None, :, None], np.s_[None, :, None, :]
        grids = np.broadcast_arrays(ys[down], xs[across], has_y[down] & has_x[across])
        return [grid.reshape(len(ys), len(xs), ys.shape[1] * xs.shape[1]) for grid in grids]


class _FractionalPool(_OverWindows, Stateful):
    pooling_ratio: tuple[float, ...]
    pseudo_random: bool = False
    # Every run takes the same windows.
    deterministic: bool = False

    def combine(self, members: Array, counts: Array) -> Array:
        """Pool [batch, row, column, member, channel], of which `counts` marks those to count."""
        raise NotImplementedError

    def count(self, size: Dim, axis: int) -> Dim:
        if size is None:
            return None
        if not (count := int(np.float32(size) / np.float32(self.pooling_ratio[axis]))):
            raise ShapeError(f"the ratio {self.pooling_ratio[axis]} exceeds the size {size}")
        return count

    def shape(self, value: Shape) -> list[Shape]:
        ratios = self.pooling_ratio
        if len(ratios) != 4 or not all(ratio >= 1 for ratio in ratios):
            raise ShapeError(f"pooling_ratio must be 4 numbers of at least 1, not {list(ratios)}")
        if ratios[0] != 1 or ratios[3] != 1:
            raise UnimplementedError("the batch and the channels cannot be pooled")
        if (self.seed or self.seed2) and not self.deterministic:
            raise ShapeError("a pool with seeds must be deterministic")
        batch, height, width, channels = value.with_rank(4)
        counts = self.count(height, 1), self.count(width, 2)
        return [Shape([batch, *counts, channels]), *(Shape([n and n + 1]) for n in counts)]

    def blocks(self, count: int) -> int:
        """How far the draw for so many windows moves the counter."""
        return 1 if self.pseudo_random else -(-count // 4)

    def bounds(self, source: Philox, size: int, count: int) -> Array:
        """The two kinds of sequence in Graham's "Fractional Max-Pooling"."""
        short, spare = divmod(size, count)
        if not self.pseudo_random:
            return np.cumsum([0, *(short + (source.permutation(count) < spare))])
        step = size / count
        # Any greater shift would make the first window too long, or the last too short.
        limit = min((short + 2) / step - 1, (size + 1 - short) / step - (count - 1))
        inner = np.ceil(step * (np.arange(1, count) + source.uniform(1, float64) * limit)) - 1
        return np.array([0, *inner, size], np.int64)

    def kernel(self, xp: Namespace, value: Array) -> list[Array]:
        height, width = self.shape(Shape(value.shape))[0].sizes()[1:3]
        if self.deterministic:
            source = Philox(xp, *np.array([self.seed, 0, self.seed2], np.int64).view(np.uint64))
        else:
            source = self.reserve(xp, self.blocks(height) + self.blocks(width))
        rows = self.bounds(source, value.shape[1], height)
        columns = self.bounds(source.skip(np.uint64(self.blocks(height))), value.shape[2], width)
        ys, xs, counts = self.windows(value.shape, rows, columns)
        return [self.combine(value[:, ys, xs], counts[..., None]), rows, columns]


@_pool
class FractionalMaxPool(_FractionalPool):
    """The largest value in each window, and the windows' bounds."""

    def combine(self, members: Array, counts: Array) -> Array:
        return members.max(3)

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        pooled, *bounds = node.outputs
        inputs = node.inputs[0], pooled, upstream[0], *bounds
        return [emit.FractionalMaxPoolGrad(*inputs, overlapping=self.overlapping)]


@_pool
class FractionalAvgPool(_FractionalPool):
    """The mean of each window, and the windows' bounds."""

    def combine(self, members: Array, counts: Array) -> Array:
        totals, sizes = members.sum(3, where=counts), counts.sum(2)
        return totals / sizes if self.T.is_floating else np.sign(totals) * (abs(totals) // sizes)

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        sizes = emit.Shape(node.inputs[0], out_type=node.outputs[1].dtype)
        inputs = sizes, upstream[0], *node.outputs[1:]
        return [emit.FractionalAvgPoolGrad(*inputs, overlapping=self.overlapping)]


def _unpooled(image: Shape, upstream: Shape, rows: Shape, columns: Shape) -> Shape:
    batch, _, _, channels = image.with_rank(4)
    counts = [None if n is None else n - 1 for (n,) in (rows.with_rank(1), columns.with_rank(1))]
    upstream.assert_is_compatible_with([batch, *counts, channels])
    return image.with_rank(4)


@register_op(
    inputs={"orig_input": "T", "orig_output": "T", "out_backprop": "T", **_SEQUENCES},
    outputs={"output": "T"},
    T=_TYPES,
)
class FractionalMaxPoolGrad(_OverWindows):
    """The gradient of FractionalMaxPool, which goes to the first of equal values."""

    def shape(self, image: Shape, pooled: Shape, upstream: Shape, *bounds: Shape) -> Shape:
        return _unpooled(image, pooled.merge_with(upstream), *bounds)

    def kernel(
        self, xp: Namespace, image: Array, pooled: Array, upstream: Array, *bounds: Array
    ) -> Array:
        ys, xs, _ = self.windows(image.shape, *bounds)
        batch, row, column, channel = np.indices(upstream.shape, sparse=True)
        winners = row, column, image[:, ys, xs].argmax(3)
        places = batch, ys[winners], xs[winners], channel
        return xp.scatter(np.zeros_like(image), places, upstream, "add")


@register_op(
    inputs={"orig_input_tensor_shape": "int64", "out_backprop": "T", **_SEQUENCES},
    outputs={"output": "T"},
    T=_TYPES,
)
class FractionalAvgPoolGrad(_OverWindows):
    """The gradient of FractionalAvgPool."""

    static = ("orig_input_tensor_shape",)

    def shape(self, sizes: TensorType, upstream: Shape, *bounds: Shape) -> Shape:
        return _unpooled(sizes.as_shape(), upstream, *bounds)

    def kernel(self, xp: Namespace, sizes: Array, upstream: Array, *bounds: Array) -> Array:
        zeros = filled(sizes.tolist(), np.zeros((), np.float64))
        ys, xs, counts = self.windows(zeros.shape, *bounds)
        row, column, _ = members = counts.nonzero()
        shares = (upstream / counts.sum(2, keepdims=True))[:, row, column]
        return xp.scatter(zeros, np.s_[:, ys[members], xs[members]], shares, "add")
