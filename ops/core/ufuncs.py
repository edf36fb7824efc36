"""The ops that, on real numbers, are one ufunc of NumPy's whose bits XLA gives too."""

from __future__ import annotations

import numpy as np

from ...graph.op import Op

UFUNCS: dict[str, np.ufunc] = {
    "Abs": np.absolute,
    "Add": np.add,
    "AddV2": np.add,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "LogicalAnd": np.logical_and,
    "LogicalNot": np.logical_not,
    "LogicalOr": np.logical_or,
    "Mul": np.multiply,
    "Neg": np.negative,
    "RealDiv": np.divide,
    "Sqrt": np.sqrt,
    "Square": np.square,
    "Sub": np.subtract,
}


def ufunc_of(op: Op) -> np.ufunc | None:
    """None for any other op, and for one that may fail, as a division of integers may."""
    if op.name not in UFUNCS or op.checked:
        return None
    is_real = all(dtype.numpy.kind in "biuf" for dtype in op.input_dtypes)
    return UFUNCS[op.name] if is_real else None
