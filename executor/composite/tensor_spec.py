"""Descriptions of the tensors that a function takes."""

from __future__ import annotations

from typing import Any

from ...graph import dtypes
from ...graph.dtypes import DType, as_dtype
from ...graph.shapes import Shape
from ..core.context import convert_to_tensor
from ..core.operators import Operand


class TensorSpec:
    """A dtype and a shape in which sizes, or the rank, may be None."""

    __slots__ = ("dtype", "name", "shape")

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        self.shape = Shape(shape)
        self.dtype = as_dtype(dtype)
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        """The spec with this tensor's dtype and shape."""
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        """A copy, perhaps under another name."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Whether the dtypes are equal and the shapes could be."""
        other = spec_or_tensor
        if not isinstance(other, TensorSpec | Operand):
            other = convert_to_tensor(other)
        return self.dtype is other.dtype and self.shape.is_compatible_with(other.shape)

    def spec_key(self) -> tuple[DType, Any]:
        """The dtype and sizes, as a cheap dict key."""
        return self.dtype, self.shape.dims

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorSpec):
            return False
        return (self.spec_key(), self.name) == (other.spec_key(), other.name)

    def __hash__(self) -> int:
        return hash(self.spec_key())

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"
