"""Activation functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable, unary_elementwise
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ..linalg.matrices import move_axes_last


@unary_elementwise
def relu(features: Any, name: str | None = None) -> Tensor:
    """max(features, 0)."""
    return emit.Relu(features, name=name)


@unary_elementwise
def relu6(features: Any, name: str | None = None) -> Tensor:
    """min(max(features, 0), 6)."""
    return emit.Relu6(features, name=name)


@unary_elementwise
def leaky_relu(features: Any, alpha: Any = 0.2, name: str | None = None) -> Tensor:
    """The features, scaled by `alpha` where they are not positive. Integers become float32."""
    features = convert_to_tensor(features)
    if features.dtype.is_integer:
        features = emit.Cast(features, DstT=dtypes.float32)
    return emit.LeakyRelu(features, alpha=float(alpha), name=name)


@dispatchable
def crelu(features: Any, axis: Any = -1, name: str | None = None) -> Tensor:
    """The positive and the negative part, joined along `axis`."""
    features = convert_to_tensor(features)
    return emit.Relu(emit.ConcatV2([features, -features], axis), name=name)


@unary_elementwise
def elu(features: Any, name: str | None = None) -> Tensor:
    """exp(features) - 1 where the features are negative, and the features elsewhere."""
    return emit.Elu(features, name=name)


@unary_elementwise
def selu(features: Any, name: str | None = None) -> Tensor:
    """`elu`, scaled so that layers keep zero mean and unit variance."""
    return emit.Selu(features, name=name)


@unary_elementwise
def softsign(features: Any, name: str | None = None) -> Tensor:
    """features / (|features| + 1)."""
    return emit.Softsign(features, name=name)


@unary_elementwise
def gelu(features: Any, approximate: bool = False, name: str | None = None) -> Tensor:
    """The features times their normal CDF, or with `approximate` a tanh that is close to it."""
    x = convert_to_tensor(features)
    if not x.dtype.is_floating:
        raise ValueError(f"gelu needs floating-point features, but got {x.dtype.name}.")
    if approximate:
        doubled = 1 + emit.Tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))
    else:
        # TFLite has no Erfc, but knows exactly this form as its own GELU.
        doubled = emit.Erfc(-x * math.sqrt(0.5))
    return emit.Mul(0.5 * x, doubled, name=name)


@unary_elementwise
def silu(features: Any, beta: Any = 1.0) -> Tensor:
    """features * sigmoid(beta * features), also called swish."""
    x = convert_to_tensor(features)
    if isinstance(beta, float) and beta == 1:
        return x * emit.Sigmoid(x)
    return x * emit.Sigmoid(emit.Cast(beta, DstT=x.dtype) * x)


@dispatchable
def softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """exp(logits), scaled to sum to one along `axis`, by default the last."""
    return _along_axis(emit.Softmax, logits, axis, name)


@dispatchable
def log_softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return _along_axis(emit.LogSoftmax, logits, axis, name)


def _along_axis(op: Callable[..., Tensor], logits: Any, axis: Any, name: str | None) -> Tensor:
    if axis is None:
        return op(logits, name=name)
    moved, move_back = move_axes_last(convert_to_tensor(logits), [axis])
    return move_back(op(moved, name=name))
