"""Optional: a value that may be absent, where only the running program knows which."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from ...executor.composite.tensor_spec import TensorSpec, type_spec_from_value
from ...executor.composite.type_spec import TypeSpec
from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...tracing.signature import nest


def _encoding_specs(spec: Any) -> list[TensorSpec]:
    """A value that can be batched is held in that encoding, and any other as its components."""
    return list(getattr(spec, "_flat_tensor_specs", None) or nest.flatten(spec))


def _encoded(spec: Any, value: Any) -> list[Tensor]:
    return spec._to_tensor_list(value) if hasattr(spec, "_to_tensor_list") else nest.flatten(value)


def _decoded(spec: Any, tensors: list[Tensor]) -> Any:
    if hasattr(spec, "_to_tensor_list"):
        return spec._from_compatible_tensor_list(tensors)
    return nest.fill(spec, iter(tensors))


def _as_element(value: Any) -> Any:
    """As in a dataset's element, a list is one tensor, and only tuples and dicts are structures."""
    if isinstance(value, list) or not nest.is_nested(value, expand=False):
        return value if isinstance(value, Composite | None) else convert_to_tensor(value)
    return nest.rebuild(value, {key: _as_element(x) for key, x in nest.items(value)})


class Optional(Composite):
    """Holds a structure of tensors and composite values, or nothing."""

    _handle: Tensor
    _spec: Any

    @staticmethod
    def _of(handle: Tensor, element_spec: Any) -> Optional:
        optional = object.__new__(Optional)
        optional._handle, optional._spec = handle, element_spec
        return optional

    @staticmethod
    def from_value(value: Any) -> Optional:
        """One that holds this value."""
        value = _as_element(value)
        element_spec = nest.map_structure(type_spec_from_value, value, expand=False)
        pairs = zip(nest.flatten(element_spec, False), nest.flatten(value, False), strict=True)
        tensors = [x for spec, leaf in pairs for x in _encoded(spec, leaf)]
        return Optional._of(emit.OptionalFromValue(tensors), element_spec)

    @staticmethod
    def empty(element_spec: Any) -> Optional:
        """One that holds nothing, but could stand where one with such a value does."""
        return Optional._of(emit.OptionalNone(), element_spec)

    @property
    def element_spec(self) -> Any:
        """The structure of specs that its value has."""
        return self._spec

    def _set_element_spec(self, element_spec: Any) -> None:
        """Like `set_shape`, it states a type and changes no value, so no branch undoes it."""
        self._spec = element_spec

    _element_spec: Any = element_spec.setter(_set_element_spec)  # type: ignore[attr-defined]

    def has_value(self, name: str | None = None) -> Tensor:
        """Whether it holds a value."""
        return emit.OptionalHasValue(self._handle, name=name)

    def get_value(self, name: str | None = None) -> Any:
        """The value. If there is none, InvalidArgumentError is raised when this runs."""
        specs = nest.flatten(self._element_spec, expand=False)
        flat = [x for spec in specs for x in _encoding_specs(spec)]
        types = {"output_types": [x.dtype for x in flat], "output_shapes": [x.shape for x in flat]}
        rest = iter(emit.several.OptionalGetValue(self._handle, **types, name=name))
        values = (_decoded(x, list(itertools.islice(rest, len(_encoding_specs(x))))) for x in specs)
        return nest.fill(self._element_spec, values, expand=False)

    @property
    def _type_spec(self) -> OptionalSpec:
        return OptionalSpec(self._element_spec)

    def __repr__(self) -> str:
        return f"<fg.experimental.Optional of {self._element_spec!r}>"


class OptionalSpec(TypeSpec):
    """Describes an Optional by the specs of its value."""

    def __init__(self, element_spec: Any) -> None:
        self._element_spec = element_spec

    @staticmethod
    def from_value(value: Optional) -> OptionalSpec:
        """The spec of an Optional."""
        return OptionalSpec(value.element_spec)

    @property
    def value_type(self) -> type:
        return Optional

    def _serialize(self) -> tuple[Any, ...]:
        return (self._element_spec,)

    def _combined(self, other: Any, combine: Callable[[Any, Any], Any]) -> Any:
        """`Optional.empty(None)` can stand where any other does."""
        if isinstance(other, OptionalSpec) and None in (self._element_spec, other._element_spec):
            return other if self._element_spec is None else self
        return super()._combined(other, combine)

    @property
    def _component_specs(self) -> list[TensorSpec]:
        return [TensorSpec([], dtypes.variant)]

    def _to_components(self, value: Optional) -> list[Tensor]:
        return [value._handle]

    def _from_components(self, components: list[Tensor]) -> Optional:
        return Optional._of(components[0], self._element_spec)
