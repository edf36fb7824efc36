"""TensorArray."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable
from typing import Any, Self

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.composite.type_spec import TypeSpec
from ...executor.core.composite import Composite
from ...executor.core.context import Context, convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph import dtypes
from ...graph.dtypes import DType, as_dtype
from ...graph.errors import UnimplementedError
from ...graph.locations import user_location
from ...graph.shapes import UNKNOWN, Shape
from ...ops.lists.items import encode_shape
from ..guards.recorder import current
from ..guards.slots import Attribute
from ..signature import nest
from .context import TracingContext, executing_eagerly


@dataclasses.dataclass
class _Elements:
    """What is known of an array's elements.

    The versions of an array in one trace share it, so a write in a loop's body tells the code
    after the loop what shape they have.
    """

    dtype: DType
    shape: Shape
    are_alike: bool
    context: Context

    def refined(self, shape: Shape) -> _Elements:
        if not self.shape.is_compatible_with(shape):
            raise ValueError(
                f"The elements of this TensorArray have shape {self.shape}, but this one has "
                f"shape {shape}. Make it with infer_shape=False if they differ."
                f"\n  at {user_location()}"
            )
        if not self.are_alike:
            return self
        is_open = isinstance(self.context, TracingContext) and not self.context.is_finalized
        refined = self if is_open else dataclasses.replace(self, context=thread.context)
        refined.shape = self.shape.merge_with(shape)
        return refined


class _Static(Composite):
    """What a copy shares. Only the `__dict__` of an array, which has its flow, is state."""

    __slots__ = ("_dynamic_size", "_elements", "_size")
    _dynamic_size: bool
    _elements: _Elements
    _size: int | None


class TensorArray(_Static):
    """A list of tensors that loops, branches and gradients can work on.

    A write changes the array, and returns it. Elements that were never written read as zeros.

    Args:
        size: the number of elements, which may be a tensor.
        dynamic_size: let a write beyond the end make the array longer.
        clear_after_read: a hint. An element can always be read again, and is freed when unused.
        infer_shape: require all elements to have one shape, which is then known while tracing.
        element_shape: a partial shape that every element must fit.
    """

    _is_mutable = True

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: None = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is not None:
            raise UnimplementedError("`handle` belongs to TensorFlow 1. Pass `flow` instead.")
        if (size is None) == (flow is None):
            raise ValueError("A TensorArray needs either a size or the flow of another.")
        dtype, shape = as_dtype(dtype), Shape(element_shape)
        self._elements = _Elements(dtype, shape, infer_shape, thread.context)
        self._dynamic_size, self._size = bool(dynamic_size), None
        if flow is None:
            size = _as_index(size)
            self._size = None if dynamic_size else size.type.scalar()
            flow = emit.TensorListReserve(encode_shape(shape), size, element_dtype=dtype, name=name)
        self.flow = convert_to_tensor(flow, dtypes.variant)
        if current.recorder is not None:
            current.recorder.made(self)

    @property
    def dtype(self) -> DType:
        return self._elements.dtype

    @property
    def element_shape(self) -> Shape:
        return self._elements.shape

    @property
    def dynamic_size(self) -> bool:
        return self._dynamic_size

    @property
    def _type_spec(self) -> TensorArraySpec:
        elements = self._elements
        spec = TensorArraySpec(elements.shape, self.dtype, self._dynamic_size, elements.are_alike)
        spec._size = self._size
        return spec

    def _with_components(self, components: dict[str, Tensor]) -> TensorArray:
        twin = copy.copy(self)
        twin.flow = components["flow"]
        return twin

    def _shape_invariant_to_type_spec(self, shape: Shape) -> TensorArraySpec:
        """The shape is that of the flow, and so says nothing of the elements."""
        return self._type_spec

    def _reading(self, op_name: str, *inputs: Any, name: str | None, **attrs: Any) -> Tensor:
        inputs = (self.flow, *inputs, encode_shape(self.element_shape))
        attrs["element_dtype"] = self.dtype
        return thread.context.execute(op_name, inputs, attrs, name=name)[0]

    def _next(self, flow: Tensor, elements: _Elements, size: int | None) -> TensorArray:
        # The result of a write may be dropped, as it may in eager TensorFlow.
        recorder = current.recorder
        size = None if self._dynamic_size else size
        if recorder is None:
            self.flow, self._size = flow, size
        else:
            recorder.write(Attribute(self, "flow"), flow)
            is_conditional = len(recorder.logs) > 1 and size != self._size
            self._size = None if is_conditional else size
        self._elements = elements
        return self

    def size(self, name: str | None = None) -> Tensor:
        """How many elements it has, as a scalar tensor."""
        return emit.TensorListLength(self.flow, name=name)

    def read(self, index: Any, name: str | None = None) -> Tensor:
        """The element at this index."""
        return self._reading("TensorListGetItem", _as_index(index), name=name)

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        """The elements at these indices, as the rows of one tensor."""
        return self._reading("TensorListGather", _as_index(indices), name=name)

    def stack(self, name: str | None = None) -> Tensor:
        """All the elements, as the rows of one tensor."""
        is_shapeless = self.element_shape == UNKNOWN and self.dtype is not dtypes.variant
        if executing_eagerly() and is_shapeless and not self.size():
            return convert_to_tensor([], self.dtype)
        count = -1 if self._size is None else self._size
        return self._reading("TensorListStack", name=name, num_elements=count)

    def concat(self, name: str | None = None) -> Tensor:
        """All the elements, joined along their first axis."""
        sizes = encode_shape(self.element_shape)
        return emit.TensorListConcatV2(self.flow, sizes, [], element_dtype=self.dtype, name=name)[0]

    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        """Replace the element at this index, and return the array."""
        value = convert_to_tensor(value, self.dtype)
        elements = self._elements.refined(value.shape)
        attrs = {"resize_if_index_out_of_bounds": self._dynamic_size}
        flow = emit.TensorListSetItem(self.flow, _as_index(index), value, name=name, **attrs)
        return self._next(flow, elements, self._size)

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> TensorArray:
        """Write each row of `value` at its index."""
        value = convert_to_tensor(value, self.dtype)
        elements = self._elements.refined(value.shape[1:])
        indices = _as_index(indices)
        flow = emit.TensorListScatterIntoExistingList(self.flow, value, indices, name=name)
        return self._next(flow, elements, self._size)

    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        """Make the rows of `value` the elements."""
        value = convert_to_tensor(value, self.dtype)
        elements = self._elements.refined(value.shape[1:])
        flow = emit.TensorListFromTensor(value, encode_shape(elements.shape), name=name)
        return self._next(flow, elements, value.shape[0])

    def split(self, value: Any, lengths: Any, name: str | None = None) -> TensorArray:
        """Make consecutive parts of `value`, with these numbers of rows, the elements."""
        value = convert_to_tensor(value, self.dtype)
        lengths = emit.Cast(convert_to_tensor(lengths, dtype_hint=dtypes.int64), DstT=dtypes.int64)
        elements = self._elements.refined(Shape([None]) + value.shape[1:])
        flow = emit.TensorListSplit(value, encode_shape(elements.shape), lengths, name=name)
        return self._next(flow, elements, lengths.shape[0])

    def identity(self) -> TensorArray:
        """An array with the same elements."""
        return nest.rebuild(self, {"flow": emit.Identity(self.flow)})  # type: ignore[no-any-return]

    def close(self, name: str | None = None) -> None:
        """There is nothing to release: elements are freed once nothing refers to them."""

    def __repr__(self) -> str:
        return f"<fg.TensorArray dtype={self.dtype.name} element_shape={self.element_shape}>"


class TensorArraySpec(TypeSpec):
    """Describes a TensorArray."""

    # The number of elements, where a trace can take it for granted. Files do not keep it.
    _size: int | None = None

    def __init__(
        self,
        element_shape: Any = None,
        dtype: Any = dtypes.float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
    ) -> None:
        self._element_shape, self._dtype = Shape(element_shape), as_dtype(dtype)
        self._dynamic_size, self._infer_shape = dynamic_size, infer_shape

    @staticmethod
    def from_value(value: TensorArray) -> TensorArraySpec:
        """The spec of an array."""
        if not isinstance(value, TensorArray):
            raise TypeError(f"Expected a TensorArray, but got a {type(value).__name__}.")
        return TensorArraySpec(*value._type_spec._serialize())

    @property
    def value_type(self) -> type:
        return TensorArray

    def is_compatible_with(self, other: Any) -> bool:
        """Whether one array could have both this spec and the other, or that of the other."""
        return super().is_compatible_with(other)

    def most_specific_common_supertype(self, others: Iterable[Any]) -> Self | None:
        """What is known of an array that has this spec or one of the others, or None."""
        others = list(others)
        joined = super().most_specific_common_supertype(others)
        if joined is not None and all(other._size == self._size for other in others):
            joined._size = self._size
        return joined

    def _serialize(self) -> tuple[Any, ...]:
        return self._element_shape, self._dtype, self._dynamic_size, self._infer_shape

    @property
    def _component_specs(self) -> dict[str, TensorSpec]:
        return {"flow": TensorSpec([], dtypes.variant)}

    def _to_components(self, value: TensorArray) -> dict[str, Tensor]:
        return {"flow": value.flow}

    def _from_components(self, components: dict[str, Tensor]) -> TensorArray:
        array = TensorArray(
            self._dtype,
            dynamic_size=self._dynamic_size,
            flow=components["flow"],
            infer_shape=self._infer_shape,
            element_shape=self._element_shape,
        )
        array._size = self._size
        return array

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) and getattr(other, "_size", None) == self._size

    def __hash__(self) -> int:
        return super().__hash__()


def _as_index(value: Any) -> Tensor:
    tensor = convert_to_tensor(value, dtype_hint=dtypes.int32)
    is_other_integer = tensor.dtype.is_integer and tensor.dtype is not dtypes.int32
    return emit.Cast(tensor, DstT=dtypes.int32) if is_other_integer else tensor
