import itertools

import numpy as np

from support.samples import Fixed, Sample, floats

IMAGES, OFFSETS = floats(4, 5, 6, 2), floats(4, 2, low=-1.5, high=1.5)
# Some are inverted, and some lie partly or wholly outside the image.
OUTLINES = np.concatenate(
    [floats(2, 14, 2, low=-0.4, high=0.7), floats(2, 14, 2, low=-0.2, high=1.4)], -1
)
OBJECTS, SEED = np.float32([[[0.1, 0.2, 0.5, 0.9], [0.6, 0.6, 0.6, 0.7]]]), np.int32([1, 2])


def glimpse(size, offsets=OFFSETS, noise="zero", **attrs):
    attrs = {"uniform_noise": False, "gradients": 0, **attrs}
    return Sample("ExtractGlimpseV2", IMAGES, Fixed(size), offsets, noise=noise, **attrs)


def crop(size, objects=OBJECTS, share=0.5, **attrs):
    op = "StatelessSampleDistortedBoundingBox"
    return Sample(op, size, objects, np.float32(share), SEED, gradients=0, **attrs)


SAMPLES = [
    *(
        glimpse([3, 2], centered=centered, normalized=normalized)
        for centered, normalized in itertools.product((False, True), repeat=2)
    ),
    glimpse([9, 12]),
    glimpse([2, 2], OFFSETS[1:], fails=True),
    glimpse([2, 2], noise="pink", fails=True),
    glimpse([2, 2], uniform_noise=True, fails=True),
    *(Sample("DrawBoundingBoxes", floats(2, 19, 23, n), OUTLINES, gradients=0) for n in (1, 4)),
    Sample("DrawBoundingBoxes", floats(2, 3, 3, 2), OUTLINES, fails=True),
    Sample("DrawBoundingBoxesV2", floats(2, 9, 8, 3), OUTLINES, floats(3, 4), gradients=0),
    Sample("DrawBoundingBoxesV2", floats(2, 9, 8, 3), OUTLINES, floats(0, 3), gradients=0),
    Sample("DrawBoundingBoxesV2", floats(2, 9, 8, 3), OUTLINES, floats(3, 2), fails=True),
    crop(np.int32([40, 60, 3])),
    crop(np.uint8([40, 60, 3]), share=2.0),
    crop(np.int64([40, 60, 3]), OBJECTS[:, :0], use_image_if_no_bounding_boxes=True),
    crop(np.int32([40, 60, 3]), OBJECTS[:, :0], fails=True),
    crop(np.int32([40, 60, 3]), OBJECTS + 1, fails=True),
    crop(np.int32([40, 60, 3]), area_range=[0.5, 2.0], fails=True),
    crop(np.int32([40, 60]), fails=True),
]
