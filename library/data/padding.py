"""Checks the shapes and values with which a batch is padded."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.context import convert_to_tensor
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.shapes import Shape
from ...tracing.signature import nest
from ..sparse.tensor import static_shape
from .elements import leaves


def sizes_of(shape: Any) -> tuple[Tensor, Shape]:
    """A shape as an int64 vector with -1 for None, and what is known of it now."""
    if not isinstance(shape, Operand):
        if shape is None or (isinstance(shape, Shape) and shape.rank is None):
            raise ValueError("A tensor of unknown rank needs a padded shape.")
        listed = [shape] if isinstance(shape, int) else shape
        shape = [-1 if size is None else size for size in listed]
    sizes = convert_to_tensor(shape, dtype_hint=dtypes.int64)
    if sizes.shape.rank not in (None, 1):
        raise ValueError(f"A padded shape must be a vector, but has shape {sizes.shape}.")
    if sizes.dtype is not dtypes.int64:
        raise TypeError(f"A padded shape must be int64, not {sizes.dtype.name}.")
    return sizes, static_shape(sizes)


def _shapes(element_spec: Any, padded_shapes: Any) -> list[Any]:
    specs = leaves(element_spec)
    if not all(isinstance(spec, TensorSpec) for spec in specs):
        raise TypeError(f"Only dense tensors can be padded, not {element_spec!r}.")
    if padded_shapes is None:
        return [spec.shape for spec in specs]
    return nest.flatten_up_to(element_spec, padded_shapes, "padded_batch", expand=False)


def with_unknown_as(size: Tensor, element_spec: Any, padded_shapes: Any) -> Any:
    """The padded shapes, with a size in place of each None."""
    shapes = map(Shape, _shapes(element_spec, padded_shapes))
    filled = ([size if x is None else x for x in shape] for shape in shapes)
    return nest.fill(element_spec, filled, expand=False)


def arguments(
    element_spec: Any, padded_shapes: Any, padding_values: Any
) -> tuple[Any, list[Tensor], list[Tensor]]:
    """The spec of a padded element, and the sizes and the filler of each of its tensors."""
    specs, padded = leaves(element_spec), list(map(sizes_of, _shapes(element_spec, padded_shapes)))
    for spec, (_, shape) in zip(specs, padded, strict=True):
        if not _can_pad(spec.shape, shape):
            raise ValueError(f"A tensor of shape {spec.shape} cannot be padded to {shape}.")
    values = [padding_values] * len(specs)
    if nest.is_nested(padding_values, expand=False):
        values = nest.flatten_up_to(element_spec, padding_values, "padded_batch", expand=False)
    results = (
        TensorSpec(shape, spec.dtype) for spec, (_, shape) in zip(specs, padded, strict=True)
    )
    fillers = list(map(_filler, specs, values))
    return nest.fill(element_spec, results, expand=False), [x for x, _ in padded], fillers


def _can_pad(shape: Shape, padded: Shape) -> bool:
    if shape.dims is None or padded.dims is None:
        return True
    pairs = zip(shape.dims, padded.dims, strict=False)
    return shape.rank == padded.rank and all(a is None or b is None or a <= b for a, b in pairs)


def _filler(spec: TensorSpec, value: Any) -> Tensor:
    if value is None:
        value = b"" if spec.dtype is dtypes.string else np.zeros((), spec.dtype.numpy)
    filler = convert_to_tensor(value, dtype_hint=spec.dtype)
    if filler.shape.rank:
        raise ValueError(f"A padding value must be a scalar, but has shape {filler.shape}.")
    if filler.dtype is not spec.dtype:
        raise TypeError(f"A {spec.dtype.name} tensor cannot be padded with a {filler.dtype.name}.")
    return filler
