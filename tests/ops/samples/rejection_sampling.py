import numpy as np

import funcgraph as fg
from support.samples import Fixed, Sample

SEED, KEY = np.int32([-7, 11]), np.int64([5, -2, 2**40 + 9])
COUNTS, PROBS = np.float32([[0], [7], [45], [1e6]]), np.float32([0, 0.05, 0.5, 0.7, 1])
# Wide, narrow, in each tail, and open on each side.
LOWS = np.float32([-4, 0.1, 4, -9, -np.inf, 0.9])
HIGHS = np.float32([3, 0.9, 4.2, -3, 1, np.inf])


def truncated(shape, *parameters, dtype=np.float32, **attrs):
    parameters = [np.asarray(parameter, dtype) for parameter in parameters]
    op = "StatelessParameterizedTruncatedNormal"
    return Sample(op, Fixed(shape), SEED, *parameters, **{"gradients": 0, **attrs})


def binomial(shape, *parameters, **attrs):
    return Sample("StatelessRandomBinomial", Fixed(shape), SEED, *parameters, gradients=0, **attrs)


SAMPLES = [
    binomial([60, 4, 5], COUNTS, PROBS),
    binomial([3], np.float64(30), np.float64([np.nan, 0.4, 2]), dtype=fg.float32),
    binomial([5, 4], COUNTS, PROBS, fails=True),
    truncated([9, 6], 0.5, 1.5, LOWS, HIGHS),
    truncated([9, 6], 0.5, 1.5, LOWS, HIGHS, dtype=np.float64),
    truncated(
        *([5, 2, 2], [[0], [1]], 2, [-1, 0.5], 3),
        gradients=1,
        not_derivative="It holds the quantile fixed, and the sampler does not.",
    ),
    truncated([2], 0, 1, 1, 1, fails=True),
    truncated([2], 0, -1, 0, 1, fails=True),
    Sample("RandomIndexShuffle", np.arange(10), KEY, np.int64(9)),
    Sample("RandomIndexShuffle", np.int32(0), KEY, np.int32(0)),
    Sample(
        "RandomIndexShuffle", np.int64(3), KEY, np.int64([3, 2**16, 10**6, 2**62 + 2**40]), rounds=8
    ),
    Sample(
        "RandomIndexShuffle", np.uint32([1, 2]), np.uint32([[1, 2, 3], [4, 5, 6]]), np.uint32(99)
    ),
    Sample("RandomIndexShuffle", np.int32(4), KEY, np.int32(3), fails=True),
    Sample("RandomIndexShuffle", np.int32(1), SEED, np.int32(3), fails=True),
]
