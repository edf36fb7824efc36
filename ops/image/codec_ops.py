"""Ops that decode and encode image files, which are held in strings."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

import numpy as np

from ...graph.dtypes import INDICES, DType, float32, int32, uint8, uint16
from ...graph.errors import InvalidArgumentError, ShapeError, UnimplementedError
from ..core.base import SCALAR, UNKNOWN, Array, Namespace, Shape, TensorType, register_op
from ..core.sparse_components import OnStrings
from . import codecs

_CONTENTS = {"contents": "string"}
_BYTES = {"image": "uint8"}
_DCT_METHODS = ("", "INTEGER_FAST", "INTEGER_ACCURATE")
# Where a JFIF header says whether its densities are per inch or per centimeter.
_DENSITY_UNIT_OFFSET = 13


class _Decoder(OnStrings):
    """As in TensorFlow, the bytes decide the format, and most decoders take several."""

    formats: ClassVar[tuple[str, ...]] = ("JPEG", "PNG", "GIF")

    @property
    def wanted_channels(self) -> int:
        """0 stands for as many as the file has."""
        return int(self.attrs.get("channels", 0))

    def shape(self, contents: Shape) -> Shape:
        contents.with_rank(0)
        if self.wanted_channels not in (0, 1, 3, 4):
            raise ShapeError(f"channels must be 0, 1, 3 or 4, but is {self.wanted_channels}")
        return Shape([None, None, self.wanted_channels or None])

    def kernel(self, xp: Namespace, contents: Array) -> Array:
        data, channels, dtype = contents.item(), self.wanted_channels, self.output_dtypes[0]
        kind = codecs.format_of(data)
        if kind not in self.formats:
            raise InvalidArgumentError(f"cannot decode {kind} data; use DecodeImage")
        if channels in {"JPEG": [4], "GIF": [1, 4], "BMP": [1]}.get(kind, []):
            raise InvalidArgumentError(f"a {kind} image cannot be decoded to {channels} channels")
        if kind == "PNG":
            pixels = codecs.decode_png(data, channels, np.uint8 if dtype is uint8 else "u2")
        elif kind == "BMP":
            pixels = codecs.decode_bmp(data, channels)
        elif kind == "JPEG":
            pixels = self.from_jpeg(data)
        else:
            pixels = self.from_animation(data, kind)
        if dtype is float32:
            return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)
        return pixels if pixels.dtype == dtype.numpy else pixels.astype(np.uint16) << 8

    def from_jpeg(self, data: bytes) -> Array:
        return codecs.decode_jpeg(data, self.wanted_channels)

    def frames(self, data: bytes, kind: str, all_frames: bool = True) -> Array:
        if kind == "GIF":
            return codecs.decode_gif(data, all_frames)
        return codecs.decode_webp(data, self.wanted_channels, all_frames)

    def from_animation(self, data: bytes, kind: str) -> Array:
        frames = self.frames(data, kind)
        if len(frames) > 1:
            raise InvalidArgumentError(f"the GIF has {len(frames)} frames; use DecodeGif")
        return frames[0]


@register_op(inputs=_CONTENTS, outputs=_BYTES)
class DecodeJpeg(_Decoder):
    """The pixels of a JPEG, with each side divided by `ratio`."""

    channels: int = 0
    ratio: int = 1
    fancy_upscaling: bool = True
    try_recover_truncated: bool = False
    acceptable_fraction: float = 1.0
    dct_method: str = ""

    def shape(self, contents: Shape) -> Shape:
        if self.ratio not in (1, 2, 4, 8):
            raise ShapeError(f"ratio must be 1, 2, 4 or 8, but is {self.ratio}")
        if self.dct_method not in _DCT_METHODS:
            raise ShapeError(f"dct_method must be one of {_DCT_METHODS}, not {self.dct_method!r}")
        return super().shape(contents)

    def from_jpeg(self, data: bytes) -> Array:
        fast = self.dct_method != "INTEGER_ACCURATE"
        try:
            return codecs.decode_jpeg(data, self.channels, self.ratio, fast, self.fancy_upscaling)
        except InvalidArgumentError as error:
            if self.try_recover_truncated and "truncated" in error.message:
                raise UnimplementedError("a truncated JPEG cannot be recovered") from error
            raise


@register_op(inputs={**_CONTENTS, "crop_window": "int32"}, outputs=_BYTES)
class DecodeAndCropJpeg(DecodeJpeg):
    """The part of a JPEG at [top, left, height, width]."""

    formats = ("JPEG",)
    hinted = ("crop_window",)

    def shape(self, contents: Shape, window: TensorType) -> Shape:  # type: ignore[override]
        window.shape.assert_is_compatible_with([4])
        sides = [None, None] if window.value is None else window.value[2:].clip(0).tolist()
        return Shape(sides) + super().shape(contents)[2:]

    def kernel(self, xp: Namespace, contents: Array, window: Array) -> Array:  # type: ignore[override]
        pixels = super().kernel(xp, contents)
        top, left, height, width = window.tolist()
        crop = pixels[top : top + height, left : left + width]
        if min(top, left, height - 1, width - 1) < 0 or crop.shape[:2] != (height, width):
            raise InvalidArgumentError(f"the window {window} is not in an image of {pixels.shape}")
        return crop


@register_op(inputs=_CONTENTS, outputs={"image": "dtype"}, dtype=(uint8, uint16))
class DecodePng(_Decoder):
    """The pixels of a PNG."""

    channels: int = 0
    dtype: DType = uint8


@register_op(inputs=_CONTENTS, outputs=_BYTES)
class DecodeBmp(_Decoder):
    """The pixels of a BMP."""

    channels: int = 0

    formats = ("BMP",)


@register_op(inputs=_CONTENTS, outputs=_BYTES)
class DecodeGif(_Decoder):
    """The frames of a GIF, as [frames, height, width, 3]."""

    def shape(self, contents: Shape) -> Shape:
        return Shape([None]) + super().shape(contents)[:2] + Shape([3])

    def from_animation(self, data: bytes, kind: str) -> Array:
        return self.frames(data, kind)

    def kernel(self, xp: Namespace, contents: Array) -> Array:
        pixels = super().kernel(xp, contents)
        return pixels if pixels.ndim == 4 else codecs.with_channels(pixels, 3)[None]


@register_op(inputs=_CONTENTS, outputs={"image": "dtype"}, dtype=(uint8,))
class DecodeWebP(_Decoder):
    """The frames of a WebP, as [frames, height, width, channels]."""

    channels: int = 0
    dtype: DType = uint8

    formats = ("WebP",)

    def shape(self, contents: Shape) -> Shape:
        return Shape([None]) + super().shape(contents)

    def from_animation(self, data: bytes, kind: str) -> Array:
        return self.frames(data, kind)


@register_op(inputs=_CONTENTS, outputs={"image": "dtype"}, dtype=(uint8, uint16, float32))
class DecodeImage(_Decoder):
    """The pixels of a JPEG, PNG or BMP, and all the frames of a GIF or WebP or only the first."""

    channels: int = 0
    dtype: DType = uint8
    expand_animations: bool = True

    formats = ("JPEG", "PNG", "GIF", "BMP", "WebP")

    def shape(self, contents: Shape) -> Shape:
        still = super().shape(contents)
        return UNKNOWN if self.expand_animations else still

    def from_animation(self, data: bytes, kind: str) -> Array:
        frames = self.frames(data, kind, self.expand_animations)
        return frames if self.expand_animations else frames[0]


@register_op(inputs=_CONTENTS, outputs={"image_shape": "output_type"}, output_type=INDICES)
class ExtractJpegShape(OnStrings):
    """The height, width and channels of a JPEG, from its header."""

    output_type: DType = int32

    def shape(self, contents: Shape) -> Shape:
        contents.with_rank(0)
        return Shape([3])

    def kernel(self, xp: Namespace, contents: Array) -> Array:
        return np.array(codecs.jpeg_shape(contents.item()))


def _check_encodable(image: Shape, channels: tuple[int, ...]) -> None:
    if 0 in image.with_rank(3) or image[2] not in (None, *channels):
        raise ShapeError(f"cannot encode {image}: it needs pixels, with channels in {channels}")


def _jpeg(image: Array, quality: int, **options: Any) -> bytes:
    if not 0 <= quality <= 100:
        raise InvalidArgumentError(f"quality must be in [0, 100], but is {quality}")
    return codecs.encode_jpeg(image, quality=quality, **options)


@register_op(inputs=_BYTES, outputs=_CONTENTS)
class EncodeJpeg(OnStrings):
    """A JPEG file of a gray or RGB image."""

    format: Literal["", "grayscale", "rgb"] = ""
    quality: int = 95
    progressive: bool = False
    optimize_size: bool = False
    chroma_downsampling: bool = True
    density_unit: Literal["in", "cm"] = "in"
    x_density: int = 300
    y_density: int = 300
    xmp_metadata: bytes = b""

    def shape(self, image: Shape) -> Shape:
        _check_encodable(image, {"": (1, 3), "grayscale": (1,), "rgb": (3,)}[self.format])
        return SCALAR

    def kernel(self, xp: Namespace, image: Array) -> Array:
        data = _jpeg(
            image,
            self.quality,
            progressive=self.progressive,
            optimize=self.optimize_size,
            subsampling=-1 if self.chroma_downsampling else 0,
            dpi=(self.x_density, self.y_density),
            xmp=self.xmp_metadata,
        )
        if self.density_unit == "cm":
            data = data[:_DENSITY_UNIT_OFFSET] + b"\2" + data[_DENSITY_UNIT_OFFSET + 1 :]
        return np.array(data, object)


@register_op(inputs={"images": "uint8", "quality": "int32"}, outputs=_CONTENTS)
class EncodeJpegVariableQuality(OnStrings):
    """EncodeJpeg with the quality as an input."""

    def shape(self, image: Shape, quality: Shape) -> Shape:
        _check_encodable(image, (1, 3))
        return quality.with_rank(0)

    def kernel(self, xp: Namespace, image: Array, quality: Array) -> Array:
        return np.array(_jpeg(image, int(quality), dpi=(300, 300)), object)


@register_op(inputs={"image": "T"}, outputs=_CONTENTS, T=(uint8, uint16))
class EncodePng(OnStrings):
    """A PNG file for each image, which is the last three axes."""

    compression: int = -1
    T: DType = uint8

    def shape(self, images: Shape) -> Shape:
        if not -1 <= self.compression <= 9:
            raise ShapeError(f"compression must be in [-1, 9], but is {self.compression}")
        _check_encodable(images.with_rank_at_least(3)[-3:], (1, 2, 3, 4))
        return images[:-3]

    def kernel(self, xp: Namespace, images: Array) -> Array:
        files = np.empty(images.shape[:-3], object)
        for index in np.ndindex(files.shape):
            files[index] = codecs.encode_png(images[index], self.compression)
        return files
