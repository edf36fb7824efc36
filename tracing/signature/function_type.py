"""The type of a function, as users are shown it."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

from ...executor.composite.tensor_spec import type_spec_from_value
from ...executor.composite.type_spec import TypeSpec
from ...executor.core.composite import Composite
from ...executor.core.operators import Operand
from . import nest


@dataclasses.dataclass(frozen=True, repr=False)
class Literal(nest.Leaf):
    """A Python value that a trace has fixed."""

    value: Any

    def __repr__(self) -> str:
        return f"Literal[{self.value!r}]"


class Parameter(inspect.Parameter):
    """Its annotation is the structure of specs and literals that it takes."""

    @property
    def type_constraint(self) -> Any:
        return None if self.annotation is self.empty else self.annotation

    @property
    def optional(self) -> bool:
        return self.default is not self.empty


def _constraint(structure: Any) -> Any:
    def of_leaf(leaf: Any) -> Any:
        if isinstance(leaf, Operand | Composite):
            return type_spec_from_value(leaf)
        return leaf if isinstance(leaf, TypeSpec | None) else Literal(leaf)

    return nest.map_structure(of_leaf, nest.with_specs(structure), expand=False)


def _tensor_specs(constraint: Any) -> list[TypeSpec]:
    return [x for x in nest.flatten(constraint) if isinstance(x, TypeSpec)]


class FunctionType(inspect.Signature):
    """A Python signature, with the specs of what a function takes, returns and has captured."""

    captures: Mapping[int, TypeSpec]

    @classmethod
    def of(
        cls,
        signature: inspect.Signature,
        arguments: Mapping[str, Any],
        results: Any = inspect.Signature.empty,
        captures: Mapping[int, TypeSpec] | None = None,
    ) -> FunctionType:
        """`arguments` has what is known of each parameter, by its name."""
        empty = inspect.Signature.empty
        parameters = [
            Parameter(
                name,
                x.kind,
                default=x.default,
                annotation=_constraint(arguments[name]) if name in arguments else empty,
            )
            for name, x in signature.parameters.items()
        ]
        made = cls(
            parameters, return_annotation=empty if results is empty else _constraint(results)
        )
        made.captures = captures or {}
        return made

    @property
    def output(self) -> Any:
        """The structure of specs that it returns."""
        return None if self.return_annotation is self.empty else self.return_annotation

    @property
    def flat_inputs(self) -> list[TypeSpec]:
        """The spec of each tensor that it takes."""
        parameters: Any = self.parameters.values()
        return _tensor_specs([x.type_constraint for x in parameters])

    @property
    def flat_outputs(self) -> list[TypeSpec]:
        """The spec of each tensor that it returns."""
        return _tensor_specs(self.output)

    def __repr__(self) -> str:
        parameters: Any = self.parameters.values()
        sections = {
            "Input Parameters": [
                f"{x.name} ({x.kind.name}): {x.type_constraint}" for x in parameters
            ],
            "Output Type": [repr(self.output)],
            "Captures": [f"{key}: {spec}" for key, spec in self.captures.items()],
        }
        return "\n".join(
            "\n  ".join([f"{title}:", *(lines or ["None"])]) for title, lines in sections.items()
        )
