"""Making tensors, and asking what they are."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.conversion import has_tensor_protocol, to_array
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand, TensorLike
from ...executor.core.tensor import EagerTensor, Tensor
from ...graph.dtypes import NUMERIC, as_dtype
from ...graph.shapes import Shape
from ...tracing.hooks.calls import passing_through
from ...tracing.signature import nest


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str = "Const") -> Tensor:
    """A tensor with this value. `shape` reshapes it, or repeats a single element."""
    if isinstance(value, Operand) and dtype is not None and value.dtype is not as_dtype(dtype):
        raise TypeError(f"Cannot make a {value.dtype.name} tensor {dtype!r}; use fg.cast.")
    if shape is None:
        return convert_to_tensor(value, dtype)
    array, dims = to_array(value, dtype and as_dtype(dtype)), Shape(shape)
    if array.size == 1:
        return convert_to_tensor(np.broadcast_to(array.reshape(()), dims.sizes()))
    if array.size != dims.num_elements():
        raise TypeError(f"{array.size} elements cannot fill the shape {dims}.")
    return convert_to_tensor(array.reshape(dims.sizes()))


@passing_through
def is_tensor(x: Any) -> bool:
    """Whether this is a tensor, a variable, or a value such as a ragged or sparse tensor."""
    return isinstance(x, (Operand, TensorLike)) or (isinstance(x, Composite) and x._is_tensor_like)


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """The value if it is known without running anything, else None.

    With `partial`, an integer tensor may come back with None for its unknown elements.
    """
    if isinstance(tensor, EagerTensor):
        return tensor.numpy()
    if not isinstance(tensor, Tensor):
        return None if isinstance(tensor, Operand) else tensor
    known = tensor.type.known if partial else tensor.type.value
    return None if known is None else known.copy()[()]


@dispatchable
def identity(input: Any, name: str | None = None) -> Tensor:
    """A tensor with the same value, on the current device."""
    if isinstance(input, Composite):
        return nest.map_structure(emit.Identity, input)  # type: ignore[no-any-return]
    return emit.Identity(input, name=name)


@dispatchable
def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    """A tensor with the same value, which gradients treat as a constant."""
    if isinstance(input, Composite):
        return nest.map_structure(emit.StopGradient, input)  # type: ignore[no-any-return]
    return emit.StopGradient(input, name=name)


@dispatchable
def identity_n(input: Any, name: str | None = None) -> list[Tensor]:
    """`identity` for each of a list of tensors."""
    copies: list[Tensor] = emit.several.IdentityN(list(input), name=name)
    return copies


def is_symbolic_tensor(tensor: Any) -> bool:
    """Whether this stands for a value in a function that is being traced."""
    return isinstance(tensor, Tensor) and not isinstance(tensor, EagerTensor)


def is_numeric_tensor(tensor: Any) -> bool:
    """Whether this is a tensor of numbers."""
    return isinstance(tensor, Tensor) and tensor.dtype in NUMERIC


def unwrapped(value: Any) -> Any:
    """The tensor for an object with `__tf_tensor__`, and any other value as it is."""
    return convert_to_tensor(value) if has_tensor_protocol(value) else value


def as_operands(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    """Both as tensors. A Python value takes the other's dtype if it can."""
    if has_tensor_protocol(y) and not is_tensor(x) and not has_tensor_protocol(x):
        y = convert_to_tensor(y)
    x = convert_to_tensor(x, dtype_hint=y.dtype if is_tensor(y) else None)
    return x, convert_to_tensor(y, dtype_hint=x.dtype)
