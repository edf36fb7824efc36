"""Sparse gradients."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from ...graph.dtypes import DType
from ...graph.shapes import UNKNOWN, Shape
from ..core.context import convert_to_tensor
from ..core.op_functions import emit
from ..core.operators import Operand
from ..core.tensor import Tensor


@dataclasses.dataclass(eq=False, slots=True)
class IndexedSlices(Operand):
    """A tensor that is zero but for some rows: `values[i]` is added to row `indices[i]`.

    The gradient of a gather has this form. Ops take it as the dense tensor that it stands for,
    and a variable's scatter methods touch only its rows.
    """

    values: Any
    indices: Any
    dense_shape: Any = None

    @property
    def dtype(self) -> DType:  # type: ignore[override]
        values = self.values
        return (values if isinstance(values, Operand) else convert_to_tensor(values)).dtype

    @property
    def shape(self) -> Shape:
        if self.dense_shape is None:
            return UNKNOWN
        return convert_to_tensor(self.dense_shape).type.as_shape()

    @property
    def device(self) -> str:
        return convert_to_tensor(self.values).device

    def as_tensor(self) -> Tensor:
        """The dense tensor that it stands for."""
        if self.dense_shape is None:
            raise ValueError("An IndexedSlices needs a dense_shape to become a tensor.")
        rows = convert_to_tensor(self.dense_shape)[0]
        return emit.UnsortedSegmentSum(self.values, self.indices, rows)

    def __neg__(self) -> Any:
        return dataclasses.replace(self, values=emit.Neg(self.values))


def stored_values(x: Any) -> Tensor:
    """The rows of an IndexedSlices, or anything else as a tensor."""
    return convert_to_tensor(x.values if isinstance(x, IndexedSlices) else x)


def map_values(function: Callable[[Tensor], Tensor], x: Any) -> Tensor:
    """`function` of the stored values. An IndexedSlices stays one, though typed as a tensor."""
    values = function(stored_values(x))
    if isinstance(x, IndexedSlices):
        return dataclasses.replace(x, values=values)  # type: ignore[return-value]
    return values
