"""TraceType: what tells apart the arguments that need traces of their own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, runtime_checkable


class TraceType:
    """What `__tf_tracing_type__` returns. A subclass defines `__eq__` and `__hash__`.

    Objects of one class and an equal type share traces. The function is given the object itself,
    never a `placeholder_value`, and what it reads of it is guarded as ever.
    """

    __slots__ = ()

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every value of this type also has the other."""
        return bool(self == other)

    def most_specific_common_supertype(self, others: Sequence[Any]) -> TraceType | None:
        """The narrowest type that covers this one and the others, or None."""
        return self if all(self == other for other in others) else None

    def flatten(self) -> list[Any]:
        """The specs of the tensors that a value of this type has."""
        return []

    def to_tensors(self, value: Any) -> list[Any]:
        """A value's tensors, in the order of `flatten`."""
        return []

    def from_tensors(self, tensors: Iterator[Any]) -> Any:
        """A value that has the next of these tensors."""
        raise NotImplementedError(f"{type(self).__name__} does not define from_tensors.")

    def cast(self, value: Any, cast_context: Any) -> Any:
        """The value, converted to this type."""
        return value


@runtime_checkable
class SupportsTracingProtocol(Protocol):
    """An object that says which others can use its traces."""

    def __tf_tracing_type__(self, context: Any) -> TraceType: ...
