"""Tensors that stand for values in a trace."""

from __future__ import annotations

import linecache
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from ...executor.core.tensor import EagerTensor, Tensor
from ...graph.errors import InaccessibleTensorError, OperatorNotAllowedInGraphError
from ...graph.ir import Value
from ...graph.locations import user_location
from ...graph.types import TensorType
from ..guards.values import INERT

if TYPE_CHECKING:
    from .context import TracingContext


class NoValueError(OperatorNotAllowedInGraphError, AttributeError):
    """A symbolic tensor has no `numpy` method."""


class Operation(NamedTuple):
    """What computed a tensor. Keras finds the logits behind a softmax by it."""

    name: str
    type: str
    inputs: tuple[Tensor, ...]


class SymbolicTensor(Tensor):
    """Has a dtype and perhaps a shape, and gets a value each time its function is called."""

    __slots__ = ("_inputs", "_op", "trace", "value")

    def __init__(
        self, trace: TracingContext, value: Value, inputs: tuple[Tensor, ...] | None = None
    ) -> None:
        """The `inputs` of its op are kept for tapes, which know tensors by their identity."""
        self.trace = trace
        self.value = value
        self.dtype = value.type.dtype
        self._inputs = inputs
        self._op: Operation | None = None

    @property
    def op(self) -> Operation:
        if self._op is None:
            node = self.value.node
            inputs = self._inputs or tuple(SymbolicTensor(self.trace, x) for x in node.inputs)
            self._op = Operation(node.name, node.op.name, inputs)
        return self._op

    @property
    def type(self) -> TensorType:
        return self.value.type

    @property
    def name(self) -> str:
        return f"{self.value.node.name}:{self.value.index}"

    @property
    def device(self) -> str:
        return str(self.value.node.device)

    def set_shape(self, shape: Any) -> None:
        # Compiled code relies on static shapes, so the claim is checked when the function runs.
        self.shape.assert_is_compatible_with(shape)
        (checked,) = self.trace.execute("EnsureShape", [self], {"shape": shape})
        self._op = self.op  # The check does not take the place of what computed the tensor.
        self.value = self.trace.value_of(checked)

    def as_eager(self) -> EagerTensor:
        raise self.out_of_scope()

    def out_of_scope(self) -> InaccessibleTensorError:
        made, used = self.value.node.location, user_location()
        advice = (
            "Return it from the function, or store it in a Variable."
            if self.trace.is_finalized
            else "Use it through that trace's execute(), or inside `with trace:`."
        )
        return InaccessibleTensorError(
            f"The tensor {self.name!r} belongs to the trace of {self.trace.name} and has no "
            f"value outside it. {advice}"
            + f"\n  made at {made}" * bool(made)
            + f"\n  used at {used}" * bool(used)
        )

    def _refuse(self, use: str, advice: str) -> NoReturn:
        if self.trace.is_finalized:
            raise self.out_of_scope()
        raise OperatorNotAllowedInGraphError(
            f"Cannot {use}: {self.name!r} has no value while {self.trace.name} is being traced. "
            f"{advice}\n  at {user_location()}"
        )

    def _read(self, *unused: Any, **options: Any) -> NoReturn:
        self._refuse(
            "read a symbolic tensor in Python",
            "Use funcgraph's ops, or fg.config.run_functions_eagerly(True) to debug.",
        )

    __array__ = __int__ = __float__ = __complex__ = __index__ = _read

    @property
    def numpy(self) -> Any:
        # Libraries ask `hasattr(x, "numpy")` to learn whether a tensor has a value.
        try:
            return self._read if self.trace.is_finalized else self._read()
        except OperatorNotAllowedInGraphError as error:
            raise NoValueError(*error.args) from None

    def __bool__(self) -> bool:
        self._refuse("use a symbolic tensor as a Python bool", _why_not_converted())

    def __len__(self) -> int:
        if self.shape.rank != 0 and self.shape[0] is None:
            self._refuse("take the length of a tensor of unknown size", "Use fg.shape(x)[0].")
        return super().__len__()

    def __repr__(self) -> str:
        return f"<fg.Tensor {self.name!r} shape={self.shape} dtype={self.dtype.name}>"


class PythonBool(SymbolicTensor):
    """Stands for Python's True or False, on some paths at least, where a tensor decides which."""

    __slots__ = ("is_always",)

    def __init__(self, tensor: SymbolicTensor, is_always: bool) -> None:
        super().__init__(tensor.trace, tensor.value)
        self.is_always = is_always

    def is_same_as(self, other: bool | PythonBool) -> PythonBool:
        if not (self.is_always and getattr(other, "is_always", True)):
            self._refuse("use `is` on what may be a bool or a tensor", "Use `==`.")
        return PythonBool(self == other, is_always=True)


INERT.update([SymbolicTensor, PythonBool])


def _why_not_converted() -> str:
    location = user_location()
    if location and not linecache.getline(location.file, location.line):
        return (
            "An `if` or `while` works on tensors only if its source can be read, and this code "
            "has none. Put it in a file or a notebook, or use fg.cond or fg.while_loop."
        )
    return (
        "An `if` or `while` works on tensors only where it was converted, which leaves out "
        "the standard library, packages with compiled parts, files edited since their import, "
        "statements nested hundreds deep, do_not_convert and autograph=False. Use fg.cond or "
        "fg.while_loop."
    )
