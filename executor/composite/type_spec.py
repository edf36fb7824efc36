"""TypeSpec: all that is known of a value before it is computed."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ...graph.shapes import Shape
from .trace_type import TraceType

# Each subclass, by the name that it has in files.
spec_classes: weakref.WeakValueDictionary[str, type[TypeSpec]] = weakref.WeakValueDictionary()


class _Unlike(Exception):
    """Two specs have no common supertype."""


class TypeSpec(TraceType):
    """Describes a kind of value, takes one apart into tensors, and builds it again.

    A subclass defines `value_type`, `_serialize`, `_component_specs`, `_to_components` and
    `_from_components`. Equality, compatibility and supertypes follow from `_serialize`.
    """

    __slots__ = ()

    # Whether it describes a single tensor, and so has no components.
    _is_dense: ClassVar[bool] = False
    _stored_name: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._stored_name = vars(cls).get("_stored_name", f"{cls.__module__}.{cls.__qualname__}")
        spec_classes[cls._stored_name] = cls

    @property
    def value_type(self) -> type:
        """The class of the values that it describes."""
        raise NotImplementedError

    def _serialize(self) -> tuple[Any, ...]:
        """The constructor's arguments. Shapes and specs among them may be partly unknown."""
        raise NotImplementedError

    @classmethod
    def _deserialize(cls, serialization: Sequence[Any]) -> Self:
        return cls(*serialization)

    @property
    def _component_specs(self) -> Any:
        """A structure of specs, for what `_to_components` gives."""
        raise NotImplementedError

    def _to_components(self, value: Any) -> Any:
        """A structure of tensors and composites, which with this spec says all about the value."""
        raise NotImplementedError

    def _from_components(self, components: Any) -> Any:
        """The inverse of `_to_components`. It must not run ops that check the components."""
        raise NotImplementedError

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether one value could have both this spec and the other, or that of the other."""
        other = getattr(spec_or_value, "_type_spec", spec_or_value)
        return self._combined(other, _require_compatible) is not None

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every value that has this spec also has the other."""
        return isinstance(other, TypeSpec) and other.most_specific_common_supertype([self]) == other

    def most_specific_common_supertype(self, others: Iterable[Any]) -> Self | None:
        """What is known of a value that has this spec or one of the others, or None."""
        joined: Self | None = self
        for other in others:
            joined = None if joined is None else joined._combined(other, _joined)
        return joined

    def most_specific_compatible_type(self, other: TypeSpec) -> Self:
        """`most_specific_common_supertype` for one other spec. It raises if there is none."""
        if (joined := self.most_specific_common_supertype([other])) is None:
            raise ValueError(f"No spec covers both {self!r} and {other!r}.")
        return joined

    def __tf_tracing_type__(self, context: Any) -> Self:
        return self

    def flatten(self) -> list[Any]:
        if self._is_dense:
            return [self]
        return [x for spec in _leaves(self._component_specs) for x in spec.flatten()]

    def to_tensors(self, value: Any) -> list[Any]:
        if self._is_dense:
            return [self._to_components(value)]
        specs, parts = _leaves(self._component_specs), _leaves(self._to_components(value))
        return [x for spec, part in zip(specs, parts, strict=True) for x in spec.to_tensors(part)]

    def from_tensors(self, tensors: Iterator[Any]) -> Any:
        if self._is_dense:
            return self._from_components(next(tensors))
        return self._from_components(
            _mapped(lambda spec: spec.from_tensors(tensors), self._component_specs)
        )

    def cast(self, value: Any, casting_context: Any) -> Any:
        value = self._to_components(value) if self._is_dense else value
        if not self.is_compatible_with(value):
            raise TypeError(f"{value!r:.200} does not have the spec {self!r}.")
        return value

    def _accepts(self, other: Any) -> bool:
        """Whether a graph that was traced for this spec can be given a value of the other.

        Tensors need only be compatible, since they are checked when it runs. Other shapes are not.
        """
        return self._combined(other, _require_accepted) is not None

    def _without_sizes(self) -> Self:
        """The spec with only the ranks of its shapes."""
        state = self._serialize()
        return self._deserialize(_zipped(_only_rank, state, state))

    def _combined(self, other: Any, combine: Callable[[Any, Any], Any]) -> Self | None:
        if type(other) is not type(self):
            return None
        try:
            return self._deserialize(_zipped(combine, self._serialize(), other._serialize()))
        except _Unlike:
            return None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TypeSpec) or type(other) is not type(self):
            return False
        return _key(self._serialize()) == _key(other._serialize())

    def __hash__(self) -> int:
        return hash(_key(self._serialize()))

    def __reduce__(self) -> str | tuple[Any, ...]:
        return self._deserialize, (self._serialize(),)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._serialize()))})"


class BatchableTypeSpec(TypeSpec):
    """The spec of values that can be stacked and unstacked, as `map_fn` does with its rows.

    Such a value has an encoding as a list of tensors. Stacking the encodings of some values, tensor
    by tensor, gives the batched encoding of their stack.
    """

    __slots__ = ()

    def _batch(self, batch_size: int | None) -> TypeSpec:
        """The spec for a stack of such values."""
        raise NotImplementedError

    def _unbatch(self) -> TypeSpec:
        """The spec for one row of such a value."""
        raise NotImplementedError

    @property
    def _flat_tensor_specs(self) -> list[Any]:
        """The TensorSpecs of `_to_tensor_list`."""
        raise NotImplementedError

    def _to_tensor_list(self, value: Any) -> list[Any]:
        """The encoding of a value."""
        raise NotImplementedError

    def _to_batched_tensor_list(self, value: Any) -> list[Any]:
        """Tensors whose rows are the encodings of the value's rows."""
        raise NotImplementedError

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Any]) -> Any:
        """The value for an encoding, batched or not."""
        raise NotImplementedError


def _mapped(change: Callable[[Any], Any], components: Any) -> Any:
    """A structure of components with each one changed, in the order that `nest` has."""
    if isinstance(components, Mapping):
        return {key: _mapped(change, components[key]) for key in sorted(components)}
    if isinstance(components, list | tuple):
        make = getattr(components, "_make", type(components))
        return make([_mapped(change, x) for x in components])
    return change(components)


def _leaves(components: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(found.append, components)
    return found


def _zipped(combine: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """Combine the shapes and specs of two serializations, whose other parts must be equal."""
    if isinstance(a, Shape | TypeSpec) and isinstance(b, Shape | TypeSpec):
        if isinstance(a, Shape) != isinstance(b, Shape):
            raise _Unlike
        return combine(a, b)
    each = functools.partial(_zipped, combine)
    if isinstance(a, Mapping) and isinstance(b, Mapping) and a.keys() == b.keys():
        return {key: each(a[key], b[key]) for key in a}
    if isinstance(a, list | tuple) and type(a).__name__ == type(b).__name__ and len(a) == len(b):
        return getattr(a, "_make", type(a))(map(each, a, b))
    if _key(a) != _key(b):
        raise _Unlike
    return a


def _require_compatible(a: Any, b: Any) -> Any:
    if not a.is_compatible_with(b):
        raise _Unlike
    return a


def _require_accepted(a: Any, b: Any) -> Any:
    if isinstance(a, Shape):
        is_accepted = b.is_subtype_of(a)
    else:
        is_accepted = a.is_compatible_with(b) if a._is_dense else a._accepts(b)
    if not is_accepted:
        raise _Unlike
    return a


def _only_rank(a: Any, b: Any) -> Any:
    return Shape.unknown(a.rank) if isinstance(a, Shape) else a._without_sizes()


def _joined(a: Any, b: Any) -> Any:
    if isinstance(a, Shape):
        return a.most_specific_compatible_shape(b)
    if (joined := a.most_specific_common_supertype([b])) is None:
        raise _Unlike
    return joined


def _key(part: Any) -> tuple[Any, ...]:
    """Stricter than `==`, since a trace takes these parts for granted: 1, 1.0 and True differ."""
    if isinstance(part, Shape):
        return Shape, part.dims
    if isinstance(part, Mapping):
        return Mapping, frozenset((key, _key(x)) for key, x in part.items())
    if isinstance(part, list | tuple):
        return type(part).__name__, *map(_key, part)
    if isinstance(part, np.ndarray):
        return part.dtype, part.shape, _key(part.tolist())
    return type(part), repr(part) if isinstance(part, float) else part
