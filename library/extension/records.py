"""What an extension type and its spec share: declared fields, which only a constructor can set."""

from __future__ import annotations

import abc
import inspect
import typing
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from ...tracing.autograph.runtime import converted
from ...tracing.guards.recorder import current
from ...tracing.guards.user_code import once_per_object
from .fields import fitted

# In a record's `__dict__` for as long as its constructor runs.
_UNFINISHED = "_is_unfinished"
# Keras sets this on whatever a layer returns.
_KERAS_MASK = "_keras_mask"


class _RecordClass(abc.ABCMeta):
    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        record = cls._of({_UNFINISHED: True})  # type: ignore[attr-defined]
        converted(record.__init__)(*args, **kwargs)
        del vars(record)[_UNFINISHED]
        record._fit_fields()
        converted(record.__validate__)()
        return record


@once_per_object
def _declared(kind: type) -> dict[str, Any]:
    """The fields of a class and its bases. They are read late, since one may name the class."""
    hints = typing.get_type_hints(kind, localns={x.__name__: x for x in kind.__mro__})
    return {name: x for name, x in hints.items() if typing.get_origin(x) is not ClassVar}


@once_per_object
def _signature(kind: Any) -> inspect.Signature:
    """A field without a default goes by keyword if it follows one that has one, as do the rest."""
    parameters, has_default = [], False
    how: Any = inspect.Parameter.POSITIONAL_OR_KEYWORD
    for name in kind._field_types():
        default = getattr(kind, name, inspect.Parameter.empty)
        if default is not inspect.Parameter.empty:
            has_default = True
        elif has_default:
            how = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, how, default=default))
    return inspect.Signature(parameters)


class Record(metaclass=_RecordClass):
    _is_spec: ClassVar[bool] = False

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        try:
            call = _signature(type(self)).bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{type(self).__qualname__}(): {error}.") from None
        call.apply_defaults()
        vars(self).update(call.arguments)

    def __validate__(self) -> None:
        """Override it to check the fields, once they have been converted."""

    @classmethod
    def _field_types(cls) -> dict[str, Any]:
        return _declared(cls)

    @classmethod
    def _of(cls, fields: Mapping[str, Any]) -> Self:
        """One with these fields as they are. No constructor runs."""
        record = object.__new__(cls)
        vars(record).update(fields)
        if current.recorder is not None:
            current.recorder.made(record)
        return record

    def _field_values(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name != _KERAS_MASK}

    def _fit_fields(self) -> None:
        given, owner = vars(self), type(self).__qualname__
        if missing := [name for name in self._field_types() if name not in given]:
            raise ValueError(f"The constructor of {owner} has not set the fields {missing}.")
        # They go back in the order of their declaration, which is that of the components.
        for name, kind in self._field_types().items():
            given[name] = fitted(given.pop(name), kind, f"{owner}.{name}", self._is_spec)

    def _check_may_change(self, name: str) -> None:
        if name != _KERAS_MASK and not (_UNFINISHED in vars(self) and name in self._field_types()):
            raise AttributeError(
                f"Cannot change `{name}` of a {type(self).__qualname__}. Only its constructor can "
                "set attributes, and only those that are declared as fields."
            )

    def __setattr__(self, name: str, value: Any) -> None:
        self._check_may_change(name)
        vars(self)[name] = value

    def __delattr__(self, name: str) -> None:
        self._check_may_change(name)
        del vars(self)[name]

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={x!r}" for name, x in self._field_values().items())
        return f"{type(self).__qualname__}({fields})"
