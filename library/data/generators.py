"""Checks and encodes what a Python generator yields."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...executor.composite.tensor_spec import TensorSpec, type_spec_from_value
from ...executor.composite.type_spec import TypeSpec
from ...executor.core.conversion import to_array
from ...executor.core.operators import Operand
from ...tracing.signature import nest
from .elements import Layout, leaves
from .stages.base import Element


def generated_spec(output_types: Any, output_shapes: Any, output_signature: Any) -> Any:
    """The element spec, from either way of stating it."""
    if output_signature is not None:
        if output_types is not None or output_shapes is not None:
            raise TypeError("output_signature takes the place of output_types and output_shapes.")
        if not all(isinstance(spec, TypeSpec) for spec in leaves(output_signature)):
            raise TypeError(f"output_signature must hold only specs, unlike {output_signature!r}.")
        return output_signature
    if output_types is None:
        raise TypeError("from_generator needs an output_signature.")
    kinds = leaves(output_types)
    shapes = [None] * len(kinds)
    if output_shapes is not None:
        shapes = nest.flatten_up_to(output_types, output_shapes, "from_generator", expand=False)
    return nest.fill(output_types, map(TensorSpec, shapes, kinds), expand=False)


def encoder(element_spec: Any, casts: bool) -> Callable[[Any], Element]:
    """From an item to its flat values. With `casts`, any number may take any dtype."""
    layouts = list(map(Layout, leaves(element_spec)))

    def encode(item: Any) -> Element:
        parts = nest.flatten_up_to(element_spec, item, "from_generator", expand=False)
        return [x for pair in zip(layouts, parts, strict=True) for x in _encoded(*pair, casts)]

    return encode


def _encoded(layout: Layout, value: Any, casts: bool) -> Element:
    spec = layout.spec
    if layout.is_dense and not nest.is_composite(value):
        is_cast = casts and spec.dtype.is_plain
        if isinstance(value, Operand) and not is_cast and value.dtype is not spec.dtype:
            raise TypeError(f"the generator gave a {value.dtype.name} tensor for {spec!r}")
        array = np.array(value, spec.dtype.numpy) if is_cast else to_array(value, spec.dtype)
        if not spec.shape.is_compatible_with(array.shape):
            raise TypeError(f"the generator gave a value of shape {array.shape} for {spec!r}")
        return [array]
    if not spec.is_compatible_with(found := type_spec_from_value(value)):
        raise TypeError(f"the generator gave a value of {found!r} for {spec!r}")
    return [x.as_eager().host_value() for x in layout.encode(value)]
