"""Convolutions in which each row of a batch has a filter of its own, as products with patches.

One convolution with a group for each row would do, but XLA is slow at it on the CPU, and TensorFlow
has no gradient for it there.
"""

from __future__ import annotations

import math

from ...graph.op import NoBatchingRule
from ...graph.shapes import Dim
from ..core.base import Builder, GradValue, Shape
from ..core.batching import Batch, Size, joined, moved, sizes_of, total
from .window_geometry import Sliding


class BatchedConvolution:
    """Its operands are matrices for each row and group. A shared one has a single row."""

    def __init__(
        self, op: Sliding, emit: Builder, node: Batch, image: Shape, filters: Shape
    ) -> None:
        self._op, self._emit, self._node = op, emit, node
        channels: Dim = op.parts(image)[2]
        if not (channels and filters.num_elements()) or (op.rank == 5 and max(op.rates) > 1):
            raise NoBatchingRule("its filter is empty, of unknown size, or dilated in 3 dimensions")
        *self._window, per_group, _ = filters.sizes()
        self._per_group = 1 if op.is_depthwise else per_group
        self._groups, self._taps = channels // self._per_group, math.prod(self._window)
        # For one group.
        self._outputs = math.prod(filters.sizes()) // (self._taps * channels)

    def forward(self) -> GradValue:
        emit = self._emit
        patches, stops = self._patches()
        y = moved(emit, emit.BatchMatMulV2(patches, self._filters()), 1, 2)
        y = emit.Reshape(y, [self._node.count, *stops, self._groups * self._outputs])
        return moved(emit, y, -1, 2) if self._op.channels_first else y

    def for_filter(self) -> GradValue:
        emit, node = self._emit, self._node
        gradients = emit.BatchMatMulV2(self._patches()[0], self._upstream(), adj_x=True)
        return emit.Reshape(moved(emit, gradients, 1, 2), [node.count, *node.results[0]])

    def for_input(self) -> GradValue:
        emit, count = self._emit, self._node.count
        examples, (_, pixels, channels) = self._sizes(2)[1], self._op.parts(self._node.results[0])
        if None in pixels:
            raise NoBatchingRule("the size of its images is unknown")
        # The patches of an image of pixel numbers say where each element goes. Padding gives -1.
        numbers = emit.Reshape(emit.Range(1, math.prod(pixels) + 1, 1), [1, *pixels, 1])
        places = emit.Reshape(self._extract(numbers) - 1, [-1])
        patches = emit.BatchMatMulV2(self._upstream(), self._filters(), adj_y=True)
        sizes = [count, self._groups, examples, places.shape[0], self._per_group]
        patches = emit.Transpose(emit.Reshape(patches, sizes), [3, 0, 2, 1, 4])
        x = moved(emit, emit.UnsortedSegmentSum(patches, places, math.prod(pixels)), 0, 2)
        x = emit.Reshape(x, [count, examples, *pixels, channels])
        return moved(emit, x, -1, 2) if self._op.channels_first else x

    def _images(self, position: int) -> GradValue:
        """An input as [rows, examples, *pixels, channels]."""
        x = self._node.inputs[position]
        x = x if self._node.varies[position] else self._emit.ExpandDims(x, 0)
        return moved(self._emit, x, 2, -1) if self._op.channels_first else x

    def _sizes(self, position: int) -> list[Size]:
        return sizes_of(self._emit, self._images(position))

    def _filters(self) -> GradValue:
        """As [rows, groups, elements of a patch, outputs]."""
        sizes = [self._node.count, self._taps * self._per_group, self._groups, self._outputs]
        return moved(self._emit, self._emit.Reshape(self._node.inputs[1], sizes), 2, 1)

    def _upstream(self) -> GradValue:
        """As [rows, groups, stops, outputs]."""
        rows, *stops, _ = self._sizes(2)
        y = self._emit.Reshape(self._images(2), [rows, total(stops), self._groups, self._outputs])
        return moved(self._emit, y, 2, 1)

    def _patches(self) -> tuple[GradValue, list[Size]]:
        """As [rows, groups, stops, elements of a patch], and the axes that the stops make up."""
        emit, (rows, examples, *_) = self._emit, self._sizes(0)
        patches = self._extract(joined(emit, self._images(0)))
        stops = [examples, *sizes_of(emit, patches)[1:-1]]
        sizes = [rows, total(stops), self._taps, self._groups, self._per_group]
        return joined(emit, moved(emit, emit.Reshape(patches, sizes), 3, 1), 3, 5), stops

    def _extract(self, x: GradValue) -> GradValue:
        op, emit = self._op, self._emit
        attrs = {
            "ksizes": [1, *self._window, 1],
            "strides": [1, *op.steps, 1],
            "padding": op.padding,
        }
        if op.padding == "EXPLICIT":
            x, attrs["padding"] = emit.Pad(x, [(0, 0), *op.stated_borders(), (0, 0)]), "VALID"
        if op.rank == 4:
            return emit.ExtractImagePatches(x, rates=[1, *op.rates, 1], **attrs)
        return emit.ExtractVolumePatches(x, **attrs)
