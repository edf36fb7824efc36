"""The specs of extension types, and how their values are stacked and unstacked."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

from ...executor.composite.tensor_spec import TensorSpec, type_spec_from_value
from ...executor.composite.type_spec import BatchableTypeSpec, TypeSpec
from ...executor.core.composite import Composite
from ...executor.core.tensor import Tensor
from ...graph.shapes import Shape
from ...tracing.autograph.runtime import converted
from ...tracing.signature import nest
from .fields import FrozenDict
from .records import Record


def _leaves(record: Record) -> list[Any]:
    return nest.flatten(list(record._field_values().values()), expand=False)


def _mapped(record: Record, change: Callable[[Any], Any]) -> dict[str, Any]:
    """The fields, with each of their leaves changed in the order of `_leaves`."""
    fields = record._field_values().items()
    return {name: nest.map_structure(change, x, expand=False) for name, x in fields}


def _with_mappings_as(kind: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, Mapping):
        return kind({key: _with_mappings_as(kind, x) for key, x in value.items()})
    if type(value) is tuple:
        return tuple(_with_mappings_as(kind, x) for x in value)
    return value


class ExtensionTypeSpec(Record, TypeSpec):
    """The base of each extension type's `Spec`. It has a spec for each tensor among the fields."""

    _is_spec: ClassVar[bool] = True
    value_type: ClassVar[Any]

    @classmethod
    def from_value(cls, value: Any) -> Self:
        """The spec of a value."""

        def described(leaf: Any) -> Any:
            return type_spec_from_value(leaf) if isinstance(leaf, Tensor | Composite) else leaf

        return cls._of(_mapped(value, described))

    @classmethod
    def _field_types(cls) -> dict[str, Any]:
        return cls.value_type._field_types()  # type: ignore[no-any-return]

    def _serialize(self) -> tuple[Any, ...]:
        return tuple((name, _with_mappings_as(dict, x)) for name, x in self._field_values().items())

    @classmethod
    def _deserialize(cls, serialization: Sequence[Any]) -> Self:
        return cls._of({name: _with_mappings_as(FrozenDict, x) for name, x in serialization})

    @property
    def _component_specs(self) -> tuple[TypeSpec, ...]:
        return tuple(leaf for leaf in _leaves(self) if isinstance(leaf, TypeSpec))

    def _to_components(self, value: Any) -> tuple[Any, ...]:
        return tuple(leaf for leaf in _leaves(value) if isinstance(leaf, Tensor | Composite))

    def _from_components(self, components: Sequence[Any]) -> Any:
        rest = iter(components)
        fields = _mapped(self, lambda leaf: next(rest) if isinstance(leaf, TypeSpec) else leaf)
        return self.value_type._of(fields)


class ExtensionTypeBatchEncoder:
    """Says how an extension type is batched. By default each tensor and shape gains a first axis.

    To change that, set `__batch_encoder__` of the type to an instance of a subclass.
    """

    def batch(self, spec: Any, batch_size: int | None) -> Any:
        """The spec for a stack of values that have this one."""

        def batched(leaf: Any) -> Any:
            if isinstance(leaf, Shape):
                return [batch_size] + leaf  # noqa: RUF005
            return leaf._batch(batch_size) if isinstance(leaf, BatchableTypeSpec) else leaf

        return spec._of(_mapped(spec, batched))

    def unbatch(self, spec: Any) -> Any:
        """The spec for one row of a value that has this one."""

        def unbatched(leaf: Any) -> Any:
            if isinstance(leaf, Shape):
                return leaf[1:]
            return leaf._unbatch() if isinstance(leaf, BatchableTypeSpec) else leaf

        return spec._of(_mapped(spec, unbatched))

    def encode(self, spec: Any, value: Any, minimum_rank: int = 0) -> Any:
        """A structure of tensors and batchable values, whose rows stand for the value's rows."""
        return spec._to_components(value)

    def decode(self, spec: Any, encoded_value: Any) -> Any:
        """The inverse of `encode`."""
        return spec._from_components(encoded_value)

    def encoding_specs(self, spec: Any) -> Any:
        """The specs of what `encode` gives."""
        return spec._component_specs


class BatchableExtensionTypeSpec(ExtensionTypeSpec, BatchableTypeSpec):
    __batch_encoder__: ClassVar[Any] = ExtensionTypeBatchEncoder()

    def _ask(self, method: str, *args: Any) -> Any:
        return converted(getattr(self.__batch_encoder__, method))(self, *args)

    def _batch(self, batch_size: int | None) -> TypeSpec:
        return self._ask("batch", batch_size)  # type: ignore[no-any-return]

    def _unbatch(self) -> TypeSpec:
        return self._ask("unbatch")  # type: ignore[no-any-return]

    @property
    def _flat_tensor_specs(self) -> list[TensorSpec]:
        specs = nest.flatten(self._ask("encoding_specs"), expand=False)
        return [flat for spec in specs for flat in spec._flat_tensor_specs]

    def _encoded(self, value: Any, minimum_rank: int) -> list[tuple[Any, Any]]:
        specs = nest.flatten(self._ask("encoding_specs"), expand=False)
        parts = nest.flatten(self._ask("encode", value, minimum_rank), expand=False)
        return list(zip(specs, parts, strict=True))

    def _to_tensor_list(self, value: Any) -> list[Tensor]:
        return [x for spec, part in self._encoded(value, 0) for x in spec._to_tensor_list(part)]

    def _to_batched_tensor_list(self, value: Any) -> list[Tensor]:
        pairs = self._encoded(value, 1)
        return [x for spec, part in pairs for x in spec._to_batched_tensor_list(part)]

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Tensor]) -> Any:
        rest = iter(tensor_list)

        def decoded(spec: BatchableTypeSpec) -> Any:
            own = list(itertools.islice(rest, len(spec._flat_tensor_specs)))
            return spec._from_compatible_tensor_list(own)

        parts = nest.map_structure(decoded, self._ask("encoding_specs"), expand=False)
        return self._ask("decode", parts)
