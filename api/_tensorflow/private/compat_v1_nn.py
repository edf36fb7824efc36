"""What `tf.keras.backend` takes from `compat.v1.nn` and `compat.v1.math`."""

from typing import Any

import funcgraph as fg
from funcgraph.compat.v1 import __getattr__  # noqa: F401

avg_pool, max_pool = fg.nn.avg_pool2d, fg.nn.max_pool2d
conv2d_transpose = fg.nn.conv2d_transpose


def convolution(
    input: Any,
    filter: Any,
    padding: Any,
    strides: Any = None,
    dilation_rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
) -> Any:
    return fg.nn.convolution(input, filter, strides, padding, data_format, dilation_rate, name)


def in_top_k(predictions: Any, targets: Any, k: Any, name: str | None = None) -> Any:
    return fg.math.in_top_k(targets, predictions, k, name)


def ctc_loss(labels: Any, inputs: Any, sequence_length: Any) -> Any:
    """The labels are sparse, the frames come first, and the last class is the blank."""
    return fg.nn.ctc_loss(labels, inputs, None, sequence_length, blank_index=-1)


def ctc_beam_search_decoder(
    inputs: Any,
    sequence_length: Any,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[Any], Any]:
    *parts, log_probabilities = fg.raw_ops.CTCBeamSearchDecoder(
        inputs=inputs,
        sequence_length=sequence_length,
        beam_width=beam_width,
        top_paths=top_paths,
        merge_repeated=merge_repeated,
    )
    return list(map(fg.SparseTensor, *parts)), log_probabilities
