"""Image files, held in strings. `channels=0` asks for as many channels as the file has."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import as_dtype, float32, int32, uint8, uint16
from ...ops.image.codecs import SIGNATURES
from .colors import convert_image_dtype


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """The [height, width, channels] of a JPEG, PNG or BMP, scaled to the range of `dtype`.

    A GIF or WebP gives its frames along a first axis, or without `expand_animations` the first.
    """
    decoded = dtype if as_dtype(dtype) in (uint8, uint16, float32) else uint16
    image = emit.DecodeImage(
        contents, channels=channels, dtype=decoded, expand_animations=expand_animations
    )
    return convert_image_dtype(image, dtype, name=name)


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """The [height, width, channels] of a JPEG, with each side divided by `ratio`."""
    return emit.DecodeJpeg(
        contents,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
        name=name,
    )


def decode_and_crop_jpeg(
    contents: Any,
    crop_window: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """The part of `decode_jpeg`'s result at [top, left, height, width]."""
    quality = {"ratio": ratio, "fancy_upscaling": fancy_upscaling, "dct_method": dct_method}
    return emit.DecodeAndCropJpeg(
        contents,
        crop_window,
        channels=channels,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        name=name,
        **quality,
    )


def is_jpeg(contents: Any, name: str | None = None) -> Tensor:
    """Whether each string begins as a JPEG file does."""
    signature = SIGNATURES["JPEG"]
    return emit.Equal(emit.Substr(contents, 0, len(signature)), signature, name=name)


def decode_png(
    contents: Any, channels: int = 0, dtype: Any = uint8, name: str | None = None
) -> Tensor:
    """The [height, width, channels] of a PNG, as uint8 or uint16."""
    return emit.DecodePng(contents, channels=channels, dtype=dtype, name=name)


def decode_gif(contents: Any, name: str | None = None) -> Tensor:
    """The [frames, height, width, 3] of a GIF."""
    return emit.DecodeGif(contents, name=name)


def decode_webp(
    contents: Any, channels: int = 0, dtype: Any = uint8, name: str | None = None
) -> Tensor:
    """The [frames, height, width, channels] of a WebP. An animation has 4 channels."""
    return emit.DecodeWebP(contents, channels=channels, dtype=dtype, name=name)


def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    """The [height, width, channels] of an uncompressed BMP."""
    return emit.DecodeBmp(contents, channels=channels, name=name)


def extract_jpeg_shape(contents: Any, output_type: Any = int32, name: str | None = None) -> Tensor:
    """The height, width and channels of a JPEG, from its header alone."""
    return emit.ExtractJpegShape(contents, output_type=output_type, name=name)


def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str | bytes = "",
    name: str | None = None,
) -> Tensor:
    """A JPEG file of a uint8 image with 1 or 3 channels."""
    return emit.EncodeJpeg(
        image,
        format=format,
        quality=quality,
        progressive=progressive,
        optimize_size=optimize_size,
        chroma_downsampling=chroma_downsampling,
        density_unit=density_unit,
        x_density=x_density,
        y_density=y_density,
        xmp_metadata=xmp_metadata,
        name=name,
    )


def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    """A PNG file of each uint8 or uint16 image, which is the last three axes."""
    return emit.EncodePng(image, compression=compression, name=name)


def adjust_jpeg_quality(
    image: Any, jpeg_quality: Any, dct_method: str = "", name: str | None = None
) -> Tensor:
    """The image after a round trip through a JPEG file whose quality is in [0, 100]."""
    image = convert_to_tensor(image)
    pixels = convert_image_dtype(image, uint8, saturate=True)
    file = emit.EncodeJpegVariableQuality(pixels, jpeg_quality)
    decoded = decode_jpeg(file, image.shape[-1] or 0, dct_method=dct_method)
    decoded = emit.EnsureShape(decoded, shape=image.shape)
    return convert_image_dtype(decoded, image.dtype, saturate=True, name=name)
