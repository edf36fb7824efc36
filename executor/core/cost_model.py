"""Estimates of work, which come from counting and never from a clock, so that runs repeat.

The unit is the time that an op takes for one element: about a nanosecond.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import Any

# What an op costs before it touches an element: in the interpreter, and in a compiled loop.
HOST_OP = 5_000
COMPILED_OP = 8
# What one of NumPy's ufuncs costs before it touches an element.
UFUNC = 500
# What it costs to call an executable, and for each array that it takes or gives.
XLA_CALL = 3_000
XLA_CALL_PER_ARRAY = 500
# The same for a loop between host ops, which needs its lists packed and a thread to be stopped on.
LOOP_CALL = 150_000
# What compiling costs.
COMPILATION = 30_000_000
COMPILATION_PER_NODE = 1_000_000
# What the cache on disk costs for each byte of a module, whose constants are stored with its code.
CACHING_PER_BYTE = 4


def elements_in(values: Iterable[Any]) -> int:
    """How many elements the arrays among some values have. Handles and lists count for none."""
    return sum(value.size for value in values if hasattr(value, "ndim"))


class _Meter(threading.local):
    """Adds up the work of the interpreter on this thread, while `readers` is not 0."""

    readers = 0
    work = 0


meter = _Meter()
