"""Convolutions and patches that take their ops' own attrs, with an entry for every axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...ops.core.base import shape_of


def conv(
    input: Any,
    filter: Any,
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = [],
    data_format: str = "CHANNELS_LAST",
    dilations: Sequence[int] = [],
    batch_dims: int = 1,
    groups: int = 1,
    name: str | None = None,
) -> Tensor:
    """A convolution over two or three axes, with any number of batch axes."""
    return emit.Conv(
        input,
        filter,
        strides=strides,
        padding=padding,
        explicit_paddings=explicit_paddings,
        data_format=data_format,
        dilations=dilations,
        batch_dims=batch_dims,
        groups=groups,
        name=name,
    )


def _transpose(function_name: str, op_name: str, place: int, doc: str) -> Callable[..., Tensor]:
    """The gradient for one operand of a 2-D convolution, of which only the shape is used."""

    def function(
        input: Any,
        filter: Any,
        out_backprop: Any,
        strides: Sequence[int],
        padding: str,
        use_cudnn_on_gpu: bool = True,
        explicit_paddings: Sequence[int] = [],
        data_format: str = "NHWC",
        dilations: Sequence[int] = [1, 1, 1, 1],
        name: str | None = None,
    ) -> Tensor:
        operands = [input, filter, out_backprop]
        operands[place] = shape_of(emit, convert_to_tensor(operands[place]))
        gradient: Tensor = getattr(emit, op_name)(
            *operands,
            strides=strides,
            padding=padding,
            explicit_paddings=explicit_paddings,
            data_format=data_format,
            dilations=dilations,
            name=name,
        )
        return gradient

    function.__name__ = function.__qualname__ = function_name
    function.__doc__ = doc
    return function


conv2d_backprop_input_v2 = _transpose(
    "conv2d_backprop_input_v2",
    "Conv2DBackpropInput",
    0,
    "The gradient of `nn.conv2d` for its input.",
)
conv2d_backprop_filter_v2 = _transpose(
    "conv2d_backprop_filter_v2",
    "Conv2DBackpropFilter",
    1,
    "The gradient of `nn.conv2d` for its filter.",
)


def extract_volume_patches(
    input: Any, ksizes: Sequence[int], strides: Sequence[int], padding: str, name: str | None = None
) -> Tensor:
    """Each window of a batch of volumes, flattened into the last axis."""
    return emit.ExtractVolumePatches(
        input, ksizes=ksizes, strides=strides, padding=padding, name=name
    )
