"""What the built-in operators share."""

from __future__ import annotations

import abc
import copy
import functools
import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Self

from ....executor.core.context import convert_to_tensor
from ....executor.core.op_functions import emit
from ....executor.core.tensor import Tensor
from ....executor.eager.variable import Variable
from ....graph.shapes import SCALAR, Shape, broadcast
from ....tracing.signature import nest
from ...core.asserts import assert_equal, assert_positive
from ...core.casts import cast, imag, real
from .. import matrices
from .base import LinearOperator
from .batches import common_batch, leading_sizes, size, with_batch

# Gives the size of a tensor or operator along an axis.
Measure = Callable[[Any, int], Any]


def kept(value: Any, name: str, rank: int) -> Any:
    """An argument as a tensor of at least this rank. A variable stays, to be read at each use."""
    value = value if isinstance(value, Variable) else convert_to_tensor(value)
    if value.shape.rank is not None and value.shape.rank < rank:
        raise ValueError(f"`{name}` must have at least {rank} axes, but has shape {value.shape}.")
    return value


def argument(name: str) -> Any:
    """A property for what the constructor was given under this name."""
    return property(lambda self: getattr(self, f"_{name}"), doc=f"The argument `{name}`.")


def operators_of(values: Iterable[Any]) -> list[Any]:
    """A list of at least one operator, all of one dtype."""
    operators = list(values)
    if not operators:
        raise ValueError("`operators` must hold at least one operator.")
    if not all(isinstance(x, LinearOperator) for x in operators):
        raise TypeError(f"`operators` must be LinearOperators, but got {operators!r:.200}.")
    if len({x.dtype for x in operators}) > 1:
        raise TypeError(f"The operators need one dtype, not {[x.dtype.name for x in operators]}.")
    return operators


def all_have(operators: Iterable[LinearOperator], *hints: str) -> dict[str, bool]:
    """For each hint, whether it is true of all the operators."""
    return {hint: all(getattr(x, hint) for x in operators) for hint in hints}


class Structured(LinearOperator):
    """An operator that keeps each argument `x` of its constructor as `_x`."""

    # The attributes that hold tensors and operators, with how many of their axes are not batch.
    _event_ranks: ClassVar[dict[str, int]]

    @abc.abstractmethod
    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        """The numbers of rows and columns, as sums and products of what `size` gives."""

    @abc.abstractmethod
    def _apply(self, x: Tensor, adjoint: bool) -> Any:
        """The product of it, or of its adjoint, and a matrix."""

    def _apply_inverse(self, x: Tensor, adjoint: bool) -> Any:
        return self._dense_solve(x, adjoint)

    def _matmul(self, x: Any, adjoint: bool = False, adjoint_arg: bool = False) -> Any:
        return self._apply(_flipped(x) if adjoint_arg else x, adjoint)

    def _solve(self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False) -> Any:
        return self._apply_inverse(_flipped(rhs) if adjoint_arg else rhs, adjoint)

    @property
    def parameters(self) -> dict[str, Any]:
        names = inspect.signature(type(self)).parameters
        return {name: getattr(self, f"_{name}") for name in names if hasattr(self, f"_{name}")}

    def _parts(self) -> Iterator[tuple[Any, int]]:
        for name, rank in self._event_ranks.items():
            leaves = nest.flatten(getattr(self, name), expand=False)
            yield from ((x, rank) for x in leaves if x is not None)

    def _static_batch(self) -> Shape:
        shapes = (x.shape[: -rank or None] for x, rank in self._parts())
        return functools.reduce(broadcast, shapes, SCALAR)

    def _dynamic_batch(self) -> Tensor:
        return common_batch(
            x.batch_shape_tensor() if isinstance(x, LinearOperator) else leading_sizes(x, rank)
            for x, rank in self._parts()
        )

    def _shape(self) -> Shape:
        # NaN stands for an unknown size, since it spreads through sums and products.
        sizes = self._matrix_shape(lambda x, i: math.nan if x.shape[i] is None else x.shape[i])
        return self._static_batch() + [x if isinstance(x, int) else None for x in sizes]

    def _shape_tensor(self) -> Tensor:
        return emit.ConcatV2([self._dynamic_batch(), list(self._matrix_shape(size))], 0)

    def _dynamic_sizes(self, axes: Any) -> Any:
        if isinstance(axes, int):
            return self._matrix_shape(size)[axes]
        return self._shape_tensor() if axes.stop is None else self._dynamic_batch()

    def _filled(self, value: Any, *sizes: Any) -> Tensor:
        """`value` in the operator's dtype, broadcast to its batch shape and then these sizes."""
        batch = self.batch_shape_tensor()
        shape = emit.ConcatV2([batch, list(sizes)], 0) if sizes else batch
        return emit.BroadcastTo(cast(value, self.dtype), shape)

    def __getitem__(self, key: Any) -> Self:
        """The operators that this key picks from the batch."""
        batch = self.batch_shape_tensor()
        positions = emit.Reshape(emit.Range(0, emit.Prod(batch, 0), 1), batch)
        return self._picked(batch, positions[key])

    __iter__ = None

    def _picked(self, batch: Tensor, positions: Tensor) -> Self:
        """The operators at these flat positions, once it is broadcast to `batch`."""

        def pick(rank: int, x: Any) -> Any:
            if isinstance(x, Structured):
                return x._picked(batch, positions)
            if isinstance(x, LinearOperator):
                raise NotImplementedError(f"{x.name} is no built-in operator, so it has no slices.")
            if x is None:
                return None
            flat = [emit.Prod(batch, 0), *(size(x, axis) for axis in range(-rank, 0))]
            return emit.GatherV2(emit.Reshape(with_batch(x, batch, rank), flat), positions, 0)

        picked = copy.copy(self)
        for name, rank in self._event_ranks.items():
            each = functools.partial(pick, rank)
            setattr(picked, name, nest.map_structure(each, getattr(self, name), expand=False))
        return picked


def _flipped(x: Any) -> Any:
    return nest.map_structure(matrices.adjoint, x)


class KnownSpectrum(Structured):
    """An operator whose `_eigvals` are at hand even if it is not self-adjoint."""

    def _eigvals(self) -> Tensor:
        return self.diag_part()

    def _determinant(self) -> Tensor:
        return cast(emit.Prod(self._eigvals(), -1), self.dtype)

    def _log_abs_determinant(self) -> Tensor:
        return cast(emit.Sum(emit.Log(abs(self._eigvals())), -1), self.dtype)

    def _assert_non_singular(self) -> None:
        assert_positive(abs(self._eigvals()), f"{self.name} is singular.")


class Normal(KnownSpectrum):
    """An operator that is diagonal in some orthonormal basis, so its eigenvalues say all."""

    def _singular_values(self) -> Tensor:
        return abs(self._eigvals())

    def _assert_positive_definite(self) -> None:
        assert_positive(real(self._eigvals()), f"{self.name} is not positive definite.")

    def _assert_self_adjoint(self) -> None:
        assert_equal(imag(self._eigvals()), 0, f"{self.name} is not self-adjoint.")
