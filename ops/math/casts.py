"""Conversions between dtypes."""

from __future__ import annotations

import numpy as np

from ...graph.dtypes import INEXACT, NUMERIC, DType, mantissa_bits
from ...graph.errors import ShapeError, UnimplementedError
from ...graph.shapes import merge_dims
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    NoGradient,
    Shape,
    register_op,
)
from ..core.batching import leading
from ..core.elementwise import Unary, widen
from ..core.sparse_gradients import rows_of


@register_op(inputs={"x": "SrcT"}, outputs={"y": "DstT"})
class Cast(Unary):
    """x in another dtype. With `Truncate`, floats lose their extra digits without rounding."""

    takes_any_shape = True

    SrcT: DType
    DstT: DType
    Truncate: bool = False

    moves_data = True
    keeps_gradient_sparse = True

    def kernel(self, xp: Namespace, x: Array) -> Array:
        source, target = self.SrcT, self.DstT
        if source is target:
            return x
        if not (source.is_plain and target.is_plain):
            raise UnimplementedError(f"Cast {source.name} to {target.name} is not supported")
        if x.dtype == object:  # Integers, of which only some are known yet.
            known = [n if n is None else np.array(n).astype(target.numpy).item() for n in x.flat]
            return np.array(known, object).reshape(x.shape)
        if source.is_complex and not target.is_complex:
            x = x.real
        if self.Truncate and source in INEXACT and target in INEXACT:
            x = _without_extra_digits(xp, x, target)
        if target.is_integer and source in INEXACT:
            x = whole_part(xp, widen(x), target)
        if target.is_floating and target.size == 2:
            x = x.astype(np.float32)  # As in TensorFlow. Rounding once can give another value.
        return x.astype(target.numpy)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        is_smooth = self.SrcT in INEXACT and self.DstT in INEXACT
        if is_smooth and (rows := rows_of(upstream)):
            return [rows._replace(values=emit.Cast(rows.values, DstT=self.SrcT))]
        return [emit.Cast(upstream, DstT=self.SrcT)] if is_smooth else []


def _without_extra_digits(xp: Namespace, x: Array, target: DType) -> Array:
    if x.real.dtype.itemsize <= target.real_dtype.size:
        return x
    extra = mantissa_bits(x.real.dtype) - mantissa_bits(target.real_dtype.numpy)
    parts = xp.ravel(x).view(x.real.dtype)
    cut = (parts.view(f"u{parts.dtype.itemsize}") >> extra << extra).view(parts.dtype)
    return xp.where(xp.isnan(parts), parts, cut).view(x.dtype).reshape(x.shape)


def whole_part(xp: Namespace, x: Array, target: DType) -> Array:
    """Floats as integers. Out of range, where C leaves it open, NumPy and XLA are made to agree."""
    wide = np.iinfo(np.int32 if target.max < 2**31 else np.int64)
    whole = xp.where(abs(x) < -float(wide.min), x.astype(wide.dtype), wide.min)
    if target.max > wide.max:
        return xp.where((x > 0) & (x < 2.0**64), x.astype(target.numpy), whole.astype(target.numpy))
    return whole


@register_op(inputs={"input": "T"}, outputs={"output": "type"}, T=NUMERIC, type=NUMERIC)
class Bitcast(NoGradient):
    """The same bytes as another dtype. A change of element size adds or removes a last axis."""

    type: DType

    batch = leading()

    def shape(self, x: Shape) -> Shape:
        old, new = self.T.size, self.type.size
        if old >= new:
            return x if old == new else x.concatenate([old // new])
        if x.rank == 0:
            raise ShapeError(f"one {self.T.name} has too few bytes for a {self.type.name}")
        merge_dims(x[-1], new // old, "the last size and the ratio of element sizes,")
        return x[:-1]

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return xp.ravel(x).view(self.type.numpy).reshape(self.shape(Shape(x.shape)).dims)
