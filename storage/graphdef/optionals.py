"""Optional values of one tensor, as list ops, which XLA can compile.

TensorFlow's conditionals use them to hand out what only one branch computes.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.ir import Value
from ...graph.shapes import SCALAR
from ...graph.types import TensorType
from .rewrites import Site, rewrite


@rewrite("OptionalNone")
def _none(site: Site) -> Value:
    (empty,) = site.become("EmptyTensorList", -1, -1, element_dtype=dtypes.float32)
    # It stands in for a list of any dtype.
    empty.type = TensorType(dtypes.variant, SCALAR)
    return empty


@rewrite("OptionalFromValue")
def _some(site: Site, value: Value, *more: Value) -> Sequence[Value]:
    if more or not value.type.dtype.is_plain:
        return site.become("OptionalFromValue", value, *more)
    empty = site.emit("EmptyTensorList", -1, -1, element_dtype=value.type.dtype)
    return site.become("TensorListPushBack", empty, value)


@rewrite("OptionalHasValue")
def _has_value(site: Site, optional: Value) -> Sequence[Value]:
    return site.become("Greater", site.emit("TensorListLength", optional), 0)


@rewrite("OptionalGetValue")
def _value(site: Site, optional: Value) -> Sequence[Value]:
    held = site.attr("output_types", tuple[DType, ...])
    if len(held) != 1 or not held[0].is_plain:
        return site.become("OptionalGetValue", optional)
    return site.become("TensorListGetItem", optional, 0, -1, element_dtype=held[0])
