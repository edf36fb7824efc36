"""What a guard expects of one value. None keeps alive an object that could own the trace."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from ...executor.core.tensor import Tensor
from .images import Image
from .user_code import is_installed
from .values import ABSENT, is_a, is_same_atom, summary


class Expectation:
    # Code in {value} and {constant} that is true in the usual case, to spare a call of `accepts`.
    shortcut = "False"
    constant: Any = None
    # Whether the shortcut is true whenever `accepts` is. It then has {value} only once.
    is_exact = False
    # False if `could_be_fed` holds for no value.
    is_feedable = False

    def __init__(self, value: Any) -> None:
        self.text = summary(value)

    def accepts(self, value: Any) -> bool:
        raise NotImplementedError

    def could_be_fed(self, value: Any) -> bool:
        """Whether a graph that took the expected value as a parameter could take this one."""
        return False

    def difference(self, label: str, value: Any) -> str:
        after = summary(value)
        return f"{label}: {self.text} -> {'another ' if after == self.text else ''}{after}"


class Equal(Expectation):
    shortcut = "{value} is {constant}"

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.constant = value
        self.is_exact = value is None or value is ABSENT or type(value) is bool
        if type(value) is str or type(value) is int:
            kind = type(value).__name__
            self.shortcut += f" or type({{value}}) is {kind} and {{value}} == {{constant}}"
        elif type(value) is tuple and set(map(type, value)) == {str}:
            self.shortcut = "type({value}) is tuple and {value} == {constant}"

    def accepts(self, value: Any) -> bool:
        return is_same_atom(self.constant, value)

    def difference(self, label: str, value: Any) -> str:
        if type(value) is type(self.constant) is tuple and len(value) == len(self.constant):
            for index, (before, after) in enumerate(zip(self.constant, value, strict=True)):
                if not is_same_atom(before, after):
                    return Equal(before).difference(f"{label}[{index}]", after)
        return super().difference(label, value)


class Identical(Expectation):
    is_exact = True

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.is_held = not type(value).__weakrefoffset__ or is_installed(value)
        self.constant = value if self.is_held else weakref.ref(value)
        self.shortcut = "{value} is {constant}" + ("" if self.is_held else "() is not None")
        self._spec = value.spec_key() if is_a(value, Tensor) else None
        self.is_feedable = self._spec is not None

    def accepts(self, value: Any) -> bool:
        return value is self.constant if self.is_held else value is self.constant() is not None

    def could_be_fed(self, value: Any) -> bool:
        return is_a(value, Tensor) and value.spec_key() == self._spec


class OfClass(Expectation):
    """For an object whose contents have guards of their own."""

    shortcut = "type({value}) is {constant}"
    is_exact = True

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.constant = type(value)

    def accepts(self, value: Any) -> bool:
        return type(value) is self.constant


class AtAddress(OfClass):
    """The same, where the trace has asked for the object's id."""

    shortcut = "False"
    is_exact = False

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self._id = id(value)

    def accepts(self, value: Any) -> bool:
        return id(value) == self._id and super().accepts(value)


class TensorLike(Expectation):
    shortcut = "type({value}) is LocalTensor and {value}.spec == {constant}"

    def __init__(self, value: Tensor) -> None:
        super().__init__(value)
        self.constant = value.spec_key()

    def accepts(self, value: Any) -> bool:
        return is_a(value, Tensor) and value.spec_key() == self.constant


class ArrayLike(Expectation):
    """An array of this class, dtype and shape. Given an image, one with these contents too."""

    is_feedable = True

    def __init__(self, value: Any, image: Image | None) -> None:
        super().__init__(value)
        self._form = self._form_of(value)
        self._image = image
        self._is_released = False

    @staticmethod
    def _form_of(value: Any) -> tuple[Any, ...]:
        return (
            (type(value), value.dtype, value.shape) if is_a(value, np.ndarray) else (type(value),)
        )

    def accepts(self, value: Any) -> bool:
        if self._is_released or not self.could_be_fed(value):
            return False
        image = self._image
        return image is None or image.matches(value)

    def could_be_fed(self, value: Any) -> bool:
        return self._form_of(value) == self._form

    @property
    def has_image(self) -> bool:
        return self._image is not None

    def release(self) -> None:
        self._is_released, self._image = self._image is not None, None

    def difference(self, label: str, value: Any) -> str:
        if self.could_be_fed(value):
            return f"{label}: the contents of the {self.text} have changed"
        return super().difference(label, value)
