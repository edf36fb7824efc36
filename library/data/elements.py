"""The structure of a dataset's elements, and their encoding as flat lists of tensors."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from ...executor.composite.tensor_spec import TensorSpec, type_spec_from_value
from ...executor.composite.type_spec import BatchableTypeSpec, TypeSpec
from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import LocalTensor, Tensor
from ...executor.eager.context import current_context
from ...graph.locations import user_location
from ...tracing.core.concrete import unflattener
from ...tracing.signature import nest


def as_element(value: Any) -> Any:
    """Tuples and dicts are structures. Anything else, even a list, is a tensor or a composite."""
    if isinstance(value, list) and value and isinstance(value[0], Composite):
        spec: Any = type_spec_from_value(value)
        columns = zip(*(x._type_spec._to_tensor_list(x) for x in value), strict=True)
        return spec._from_compatible_tensor_list(list(map(emit.Pack, map(list, columns))))
    if isinstance(value, list) or not nest.is_nested(value, expand=False):
        return value if isinstance(value, Composite | None) else convert_to_tensor(value)
    return nest.rebuild(value, {key: as_element(x) for key, x in nest.items(value)})


def leaves(structure: Any) -> list[Any]:
    return nest.flatten(structure, expand=False)


def map_leaves(function: Callable[..., Any], *structures: Any) -> Any:
    return nest.map_structure(function, *structures, expand=False)


def spec_of(element: Any) -> Any:
    return map_leaves(type_spec_from_value, element)


def batched_spec(element_spec: Any, size: int | None) -> Any:
    return map_leaves(lambda spec: _batchable(spec)._batch(size), element_spec)


def unbatched_spec(element_spec: Any) -> Any:
    return map_leaves(lambda spec: _batchable(spec)._unbatch(), element_spec)


def _batchable(spec: TypeSpec) -> BatchableTypeSpec:
    if not isinstance(spec, BatchableTypeSpec):
        raise TypeError(f"A value of {spec!r} cannot be batched or sliced.\n  at {user_location()}")
    return spec


def joined_spec(specs: Sequence[Any], what: str) -> Any:
    """The spec that covers the elements of all these."""

    def join(first: TypeSpec, *others: TypeSpec) -> TypeSpec:
        if (joined := first.most_specific_common_supertype(others)) is None:
            raise ValueError
        return joined

    try:
        return map_leaves(join, *specs)
    except (TypeError, ValueError):
        raise TypeError(
            f"{what} must have one structure and the same dtypes, but are "
            f"{' and '.join(dict.fromkeys(map(repr, specs)))}.\n  at {user_location()}"
        ) from None


def flat_specs_of(spec: TypeSpec) -> list[TensorSpec]:
    """A value that can be batched is held in that encoding, and any other as its components."""
    return spec._flat_tensor_specs if isinstance(spec, BatchableTypeSpec) else nest.flatten(spec)


def as_tensors(specs: Sequence[TensorSpec], values: Sequence[Any]) -> list[Tensor]:
    device = current_context().devices.default
    return [LocalTensor(spec.dtype, device, x) for spec, x in zip(specs, values, strict=True)]


class Layout:
    """Takes the elements of one spec apart, and builds them again."""

    def __init__(self, element_spec: Any) -> None:
        self.spec = element_spec
        self.leaves = leaves(element_spec)
        self.flat_specs = [x for spec in self.leaves for x in flat_specs_of(spec)]
        self.dtypes = [x.dtype for x in self.flat_specs]
        self.is_dense = all(type(spec) is TensorSpec for spec in self.leaves)
        self.fill_dense = unflattener(element_spec) if self.is_dense else None

    @property
    def attrs(self) -> dict[str, Any]:
        return {"output_types": self.dtypes, "output_shapes": [x.shape for x in self.flat_specs]}

    def encode(self, element: Any) -> list[Tensor]:
        tensors: list[Tensor] = []
        for spec, value in zip(self.leaves, leaves(element), strict=True):
            is_batchable = isinstance(spec, BatchableTypeSpec)
            tensors += spec._to_tensor_list(value) if is_batchable else nest.flatten(value)
        return tensors

    def encode_rows(self, element: Any) -> list[Tensor]:
        """Tensors whose rows are the encodings of the element's rows."""
        pairs = zip(self.leaves, leaves(element), strict=True)
        return [x for spec, value in pairs for x in spec._to_batched_tensor_list(value)]

    def decode(self, tensors: Sequence[Tensor]) -> Any:
        rest = iter(tensors)
        if self.fill_dense is not None:
            return self.fill_dense(rest)

        def decode_leaf(spec: TypeSpec) -> Any:
            own = list(itertools.islice(rest, len(flat_specs_of(spec))))
            if isinstance(spec, BatchableTypeSpec):
                return spec._from_compatible_tensor_list(own)
            return nest.fill(spec, iter(own))

        return map_leaves(decode_leaf, self.spec)
