"""What a linear operator is apart from its arithmetic: a named, composite module with a shape."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable
from typing import Any

from ....executor.core.composite import Composite
from ....executor.core.context import convert_to_tensor
from ....executor.core.op_functions import emit
from ....executor.core.tensor import Tensor
from ....executor.core.thread_state import name_scope
from ....graph import dtypes
from ....graph.shapes import Dim, Shape
from ....tracing.autograph.runtime import converted
from ....tracing.function.module import Module
from .spec import LinearOperatorSpec


class Dimension(int):
    """A known size. Programs also read it as `value`, since TensorFlow's is no int."""

    @property
    def value(self) -> int:
        return int(self)


class Shaped(Module, Composite):
    """Its shape is a batch shape, then the range's dimension, then the domain's."""

    _name: str | None = None

    @property
    def name(self) -> str:
        return self._name or type(self).__name__

    @property
    def _type_spec(self) -> LinearOperatorSpec:
        return LinearOperatorSpec.of(self)

    def _name_scope(self, name: str | None = None) -> contextlib.AbstractContextManager[str]:
        return name_scope(f"{self.name}/{name}" if name else self.name)

    def _run(self, name: str | None, hook: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call a hook, which a user's subclass may have defined."""
        with self._name_scope(name):
            return converted(hook)(*args, **kwargs)

    def _tensor(self, name: str | None, hook: Callable[..., Any], *args: Any) -> Tensor:
        return convert_to_tensor(self._run(name, hook, *args))

    @property
    def shape(self) -> Shape:
        return Shape(converted(self._shape)())

    @abc.abstractmethod
    def _shape(self) -> Shape: ...

    def shape_tensor(self, name: str = "shape_tensor") -> Tensor:
        """The shape as an int32 vector."""
        return self._sizes(slice(None), name)

    def _shape_tensor(self) -> Tensor:
        raise NotImplementedError(f"{self.name} has unknown sizes, so it needs a `_shape_tensor`.")

    def _sizes(self, axes: Any, name: str) -> Tensor:
        """A part of the shape: a constant if it is known."""
        known = self.shape[axes]
        if isinstance(known, Shape):
            known = known.as_list() if known.is_fully_defined() else None
        if known is None:
            return self._tensor(name, self._dynamic_sizes, axes)
        return convert_to_tensor(known, dtypes.int32)

    def _dynamic_sizes(self, axes: Any) -> Any:
        return self._tensor(None, self._shape_tensor)[axes]

    @property
    def batch_shape(self) -> Shape:
        """All sizes but the last two."""
        return self.shape[:-2]

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        """`batch_shape` as an int32 vector."""
        return self._sizes(slice(-2), name)

    @property
    def tensor_rank(self) -> int | None:
        """The rank of the dense form."""
        return self.shape.rank

    def tensor_rank_tensor(self, name: str = "tensor_rank_tensor") -> Tensor:
        """`tensor_rank` as an int32 scalar."""
        return emit.Size(self.shape_tensor(), name=name)

    @property
    def domain_dimension(self) -> Dimension | None:
        """The number of columns."""
        return _dimension(self.shape[-1])

    def domain_dimension_tensor(self, name: str = "domain_dimension_tensor") -> Tensor:
        """`domain_dimension` as an int32 scalar."""
        return self._sizes(-1, name)

    @property
    def range_dimension(self) -> Dimension | None:
        """The number of rows."""
        return _dimension(self.shape[-2])

    def range_dimension_tensor(self, name: str = "range_dimension_tensor") -> Tensor:
        """`range_dimension` as an int32 scalar."""
        return self._sizes(-2, name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} shape={self.shape}>"


def _dimension(size: Dim) -> Dimension | None:
    return None if size is None else Dimension(size)


def require_fit(operator: Shaped, own_axis: int, shape: Shape, axis: int) -> None:
    """Raise ValueError if the two sizes are known, and differ."""
    own, other = operator.shape[own_axis], shape[axis]
    if None not in (own, other) and own != other:
        raise ValueError(
            f"{operator.name} has shape {operator.shape}, which does not fit {shape}: "
            f"the sizes {own} and {other} are not compatible."
        )
