import numpy as np

import funcgraph as fg
from support.samples import Sample, floats


def regular(*shape, dtype=np.float64):
    return floats(*shape, low=-1, high=1, dtype=dtype) + 3 * np.eye(shape[-1], dtype=dtype)


def complexes(*shape):
    return floats(*shape, dtype=np.complex128)


REAL, COMPLEX = regular(2, 3, 3), regular(3, 3, dtype=np.complex128)
SINGULAR = np.float32([[[1, 0], [0, 1]], [[1, 2], [2, 4]]])
BANDS = floats(2, 3, 4, dtype=np.float64) + np.float64([[0], [5], [0]])

SAMPLES = [
    Sample("MatrixSolve", REAL, floats(2, 3, 2, dtype=np.float64)),
    Sample("MatrixSolve", COMPLEX, complexes(3, 1), adjoint=True),
    Sample("MatrixSolve", SINGULAR, floats(2, 2, 0), gradients=0),
    Sample("MatrixSolve", SINGULAR, floats(2, 2, 1), fails=True),
    Sample("MatrixSolve", SINGULAR[0], floats(2, 2, 1), fails=True),
    Sample("MatrixInverse", REAL),
    Sample("MatrixInverse", COMPLEX, adjoint=True),
    Sample("MatrixInverse", regular(2, 2, dtype=np.float16)),
    Sample("MatrixInverse", SINGULAR, fails=True),
    Sample("MatrixInverse", np.float32([[np.nan, 1], [1, 2]]), fails=True),
    Sample("MatrixInverse", floats(2, 3), fails=True),
    Sample("MatrixTriangularSolve", REAL, floats(2, 1, 3, 2, dtype=np.float64)),
    Sample("MatrixTriangularSolve", COMPLEX, complexes(3, 2), lower=False, adjoint=True),
    Sample("MatrixTriangularSolve", np.float32([[1, 0], [2, 0]]), floats(2, 1), gradients=0),
    Sample("MatrixTriangularSolve", floats(2, 2), floats(3, 1), fails=True),
    Sample("BandedTriangularSolve", BANDS[:, 1:], floats(3, 1, 4, 2, dtype=np.float64)),
    Sample("BandedTriangularSolve", BANDS[0, :2], floats(4, 1, dtype=np.float64), lower=False),
    Sample("BandedTriangularSolve", complexes(3, 4) + 3, complexes(4, 2), adjoint=True),
    Sample("BandedTriangularSolve", COMPLEX + 3, complexes(3, 2), lower=False, adjoint=True),
    Sample("BandedTriangularSolve", np.float32([[1, 0], [2, 3]]), floats(2, 1), fails=True),
    Sample("BandedTriangularSolve", floats(3, 2), floats(2, 1), gradients=0),
    Sample("BandedTriangularSolve", floats(2, 3), floats(2, 1), fails=True),
    Sample("MatrixDeterminant", REAL),
    Sample("MatrixDeterminant", COMPLEX, gradients=1),
    Sample("MatrixDeterminant", SINGULAR, gradients=1),
    Sample("MatrixDeterminant", np.complex64([[1j, 2], [-2, 4j]]), gradients=1),
    Sample("MatrixDeterminant", floats(2, 0, 0), gradients=0),
    Sample("LogMatrixDeterminant", -REAL, gradients=1),
    Sample(
        "LogMatrixDeterminant",
        COMPLEX,
        gradients=1,
        not_derivative="TensorFlow gives the sign no gradient.",
    ),
    Sample("LogMatrixDeterminant", np.float64([[1, 2], [2, 4]]), gradients=0),
    Sample("Lu", floats(2, 4, 4, dtype=np.float64), gradients=0),
    Sample("Lu", COMPLEX, output_idx_type=fg.int64, gradients=0),
    Sample("Lu", SINGULAR, fails=True),
    Sample("MatrixSquareRoot", REAL, gradients=1),
    Sample("MatrixSquareRoot", COMPLEX, gradients=0),
    Sample("MatrixSquareRoot", floats(2, 3), fails=True),
    Sample("MatrixLogarithm", COMPLEX, gradients=0),
    Sample("TridiagonalSolve", BANDS, floats(2, 4, 2, dtype=np.float64)),
    Sample("TridiagonalSolve", BANDS[0, :, :1], floats(1, 2, dtype=np.float64), gradients=0),
    Sample("TridiagonalSolve", np.ones((3, 2), np.float32), floats(2, 1), gradients=0),
    Sample("TridiagonalSolve", floats(3, 4), floats(3, 1), fails=True),
]
