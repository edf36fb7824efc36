"""The value of a variant tensor: a list of tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.errors import InvalidArgumentError, ShapeError
from ..core.base import UNKNOWN, Array, Shape, TensorType
from .compiled_value import StackedList
from .variants import UNSET, EncodedRagged, VariantArray, of_elements

# None if no element is set. Otherwise element 0, the tree of elements 1, 3, 5, ... and the tree
# of elements 2, 4, 6, ... A change copies one path, and shares all the rest.
Tree = tuple[Any, Any, Any] | None
_BARE = (None, None, None)


@dataclass(slots=True, eq=False, repr=False)
class TensorList:
    """It never changes, so a gradient can keep every version. An unset element stands for zeros."""

    dtype: DType
    element_shape: Shape = UNKNOWN
    length: int = 0
    capacity: int = -1
    tree: Tree = None

    shape = ()

    @staticmethod
    def of(dtype: DType, elements: Iterable[Array], element_shape: Shape = UNKNOWN) -> TensorList:
        """A list of these elements, of which any may be None."""
        listed = list(elements)
        return TensorList(dtype, element_shape, len(listed), tree=_grow(listed))

    @property
    def declared(self) -> TensorType:
        return TensorType(self.dtype, UNKNOWN)

    def _changed(self, length: int, tree: Tree) -> TensorList:
        return TensorList(self.dtype, self.element_shape, length, self.capacity, tree)

    def get(self, index: int) -> Array | None:
        tree = self.tree
        while tree and index:
            tree, index = tree[2 - index % 2], (index - 1) // 2
        return tree[0] if tree else None

    def put(self, index: int, element: Array) -> TensorList:
        """The list with this element, made longer if need be."""
        check_element(self.element_shape, element.shape)
        return self._changed(max(self.length, index + 1), _put(self.tree, index, element))

    def resized(self, length: int) -> TensorList:
        tree = self.tree
        for index in range(length, self.length):
            tree = _put(tree, index, None)
        return self._changed(length, tree)

    def elements(self) -> list[Array | None]:
        return _flatten(self.tree, self.length)

    def zeros(self, stated: Shape) -> Array:
        """What an unset element reads as. Sizes that nobody stated are those of the others."""
        if self.dtype is dtypes.variant:
            return UNSET
        if self.dtype is dtypes.resource:
            raise InvalidArgumentError(f"a {self.dtype.name} element is read before it is set")
        shape = self.element_shape.merge_with(stated)
        if not shape.is_fully_defined():
            others = {element.shape for element in self.elements() if element is not None}
            shape = functools.reduce(Shape.merge_with, others, shape)
        if not shape.is_fully_defined():
            raise InvalidArgumentError(
                f"an element is read before any is set, and of its shape only {shape} is known"
            )
        return np.full(shape.sizes(), b"" if self.dtype is dtypes.string else 0, self.dtype.numpy)

    def __iter__(self) -> Iterator[Array]:
        return (self.zeros(UNKNOWN) if x is None else x for x in self.elements())


def check_element(required: Shape, shape: Any) -> None:
    if required.dims != shape and not required.is_compatible_with(shape):
        raise ShapeError(f"the list's elements have shape {required}, but this one has {shape}")


def map_leaves(function: Callable[..., Array], *values: Array) -> Array:
    """Apply a linear function of arrays to arrays, or element by element to variants.

    Of several lists, an element that only one has set is taken as it is. So adding the gradient
    of one read to that of a long list does not visit the rest of it.
    """
    if not (values := tuple([value for value in values if value is not UNSET])):
        return UNSET
    first = values[0]
    if isinstance(first, StackedList):
        return StackedList.combined(function, values)
    if isinstance(first, VariantArray):
        columns = zip(*(value.elements.flat for value in values), strict=True)
        return of_elements([map_leaves(function, *column) for column in columns], first.shape)
    if isinstance(first, EncodedRagged):
        if len({value.values.shape for value in values}) > 1:
            raise InvalidArgumentError("the ragged tensors differ in their numbers of values")
        return EncodedRagged(np.asarray(function(*(x.values for x in values))), first.splits)
    if not isinstance(first, TensorList):
        return function(*values)
    if len({value.length for value in values}) != 1:
        raise InvalidArgumentError(f"lists differ in length: {[v.length for v in values]}")

    def combine(apply: Callable[..., Any], parts: Iterable[Any]) -> Any:
        found = [part for part in parts if part is not None]
        if len(found) == 1 < len(values):
            return found[0]
        return apply(*found) if found else None

    def merge(*trees: Any) -> Tree:
        heads, odd, even = zip(*trees, strict=True)
        head = combine(functools.partial(map_leaves, function), heads)
        return head, combine(merge, odd), combine(merge, even)

    return first._changed(first.length, combine(merge, (value.tree for value in values)))


def _put(tree: Tree, index: int, element: Array | None) -> Tree:
    head, odd, even = tree or _BARE
    if index == 0:
        head = element
    elif index % 2:
        odd = _put(odd, index // 2, element)
    else:
        even = _put(even, index // 2 - 1, element)
    return (head, odd, even) if head is not None or odd or even else None


def _grow(elements: list[Any]) -> Tree:
    return (elements[0], _grow(elements[1::2]), _grow(elements[2::2])) if elements else None


def _flatten(tree: Tree, length: int) -> list[Any]:
    elements: list[Any] = [None] * length
    if tree and length:
        elements[0] = tree[0]
        elements[1::2] = _flatten(tree[1], length // 2)
        elements[2::2] = _flatten(tree[2], (length - 1) // 2)
    return elements
