"""Image files as arrays of [height, width, channels], with TensorFlow's pixels.

Pillow is imported on first use. Only the reader for the format at hand ever sees the bytes.
"""

from __future__ import annotations

import contextlib
import importlib
import io
import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...graph.errors import InvalidArgumentError, OpError, UnimplementedError
from ..core.base import Array

# TensorFlow's limit too.
MAX_ELEMENTS = 2**29

SIGNATURES = {"JPEG": b"\xff\xd8\xff", "PNG": b"\x89PNG\r\n\x1a\n", "GIF": b"GIF8", "BMP": b"BM"}
_JPEG_XL_SIGNATURES = b"\xff\x0a", b"\0\0\0\x0cJXL "
_PILLOW_NAMES = {"JPEG": "Jpeg", "PNG": "Png", "GIF": "Gif", "WebP": "WebP"}
_PNG_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_PNG_CHANNELS = {color_type: channels for channels, color_type in _PNG_COLOR_TYPES.items()}
_MAX_DEFLATE_RATIO = 1032


def format_of(data: bytes) -> str:
    """Which format the bytes begin like."""
    for name, signature in SIGNATURES.items():
        if data.startswith(signature):
            return name
    if data[:4] + data[8:12] == b"RIFFWEBP":
        return "WebP"
    if data.startswith(_JPEG_XL_SIGNATURES):
        raise UnimplementedError("JPEG XL is not supported; convert the image to PNG or WebP")
    raise InvalidArgumentError(
        f"expected a JPEG, PNG, GIF, BMP or WebP image, "
        f"but the {len(data)} bytes begin {data[:12]!r}"
    )


def _truncated(kind: str, data: bytes, detail: object) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"truncated {kind} data, which ends at offset {len(data)}: {detail}"
    )


def _check_size(*dims: int) -> None:
    if not 0 < math.prod(dims) < MAX_ELEMENTS:
        raise InvalidArgumentError(
            f"the image declares the shape {list(dims)}; it must have 1 to {MAX_ELEMENTS} elements"
        )


@contextlib.contextmanager
def _opened(data: bytes, kind: str) -> Iterator[Any]:
    """Pillow's image, with only its header read. Its complaints become our errors."""
    name, file, image = _PILLOW_NAMES[kind], io.BytesIO(data), None
    reader = getattr(importlib.import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")
    try:
        image = reader(file)
        header_end = file.tell()
        yield image
    except (OpError, MemoryError):
        raise
    except Exception as error:  # Damaged files raise a dozen classes.
        if kind == "WebP":  # Its library takes all the bytes at once, and does not say where.
            place = f"of {len(data)} bytes"
        elif "truncated" in str(error).lower() or (image is None and file.tell() >= len(data)):
            raise _truncated(kind, data, error) from error
        elif image is None:
            place = f"in the header, which was read up to offset {file.tell()}"
        else:
            place = f"in the pixels, which begin at offset {header_end}"
        raise InvalidArgumentError(f"invalid {kind} data {place}: {error}") from error


def jpeg_shape(data: bytes) -> tuple[int, int, int]:
    """The height, width and number of components in a JPEG's header."""
    with _opened(data, "JPEG") as image:
        return image.height, image.width, image.layers


def decode_jpeg(
    data: bytes, channels: int, ratio: int = 1, fast: bool = True, smooth: bool = True
) -> Array:
    """`fast` picks the quicker inverse DCT, and `smooth` interpolates subsampled colors."""
    with _opened(data, "JPEG") as image:
        _check_size(image.height, image.width, image.layers)
        factors = _subsampling(image) if channels != 1 else (1, 1)
        if ratio > 1 and factors == (2, 2):
            factors = (1, 1)  # The colors are decoded at twice the scale instead.
        # Pillow has one switch for both: either fast and blocky, or accurate and smooth.
        if factors != (1, 1) and not (fast or smooth):
            raise UnimplementedError("INTEGER_ACCURATE needs fancy_upscaling for this image")
        smooths_here = fast and smooth and factors != (1, 1) and ratio == 1
        mode = "L" if channels == 1 else "YCbCr" if smooths_here else None
        image.draft(mode, (image.width / ratio, image.height / ratio))
        is_blocky = fast if factors == (1, 1) else smooths_here or not smooth
        image.decoderconfig = (ratio, int(is_blocky))
        pixels = np.atleast_3d(np.asarray(image))
        if image.mode == "YCbCr":
            return _smooth_colors(pixels, *factors)
        if image.mode == "CMYK":
            return _from_inks(pixels, channels, is_inverted="adobe" not in image.info)
    return pixels.repeat(3, -1) if channels > pixels.shape[-1] else pixels


def _subsampling(image: Any) -> tuple[int, int]:
    """How many rows and columns share one color sample."""
    if image.layers != 3:
        return 1, 1
    (_, across, down, _), (_, color_across, color_down, _), _ = image.layer
    return down // color_down, across // color_across


def _doubled(plane: Array, axis: int, biases: tuple[int, int]) -> Array:
    """Each sample as two, which mix it 3 to 1 with the neighbor on their side. Not normalized."""
    plane = np.moveaxis(plane, axis, 0)
    edged = np.concatenate([plane[:1], plane, plane[-1:]])
    pair = 3 * plane + edged[:-2] + biases[0], 3 * plane + edged[2:] + biases[1]
    return np.moveaxis(np.stack(pair, 1).reshape(-1, *plane.shape[1:]), 0, axis)


def _smooth_colors(ycc: Array, down: int, across: int) -> Array:
    """RGB from luma and blocky chroma, in the integer arithmetic of libjpeg's interpolation."""
    height, width, _ = ycc.shape

    def chroma(plane: Array) -> Array:
        samples = plane[::down, ::across].astype(np.int16)
        if (down, across) == (2, 2) and width > 4:
            plane = _doubled(_doubled(samples, 0, (0, 0)), 1, (8, 7)) >> 4
        elif (down, across) == (2, 1) or ((down, across) == (1, 2) and width > 4):
            plane = _doubled(samples, across - 1, (1, 2)) >> 2
        return plane[:height, :width].astype(np.int32) - 128

    blue, red = chroma(ycc[..., 1]), chroma(ycc[..., 2])
    offsets = 91881 * red, -22554 * blue - 46802 * red, 116130 * blue
    planes = [(ycc[..., 0] + ((offset + 2**15) >> 16)).clip(0, 255) for offset in offsets]
    return np.stack(planes, -1, dtype=np.uint8, casting="unsafe")


def _from_inks(cmyk: Array, channels: int, is_inverted: bool) -> Array:
    if channels == 1:
        raise InvalidArgumentError("a CMYK JPEG cannot be decoded to one channel")
    light = (cmyk if is_inverted else 255 - cmyk).astype(np.uint16)
    return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)


def _check_png_chunks(data: bytes) -> None:
    """Pillow skips the checksums of the pixels' chunks, and so could decode damaged ones."""
    start, view = len(SIGNATURES["PNG"]), memoryview(data)
    while start < len(data) and (kind := data[start + 4 : start + 8]) != b"IEND":
        end = start + 12 + int.from_bytes(view[start : start + 4])
        if end > len(data):
            raise _truncated("PNG", data, f"the chunk at offset {start} is incomplete")
        checksum = int.from_bytes(view[end - 4 : end])
        is_critical = kind[:1].isupper()
        if is_critical and zlib.crc32(view[start + 4 : end - 4]) != checksum:
            raise InvalidArgumentError(
                f"invalid PNG data: the chunk at offset {start} does not match its checksum"
            )
        start = end


def decode_png(data: bytes, channels: int, dtype: Any) -> Array:
    """The pixels as uint8 or uint16, whatever depth the file has."""
    _check_png_chunks(data)
    with _opened(data, "PNG") as image:
        depth, color_type = data[24:26]
        stored = _PNG_CHANNELS.get(color_type, 4 if "transparency" in image.info else 3)
        _check_size(image.height, image.width, max(stored, channels))
        if image.height * image.width > 8 * _MAX_DEFLATE_RATIO * len(data):
            raise InvalidArgumentError(f"{len(data)} bytes cannot hold a PNG of {image.size}")
        channels = channels or stored
        if depth == 16:
            pixels = _deep_pixels(data, image, stored)
        else:
            mode = "L" if color_type in (0, 4) else "RGB"
            needs_alpha = channels in (2, 4) or "transparency" in image.info
            pixels = np.atleast_3d(np.asarray(image.convert(mode + "A" * needs_alpha)))
    pixels = with_channels(pixels, channels)
    if pixels.dtype == dtype:
        return pixels
    return (pixels >> 8).astype(dtype) if depth == 16 else pixels.astype(dtype) * 257


def _deep_pixels(data: bytes, image: Any, stored: int) -> Array:
    """Pillow holds 8 bits for each color, so it is asked for the high and low bytes in turn."""

    def unpacked(layout: str) -> Array:
        with _opened(data, "PNG") as again:
            again.tile = [again.tile[0]._replace(args=layout)]
            return np.asarray(again).astype(np.uint16)

    if stored == 1:
        pixels = np.asarray(image, np.uint16)[..., None]
    elif stored == 2:
        halves = unpacked("RGBA")
        pixels = halves[..., ::2] << 8 | halves[..., 1::2]
    else:
        pixels = unpacked(f"{image.mode};16B") << 8 | unpacked(f"{image.mode};16L")
    if "transparency" not in image.info:
        return pixels
    is_opaque = (pixels != image.info["transparency"]).any(-1, keepdims=True)
    return np.concatenate([pixels, is_opaque * np.uint16(2**16 - 1)], -1)


def with_channels(pixels: Array, channels: int) -> Array:
    """Converts among gray, gray with alpha, RGB and RGBA."""
    if pixels.shape[-1] == channels:
        return pixels
    color, alpha = np.split(pixels, [1 if pixels.shape[-1] < 3 else 3], -1)
    if channels < 3 and color.shape[-1] == 3:
        # libpng's weights, and its way of rounding only 16-bit values.
        weighted = color @ np.array([[9797], [19234], [3737]]) + (color.itemsize - 1) * 2**14
        color = (weighted >> 15).astype(pixels.dtype)
    elif channels >= 3:
        color = np.broadcast_to(color, (*color.shape[:-1], 3))
    if not alpha.size:
        alpha = np.full_like(color[..., :1], np.iinfo(pixels.dtype).max)
    return np.concatenate([color, alpha] if channels in (2, 4) else [color], -1)


def decode_gif(data: bytes, all_frames: bool) -> Array:
    """RGB frames, each drawn over the one before, and the first over black."""
    with _opened(data, "GIF") as image:
        dims = (image.n_frames if all_frames else 1, image.height, image.width, 3)
        _check_size(*dims)
        frames = np.zeros(dims, np.uint8)
        for index in range(len(frames)):
            image.seek(index)
            rgba = np.asarray(image.convert("RGBA"))
            frames[index] = np.where(rgba[..., 3:], rgba[..., :3], frames[max(index - 1, 0)])
    return frames


def decode_webp(data: bytes, channels: int, all_frames: bool) -> Array:
    """The frames, which are RGBA if there are several, and else as the file has them."""
    if len(data) < (declared := 8 + int.from_bytes(data[4:8], "little")):
        raise _truncated("WebP", data, f"its header declares {declared} bytes")
    with _opened(data, "WebP") as image:
        mode = "RGBA" if image.is_animated else image.mode
        if channels not in (0, len(mode)):
            raise InvalidArgumentError(f"the WebP image has {len(mode)} channels, not {channels}")
        dims = (image.n_frames if all_frames else 1, image.height, image.width, len(mode))
        _check_size(*dims)
        frames = np.empty(dims, np.uint8)
        for index in range(len(frames)):
            image.seek(index)
            frames[index] = image.convert(mode)
    return frames


def decode_bmp(data: bytes, channels: int) -> Array:
    """Uncompressed rows of 8, 24 or 32 bits. Unlike Pillow, TensorFlow keeps the fourth byte."""
    if len(data) < 34:
        raise _truncated("BMP", data, "its header is incomplete")
    start, _, width, height, _, bits, compression = struct.unpack_from("<IIiiHHI", data, 10)
    if bits not in (8, 24, 32) or compression not in (0, 3):
        raise InvalidArgumentError("a BMP must be uncompressed, with 8, 24 or 32 bits to a pixel")
    stored, rows, pitch = bits // 8, abs(height), (width * bits + 31) // 32 * 4
    _check_size(rows, width, stored)
    if start + rows * pitch > len(data):
        raise _truncated("BMP", data, f"it cannot hold {rows} rows of {width} pixels")
    lines = np.frombuffer(data, np.uint8, rows * pitch, start).reshape(rows, pitch)
    pixels = lines[:: -1 if height > 0 else 1, : width * stored].reshape(rows, width, stored)
    return with_channels(
        pixels[..., [2, 1, 0, 3][:stored] if stored > 1 else [0]], channels or stored
    )


def encode_jpeg(pixels: Array, **options: Any) -> bytes:
    """A JPEG file of gray or RGB pixels, with Pillow's options."""
    image = importlib.import_module("PIL.Image").fromarray(
        pixels[..., 0] if pixels.shape[-1] == 1 else pixels
    )
    file = io.BytesIO()
    try:
        image.save(file, "JPEG", **options)
    except (OSError, ValueError) as error:
        raise InvalidArgumentError(f"cannot encode {pixels.shape} as JPEG: {error}") from error
    return file.getvalue()


def encode_png(pixels: Array, level: int) -> bytes:
    """A PNG file. It is put together here since Pillow cannot write 16-bit colors."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(f">I4s{len(body)}sI", len(body), kind, body, zlib.crc32(kind + body))

    height, width, channels = pixels.shape
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, _PNG_COLOR_TYPES[channels])
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1)
    # Filter 2 stores each row as its difference from the one above.
    filtered = np.insert(np.diff(rows.view(np.uint8), axis=0, prepend=np.uint8(0)), 0, 2, axis=1)
    chunks = {b"IHDR": header, b"IDAT": zlib.compress(filtered.tobytes(), level), b"IEND": b""}
    return SIGNATURES["PNG"] + b"".join(map(chunk, chunks, chunks.values()))
