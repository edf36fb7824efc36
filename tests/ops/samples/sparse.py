import numpy as np

import funcgraph as fg
from support.samples import Fixed, Sample, floats, text, texts

INDICES, DIMS = np.int64([[0, 1], [0, 3], [2, 0], [3, 3]]), np.int64([5, 4])
SHUFFLED, VALUES, WORDS = INDICES[[3, 1, 2, 0]], floats(4), texts(*"abcd")
MATRIX = INDICES, VALUES, DIMS
OTHER = np.int64([[0, 3], [1, 1], [3, 3]]), np.float32([0.1 - VALUES[1], 0.1, 3]), DIMS
EMPTY = INDICES[:0], VALUES[:0], DIMS
TABLE, PICKS, IDS = floats(5, 3), np.int32([4, 0, 4, 2, 1]), np.int32([0, 0, 0, 2, 2])
COMPLEX = INDICES, floats(4, dtype=np.complex64), DIMS
ONE = np.float32(1)
ONCE = {"gradients": 1}
NEVER = {"gradients": 0}

# Two sparse features and two dense ones, of strings and of integers.
FEATURES = (
    [INDICES, INDICES[:3]],
    [WORDS, np.int64([7, -2, 2**40])],
    [DIMS, DIMS],
    [texts(*"vwxyz").reshape(5, 1), np.arange(-3, 7).reshape(5, 2)],
)
HASHED = {"hashed_output": True, "hash_key": 0xDECAFCAFFE}
JOINED = {"hashed_output": False, "hash_key": 0, "num_buckets": 0}
SALT = np.int64([5, 6])
# What TensorFlow makes of the sparse vector ["", "a"].
SERIALIZED = texts(
    b'\x08\t\x12\x08\x12\x02\x08\x01\x12\x02\x08\x01"\x08\x01' + bytes(7),
    b'\x08\x07\x12\x04\x12\x02\x08\x01"\x02\x01a',
    b'\x08\t\x12\x04\x12\x02\x08\x01"\x08\x02' + bytes(7),
)


def by_segment(combiner):
    name = f"SparseSegment{combiner}"
    return [
        Sample(name, TABLE, PICKS, IDS, **ONCE),
        Sample(name, TABLE, np.int64(PICKS), np.int64(IDS), sparse_gradient=True, **ONCE),
        Sample(f"{name}WithNumSegments", floats(5, 2, 2), PICKS, IDS, Fixed(4), **ONCE),
        Sample(f"{name}Grad", floats(3, 2), PICKS, IDS, Fixed(6), **NEVER),
        Sample(f"{name}GradV2", floats(3, 2), PICKS, IDS, Fixed(6), **NEVER),
    ]


def ragged_cross(values_type, **attrs):
    ragged = [texts(*"pqr")], [np.int32([0, 2, 2, 3, 3, 3])]
    types = {"out_values_type": values_type, "out_row_splits_type": fg.int32}
    return Sample("RaggedCross", *ragged, *FEATURES, input_order="DSRSD", **types, **attrs)


SAMPLES = [
    Sample("SparseToDense", INDICES, Fixed(DIMS), VALUES, ONE),
    Sample("SparseToDense", SHUFFLED, DIMS, WORDS, text("-"), validate_indices=False),
    Sample("SparseToDense", np.int32([1, 3]), Fixed([4]), np.True_, np.False_),
    Sample("SparseToDense", np.int32(2), Fixed([3]), np.int8(5), np.int8(1)),
    Sample("SparseToDense", INDICES[:0], np.int64([2, 0]), WORDS[:0], text("")),
    Sample("SparseToDense", SHUFFLED, DIMS, VALUES, ONE, fails=True),
    Sample("SparseToDense", INDICES[[0, 0]], DIMS, ONE, ONE, fails=True),
    Sample("SparseToDense", INDICES, DIMS - 1, VALUES, ONE, fails=True),
    Sample("SparseToDense", INDICES, DIMS, VALUES[:3], ONE, fails=True),
    Sample("SparseReshape", INDICES, DIMS, np.int64([2, -1, 5])),
    Sample("SparseReshape", SHUFFLED, DIMS, np.int64([-1, 4])),
    Sample("SparseReshape", INDICES[:0], np.int64([3, 0]), np.int64([-1, 2])),
    Sample("SparseReshape", INDICES, DIMS, np.int64([-1, 3]), fails=True),
    Sample("SparseReshape", INDICES, DIMS, np.int64([-1, -1]), fails=True),
    Sample("SparseReorder", SHUFFLED, VALUES, DIMS),
    Sample("SparseFillEmptyRows", *MATRIX, ONE, **ONCE),
    Sample("SparseFillEmptyRows", SHUFFLED, WORDS, DIMS, text("?")),
    Sample("SparseFillEmptyRows", INDICES[:2], WORDS[:2], np.int64([1, 4]), text("?")),
    Sample("SparseFillEmptyRows", *EMPTY, ONE, **NEVER),
    Sample("SparseFillEmptyRows", INDICES, VALUES, DIMS - 2, ONE, fails=True),
    Sample("SparseFillEmptyRowsGrad", np.int64([3, 0]), VALUES, **NEVER),
    Sample("RaggedFillEmptyRows", INDICES[:, 0], VALUES, np.int64(5), ONE, **ONCE),
    Sample("SparseConcat", *map(list, zip(MATRIX, OTHER, strict=True)), concat_dim=-1, **NEVER),
    Sample("SparseConcat", [INDICES] * 2, [WORDS] * 2, [DIMS, DIMS + 1], concat_dim=0, fails=True),
    Sample("SparseSlice", *MATRIX, np.int64([0, 1]), np.int64([4, 9]), **ONCE),
    Sample("SparseSlice", INDICES, WORDS, DIMS, np.int64([7, 0]), np.int64([1, 1])),
    Sample("SparseSplit", np.int64(0), *MATRIX, num_split=3, **NEVER),
    Sample("SparseSplit", np.int64(-1), *MATRIX, num_split=5, fails=True),
    *by_segment("Sum"),
    *by_segment("Mean"),
    *by_segment("SqrtN"),
    Sample("SparseSegmentSum", np.int8([100, 90, 3]), np.int32([0, 1]), np.int32([1, 1])),
    Sample("SparseSegmentSum", TABLE, PICKS[:0], IDS[:0], **NEVER),
    Sample("SparseSegmentMean", floats(5, 600), PICKS, IDS, **ONCE),
    Sample("SparseSegmentMean", TABLE.astype(np.float16), PICKS, IDS),
    Sample("SparseSegmentSum", TABLE, PICKS + 1, IDS, fails=True),
    Sample("SparseSegmentSum", TABLE, PICKS, IDS[::-1], fails=True),
    Sample("SparseSegmentSum", TABLE, PICKS, IDS - 1, fails=True),
    Sample("SparseSegmentSumWithNumSegments", TABLE, PICKS, IDS, Fixed(2), fails=True),
    Sample("SparseTensorDenseMatMul", SHUFFLED, VALUES, Fixed(DIMS), floats(4, 2)),
    Sample("SparseTensorDenseMatMul", *MATRIX, floats(2, 5), adjoint_a=True, adjoint_b=True),
    Sample("SparseTensorDenseMatMul", *COMPLEX, floats(5, 2, dtype=np.complex64), adjoint_a=True),
    Sample("SparseTensorDenseMatMul", *COMPLEX, floats(2, 4, dtype=np.complex64), adjoint_b=True),
    Sample("SparseTensorDenseMatMul", *EMPTY, floats(4, 2), **NEVER),
    Sample("SparseTensorDenseMatMul", *MATRIX, floats(3, 2), fails=True),
    Sample("SparseTensorDenseAdd", *MATRIX, floats(5, 4)),
    Sample("SparseTensorDenseAdd", *MATRIX, floats(4, 4), fails=True),
    Sample("SparseAdd", *MATRIX, *OTHER, Fixed(0.5), **ONCE),
    Sample("SparseAddGrad", VALUES, INDICES[:2], OTHER[0], INDICES, **NEVER),
    Sample("SparseDenseCwiseMul", *MATRIX, floats(5, 1), **ONCE),
    Sample("SparseDenseCwiseMul", *MATRIX, floats(4), **ONCE),
    Sample("SparseDenseCwiseMul", *MATRIX, floats(5), fails=True),
    Sample("SparseDenseCwiseAdd", *MATRIX, floats(5, 1), **NEVER),
    Sample("SparseDenseCwiseDiv", *MATRIX, floats(4, low=0.5), **ONCE),
    Sample("SparseDenseCwiseDiv", INDICES, np.int32([-7, 7, 6, -1]), DIMS, np.int32(2)),
    Sample("SparseDenseCwiseDiv", *MATRIX, np.float32([1, 1, 0, 1]), **NEVER),
    Sample("SparseDenseCwiseDiv", *MATRIX, np.float32([1, 0, 1, 1]), fails=True),
    Sample("SparseDenseCwiseDiv", *MATRIX, np.float32(0), fails=True),
    Sample("SparseSparseMaximum", *MATRIX, *OTHER, **NEVER),
    Sample("SparseSparseMaximum", *EMPTY, *EMPTY, **NEVER),
    Sample("SparseSparseMinimum", *MATRIX, *OTHER, **NEVER),
    Sample("SparseSparseMinimum", *MATRIX, *OTHER[:2], DIMS + 1, fails=True),
    Sample("SparseSoftmax", *MATRIX, **ONCE),
    Sample("SparseSoftmax", INDICES, VALUES + 200, DIMS, **NEVER),
    Sample("SparseSoftmax", *EMPTY, **NEVER),
    Sample("SparseSoftmax", INDICES[:, :1], VALUES, DIMS[:1], fails=True),
    Sample("SparseSliceGrad", VALUES[:2], INDICES, np.int64([2, 0]), INDICES[2:] - [2, 0], **NEVER),
    Sample("SparseMatMul", floats(2, 3), floats(3, 4), a_is_sparse=True),
    Sample("SparseMatMul", floats(3, 2), floats(4, 3), transpose_a=True, transpose_b=True),
    Sample("SerializeSparse", SHUFFLED, VALUES, DIMS, **NEVER),
    Sample("SerializeSparse", INDICES, texts("", "a" * 200, "é", "b"), DIMS),
    Sample("SerializeManySparse", INDICES, WORDS, DIMS),
    Sample("SerializeManySparse", SHUFFLED, WORDS, DIMS, fails=True),
    Sample("DeserializeSparse", SERIALIZED, dtype=fg.string),
    Sample("DeserializeSparse", np.tile(SERIALIZED, [2, 3, 1]), dtype=fg.string),
    Sample("DeserializeSparse", SERIALIZED, dtype=fg.int32, fails=True),
    Sample("DeserializeSparse", SERIALIZED[[2, 1, 0]], dtype=fg.string, fails=True),
    Sample("DeserializeSparse", WORDS[:3], dtype=fg.string, fails=True),
    Sample("DeserializeManySparse", np.tile(SERIALIZED, [2, 1]), dtype=fg.string),
    Sample("DeserializeManySparse", np.tile(SERIALIZED, [0, 1]), dtype=fg.string, fails=True),
    Sample("SparseReduceSum", *MATRIX, np.int32([-1])),
    Sample("SparseReduceSum", *MATRIX, np.int32([0, 1])),
    Sample("SparseReduceSum", *EMPTY, np.int32(0), keep_dims=True, **NEVER),
    Sample("SparseReduceSum", *MATRIX, np.int32(2), fails=True),
    Sample("SparseReduceMax", SHUFFLED, -abs(VALUES), DIMS, np.int32(0), **NEVER),
    Sample("SparseReduceSumSparse", *MATRIX, np.int32(0), keep_dims=True, **NEVER),
    Sample("SparseReduceMaxSparse", *MATRIX, np.int32(1), **NEVER),
    Sample("SparseBincount", INDICES, PICKS[:4], DIMS, Fixed(4), VALUES, **NEVER),
    Sample("SparseBincount", INDICES[:, :1], IDS[:4], DIMS[:1], Fixed(3), np.int32([])),
    Sample("SparseBincount", INDICES, IDS[:4], DIMS, Fixed(3), np.int32([]), binary_output=True),
    Sample("DenseCountSparseOutput", PICKS, floats(5), binary_output=False, minlength=7, **NEVER),
    Sample("DenseCountSparseOutput", INDICES, np.int64([]), binary_output=True, maxlength=3),
    Sample("DenseCountSparseOutput", PICKS, np.int64([]), binary_output=True, maxlength=0),
    Sample("DenseCountSparseOutput", -PICKS, np.int64([]), binary_output=True, fails=True),
    Sample("SparseCountSparseOutput", INDICES, IDS[:4], DIMS, PICKS[:4], binary_output=False),
    Sample("RaggedCountSparseOutput", np.int64([0, 4, 4, 5]), PICKS, IDS[:0], binary_output=False),
    Sample(
        "SparseCross",
        *(x[:1] for x in FEATURES),
        **JOINED,
        out_type=fg.string,
        internal_type=fg.string,
    ),
    *(
        Sample(
            "SparseCross", *x, **HASHED, num_buckets=n, out_type=fg.int64, internal_type=fg.int64
        )
        for x, n in ((FEATURES, 0), (([], [], [], FEATURES[3]), 1000))
    ),
    Sample("SparseCrossV2", *FEATURES, text("+")),
    Sample("SparseCrossV2", [INDICES], [WORDS], [DIMS], [INDICES], text("+"), fails=True),
    Sample("SparseCrossHashed", *FEATURES, np.int64(0), np.False_, SALT),
    Sample("SparseCrossHashed", *FEATURES[:3], FEATURES[3][:1], np.int64(99), np.True_, SALT),
    ragged_cross(fg.string, **JOINED),
    ragged_cross(fg.int64, **HASHED, num_buckets=1000),
]
