"""NumPy's dtype rules, and the conversions that follow them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import ml_dtypes
import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.op_inputs import first_operand
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import DType, as_dtype
from ..core.casts import cast
from ..environment.settings import read_setting

PREFER_FLOAT32 = "numpy_prefers_float32"
NUMBERS = {bool, int, float, complex}
SEQUENCES = (list, tuple, range)

_NARROW = {float: np.float32, complex: np.complex64}


def _kinds(values: Iterable[Any]) -> Iterator[Any]:
    """What NumPy promotes in their place. Python's numbers yield to any dtype of their kind."""
    for value in values:
        if type(value) in _NARROW and read_setting(PREFER_FLOAT32, False):
            yield _NARROW[type(value)]
        elif type(value) in NUMBERS:
            yield value
        elif isinstance(value, SEQUENCES):
            present = set(map(type, value))
            yield from _kinds([kind() for kind in present] if present <= NUMBERS else value)
        elif isinstance(value, np.ndarray | np.generic):
            yield value.dtype
        else:
            yield (value if isinstance(value, Operand) else convert_to_tensor(value)).dtype.numpy


def _promoted(kinds: Iterable[Any]) -> DType:
    distinct = {(type(kind), kind): kind for kind in kinds}.values()
    return as_dtype(np.result_type(*distinct or [float]))


def common_dtype(*values: Any) -> DType:
    """The dtype that arrays, numbers and nested lists are promoted to."""
    return _promoted(_kinds(values))


def dtype_of(spelling: Any) -> DType:
    """The dtype that NumPy means. Python's `float` and `int` have 64 bits, and so has None."""
    return spelling if isinstance(spelling, DType) else as_dtype(np.dtype(spelling))


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that these arrays, numbers and dtypes are promoted to."""
    kinds: list[Any] = []
    for given in arrays_and_dtypes:
        is_dtype = isinstance(given, DType | np.dtype | type | str)
        kinds += [dtype_of(given).numpy] if is_dtype else _kinds([given])
    return _promoted(kinds)


def promote_types(type1: Any, type2: Any) -> Any:
    """The smallest NumPy dtype that holds the values of both."""
    return np.promote_types(dtype_of(type1).numpy, dtype_of(type2).numpy)


def finfo(dtype: Any) -> Any:
    """The limits of a float dtype."""
    return ml_dtypes.finfo(dtype_of(dtype).numpy)  # type: ignore[no-untyped-call]


def asarray(a: Any, dtype: Any = None) -> Tensor:
    """A tensor, cast to `dtype` if there is one. Python's numbers have 64 bits."""
    if type(a) not in NUMBERS and not isinstance(a, SEQUENCES):
        return convert_to_tensor(a) if dtype is None else cast(a, dtype_of(dtype))
    dtype = common_dtype(a) if dtype is None else dtype_of(dtype)
    if isinstance(a, SEQUENCES) and first_operand(a) is not None:
        return emit.Pack([asarray(row, dtype) for row in a])
    return convert_to_tensor(np.array(a, dtype.numpy))


def promote(*values: Any) -> list[Tensor]:
    """All as tensors of their common dtype."""
    dtype = common_dtype(*values)
    return [asarray(value, dtype) for value in values]


def is_inexact(dtype: DType) -> bool:
    return dtype.is_floating or dtype.is_complex


def promote_to_inexact(*values: Any) -> list[Tensor]:
    """`promote`, with float64 in place of integers and bools."""
    dtype = common_dtype(*values)
    return [asarray(value, dtype if is_inexact(dtype) else dtypes.float64) for value in values]


def as_inexact(value: Any) -> Tensor:
    return promote_to_inexact(value)[0]


def as_number(x: Tensor) -> Tensor:
    """Bools as int8, for an op that takes none."""
    return cast(x, dtypes.int8) if x.dtype.is_bool else x


def as_indices(value: Any) -> Tensor:
    """Sizes or indices as an int32 or int64 tensor."""
    x = asarray(value)
    if not x.dtype.is_integer and x.shape.num_elements() != 0:
        raise TypeError(f"Sizes and indices must be integers, not {x.dtype.name}.")
    return x if x.dtype in dtypes.INDICES else cast(x, dtypes.int64)


def refuse(**arguments: Any) -> None:
    """For the arguments of NumPy's that mean nothing for a tensor, and so must be None."""
    for name, value in arguments.items():
        if value is not None:
            raise ValueError(f"The argument `{name}` is not supported for tensors. Leave it out.")


def check_choice(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {choices}, not {value!r}.")
