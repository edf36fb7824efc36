"""Shape invariants: what a loop's variable keeps from each iteration to the next."""

from __future__ import annotations

from typing import Any

from ...executor.composite.type_spec import TypeSpec
from ...graph.locations import user_location
from ...graph.shapes import Shape
from ..signature import nest


def invariant_shape(stated: Any) -> Shape:
    """For a tensor. It may be stated as a shape, or as a spec."""
    return Shape(getattr(stated, "shape", stated))


def invariant_shell(composite: Any, stated: Any) -> Any:
    """What the loop builds a composite like: itself, or the wider spec that is stated for it."""
    if stated is None:
        return composite
    is_spec = isinstance(stated, TypeSpec)
    spec = stated if is_spec else composite._shape_invariant_to_type_spec(Shape(stated))
    if not spec._accepts(nest.spec_of(composite)):
        raise ValueError(
            f"The shape invariant {spec!r} does not fit its loop variable, which starts as a "
            f"{nest.spec_of(composite)!r}.\n  at {user_location()}"
        )
    return composite if spec == nest.spec_of(composite) else spec


def component_shapes(shell: Any) -> list[Shape]:
    return [spec.shape for spec in nest.flatten(nest.spec_of(shell))]
