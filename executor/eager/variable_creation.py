"""What a new variable says of its replicas, and the creators that its making goes through."""

from __future__ import annotations

import abc
import enum
import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any

# Called as `creator(next_creator, **arguments)`.
Creator = Callable[..., Any]


class VariableSynchronization(enum.Enum):
    """When the copies of a variable on several replicas are made to agree."""

    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


class VariableAggregation(enum.Enum):
    """How the values that several replicas give to a variable are combined."""

    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = 3


class _OpenScopes(threading.local):
    # The last one is called first.
    creators: tuple[Creator, ...] = ()


open_scopes = _OpenScopes()


class VariableType(abc.ABCMeta):
    """Sends `Variable(...)` through the thread's creators. Subclasses are made as usual.

    `__new__` could not do it: Python would initialize again whatever a creator returned.
    """

    # It is an ABCMeta only so that subclasses may have abstract bases. Those checks are slow.
    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__

    @property
    def __signature__(cls) -> inspect.Signature:
        return inspect.signature(cls.__init__.__get__(cls))  # type: ignore[misc]

    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        if not goes_through_creators(cls):
            return type.__call__(cls, *args, **kwargs)
        create = functools.partial(type.__call__, cls)
        for creator in open_scopes.creators:
            create = functools.partial(creator, create)
        # Creators are given every argument by name, and also any names of their own.
        signature = cls.__signature__
        known = {name: kwargs.pop(name) for name in signature.parameters if name in kwargs}
        bound = signature.bind(*args, **known)
        bound.apply_defaults()
        return create(**bound.arguments, **kwargs)


def goes_through_creators(kind: VariableType) -> bool:
    return bool(open_scopes.creators) and not any(
        isinstance(base, VariableType) for base in kind.__bases__
    )
