"""`tensorflow.function`, once Keras has been imported."""

import functools
from typing import Any

import funcgraph as fg


@functools.wraps(fg.function)
def function(func: Any = None, *args: Any, **kwargs: Any) -> Any:
    # On a CPU, Keras asks for TensorFlow's ordinary executor with `jit_compile=False`. Here that
    # would interpret each op, and the ordinary way is None.
    if kwargs.get("jit_compile") is False and str(getattr(func, "__module__", "")).startswith(
        "keras."
    ):
        kwargs["jit_compile"] = None
    return fg.function(func, *args, **kwargs)
