"""One TypeSpec for all linear operators, users' subclasses included."""

from __future__ import annotations

from typing import Any

from ....executor.composite.tensor_spec import type_spec_from_value
from ....executor.composite.type_spec import TypeSpec
from ....executor.core.composite import Composite
from ....executor.core.operators import Operand
from ....tracing.signature import nest


class LinearOperatorSpec(TypeSpec):
    """Describes an operator by its class and attributes, with a spec for each tensor among them.

    Building one again sets those attributes, and so skips the constructor's checks. Its name, which
    changes no result, is lost.
    """

    def __init__(self, kind: type, attributes: dict[str, Any]) -> None:
        self._kind, self._attributes = kind, attributes

    @classmethod
    def of(cls, operator: Any) -> LinearOperatorSpec:
        def described(leaf: Any) -> Any:
            return type_spec_from_value(leaf) if isinstance(leaf, Operand | Composite) else leaf

        attributes = {name: x for name, x in vars(operator).items() if name != "_name"}
        return cls(type(operator), nest.map_structure(described, attributes, expand=False))

    @property
    def value_type(self) -> type:
        return self._kind

    def _serialize(self) -> tuple[Any, ...]:
        return self._kind, self._attributes

    def _at_specs(self, attributes: dict[str, Any]) -> list[Any]:
        """The leaves of these attributes that stand where its own have a spec."""
        own = self._attributes
        leaves = nest.flatten({name: attributes[name] for name in own}, expand=False)
        pairs = zip(leaves, nest.flatten(own, expand=False), strict=True)
        return [leaf for leaf, spec in pairs if isinstance(spec, TypeSpec)]

    @property
    def _component_specs(self) -> list[TypeSpec]:
        return self._at_specs(self._attributes)

    def _to_components(self, value: Any) -> list[Any]:
        return self._at_specs(vars(value))

    def _from_components(self, components: Any) -> Any:
        rest = iter(components)

        def filled(leaf: Any) -> Any:
            return next(rest) if isinstance(leaf, TypeSpec) else leaf

        operator: Any = object.__new__(self._kind)
        vars(operator).update(nest.map_structure(filled, self._attributes, expand=False))
        return operator
