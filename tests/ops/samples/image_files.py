import io

import numpy as np
from PIL import Image

from support.samples import Fixed, Sample, ints

PIXELS = ints(19, 21, 3, low=0, high=256, dtype=np.uint8)


def saved(kind):
    file = io.BytesIO()
    Image.fromarray(PIXELS).save(file, kind)
    return file.getvalue()


JPEG, PNG, GIF, BMP, WEBP = map(saved, ("JPEG", "PNG", "GIF", "BMP", "WEBP"))

SAMPLES = [
    Sample("DecodeJpeg", JPEG, channels=3),
    Sample("DecodeJpeg", PNG),
    Sample("DecodeJpeg", GIF),
    *(Sample("DecodeJpeg", bad, fails=True) for bad in (BMP, JPEG[:-200], JPEG[:30], b"", b"text")),
    Sample("DecodeJpeg", JPEG, ratio=3, fails=True),
    Sample("DecodeJpeg", JPEG, channels=4, fails=True),
    # At the side of a crop, TensorFlow interpolates colors without the pixels beyond it.
    Sample("DecodeAndCropJpeg", JPEG, Fixed([3, 0, 9, 21])),
    Sample("DecodeAndCropJpeg", JPEG, Fixed([3, 4, 9, 12]), channels=1),
    Sample("DecodeAndCropJpeg", JPEG, Fixed([3, 4, 17, 12]), fails=True),
    Sample("DecodePng", PNG, channels=4),
    Sample("DecodePng", JPEG, dtype="uint16"),
    Sample("DecodePng", PNG[:-200], fails=True),
    Sample("DecodeGif", GIF),
    Sample("DecodeGif", JPEG),
    Sample("DecodeWebP", WEBP, channels=3),
    Sample("DecodeWebP", WEBP, channels=4, fails=True),
    Sample("DecodeWebP", WEBP[:-9], fails=True),
    Sample("DecodeBmp", BMP),
    Sample("DecodeBmp", BMP[:-9], fails=True),
    Sample("DecodeBmp", PNG, fails=True),
    *(Sample("DecodeImage", data, dtype="float32") for data in (JPEG, PNG, GIF, BMP)),
    Sample("DecodeImage", GIF, expand_animations=False, dtype="uint16"),
    Sample("DecodeImage", GIF, channels=1, fails=True),
    Sample("ExtractJpegShape", JPEG),
    Sample("ExtractJpegShape", PNG, fails=True),
    Sample("EncodeJpeg", PIXELS),
    Sample("EncodeJpeg", PIXELS[..., :1], quality=40, density_unit="cm", x_density=7),
    Sample("EncodeJpeg", PIXELS, progressive=True, chroma_downsampling=False, xmp_metadata="<x/>"),
    Sample("EncodeJpeg", PIXELS, optimize_size=True),
    Sample("EncodeJpeg", PIXELS[..., :2], fails=True),
    Sample("EncodeJpegVariableQuality", PIXELS, np.int32(70)),
    Sample("EncodeJpegVariableQuality", PIXELS, np.int32(101), fails=True),
]
