"""Fitting a sequence that only falls, or only rises."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...graph import dtypes
from ...ops.core.operands import swapped_with_last


def isotonic_regression(inputs: Any, decreasing: bool = True, axis: int = -1) -> Any:
    """The closest monotonic values along an axis, and the number of the pool that each is in."""
    x = swapped_with_last(emit, convert_to_tensor(inputs), int(axis))
    if x.dtype.is_integer:
        is_narrow = x.dtype in (dtypes.int8, dtypes.int16)
        x = emit.Cast(x, DstT=dtypes.float32 if is_narrow else dtypes.float64)
    found = emit.several.IsotonicRegression(x if decreasing else -x, output_dtype=x.dtype)
    parts = found.output if decreasing else -found.output, found.segments
    return found._make(swapped_with_last(emit, part, int(axis)) for part in parts)
