"""ExtensionType: a user's own composite value, declared like a frozen dataclass."""

from __future__ import annotations

import functools
import inspect
from typing import Any, ClassVar

from ...executor.composite.type_spec import TypeSpec
from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...tracing.signature import nest
from .fields import check_annotation
from .records import Record
from .specs import BatchableExtensionTypeSpec, ExtensionTypeSpec

_RESERVED = {"self", "Spec", "_keras_mask", *dir(Composite), *dir(BatchableExtensionTypeSpec)}
_RESERVED -= {"from_value"}


class ExtensionType(Record, Composite):
    """The base of a class whose annotated fields hold tensors and Python constants.

    Its values never change, and can stand wherever a composite value can. The class gets a
    constructor, unless it has its own, and a `Spec`. An inner `class Spec` adds members to that.
    `__name__ = "package.Name"` in its body sets the name under which SavedModels know it.
    """

    Spec: ClassVar[Any]
    _spec_base: ClassVar[type[ExtensionTypeSpec]] = ExtensionTypeSpec

    def __init_subclass__(cls, is_base: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not is_base:
            _check_body(cls)
            # A base's constructor knows nothing of the fields that this class adds.
            cls.__init__ = vars(cls).get("__init__", Record.__init__)  # type: ignore[method-assign]
            cls.Spec = _spec_class(cls)

    @property
    def _type_spec(self) -> Any:
        return self.Spec.from_value(self)

    def __eq__(self, other: object) -> Any:
        """False if the specs differ. Otherwise a tensor that says if all tensors are equal."""
        if not isinstance(other, ExtensionType) or self._type_spec != other._type_spec:
            return False
        pairs = zip(nest.flatten(self), nest.flatten(other), strict=True)
        tests = [
            test for a, b in pairs for test in (_equal(emit.Shape(a), emit.Shape(b)), _equal(a, b))
        ]
        return functools.reduce(emit.LogicalAnd, tests, convert_to_tensor(True))

    def __ne__(self, other: object) -> Any:
        is_equal = self == other
        return ~is_equal if isinstance(is_equal, Tensor) else not is_equal


class BatchableExtensionType(ExtensionType, is_base=True):
    """An extension type whose values have rows, so that `map_fn` can take and return them."""

    _spec_base = BatchableExtensionTypeSpec


class AnonymousExtensionType(ExtensionType, is_base=True):
    """What a loaded function returns for a type that this program has not defined."""


class AnonymousExtensionTypeSpec(ExtensionTypeSpec):
    _stored_name = "tf.AnonymousExtensionType.Spec"
    value_type = AnonymousExtensionType


AnonymousExtensionType.Spec = AnonymousExtensionTypeSpec


def as_dict(value: ExtensionType) -> dict[str, Any]:
    """The fields of a value, by name."""
    return value._field_values()


def _equal(a: Tensor, b: Tensor) -> Tensor:
    return emit.All(emit.Reshape(a == b, [-1]), 0)


def _check_body(kind: type[ExtensionType]) -> None:
    annotations = inspect.get_annotations(kind)
    for name, annotation in annotations.items():
        if name in _RESERVED:
            raise ValueError(
                f"{kind.__name__} cannot have a field with the reserved name {name!r}."
            )
        check_annotation(annotation, f"{kind.__name__}.{name}")
    for name, member in vars(kind).items():
        is_code = callable(member) or hasattr(type(member), "__get__")
        if not (is_code or name in annotations or name.startswith(("__", "_abc_"))):
            raise ValueError(f"The field {kind.__name__}.{name} needs a type annotation.")
    if hasattr(kind, "__batch_encoder__") and not issubclass(kind, BatchableExtensionType):
        raise ValueError(
            f"To have a batch encoder, {kind.__name__} must be a BatchableExtensionType."
        )


def _spec_class(kind: type[ExtensionType]) -> type[ExtensionTypeSpec]:
    own = vars(kind).get("Spec", TypeSpec)
    if not isinstance(own, type):
        raise ValueError(f"{kind.__name__}.Spec must be a class.")
    members = {} if own is TypeSpec else dict(vars(own))
    if clashes := [name for name in inspect.get_annotations(kind) if name in members]:
        raise ValueError(f"{kind.__name__}.Spec has members that are named like fields: {clashes}.")
    for name in ("__dict__", "__weakref__"):
        members.pop(name, None)
    if hasattr(kind, "__batch_encoder__"):
        members.setdefault("__batch_encoder__", kind.__batch_encoder__)
    name = vars(kind).get("__name__", f"{kind.__module__}.{kind.__qualname__}")
    members |= {"value_type": kind, "_stored_name": f"{name}.Spec"}
    members |= {"__module__": kind.__module__, "__qualname__": f"{kind.__qualname__}.Spec"}
    metaclass: Any = type(kind._spec_base)
    return metaclass(f"{kind.__name__}.Spec", (kind._spec_base,), members)  # type: ignore[no-any-return]
