"""Tensors, and those of them that have values."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.errors import InvalidArgumentError
from ...graph.shapes import Shape, shape_of_array
from ...graph.types import TensorType
from .device import Device
from .host_or_device import HostOrDeviceValue, upload
from .indexing import subscript
from .operators import Operand
from .thread_state import thread


class Tensor(Operand):
    """An immutable array: eager, with a value, or symbolic, standing for one in a trace."""

    # Libraries such as Keras hang attributes of their own on tensors.
    __slots__ = ("__dict__", "__weakref__", "assign", "dtype")
    # Only a slice of a variable has this.
    assign: Callable[..., Any]

    @property
    def type(self) -> TensorType:
        """All that is known without waiting or fetching."""
        raise NotImplementedError

    @property
    def device(self) -> str:
        raise NotImplementedError

    @property
    def shape(self) -> Shape:
        return self.type.shape

    def numpy(self) -> Any:
        """A copy of the value as a NumPy array, or a NumPy scalar for rank 0."""
        raise NotImplementedError

    def spec_key(self) -> tuple[DType, Any]:
        """The dtype and sizes, as a cheap dict key."""
        return self.dtype, self.shape.dims

    def set_shape(self, shape: Any) -> None:
        """State more of the shape than could be inferred."""
        self.shape.assert_is_compatible_with(shape)

    def as_tensor(self) -> Tensor:
        """The tensor itself."""
        return self

    def as_eager(self) -> EagerTensor:
        """Itself, if it has a value."""
        raise NotImplementedError

    def __len__(self) -> int:
        if self.shape.rank == 0:
            raise TypeError("A scalar tensor has no length, and cannot be iterated over.")
        return operator.index(self.shape[0])  # type: ignore[arg-type]

    def __copy__(self) -> Tensor:
        return self

    def __deepcopy__(self, memo: object) -> Tensor:
        return self


class Readable(Operand):
    """Python's conversions, for whatever has an array behind it."""

    __slots__ = ()

    def view(self) -> Any:
        """The value as an array that must not be written to."""
        raise NotImplementedError

    def numpy(self) -> Any:
        """A copy of the value as a NumPy array, or a NumPy scalar for rank 0."""
        return self.view().copy()[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is not False:
            return np.array(self.view(), dtype)
        shared = np.asarray(self.view(), dtype, copy=False).view()
        shared.flags.writeable = False
        return shared

    def __dlpack__(self, **options: Any) -> Any:
        # Consumers may write to what they are given, and tensors never change.
        if options.get("copy") is False:
            return self.__array__(copy=False).__dlpack__(**options)
        if self.dtype is dtypes.bfloat16:
            return upload(self.__array__()).__dlpack__(**options)
        return self.__array__().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def _item(self) -> Any:
        array = self.view()
        if array.size != 1:
            raise TypeError(f"A tensor of shape {array.shape} is not a single number.")
        return array.item()

    def __bool__(self) -> bool:
        if self.view().size != 1:
            raise ValueError(
                f"The truth value of a tensor of shape {self.shape} is ambiguous. "
                "Use fg.reduce_any or fg.reduce_all."
            )
        return bool(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())

    def __index__(self) -> int:
        return operator.index(self.view())

    def __format__(self, spec: str) -> str:
        return format(self.numpy(), spec) if self.dtype in _READABLE else repr(self)


_READABLE = {*dtypes.PLAIN, dtypes.string}


class EagerTensor(Readable, Tensor):
    """A tensor with a value, which may be elsewhere or still on its way."""

    __slots__ = ()

    @property
    def runtime_device(self) -> Device:
        raise NotImplementedError

    @property
    def device(self) -> str:
        return str(self.runtime_device.name)

    def as_eager(self) -> EagerTensor:
        return self

    def settled(self) -> EagerTensor:
        """The tensor that a device made, waiting for it if need be."""
        return self

    def host_value(self) -> Any:
        """The value in this process: an array, a variable's handle or a list."""
        raise NotImplementedError

    def view(self) -> Any:
        if self.dtype not in _READABLE:
            raise InvalidArgumentError(f"A {self.dtype.name} tensor has no NumPy value.")
        thread.context.note_value_read(self)
        return self.host_value()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.view(),)

    def _shown(self, show: Callable[[Any], str]) -> str:
        text = show(self.numpy()) if self.dtype in _READABLE else f"<{self.dtype.name}>"
        return f"\n{text}" if "\n" in text else text

    def __repr__(self) -> str:
        value = self._shown(repr if self.shape.rank or self.dtype is dtypes.string else str)
        return f"<fg.Tensor: shape={self.shape}, dtype={self.dtype.name}, numpy={value}>"

    def __str__(self) -> str:
        return f"fg.Tensor({self._shown(str)}, shape={self.shape}, dtype={self.dtype.name})"


def _restore(array: Any) -> Tensor:
    return thread.context.convert(array)


class LocalTensor(HostOrDeviceValue, EagerTensor):
    """A tensor in this process's memory."""

    __slots__ = ("buffer", "host", "runtime_device", "spec", "was_fed")
    runtime_device: Device

    def __init__(self, dtype: DType, runtime_device: Device, host: Any, buffer: Any = None) -> None:
        self.dtype = dtype
        self.runtime_device = runtime_device
        self.host = host
        self.buffer = buffer
        self.was_fed = False
        self.spec = dtype, (host if buffer is None else buffer).shape

    __getitem__ = subscript

    def spec_key(self) -> tuple[DType, Any]:
        return self.spec

    @property
    def ndim(self) -> int:
        return len(self.spec[1])

    @property
    def shape(self) -> Shape:
        return shape_of_array(self.spec[1])

    @property
    def type(self) -> TensorType:
        if self.dtype not in _READABLE:
            return TensorType(self.dtype, self.shape, content=self.host.declared)
        return TensorType(self.dtype, self.shape, self.host)
