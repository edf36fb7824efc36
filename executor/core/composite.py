"""Values that consist of several tensors."""

from __future__ import annotations

from typing import Any, ClassVar


class Composite:
    """A value that its `TypeSpec` takes apart into tensors, and builds again from them.

    Calls, branches, loops, tapes and files know nothing else of it. The names of the protocol are
    TensorFlow's, since users' own classes define them.
    """

    __slots__ = ()

    # Whether its components can be replaced in place. Each is then an attribute of the same name.
    _is_mutable: ClassVar[bool] = False
    # Whether `is_tensor` says so of it. It then has a dtype and a shape.
    _is_tensor_like: ClassVar[bool] = False
    # Whether a traced `for` goes through it by `iter(value).get_next_as_optional()`.
    _is_stream: ClassVar[bool] = False

    @property
    def _type_spec(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no _type_spec.")

    def _with_components(self, components: Any) -> Any:
        """A value like this one, made of other tensors."""
        return self._type_spec._from_components(components)

    def _shape_invariant_to_type_spec(self, shape: Any) -> Any:
        """The spec that a loop keeps, if a plain shape is given as this value's invariant."""
        raise TypeError(f"The shape invariant of a {type(self).__name__} must be a TypeSpec.")
