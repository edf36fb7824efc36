"""16-bit WAV files, held in strings. Samples are floats in [-1, 1]."""

from __future__ import annotations

from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor


def decode_wav(
    contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> Any:
    """The `audio`, as [samples, channels], and the `sample_rate`."""
    return emit.several.DecodeWav(
        contents, desired_channels=desired_channels, desired_samples=desired_samples, name=name
    )


def encode_wav(audio: Any, sample_rate: Any, name: str | None = None) -> Tensor:
    """A file of [samples, channels], which are clipped to [-1, 1]."""
    return emit.EncodeWav(audio, sample_rate, name=name)
