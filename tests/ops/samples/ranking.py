import numpy as np

import funcgraph as fg
from support.samples import Sample, floats, ints

SAMPLES = [
    Sample("ApproxTopK", floats(3, 7), k=3),
    Sample("ApproxTopK", floats(9), k=2),
    Sample("ApproxTopK", floats(2, 6).astype(np.float16), k=2, aggregate_to_topk=False),
    Sample("ApproxTopK", floats(2, 700), k=3, aggregate_to_topk=False, gradients=0),
    Sample("IsotonicRegression", floats(3, 8)),
    Sample("IsotonicRegression", ints(2, 2, 9, low=0, high=3), output_dtype=fg.float64),
    Sample(
        "ComputeAccidentalHits",
        np.int64([[1, 2], [2, 2], [5, 0]]),
        np.int64([2, 0, 2, 1]),
        num_true=2,
    ),
    Sample("ComputeAccidentalHits", np.int64([[1]]), np.int64([]), num_true=1),
    Sample("ComputeAccidentalHits", np.int64([[1]]), np.int64([1]), num_true=2, fails=True),
]
