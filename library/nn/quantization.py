"""Rounding floats to the levels of a quantized type, for training that expects quantization."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.shapes import normalize_axis


def fake_quant_with_min_max_args(
    inputs: Any,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """The inputs, clipped to a fixed range and rounded to its `2 ** num_bits` levels."""
    return emit.FakeQuantWithMinMaxArgs(
        inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range, name=name
    )


def fake_quant_with_min_max_args_gradient(
    gradients: Any,
    inputs: Any,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """The gradients, with zeros where the inputs are out of range."""
    return emit.FakeQuantWithMinMaxArgsGradient(
        gradients, inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range, name=name
    )


def fake_quant_with_min_max_vars(
    inputs: Any,
    min: Any,
    max: Any,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """`fake_quant_with_min_max_args`, for a range of two scalar tensors, which get gradients."""
    return emit.FakeQuantWithMinMaxVars(
        inputs, min, max, num_bits=num_bits, narrow_range=narrow_range, name=name
    )


def fake_quant_with_min_max_vars_gradient(
    gradients: Any,
    inputs: Any,
    min: Any,
    max: Any,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Any:
    """The gradients for the inputs, `min` and `max` of `fake_quant_with_min_max_vars`."""
    return emit.FakeQuantWithMinMaxVarsGradient(
        gradients, inputs, min, max, num_bits=num_bits, narrow_range=narrow_range, name=name
    )


def fake_quant_with_min_max_vars_per_channel(
    inputs: Any,
    min: Any,
    max: Any,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """`fake_quant_with_min_max_vars`, with a range for each place along the last axis."""
    return emit.FakeQuantWithMinMaxVarsPerChannel(
        inputs, min, max, num_bits=num_bits, narrow_range=narrow_range, name=name
    )


def fake_quant_with_min_max_vars_per_channel_gradient(
    gradients: Any,
    inputs: Any,
    min: Any,
    max: Any,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Any:
    """`fake_quant_with_min_max_vars_gradient`, with a range for each channel."""
    return emit.FakeQuantWithMinMaxVarsPerChannelGradient(
        gradients, inputs, min, max, num_bits=num_bits, narrow_range=narrow_range, name=name
    )


def _channel_axis(x: Tensor, axis: int | None) -> int:
    """The ops take -1 to mean that there is one range for all."""
    if axis is None or axis >= 0:
        return -1 if axis is None else axis
    if x.shape.rank is None:
        raise ValueError("A negative `axis` needs an input of known rank.")
    return normalize_axis(axis, x.shape.rank)


def _round_trip(function_name: str, op_name: str, doc: str) -> Callable[..., Tensor]:
    def function(
        input: Any,
        input_min: Any,
        input_max: Any,
        signed_input: bool = True,
        num_bits: int = 8,
        range_given: bool = False,
        round_mode: str = "HALF_TO_EVEN",
        name: str | None = None,
        narrow_range: bool = False,
        axis: int | None = None,
    ) -> Tensor:
        x = convert_to_tensor(input)
        rounded: Tensor = getattr(emit, op_name)(
            x,
            input_min,
            input_max,
            signed_input=signed_input,
            num_bits=num_bits,
            range_given=range_given,
            round_mode=round_mode,
            narrow_range=narrow_range,
            axis=_channel_axis(x, axis),
            name=name,
        )
        return rounded

    function.__name__ = function.__qualname__ = function_name
    function.__doc__ = doc
    return function


quantize_and_dequantize = _round_trip(
    "quantize_and_dequantize",
    "QuantizeAndDequantizeV2",
    "The input, rounded to the levels of its own range or of a given one. All gradients pass.",
)
quantize_and_dequantize_v2 = _round_trip(
    "quantize_and_dequantize_v2",
    "QuantizeAndDequantizeV4",
    "`quantize_and_dequantize`, with no gradient for values outside the range.",
)
