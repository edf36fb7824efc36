"""The summaries that TensorBoard's own plugins show. Each returns whether it was written."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph import dtypes
from ...ops.control.callbacks import Callback
from ...ops.core.base import Array
from ...protos.event_pb2 import AudioPluginData, SummaryMetadata
from ..array.shaping import concat, stack
from ..control.map_scan import map_fn
from ..core.asserts import assert_non_negative, assert_rank, assert_scalar, assert_type
from ..core.casts import cast
from ..image.colors import convert_image_dtype
from .writers import PURPOSE
from .writing import summary_scope, write

_DEFAULT_BUCKETS = 30


def write_for_plugin(
    plugin: str,
    name: str | None,
    default_name: str,
    tensor: Callable[[], Any],
    step: Any,
    description: str | None = None,
    content: bytes = b"",
) -> Tensor:
    metadata = SummaryMetadata(
        plugin_data={"plugin_name": plugin, "content": content}, summary_description=description
    )
    with summary_scope(name, default_name) as (tag, _):
        return write(tag, tensor, step, metadata)


def scalar(name: str, data: Any, step: Any = None, description: str | None = None) -> Tensor:
    """Write a number, as a float32. A `description` is in Markdown."""
    value = convert_to_tensor(data)
    if value.shape.rank not in (0, None):
        raise ValueError(f"The summary {name!r} takes a scalar, not shape {value.shape}.")

    def number() -> Tensor:
        if value.shape.rank is None:
            assert_scalar(value, f"The summary {name!r} takes a scalar.")
        return cast(value, dtypes.float32)

    return write_for_plugin("scalars", name, "scalar_summary", number, step, description)


def text(name: str, data: Any, step: Any = None, description: str | None = None) -> Tensor:
    """Write a string in Markdown, or a list or table of them."""
    value = convert_to_tensor(data)
    assert_type(value, dtypes.string)
    return write_for_plugin("text", name, "text_summary", lambda: value, step, description)


def _buckets(data: Array, bucket_count: Array) -> Array:
    """A row for each bucket: its two edges, and how many values are in it."""
    values, count = np.ravel(data).astype(np.float64), max(bucket_count.item(), 0)
    if not (values.size and count):
        return np.zeros((count, 3))
    low, high = values.min(), values.max()
    edges = np.concatenate([[low], np.linspace(low, high, count + 1)[1:]])
    places = (
        np.full(values.size, count) if high - low == 0 else (values - low) / ((high - low) / count)
    )
    indices = np.minimum(places[np.isfinite(places)], count - 1).astype(np.intp)
    return np.stack([edges[:-1], edges[1:], np.bincount(indices, minlength=count)], axis=1)


def histogram(
    name: str, data: Any, step: Any = None, buckets: Any = None, description: str | None = None
) -> Tensor:
    """Write how the values fall into `buckets` equal ranges, which are 30 by default."""

    def table() -> Tensor:
        values = convert_to_tensor(data)
        if not values.dtype.is_plain or values.dtype.is_complex:
            raise TypeError(f"The histogram {name!r} takes real numbers, not {values.dtype.name}.")
        count = convert_to_tensor(_DEFAULT_BUCKETS if buckets is None else buckets, dtypes.int32)
        callback = Callback(lambda arrays: [_buckets(*arrays)], purpose=PURPOSE)
        op = callback.as_op("PyFuncStateless", [values.dtype, count.dtype], [dtypes.float64])
        return thread.context.apply(op, [values, count], "buckets")[0]

    return write_for_plugin("histograms", name, "histogram_summary", table, step, description)


def _first(data: Any, count: Any, axes: list[str]) -> Tensor:
    batch = convert_to_tensor(data)
    assert_rank(batch, len(axes), f"The summary takes data of shape [{', '.join(axes)}].")
    assert_non_negative(count, message="max_outputs must not be negative.")
    return batch[:count]


def image(
    name: str, data: Any, step: Any = None, max_outputs: Any = 3, description: str | None = None
) -> Tensor:
    """Write the first of [images, height, width, channels] as PNG. Floats are clipped to [0, 1]."""

    def files() -> Tensor:
        images = _first(data, max_outputs, ["images", "height", "width", "channels"])
        width_and_height = emit.AsString(emit.Shape(images)[2:0:-1])
        pixels = convert_image_dtype(images, dtypes.uint8, saturate=True)
        return concat([width_and_height, emit.EncodePng(pixels)], 0)

    return write_for_plugin("images", name, "image_summary", files, step, description)


def audio(
    name: str,
    data: Any,
    sample_rate: Any,
    step: Any = None,
    max_outputs: Any = 3,
    encoding: str | None = None,
    description: str | None = None,
) -> Tensor:
    """Write the first of [clips, samples, channels] as WAV. Samples are clipped to [-1, 1]."""
    if encoding not in (None, "wav"):
        raise ValueError(f'The only encoding for audio is "wav", not {encoding!r}.')

    def files_and_labels() -> Tensor:
        clips = _first(data, max_outputs, ["clips", "samples", "channels"])
        files = map_fn(
            lambda clip: emit.EncodeWav(clip, sample_rate), clips, fn_output_signature=dtypes.string
        )
        return stack([files, emit.Fill(emit.Shape(files), "")], axis=1)

    content = AudioPluginData(encoding=AudioPluginData.WAV).SerializeToString()
    return write_for_plugin(
        "audio", name, "audio_summary", files_and_labels, step, description, content
    )
