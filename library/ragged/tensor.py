"""RaggedTensor and its spec."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, Self

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.composite.type_spec import BatchableTypeSpec
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import DType, as_dtype, int64
from ...graph.errors import InvalidArgumentError, ShapeError, UnimplementedError
from ...graph.shapes import Shape
from ..core.tensors import is_symbolic_tensor
from ..math import elementwise
from ..sparse.tensor import SparseTensor, require_sparse
from . import conversions
from .indexing import subscript
from .partition import RowPartition, index_dtype
from .rows import PartitionedValues, flat_values_of, partitions_of, splits_dtype
from .sizes import positive_axis, size_of

Operator = Callable[[Any, Any], Any]


def _operator(
    function: Operator, for_integers: Operator | None = None
) -> tuple[Operator, Operator]:
    """An operator and its reflection."""

    def chosen(x: RaggedTensor) -> Operator:
        return for_integers if for_integers and x.dtype.is_integer else function

    return lambda x, y: chosen(x)(x, y), lambda y, x: chosen(y)(x, y)


def _comparison(function: Operator, if_unlike: bool) -> Operator:
    def compare(x: Any, y: Any) -> Any:
        try:
            return if_unlike if y is None else function(x, y)
        except (InvalidArgumentError, ShapeError):
            return if_unlike

    return compare


class RaggedTensor(PartitionedValues):
    """A tensor whose rows may differ in length, along one axis or several.

    Make one with `fg.ragged.constant` or with a `from_*` method.
    """

    @classmethod
    def from_tensor(
        cls,
        tensor: Any,
        lengths: Any = None,
        padding: Any = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: Any = int64,
    ) -> RaggedTensor:
        """The rows of a dense tensor, cut to `lengths` or without the `padding` at their ends."""
        dense, dtype = convert_to_tensor(tensor), index_dtype(row_splits_dtype)
        return conversions.from_dense(cls, dense, lengths, padding, ragged_rank, dtype)  # type: ignore[no-any-return]

    def to_tensor(
        self, default_value: Any = None, name: str | None = None, shape: Any = None
    ) -> Tensor:
        """A dense tensor, padded with `default_value`. `shape` pads or cuts it further."""
        return conversions.to_dense(self, default_value, shape, name)

    @classmethod
    def from_sparse(
        cls, st_input: SparseTensor, name: str | None = None, row_splits_dtype: Any = int64
    ) -> RaggedTensor:
        """The rows of a sparse matrix, each of which must start at column 0 and have no gaps."""
        return conversions.from_sparse(cls, require_sparse(st_input), index_dtype(row_splits_dtype))  # type: ignore[no-any-return]

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        """A sparse tensor with the same values, in the bounding shape."""
        parts = emit.several.RaggedTensorToSparse(
            self.nested_row_splits, self.flat_values, name=name
        )
        return SparseTensor(*parts)

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        """The same values, with the axes from `outer_axis` to `inner_axis` as one."""
        outer, inner = (positive_axis(axis, self.shape.rank) for axis in (outer_axis, inner_axis))
        if outer > inner:
            raise ValueError(f"outer_axis {outer_axis} comes after inner_axis {inner_axis}.")
        return _merged(self, outer, inner)

    @property
    def _is_eager(self) -> bool:
        return not any(map(is_symbolic_tensor, [self.flat_values, *self.nested_row_splits]))

    def _require_eager(self, method: str) -> None:
        if not self._is_eager:
            raise ValueError(f"RaggedTensor.{method}() needs values, which a trace does not have.")

    def numpy(self) -> Any:
        """A NumPy array. Rows that differ in length are arrays in an array of objects."""
        self._require_eager("numpy")
        return conversions.to_array(self)

    def to_list(self) -> list[Any]:
        """The values as nested Python lists."""
        self._require_eager("to_list")
        return conversions.to_list(self)

    def __repr__(self) -> str:
        if self._is_eager:
            return f"<fg.RaggedTensor {conversions.to_text(self.numpy())}>"
        return f"fg.RaggedTensor(values={self.values}, row_splits={self.row_splits})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise ValueError(
            f"A dense tensor is needed here, but got a RaggedTensor of shape {self.shape}. Pad it "
            "with to_tensor(), or work on its values with fg.ragged.map_flat_values."
        )

    # Makes `array * ragged` come to us.
    __array_ufunc__ = None

    def __bool__(self) -> NoReturn:
        raise TypeError("A RaggedTensor has no truth value. Use fg.reduce_any or fg.reduce_all.")

    def __hash__(self) -> NoReturn:
        raise TypeError("A RaggedTensor is unhashable, since `==` compares its elements.")

    def __getitem__(self, key: Any) -> Any:
        return subscript(self, key)

    def __iter__(self) -> Iterator[Any]:
        if (nrows := self.shape[0]) is None:
            raise TypeError("Python cannot iterate over a RaggedTensor of unknown size.")
        return map(self.__getitem__, range(nrows))

    def __neg__(self) -> Any:
        return elementwise.negative(self)

    def __abs__(self) -> Any:
        return elementwise.abs(self)

    def __invert__(self) -> Any:
        return (elementwise.invert if self.dtype.is_integer else elementwise.logical_not)(self)

    __add__, __radd__ = _operator(elementwise.add)
    __sub__, __rsub__ = _operator(elementwise.subtract)
    __mul__, __rmul__ = _operator(elementwise.multiply)
    __truediv__, __rtruediv__ = _operator(elementwise.truediv)
    __floordiv__, __rfloordiv__ = _operator(elementwise.floordiv)
    __mod__, __rmod__ = _operator(elementwise.floormod)
    __pow__, __rpow__ = _operator(elementwise.pow)
    __and__, __rand__ = _operator(elementwise.logical_and, elementwise.bitwise_and)
    __or__, __ror__ = _operator(elementwise.logical_or, elementwise.bitwise_or)
    __xor__, __rxor__ = _operator(elementwise.logical_xor, elementwise.bitwise_xor)
    __lt__, __gt__ = _operator(elementwise.less)
    __le__, __ge__ = _operator(elementwise.less_equal)
    __eq__ = _comparison(elementwise.equal, if_unlike=False)
    __ne__ = _comparison(elementwise.not_equal, if_unlike=True)

    @property
    def _type_spec(self) -> RaggedTensorSpec:
        return RaggedTensorSpec.from_value(self)

    def _shape_invariant_to_type_spec(self, shape: Any) -> RaggedTensorSpec:
        return RaggedTensorSpec(shape, self.dtype, self.ragged_rank, self.row_splits.dtype)


def _merged(x: Any, outer: int, inner: int) -> Any:
    if outer == inner:
        return x
    if not isinstance(x, RaggedTensor):
        sizes = emit.Shape(x)
        merged = emit.Prod(sizes[outer : inner + 1], 0, keep_dims=True)
        return emit.Reshape(x, emit.ConcatV2([sizes[:outer], merged, sizes[inner + 1 :]], 0))
    if outer == 0:
        return _merged(x.values, 0, inner - 1)
    if outer > 1:
        return x.with_values(_merged(x.values, outer - 1, inner - 1))
    splits, within = x.row_splits, partitions_of(x)[1:inner]
    for partition in within:
        splits = emit.GatherV2(partition.row_splits(), splits, 0)
    if dense_axes := range(1, inner - len(within)):
        splits *= math.prod(size_of(x.flat_values, axis, splits.dtype) for axis in dense_axes)
    return RaggedTensor._nested(_merged(x.values, 0, inner - 1), RowPartition(splits))


class RaggedTensorSpec(BatchableTypeSpec):
    """Describes a RaggedTensor. With a `ragged_rank` of 0, it describes a dense row of one."""

    __slots__ = ("dtype", "ragged_rank", "row_splits_dtype", "shape")
    flat_values_spec = None

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: Any = int64,
        flat_values_spec: None = None,
    ) -> None:
        if flat_values_spec is not None:
            raise UnimplementedError("The values of a ragged tensor must be tensors.")
        self.shape: Shape = Shape(shape)
        self.dtype: DType = as_dtype(dtype)
        self.row_splits_dtype = index_dtype(row_splits_dtype)
        rank = self.shape.rank
        if ragged_rank is None:
            if rank is None:
                raise ValueError("A RaggedTensorSpec needs a ragged_rank or a shape of known rank.")
            ragged_rank = rank - 1
        if not isinstance(ragged_rank, int):
            raise TypeError(f"ragged_rank must be an int, not {ragged_rank!r}.")
        if rank is not None and ragged_rank >= rank:
            raise ValueError(f"ragged_rank {ragged_rank} must be less than the rank, {rank}.")
        self.ragged_rank = ragged_rank

    @classmethod
    def from_value(cls, value: RaggedTensor) -> Self:
        """The spec of this ragged tensor."""
        return cls(value.shape, value.dtype, value.ragged_rank, splits_dtype(value))

    @property
    def value_type(self) -> type:
        return RaggedTensor if self.ragged_rank > 0 else Tensor

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether one value could have both this spec and the other, or that of the other."""
        if self.ragged_rank == 0 and isinstance(spec_or_value, Tensor | TensorSpec):
            return TensorSpec(self.shape, self.dtype).is_compatible_with(spec_or_value)
        return super().is_compatible_with(spec_or_value)

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.ragged_rank, self.row_splits_dtype

    @property
    def _component_specs(self) -> list[TensorSpec]:
        if (depth := self.ragged_rank) <= 0:
            return [TensorSpec(self.shape, self.dtype)]
        nrows = self.shape[0]
        counts = [None if nrows is None else nrows + 1, *[None] * (depth - 1)]
        values = TensorSpec(Shape([None]) + self.shape[depth + 1 :], self.dtype)
        return [values, *(TensorSpec([count], self.row_splits_dtype) for count in counts)]

    def _to_components(self, value: Any) -> list[Tensor]:
        return [flat_values_of(value), *(x.row_splits() for x in partitions_of(value))]

    def _from_components(self, components: Sequence[Any]) -> Any:
        values, *splits = map(convert_to_tensor, components)
        partitions = [RowPartition(x, length=self.shape[axis]) for axis, x in enumerate(splits, 1)]
        return RaggedTensor._nested(values, *partitions)

    def _batch(self, batch_size: int | None) -> RaggedTensorSpec:
        shape = Shape([batch_size]) + self.shape
        return RaggedTensorSpec(shape, self.dtype, self.ragged_rank + 1, self.row_splits_dtype)

    def _unbatch(self) -> RaggedTensorSpec:
        shape = self.shape[1:]
        return RaggedTensorSpec(shape, self.dtype, self.ragged_rank - 1, self.row_splits_dtype)

    @property
    def _flat_tensor_specs(self) -> list[TensorSpec]:
        return [TensorSpec(None, dtypes.variant)]

    def _encoded(self, value: Any, is_batched: bool) -> list[Tensor]:
        values, *splits = self._to_components(value)
        if len(splits) != max(self.ragged_rank, 0):
            raise ValueError(f"A value of ragged_rank {len(splits)} does not fit {self!r}.")
        dtype = splits[0].dtype if splits else self.row_splits_dtype
        return [emit.RaggedTensorToVariant(splits, values, batched_input=is_batched, Tsplits=dtype)]

    def _to_tensor_list(self, value: Any) -> list[Tensor]:
        return self._encoded(value, is_batched=False)

    def _to_batched_tensor_list(self, value: Any) -> list[Tensor]:
        return self._encoded(value, is_batched=True)

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Tensor]) -> Any:
        splits, values = emit.several.RaggedTensorFromVariant(
            tensor_list[0],
            input_ragged_rank=-1,
            output_ragged_rank=max(self.ragged_rank, 0),
            Tvalues=self.dtype,
            Tsplits=self.row_splits_dtype,
        )
        specs = self._component_specs
        if (rank := specs[0].shape.rank or 0) > 1:
            # A variant of no rows gives an empty vector, since it cannot tell the inner sizes.
            stated = [size or 0 for size in specs[0].shape]
            found = emit.Shape(values)
            is_blank = (emit.Size(values) == 0) & (emit.Rank(values) == 1)
            missing = convert_to_tensor(stated)[1 : emit.SelectV2(is_blank, rank, 1)]
            values = emit.Reshape(values, emit.ConcatV2([found, missing], 0))
        for part, spec in zip([values, *splits], specs, strict=True):
            if not part.shape.is_subtype_of(spec.shape):
                part.set_shape(spec.shape)
        return self._from_components([values, *splits])
