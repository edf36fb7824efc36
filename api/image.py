"""Images: their files, sizes and colors, and the boxes found in them."""

from funcgraph.library.image.boxes import (
    combined_non_max_suppression,
    non_max_suppression,
    non_max_suppression_overlaps,
    non_max_suppression_with_scores,
)
from funcgraph.library.image.codecs import (
    decode_and_crop_jpeg,
    decode_bmp,
    decode_gif,
    decode_image,
    decode_jpeg,
    decode_png,
    decode_webp,
    encode_jpeg,
    encode_png,
    extract_jpeg_shape,
    is_jpeg,
)
from funcgraph.library.image.colors import (
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    convert_image_dtype,
    hsv_to_rgb,
    rgb_to_hsv,
)
from funcgraph.library.image.resize_crop import (
    ResizeMethod,
    crop_and_resize,
    extract_patches,
    resize,
)

__all__ = [
    "ResizeMethod",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "combined_non_max_suppression",
    "convert_image_dtype",
    "crop_and_resize",
    "decode_and_crop_jpeg",
    "decode_bmp",
    "decode_gif",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "decode_webp",
    "encode_jpeg",
    "encode_png",
    "extract_jpeg_shape",
    "extract_patches",
    "hsv_to_rgb",
    "is_jpeg",
    "non_max_suppression",
    "non_max_suppression_overlaps",
    "non_max_suppression_with_scores",
    "resize",
    "rgb_to_hsv",
]
