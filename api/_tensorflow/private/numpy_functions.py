"""The two names of `experimental.numpy` that Keras uses."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

import funcgraph as fg


def finfo(dtype: Any) -> Any:
    return ml_dtypes.finfo(fg.as_dtype(dtype).as_numpy_dtype)  # type: ignore[no-untyped-call]


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    """For each element, the choice of the first condition that holds."""
    if not condlist or len(condlist) != len(choicelist):
        raise ValueError("select needs one choice for each condition, and at least one of each.")
    choices = [fg.convert_to_tensor(x) for x in choicelist]
    last: Any = default if isinstance(default, int | float) else fg.convert_to_tensor(default)
    given: list[Any] = [*choices, last]
    typed = [x.dtype.as_numpy_dtype if fg.is_tensor(x) else x for x in given]
    dtype = np.result_type(*typed)
    result = fg.cast(last, dtype)
    for condition, choice in zip(reversed(condlist), reversed(choices), strict=True):
        result = fg.where(fg.cast(condition, fg.bool), fg.cast(choice, dtype), result)
    return result


def __getattr__(name: str) -> object:
    raise AttributeError(f"experimental.numpy.{name}: This NumPy API is out of funcgraph's scope.")
