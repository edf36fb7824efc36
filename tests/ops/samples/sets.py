import numpy as np

from support.samples import Fixed, Sample, ints, texts

INDICES, DIMS = np.int64([[0, 0], [0, 1], [0, 3], [2, 0], [3, 1], [3, 2]]), np.int64([5, 4])
NUMBERS = INDICES, np.int32([7, -1, 7, 2, 4, 3]), DIMS
WORDS = INDICES, texts("b", "", "b", "é", "a" * 200, "a"), DIMS
FEWER = INDICES[1:5], np.int32([7, 5, 2, 3]), DIMS
EMPTY = INDICES[:0], np.int32([]), DIMS
SHUFFLED = INDICES[::-1], NUMBERS[1], DIMS
VECTOR = np.int64([[1]]), np.int32([1]), np.int64([2])
CUBE = np.int64([[0, 1, 0], [0, 1, 1], [1, 0, 0]]), np.uint8([3, 1, 3]), np.int64([2, 2, 2])
UNION = {"set_operation": "union"}


def sequences(seed):
    """Forty of them, of up to a dozen symbols."""
    is_stored = np.arange(12) < ints(40, 1, low=-2, high=13, seed=seed)
    values = ints(int(is_stored.sum()), low=0, high=3, seed=seed)
    return np.argwhere(is_stored), values, Fixed(np.int64([40, 12]))


SAMPLES = [
    Sample("SetSize", *NUMBERS),
    Sample("SetSize", *WORDS),
    Sample("SetSize", *CUBE),
    Sample("SetSize", *EMPTY),
    Sample("SetSize", *SHUFFLED, validate_indices=False),
    Sample("SetSize", *SHUFFLED, fails=True),
    Sample("SetSize", *VECTOR, fails=True),
    *[
        Sample("DenseToDenseSetOperation", ints(2, 3, 7), ints(2, 3, 9), set_operation=operation)
        for operation in ("a-b", "b-a", "intersection", "union")
    ],
    Sample("DenseToDenseSetOperation", WORDS[1].reshape(2, 3), WORDS[1][:2, None], **UNION),
    Sample("DenseToDenseSetOperation", ints(2, 0), ints(2, 0), **UNION),
    Sample("DenseToDenseSetOperation", ints(2, 1), ints(3, 1), fails=True, **UNION),
    Sample("DenseToDenseSetOperation", ints(2), ints(2), fails=True, **UNION),
    Sample("DenseToSparseSetOperation", ints(5, 9), *NUMBERS, set_operation="b-a"),
    Sample("DenseToSparseSetOperation", ints(4, 9), *NUMBERS, fails=True, **UNION),
    Sample("SparseToSparseSetOperation", *NUMBERS, *FEWER, set_operation="intersection"),
    Sample("SparseToSparseSetOperation", *CUBE, *CUBE, set_operation="a-b"),
    Sample("SparseToSparseSetOperation", *EMPTY, *EMPTY, **UNION),
    Sample("SparseToSparseSetOperation", *NUMBERS, *SHUFFLED, fails=True, **UNION),
    Sample("EditDistance", *sequences(1), *sequences(2), normalize=False),
    Sample("EditDistance", *sequences(3), *sequences(4)),
    Sample("EditDistance", *WORDS, INDICES[:3], texts("b", "b", "c"), np.int64([6, 4])),
    Sample("EditDistance", *CUBE, *CUBE),
    Sample("EditDistance", *NUMBERS, *EMPTY),
    Sample("EditDistance", *EMPTY, *EMPTY),
    Sample("EditDistance", *VECTOR, *VECTOR, fails=True),
]
