"""Traces that are made only to learn the shapes of results."""

import contextlib
from collections.abc import Iterator
from typing import Any, Self

import funcgraph as fg
from funcgraph.executor.core.thread_state import thread
from funcgraph.tracing.core.context import TracingContext


class FuncGraph(TracingContext):
    """Nothing runs it."""

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        try:
            with self:
                yield self
        finally:
            self.abandon()


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Any:
    """A parameter of the current FuncGraph."""
    if not isinstance(thread.context, FuncGraph):
        raise RuntimeError(
            "Placeholders, with the rest of TensorFlow 1's graph mode, are out of funcgraph's "
            "scope. Use the arguments of a tf.function."
        )
    return thread.context.add_parameter(dtype, shape, name)


def sparse_placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Any:
    """A SparseTensor of placeholders."""
    spec = fg.SparseTensorSpec(shape, dtype)
    return spec._from_components([placeholder(x.dtype, x.shape) for x in spec._component_specs])
