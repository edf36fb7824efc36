"""CriticalSection."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

from ...executor.core.tensor import Tensor
from ...graph.util.forking import new_lock
from ...tracing.core.concrete import ConcreteFunction, tensors_in, with_tensors
from ...tracing.core.context import executing_eagerly
from ...tracing.function.decorator import function
from .py_function import py_function


class _Mutex:
    def __init__(self) -> None:
        self.lock = new_lock()
        self.within = threading.local()


_shared: dict[str, _Mutex] = {}


class CriticalSection:
    """Lets one thread of this process at a time run a function, eagerly or within a traced call.

    Those with one `shared_name` are one section.
    """

    def __init__(
        self,
        name: str | None = None,
        shared_name: str | None = None,
        critical_section_def: None = None,
        import_scope: None = None,
    ) -> None:
        if critical_section_def is not None:
            raise ValueError("A CriticalSection cannot be made from a critical_section_def.")
        self.name = name or "CriticalSection"
        self._mutex = _shared.setdefault(shared_name, _Mutex()) if shared_name else _Mutex()

    def execute(
        self, fn: Callable[[], Any], exclusive_resource_access: bool = True, name: str | None = None
    ) -> Any:
        """The result of `fn()`. In a trace it runs as a `py_function`, which cannot be saved."""
        if executing_eagerly():
            return self._locked(fn)
        # The lock is taken and freed in one op, so an error in between cannot leave it held.
        traced = function(fn).get_concrete_function()
        expected = tensors_in(traced.structured_outputs)
        run = functools.partial(self._tensors_of, traced)
        results = py_function(run, [], [x.dtype for x in expected], name)
        for result, like in zip(results, expected, strict=True):
            result.set_shape(like.shape)
        return with_tensors(traced.structured_outputs, results)

    def _tensors_of(self, traced: ConcreteFunction) -> list[Tensor]:
        return tensors_in(self._locked(traced))

    def _locked(self, fn: Callable[[], Any]) -> Any:
        within = vars(self._mutex.within)
        if within:
            raise ValueError(f"This thread is within {self.name} already, and would wait for ever.")
        with self._mutex.lock:
            within["section"] = True
            try:
                return fn()
            finally:
                within.clear()
