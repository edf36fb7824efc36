"""The values of variant tensors other than lists. They exist only on the host."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...graph import dtypes
from ..core.base import Array, Op


@dataclass(slots=True, eq=False, repr=False)
class EncodedRagged:
    """A scalar that holds a ragged tensor, or without splits a dense one."""

    # None in an element that was never set, which as a gradient stands for zeros.
    values: Array | None = None
    splits: tuple[Array, ...] = ()

    shape = ()
    declared = None


UNSET = EncodedRagged()


@dataclass(slots=True, eq=False, repr=False)
class VariantArray:
    """A variant tensor of rank 1 or more. Each element is the value of a scalar one."""

    elements: Array

    declared = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.elements.shape  # type: ignore[no-any-return]

    def __len__(self) -> int:
        return len(self.elements)

    def __iter__(self) -> Iterator[Any]:
        return map(unboxed, self.elements)


def boxed(value: Any) -> Array:
    """The value of a variant tensor of any rank, as an array of objects."""
    if isinstance(value, VariantArray):
        return value.elements
    return np.fromiter([value], object, 1).reshape(())


def unboxed(array: Any) -> Any:
    """The inverse of `boxed`. It also takes a bare element, as NumPy's indexing gives."""
    if not isinstance(array, np.ndarray):
        return array
    return VariantArray(array) if array.ndim else array.item()


def of_elements(elements: list[Any], dims: tuple[int, ...]) -> Any:
    return unboxed(np.fromiter(elements, object, len(elements)).reshape(dims))


def rearranges_variants(op: Op) -> bool:
    """Whether it stacks, indexes or reshapes them, with a kernel that expects arrays."""
    return op.moves_data and op.ir_role is None and dtypes.variant in op.output_dtypes
