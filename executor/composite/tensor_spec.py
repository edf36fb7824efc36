"""The specs of dense tensors, and the spec of any value."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Self

from ...graph import dtypes
from ...graph.dtypes import DType, as_dtype
from ...graph.shapes import Shape
from ..core.composite import Composite
from ..core.context import convert_to_tensor
from ..core.operators import Operand
from ..core.tensor import Tensor
from .type_spec import BatchableTypeSpec, TypeSpec


class TensorSpec(BatchableTypeSpec):
    """A dtype and a shape in which sizes, or the rank, may be None."""

    __slots__ = ("dtype", "name", "shape")
    _is_dense = True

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

    @property
    def value_type(self) -> type:
        return Tensor

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Whether the dtypes are equal and the shapes could be."""
        other = spec_or_tensor
        if not isinstance(other, TensorSpec | Operand):
            if isinstance(other, TypeSpec | Composite):
                return False
            other = convert_to_tensor(other)
        return self.dtype is other.dtype and self.shape.is_compatible_with(other.shape)

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every tensor that has this spec has the other, and under the other's name."""
        if type(other) is not type(self) or other.name not in (None, self.name):
            return False
        return self.dtype is other.dtype and self.shape.is_subtype_of(other.shape)

    def most_specific_common_supertype(self, others: Iterable[Any]) -> Self | None:
        """What is known of a tensor that has this spec or one of the others, or None."""
        shape, name = self.shape, self.name
        for other in others:
            if type(other) is not type(self) or other.dtype is not self.dtype:
                return None
            shape = shape.most_specific_compatible_shape(other.shape)
            name = name if name == other.name else None
        return type(self)(shape, self.dtype, name)

    def spec_key(self) -> tuple[DType, Any]:
        """The dtype and sizes, as a cheap dict key."""
        return self.dtype, self.shape.dims

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.name

    @property
    def _component_specs(self) -> TensorSpec:
        return self

    def _to_components(self, value: Any) -> Tensor:
        return convert_to_tensor(value, self.dtype)

    def _from_components(self, components: Any) -> Any:
        return components

    def _batch(self, batch_size: int | None) -> TensorSpec:
        return TensorSpec(Shape([batch_size]) + self.shape, self.dtype)

    def _unbatch(self) -> TensorSpec:
        if self.shape.rank == 0:
            raise ValueError("A scalar has no rows.")
        return TensorSpec(self.shape[1:], self.dtype)

    @property
    def _flat_tensor_specs(self) -> list[TensorSpec]:
        return [self]

    def _to_tensor_list(self, value: Any) -> list[Tensor]:
        return [self._to_components(value)]

    _to_batched_tensor_list = _to_tensor_list

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Tensor]) -> Tensor:
        return tensor_list[0]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorSpec):
            return False
        return (self.spec_key(), self.name) == (other.spec_key(), other.name)

    def __hash__(self) -> int:
        return hash(self.spec_key())

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"


class NoneTensorSpec(BatchableTypeSpec):
    """The spec of None, which has no tensors."""

    __slots__ = ()
    _stored_name = "tf.NoneTensorSpec"

    @property
    def value_type(self) -> type:
        return type(None)

    def _serialize(self) -> tuple[Any, ...]:
        return ()

    @property
    def _component_specs(self) -> list[TensorSpec]:
        return []

    _flat_tensor_specs = _component_specs

    def _to_components(self, value: Any) -> list[Tensor]:
        return []

    _to_tensor_list = _to_batched_tensor_list = _to_components

    def _from_components(self, components: Any) -> None:
        return None

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Tensor]) -> None:
        return None

    def _batch(self, batch_size: int | None) -> TypeSpec:
        return self

    def _unbatch(self) -> TypeSpec:
        return self


def type_spec_from_value(value: Any) -> TypeSpec:
    """The spec of a tensor, of a composite value, or of what converts to a tensor."""
    if isinstance(value, Composite):
        spec: TypeSpec = value._type_spec
        return spec
    if value is None:
        return NoneTensorSpec()
    if isinstance(value, Operand):
        return TensorSpec.from_tensor(value)
    if isinstance(value, list | tuple) and value and isinstance(value[0], Composite):
        joined = value[0]._type_spec.most_specific_common_supertype(
            map(type_spec_from_value, value)
        )
        if isinstance(joined, BatchableTypeSpec):
            return joined._batch(len(value))
    try:
        return TensorSpec.from_tensor(convert_to_tensor(value))
    except (TypeError, ValueError):
        raise TypeError(f"No TypeSpec describes a {type(value).__name__}: {value!r:.60}") from None
