import numpy as np

from support.samples import Fixed, Sample, floats, ints

IMAGES, UPSTREAM = floats(2, 11, 7, 2), floats(2, 3, 2, 2, seed=1)
BOUNDS = np.int64([0, 4, 7, 11]), np.int64([0, 3, 7])


def pool(op, images, rows=1.44, **attrs):
    seeds = {"deterministic": True, "seed": 3, "seed2": 8}
    return Sample(op, images, pooling_ratio=[1, rows, 2.3, 1], gradients=1, **seeds, **attrs)


SAMPLES = [
    *(
        sample
        for op in ("FractionalMaxPool", "FractionalAvgPool")
        for sample in (
            pool(op, IMAGES),
            pool(op, IMAGES, pseudo_random=True, overlapping=True),
            pool(op, ints(1, 6, 3, 1), rows=2, overlapping=True),
            pool(op, IMAGES, rows=12, fails=True),
        )
    ),
    Sample("FractionalMaxPoolGrad", IMAGES * 0, UPSTREAM * 0, UPSTREAM, *BOUNDS, gradients=0),
    Sample("FractionalAvgPoolGrad", Fixed(np.int64(IMAGES.shape)), UPSTREAM, *BOUNDS, gradients=0),
]
