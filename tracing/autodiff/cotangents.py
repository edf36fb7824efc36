"""Gradients as values: which tensors have one, and its zeros, sums and absences."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from ...executor.composite.indexed_slices import IndexedSlices
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.types import TensorType
from ...ops.lists.items import blank_like
from ..signature import nest

Item = TypeVar("Item")
Gradient = Tensor | None
MaybeSparse = Tensor | IndexedSlices | None
ALWAYS_DIFFERENTIABLE = frozenset(dtypes.INEXACT)


def is_differentiable(type_: TensorType) -> bool:
    """Floats are, and so are variables and lists of floats."""
    if type_.dtype is dtypes.resource or type_.dtype is dtypes.variant:
        content = type_.content
        return content is None or (
            content.dtype is not dtypes.resource and is_differentiable(content)
        )
    return type_.dtype in ALWAYS_DIFFERENTIABLE


def carries_gradient(tensor: Tensor) -> bool:
    dtype = tensor.dtype
    return dtype in ALWAYS_DIFFERENTIABLE or (not dtype.is_plain and is_differentiable(tensor.type))


def zero_gradient(tensor: Tensor) -> Tensor:
    """Zeros in the form of a gradient for this tensor; for a handle, the form of its variable."""
    content = tensor.type.content
    if tensor.dtype is dtypes.variant and content is not None and content.dtype.is_plain:
        return blank_like(emit, tensor, content.dtype)  # type: ignore[no-any-return]
    if tensor.dtype is not dtypes.resource:
        return emit.ZerosLike(tensor)
    if content is None:
        raise LookupError("Cannot differentiate a loop or branch over a variable of unknown dtype.")
    shape = content.shape
    sizes = shape.as_list() if shape.is_fully_defined() else emit.VariableShape(tensor)
    return emit.Fill(sizes, 0, T=content.dtype)


def total(gradients: Sequence[Gradient]) -> Gradient:
    terms = [gradient for gradient in gradients if gradient is not None]
    return emit.AddN(terms) if len(terms) > 1 else terms[0] if terms else None


def dense(gradient: MaybeSparse) -> Gradient:
    return None if gradient is None else gradient.as_tensor()


def sparse_total(terms: Sequence[MaybeSparse]) -> MaybeSparse:
    """The sum, which is sparse if every term is."""
    if len(terms) < 2:
        return terms[0] if terms else None
    sparse = [term for term in terms if isinstance(term, IndexedSlices)]
    if len(sparse) < len(terms):
        return total(list(map(dense, terms)))
    indices = [term.indices for term in sparse]
    if len({x.dtype for x in indices}) > 1:
        indices = [emit.Cast(x, DstT=dtypes.int64) for x in indices]
    values = emit.ConcatV2([term.values for term in sparse], 0)
    return IndexedSlices(values, emit.ConcatV2(indices, 0), sparse[0].dense_shape)


def present(gradients: Sequence[MaybeSparse]) -> tuple[bool, ...]:
    return tuple(gradient is not None for gradient in gradients)


def or_zeros(gradient: MaybeSparse, tensor: Tensor) -> Tensor:
    return zero_gradient(tensor) if gradient is None else gradient.as_tensor()


def in_structure_of(sources: Any, gradients: Sequence[MaybeSparse]) -> Any:
    """The gradient of a composite is one like it, with gradients in place of its floats."""
    rest = iter(gradients)

    def gradient_of(source: Any) -> Any:
        if not nest.is_composite(source):
            return next(rest)
        pairs = [(x, next(rest)) for x in nest.flatten(source)]
        if all(found is None for _, found in pairs):
            return None
        return nest.fill(
            source, (or_zeros(found, x) if carries_gradient(x) else x for x, found in pairs)
        )

    return nest.map_structure(gradient_of, sources, expand=False)


def gradient_type(type_: TensorType) -> TensorType:
    is_handle = type_.dtype is dtypes.resource
    return type_.content if is_handle and type_.content else type_.forget_value()


def spread(values: Iterable[Item], flags: Iterable[bool]) -> list[Item | None]:
    """The values in the flagged positions, and None in the others."""
    rest = iter(values)
    return [next(rest) if is_present else None for is_present in flags]


def shape_of_gradient(tensor: Tensor) -> Tensor:
    """The sizes of a tensor, or of the variable behind a handle."""
    if tensor.dtype is not dtypes.resource:
        return emit.Shape(tensor)
    content = tensor.type.content
    if content is not None and content.shape.is_fully_defined():
        return emit.Identity(content.shape)
    return emit.VariableShape(tensor)


def as_sparse(gradient: MaybeSparse, tensor: Tensor) -> IndexedSlices:
    """A tensor's gradient with int64 indices: of every row if it was dense, of none for None."""
    sizes = shape_of_gradient(tensor)
    if isinstance(gradient, IndexedSlices):
        values, indices = gradient.values, gradient.indices
    elif gradient is None:
        dtype = gradient_type(tensor.type).dtype
        values, indices = (
            emit.Fill(emit.ConcatV2([[0], sizes[1:]], 0), 0, T=dtype),
            emit.Range(0, 0, 1),
        )
    else:
        values, indices = gradient, emit.Range(0, sizes[0], 1)
    return IndexedSlices(values, emit.Cast(indices, DstT=dtypes.int64), sizes)
