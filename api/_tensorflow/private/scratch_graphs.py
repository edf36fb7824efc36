"""Traces that are made only to learn the shapes of results, and what `compat.v1` has for them."""

import contextlib
from collections.abc import Iterator
from typing import Any, Self

import funcgraph as fg
from funcgraph.executor.core.thread_state import thread
from funcgraph.tracing.core.context import TracingContext

__all__ = ["Dimension", "placeholder", "reset_default_graph", "sparse_placeholder"]


class FuncGraph(TracingContext):
    """Nothing runs it."""

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        try:
            with self:
                yield self
        finally:
            self.abandon()


class Dimension:
    """For `isinstance`. The sizes in a shape are plain integers."""

    def __new__(cls, value: Any) -> Self:
        raise NotImplementedError("Dimension is out of funcgraph's scope. Use an int, or None.")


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


def reset_default_graph() -> None:
    """There is no default graph, so nothing is left over."""
