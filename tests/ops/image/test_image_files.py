"""Every kind of image file decodes to TensorFlow's pixels."""

import io
import itertools
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import funcgraph as fg
from support.compare import assert_same
from support.samples import ints


def noise(*dims, seed=0):
    return Image.fromarray(ints(*dims, low=0, high=256, dtype=np.uint8, seed=seed))


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def assert_decodes_like_tensorflow(tf, op, data, **attrs):
    ours, theirs = (getattr(x.raw_ops, op)(contents=data, **attrs) for x in (fg, tf))
    assert_same(ours, theirs, str(attrs))


@pytest.mark.parametrize("size", [(37, 51), (32, 16), (5, 4), (1, 1)])
@pytest.mark.parametrize("kind", ["4:4:4", "4:2:2", "4:2:0", "L"])
def test_jpeg(tf, kind, size):
    options = {} if kind == "L" else {"subsampling": kind, "progressive": size[0] == 32}
    data = saved(noise(*size) if kind == "L" else noise(*size, 3), "JPEG", **options)
    ways = [{}, {"dct_method": "INTEGER_ACCURATE"}, {"fancy_upscaling": False}]
    for channels, ratio, way in itertools.product((0, 1, 3), (1, 2, 4, 8), ways):
        assert_decodes_like_tensorflow(
            tf, "DecodeJpeg", data, channels=channels, ratio=ratio, **way
        )


def test_cmyk_jpeg(tf):
    inks = Image.frombytes("CMYK", (9, 7), noise(7, 9, 4).tobytes())
    assert_decodes_like_tensorflow(tf, "DecodeJpeg", saved(inks, "JPEG"))


PNGS = {
    "gray": (noise(7, 9), {}),
    "gray with a clear level": (noise(7, 9), {"transparency": noise(7, 9).getpixel((0, 0))}),
    "gray and alpha": (noise(7, 9, 2), {}),
    "rgb": (noise(7, 9, 3), {}),
    "rgba": (noise(7, 9, 4), {}),
    "palette": (noise(7, 9, 3).quantize(40), {}),
    "palette with alpha": (noise(7, 9, 4).quantize(9), {}),
}


@pytest.mark.parametrize("kind", PNGS)
def test_png(tf, kind):
    data = saved(PNGS[kind][0], "PNG", **PNGS[kind][1])
    for channels, dtype in itertools.product((0, 1, 3, 4), ("uint8", "uint16")):
        assert_decodes_like_tensorflow(tf, "DecodePng", data, channels=channels, dtype=dtype)


def test_png_of_one_bit_is_opaque():
    # TensorFlow gives such a file an alpha of 1 in 255.
    data = saved(Image.fromarray(np.array([[True, False]])), "PNG")
    assert fg.image.decode_png(data, 4).numpy().tolist() == [[[255] * 4, [0, 0, 0, 255]]]


@pytest.mark.parametrize("stored", [1, 2, 3, 4])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_tensorflow_reads_our_pngs_as_we_do(tf, stored, depth):
    images = ints(2, 5, 6, stored, low=0, high=np.iinfo(depth).max, dtype=depth)
    files = fg.raw_ops.EncodePng(image=images).numpy()
    assert_same([tf.io.decode_png(data, dtype=depth) for data in files], list(images))
    for channels, dtype in itertools.product((0, 1, 3, 4), ("uint8", "uint16")):
        assert_decodes_like_tensorflow(tf, "DecodePng", files[0], channels=channels, dtype=dtype)


def test_animated_gif(tf):
    first = noise(7, 9, 3).quantize(16)
    second = first.copy()
    second.paste(3, (2, 1, 5, 4))
    data = saved(first, "GIF", save_all=True, append_images=[second, noise(7, 9, 3, seed=1)])
    assert_decodes_like_tensorflow(tf, "DecodeGif", data)
    assert_decodes_like_tensorflow(tf, "DecodeGif", saved(first, "GIF", transparency=2))
    with pytest.raises(fg.errors.InvalidArgumentError, match="3 frames"):
        fg.image.decode_png(data)


@pytest.mark.parametrize("stored", [3, 4])
@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("frames", [1, 3])
def test_webp(tf, stored, lossless, frames):
    first, *rest = (noise(7, 9, stored, seed=seed) for seed in range(frames))
    data = saved(first, "WEBP", lossless=lossless, save_all=True, append_images=rest)
    assert_same(fg.image.decode_webp(data), tf.image.decode_webp(data))
    for expand in (True, False):
        assert_decodes_like_tensorflow(tf, "DecodeImage", data, expand_animations=expand)


@pytest.mark.parametrize("dims", [(7, 9), (7, 9, 3), (7, 9, 4)])
def test_bmp(tf, dims):
    for channels in (0, 3, 4):
        assert_decodes_like_tensorflow(
            tf, "DecodeBmp", saved(noise(*dims), "BMP"), channels=channels
        )


def with_png_size(side):
    data = bytearray(saved(noise(2, 2), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def with_bytes(kind, offset, replacement):
    data = saved(noise(2, 2, 3), kind)
    start = offset + (data.index(b"\xff\xc0") if kind == "JPEG" else 0)
    return data[:start] + replacement + data[start + len(replacement) :]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (with_png_size(100_000), "declares the shape"),
        (with_png_size(10_000), "cannot hold"),
        (with_bytes("JPEG", 5, b"\xf0\x00\xf0\x00"), "declares the shape"),
        (with_bytes("GIF", 6, b"\xff\xff\xff\xff"), "declares the shape"),
        (with_bytes("BMP", 18, struct.pack("<ii", 9000, 9000)), "cannot hold"),
        (saved(noise(2, 2), "TIFF"), "expected a JPEG, PNG, GIF, BMP or WebP"),
    ],
    ids=["huge png", "hollow png", "jpeg", "gif", "bmp", "tiff"],
)
def test_a_false_size_or_another_format_is_refused(data, message):
    with pytest.raises(fg.errors.InvalidArgumentError, match=message):
        fg.image.decode_image(data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "BMP", "WebP"])
def test_a_truncated_file_is_reported_with_its_format_and_end(kind):
    data = saved(noise(20, 20, 3), kind)
    for end in (14, 30, len(data) // 2, len(data) - 40):
        with pytest.raises(fg.errors.InvalidArgumentError, match=f"{kind} .*ends at offset {end}:"):
            fg.image.decode_image(data[:end])


def test_a_damaged_png_is_reported_with_the_offset_of_the_chunk():
    data = bytearray(saved(noise(20, 20, 3), "PNG"))
    chunk = data.index(b"IDAT") - 4
    data[chunk + 500] ^= 1
    with pytest.raises(fg.errors.InvalidArgumentError, match=f"PNG .* offset {chunk} "):
        fg.image.decode_png(bytes(data))


def test_a_damaged_jpeg_header_is_reported_with_an_offset():
    with pytest.raises(fg.errors.InvalidArgumentError, match=r"JPEG data in the header.* offset"):
        fg.image.decode_jpeg(with_bytes("JPEG", 4, b"\x07"))


def test_jpeg_xl_is_refused_by_name():
    with pytest.raises(fg.errors.UnimplementedError, match="JPEG XL"):
        fg.image.decode_image(b"\xff\x0a" + bytes(20))


def test_a_jpeg_is_recognized_and_cropped_to_a_known_shape(tf):
    data = saved(noise(20, 20), "JPEG")
    assert fg.image.is_jpeg([data, b"", b"GIF8"]).numpy().tolist() == [True, False, False]
    crop = fg.function(lambda x: fg.image.decode_and_crop_jpeg(x, [1, 2, 3, 4], channels=1))
    assert crop.get_concrete_function(fg.constant(data)).structured_outputs.shape == [3, 4, 1]
    assert_same(crop(fg.constant(data)), tf.image.decode_and_crop_jpeg(data, [1, 2, 3, 4]))
