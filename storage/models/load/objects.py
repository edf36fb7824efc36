"""The Python objects that a loaded model is made of."""

from __future__ import annotations

import contextlib
from typing import Any

from ....executor.core.tensor import Tensor
from ....executor.eager.variable import Variable
from ....graph.types import TensorType
from ....tracing.function.module import Trackable


class LoadedObject(Trackable):
    """Has the variables, functions and other objects that were saved, as its attributes."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The loaded object has no attribute {name!r}. {_listing(self)}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}. {_listing(self)}>"


def _listing(loaded: LoadedObject) -> str:
    names = [name for name in vars(loaded) if not name.startswith("_")]
    return f"It has: {', '.join(names) or 'nothing'}."


class CallableObject(LoadedObject):
    """An object whose `__call__` was saved."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return vars(self)["__call__"](*args, **kwargs)


class LoadedResource(LoadedObject):
    """A lookup table, or other state that only the model's own functions know how to make."""

    resource_handle: Tensor


class LoadedTuple(list[Any]):
    """A tuple comes back as a list, as in TensorFlow. Saved again, it is a tuple once more."""


class LoadedVariable(Variable):
    """A variable around a handle, which gets its value from the checkpoint."""

    def __init__(self, handle: Tensor, content: TensorType, name: str, trainable: bool) -> None:
        self._adopt(handle, content.dtype, content.shape, name, trainable)

    def replicated_as(self, stored: Any) -> LoadedVariable:
        """Take a proto's synchronization and aggregation. Unknown numbers leave the defaults."""
        with contextlib.suppress(ValueError):
            self._set_replication(stored.synchronization, stored.aggregation)
        return self
