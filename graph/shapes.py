"""Shapes in which sizes, or the rank itself, may be unknown."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterable, Iterator
from typing import Any, overload

from .errors import ShapeError

Dim = int | None


class Shape:
    """A tensor's sizes. `None` is an unknown size, and `Shape(None)` an unknown rank."""

    __slots__ = ("dims",)
    dims: tuple[Dim, ...] | None

    def __init__(self, dims: Iterable[Any] | int | None) -> None:
        if type(dims) is tuple:
            self.dims = dims
            for x in dims:  # A plain loop is measurably quicker, and most need no change.
                if x is not None and (type(x) is not int or x < 0):
                    self.dims = tuple(map(_as_dim, dims))
                    break
        elif isinstance(dims, Shape):
            self.dims = dims.dims
        elif dims is None:
            self.dims = None
        elif hasattr(dims, "__iter__"):
            self.dims = tuple([x if type(x) is int and x >= 0 else _as_dim(x) for x in dims])
        else:
            self.dims = (_as_dim(dims),)

    @staticmethod
    def unknown(rank: int | None = None) -> Shape:
        """A shape of unknown sizes, and by default of unknown rank."""
        return Shape(None if rank is None else [None] * rank)

    @property
    def rank(self) -> int | None:
        return None if self.dims is None else len(self.dims)

    ndims = rank

    def as_list(self) -> list[Dim]:
        """The sizes, with None for each that is unknown. The rank must be known."""
        return list(self)

    def is_fully_defined(self) -> bool:
        """Whether the rank and every size are known."""
        return self.dims is not None and None not in self.dims

    def sizes(self) -> tuple[int, ...]:
        """The sizes of a shape that must be fully defined."""
        self.assert_is_fully_defined()
        return self.dims  # type: ignore[return-value]

    def num_elements(self) -> int | None:
        """The product of the sizes, or None if any is unknown."""
        return math.prod(self.sizes()) if self.is_fully_defined() else None

    def is_compatible_with(self, other: Any) -> bool:
        """Whether one tensor could have both shapes."""
        mine, theirs = self.dims, Shape(other).dims
        if mine is None or theirs is None or mine == theirs:
            return True
        return len(mine) == len(theirs) and all(
            a is None or b is None or a == b for a, b in zip(mine, theirs, strict=True)
        )

    def is_subtype_of(self, other: Shape) -> bool:
        """Whether every tensor of this shape also has the other."""
        return self.most_specific_compatible_shape(other) == other

    def assert_is_compatible_with(self, other: Any) -> None:
        """Fail unless one tensor could have both shapes."""
        if not self.is_compatible_with(other):
            raise ShapeError(f"Shapes {self} and {Shape(other)} are incompatible")

    def assert_has_rank(self, rank: int) -> None:
        """Fail unless it may have this rank."""
        self.with_rank(rank)

    def assert_is_fully_defined(self) -> None:
        """Fail unless the rank and every size are known."""
        if not self.is_fully_defined():
            raise ShapeError(f"Shape {self} is not fully defined")

    def merge_with(self, other: Any) -> Shape:
        """All that the two shapes say about one tensor."""
        other = Shape(other)
        self.assert_is_compatible_with(other)
        if self.dims is None or other.dims is None:
            return other if self.dims is None else self
        return Shape(b if a is None else a for a, b in zip(self, other, strict=True))

    def most_specific_compatible_shape(self, other: Any) -> Shape:
        """What is known of a tensor that has one shape or the other."""
        other = Shape(other)
        if self.dims is None or self.rank != other.rank:
            return UNKNOWN
        return Shape(a if a == b else None for a, b in zip(self, other, strict=True))

    def most_specific_common_supertype(self, others: Iterable[Any]) -> Shape:
        """`most_specific_compatible_shape` of this and all the others."""
        return functools.reduce(Shape.most_specific_compatible_shape, others, self)

    def concatenate(self, other: Any) -> Shape:
        """These sizes, and then those of `other`."""
        other = Shape(other)
        if self.dims is None or other.dims is None:
            return UNKNOWN
        return Shape(self.dims + other.dims)

    def with_rank(self, rank: int) -> Shape:
        """The shape, given that it has this rank."""
        if self.dims is None:
            return Shape.unknown(rank)
        if len(self.dims) != rank:
            raise ShapeError(f"Shape {self} must have rank {rank}")
        return self

    def with_rank_at_least(self, rank: int) -> Shape:
        """The shape, unless its rank is known to be lower."""
        if self.dims is not None and len(self.dims) < rank:
            raise ShapeError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> Shape:
        """The shape, unless its rank is known to be higher."""
        if self.dims is not None and len(self.dims) > rank:
            raise ShapeError(f"Shape {self} must have rank at most {rank}")
        return self

    @overload
    def __getitem__(self, key: int) -> Dim: ...
    @overload
    def __getitem__(self, key: slice) -> Shape: ...
    def __getitem__(self, key: int | slice) -> Dim | Shape:
        if isinstance(key, slice):
            return UNKNOWN if self.dims is None else Shape(self.dims[key])
        return None if self.dims is None else self.dims[key]

    def __iter__(self) -> Iterator[Dim]:
        if self.dims is None:
            raise ValueError("A shape of unknown rank has no list of sizes.")
        return iter(self.dims)

    def __len__(self) -> int:
        if self.dims is None:
            raise ValueError("A shape of unknown rank has no length.")
        return len(self.dims)

    def __bool__(self) -> bool:
        return self.dims is not None

    def __add__(self, other: Any) -> Shape:
        return self.concatenate(other)

    def __radd__(self, other: Any) -> Shape:
        return Shape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        try:
            return self.dims == Shape(other).dims  # type: ignore[arg-type]
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self.dims)

    def __repr__(self) -> str:
        return f"TensorShape({None if self.dims is None else list(self.dims)})"

    def __str__(self) -> str:
        return "<unknown>" if self.dims is None else str(self.dims)


def shape_of_array(sizes: tuple[int, ...]) -> Shape:
    """`Shape(sizes)`, for sizes that need no checking."""
    shape = object.__new__(Shape)
    shape.dims = sizes
    return shape


def _as_dim(size: Any) -> Dim:
    if size is None or (type(size) is int and size >= 0):
        return size
    index = operator.index(size)
    if index < 0:
        raise ShapeError(f"Dimension {index} must be >= 0")
    return index


SCALAR = Shape(())
UNKNOWN = Shape(None)


def broadcast(a: Shape, b: Shape) -> Shape:
    """The shape of an elementwise result, by NumPy's rules."""
    if a.dims == b.dims or b.dims == ():
        return a
    if a.dims is None or b.dims is None:
        return UNKNOWN
    dims = []
    for x, y in itertools.zip_longest(a.dims[::-1], b.dims[::-1], fillvalue=1):
        if x == y or y == 1 or (y is None and x != 1):
            dims.append(x)
        elif x is None or x == 1:
            dims.append(y)
        else:
            raise ShapeError(f"Incompatible shapes: {list(a)} vs. {list(b)}")
    return Shape(dims[::-1])


def merge_dims(a: Dim, b: Dim, what: str = "sizes") -> Dim:
    """The size that two dimensions must share."""
    if a is not None and b is not None and a != b:
        raise ShapeError(f"{what} {a} and {b} differ")
    return b if a is None else a


def normalize_axis(axis: int, rank: int) -> int:
    """An axis counted from the front."""
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank
