"""Constants, and ops that pass their inputs on unchanged."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph.dtypes import DType, as_dtype
from ...graph.errors import DTypeError
from ...graph.op import Role
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    NoGradient,
    Op,
    Shape,
    TensorType,
    register_op,
)
from ..core.batching import Batch, leading


@register_op(inputs={}, outputs={"output": "dtype"})
class Const(Op):
    """A fixed tensor."""

    ir_role = Role.CONSTANT

    value: np.ndarray[Any, Any]
    dtype: DType

    def __init__(self, attrs: dict[str, Any]) -> None:
        super().__init__(attrs)
        # Not left to `infer`, since executors take the value without running any rule.
        if as_dtype(self.value.dtype) is not self.dtype:
            raise DTypeError(f"the value is {self.value.dtype}, but dtype is {self.dtype.name}")
        self._type = TensorType(self.dtype, Shape(self.value.shape), self.value)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [self._type]

    def kernel(self, xp: Namespace) -> Array:
        return self.value


@register_op(inputs={}, outputs={})
class NoOp(Op):
    """Does nothing. Other nodes wait on it to wait for its control inputs."""

    def kernel(self, xp: Namespace) -> None:
        return None


class PassThrough(Op):
    """Its outputs are its inputs, so all that is known of them stays known."""

    batch = leading()

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return list(inputs)

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return x

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        return upstream


@register_op(inputs={"input": "T"}, outputs={"output": "T"})
class Identity(PassThrough):
    """Its input."""

    ir_role = Role.IDENTITY
    takes_any_shape = True
    keeps_gradient_sparse = True


@register_op(inputs={"input": "T"}, outputs={"output": "T"})
class IdentityN(PassThrough):
    """Its inputs."""

    keeps_gradient_sparse = True

    T: tuple[DType, ...]  # type: ignore[assignment]


@register_op(inputs={"input": "T"}, outputs={"output": "T"})
class StopGradient(NoGradient, PassThrough):
    """Its input, which gradients treat as a constant."""


@register_op(inputs={"input": "dtype"}, outputs={"output": "dtype"})
class PlaceholderWithDefault(PassThrough):
    """Its input, unless it is fed."""

    shape_: Shape

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType(inputs[0].dtype, self.shape_.merge_with(inputs[0].shape))]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return node.inputs[0]
