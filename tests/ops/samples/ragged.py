import numpy as np

import funcgraph as fg
from support.samples import Fixed, Sample, floats, ints, text, texts

OUTER, INNER = np.int64([0, 2, 2, 4]), np.int64([0, 3, 3, 4, 6])
ROW_IDS = [np.int64(5), np.int64([0, 0, 0, 2, 3, 3])]
WORDS, ANY = texts(*"abcdef"), np.int64(-1)
SPLITS, IDS = ["ROW_SPLITS"], ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]


def padded(*inputs, kinds=SPLITS, **more):
    return Sample("RaggedTensorToTensor", *inputs, row_partition_types=kinds, gradients=1, **more)


def gathered(splits, values, indices, **more):
    rank = len(splits) + indices.ndim - 1
    return Sample("RaggedGather", splits, values, indices, OUTPUT_RAGGED_RANK=rank, **more)


SAMPLES = [
    padded(Fixed(np.int64([-1, 2])), floats(6), np.float32(9), [INNER]),
    padded(Fixed(np.int32([6, 4])), WORDS, text("-"), ROW_IDS, kinds=IDS),
    padded(ANY, WORDS, text(""), [OUTER, INNER], kinds=SPLITS * 2),
    padded(ANY, WORDS, text(""), [OUTER, ROW_IDS[1]], kinds=SPLITS + IDS[1:]),
    padded(np.int64([3, -1, 2]), floats(6, 2), floats(2), [INNER]),
    padded(ANY, WORDS[:0], text(""), [np.int64([0, 0, 0])]),
    padded(ANY, floats(6, 2), floats(3), [INNER], fails=True),
    padded(np.int64([2]), WORDS, text(""), [INNER], fails=True),
    Sample("RaggedTensorToSparse", [OUTER, INNER], floats(6, 2)),
    Sample("RaggedFillEmptyRowsGrad", np.int64([3, 0]), floats(5), gradients=0),
    Sample("RaggedTensorToSparse", [np.int32(INNER)], WORDS),
    Sample("RaggedTensorToSparse", [INNER + 1], WORDS, fails=True),
    Sample("RaggedRange", np.int32([0, 5, 2, 9]), np.int32([3, 5, 0, 2]), np.int32([2, 1, 1, -3])),
    Sample(
        "RaggedRange",
        np.float32(0),
        np.float32([1, -1]),
        np.float32(0.3),
        Tsplits=fg.int32,
        not_derivative="TensorFlow gives a ragged range no gradient.",
    ),
    Sample("RaggedRange", np.int64(1), np.int64(4), np.int64(1)),
    Sample("RaggedRange", np.int32(1), np.int32(4), np.int32(0), fails=True),
    gathered([INNER], floats(6, 2), np.int32([3, 0, 1, 3]), gradients=1),
    gathered([OUTER, INNER], WORDS, np.int64([[2, 0], [1, 2], [0, 0]])),
    gathered([INNER], WORDS, np.int32([])),
    gathered([INNER], WORDS, np.int32([4]), fails=True),
    Sample("RaggedBincount", INNER, ints(6, low=0, high=4), Fixed(3), floats(6), gradients=0),
    Sample("RaggedBincount", INNER, np.int32([1] * 6), Fixed(2), np.int64([]), binary_output=True),
    Sample("RaggedBincount", INNER, np.int32([-1] * 6), Fixed(2), np.int64([]), fails=True),
]
