"""Ops that call the user's Python."""

from __future__ import annotations

import uuid
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.errors import NotFoundError
from ...graph.locations import user_location
from ...graph.registry import bind
from ..core.base import (
    SCALAR,
    UNKNOWN,
    Applied,
    Array,
    Builder,
    Effect,
    Gradients,
    GradValue,
    Namespace,
    Op,
    TensorType,
    register_op,
)

# An attr can hold only a token. Each op holds the callback itself, so the two live equally long.
_CALLBACKS: weakref.WeakValueDictionary[str, Callback] = weakref.WeakValueDictionary()

# The type of a variant output by which a callback hands something of its own to a later one.
MEMENTO = TensorType(dtypes.variant, SCALAR, content=TensorType(dtypes.int32, UNKNOWN))


class Callback:
    """A function from arrays to arrays, and perhaps the rule for its gradient."""

    def __init__(
        self,
        run: Callable[[Sequence[Array]], Sequence[Array]],
        gradient: Callable[[Applied, Sequence[GradValue]], Gradients] | None = None,
        purpose: str = "calls Python through fg.py_function or fg.numpy_function",
    ) -> None:
        self.run = run
        # What a function that has it does, for errors.
        self.purpose = purpose
        self.gradient = gradient
        # By id, what it has read besides its inputs, and the line that asked for it.
        self.undeclared: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.location = user_location()

    def as_op(
        self, name: str, inputs: Sequence[DType], outputs: Sequence[DType], **attrs: Any
    ) -> Op:
        token = f"callback_{uuid.uuid4().hex}"
        _CALLBACKS[token] = self
        return bind(name, inputs, {"token": token, "Tout": outputs, **attrs})


@register_op(inputs={"input": "Tin"}, outputs={"output": "Tout"})
class PyFunc(Op):
    """The results of the Python function that the token stands for in this process."""

    token: str
    Tin: tuple[DType, ...]
    Tout: tuple[DType, ...]

    effect = Effect.WRITES
    checked = ("input",)
    host_only = "it calls Python"
    client_only = True

    def __init__(self, attrs: dict[str, Any]) -> None:
        super().__init__(attrs)
        self._callback = _CALLBACKS.get(self.token)

    @property
    def purpose(self) -> str:
        return self._callback.purpose if self._callback else "calls Python"

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [MEMENTO if t is dtypes.variant else TensorType(t, UNKNOWN) for t in self.Tout]

    def kernel(self, xp: Namespace, inputs: list[Array]) -> Sequence[Array]:
        if self._callback is None:
            raise NotFoundError("its Python function is not in this process, and cannot be saved")
        return self._callback.run(inputs)

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        rule = self._callback and self._callback.gradient
        return rule(node, upstream) if rule else []


@register_op(inputs={"input": "Tin"}, outputs={"output": "Tout"})
class PyFuncStateless(PyFunc):
    """Like PyFunc, for a function that may be called any number of times."""

    effect = Effect.PURE


@register_op(inputs={"input": "Tin"}, outputs={"output": "Tout"})
class EagerPyFunc(PyFunc):
    """Like PyFunc, for a function of eager tensors."""

    is_async: bool = False  # Its results are waited for either way.


def differentiable_callbacks(op: Op) -> list[Callback]:
    """Those of the op, or within its functions, whose results have gradients."""
    ops = [op, *(node.op for function in op.functions for node in function.all_nodes())]
    return [
        x._callback
        for x in ops
        if isinstance(x, PyFunc)
        and x._callback
        and x._callback.gradient
        and any(dtype in dtypes.INEXACT for dtype in x.Tout)
    ]
