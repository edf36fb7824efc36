"""Makes tensors behave as NumPy's arrays. It replaces methods, so until then it costs nothing."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ...executor.core.conversion import has_tensor_protocol
from ...executor.core.operators import Operand
from ...executor.core.tensor import LocalTensor, Tensor
from ...executor.eager.variable import Variable
from ...graph.errors import UnimplementedError
from ...tracing.function.trace_cache import drop_all_traces
from ..environment.settings import write_setting
from . import elementwise, indexing, products, reductions, shaping
from .promotion import NUMBERS, PREFER_FLOAT32, SEQUENCES, asarray, check_choice, promote

Method = Callable[[Any, Any], Any]

_ARITHMETIC: dict[str, Method] = {
    "add": elementwise.add,
    "sub": elementwise.subtract,
    "mul": elementwise.multiply,
    "truediv": elementwise.true_divide,
    "floordiv": elementwise.floor_divide,
    "mod": elementwise.remainder,
    "pow": elementwise.power,
    "matmul": products.matmul,
    "and": elementwise.bitwise_and,
    "or": elementwise.bitwise_or,
    "xor": elementwise.bitwise_xor,
}
_OPERATORS: dict[str, Method] = {
    **{f"__{name}__": function for name, function in _ARITHMETIC.items()},
    **{f"__r{name}__": (lambda y, x, f=f: f(x, y)) for name, f in _ARITHMETIC.items()},
    "__lt__": elementwise.less,
    "__le__": elementwise.less_equal,
    "__gt__": elementwise.greater,
    "__ge__": elementwise.greater_equal,
    # Unlike the functions, these two take shapes that do not broadcast.
    "__eq__": lambda x, y: _USUAL[Operand, "__eq__"](*promote(x, y)),
    "__ne__": lambda x, y: _USUAL[Operand, "__ne__"](*promote(x, y)),
}
_SUBSCRIPTS = [(owner, "__getitem__") for owner in (Operand, LocalTensor, Variable)]
_USUAL: dict[tuple[type, str], Method] = {
    (owner, name): getattr(owner, name)
    for owner, name in [*_SUBSCRIPTS, *((Operand, name) for name in _OPERATORS)]
}
# Our own functions and gradients count on TensorFlow's rules. These alone act for the user.
_FOR_THE_USER = ("funcgraph.tracing.hooks.", "funcgraph.tracing.autograph.")


def _override(owner: type, name: str, method: Method, applies: Callable[[Any, Any], bool]) -> None:
    usual = _USUAL[owner, name]

    def operator(self: Any, other: Any) -> Any:
        caller = str(sys._getframe(1).f_globals.get("__name__"))
        is_users = not caller.startswith("funcgraph.") or caller.startswith(_FOR_THE_USER)
        return (method if is_users and applies(self, other) else usual)(self, other)

    setattr(owner, name, operator)


def _are_numbers(x: Operand, y: Any) -> bool:
    is_array = isinstance(y, (Operand, np.ndarray, np.generic, *SEQUENCES))
    return x.dtype.is_plain and (type(y) in NUMBERS or is_array or has_tensor_protocol(y))


def _one_or_several(arguments: tuple[Any, ...]) -> Any:
    """A method takes sizes or axes either as a sequence or one by one."""
    return arguments[0] if len(arguments) == 1 else arguments


def _reshape(self: Tensor, *newshape: Any, order: str = "C") -> Tensor:
    return shaping.reshape(self, _one_or_several(newshape), order)


def _transpose(self: Tensor, *order: Any, axes: Any = None) -> Tensor:
    return shaping.transpose(self, _one_or_several(order) if order else axes)


_MEMBERS = {
    "T": property(shaping.transpose),
    "data": property(lambda self: self),
    "size": property(lambda self: self.shape.num_elements()),
    "__round__": elementwise.around,
    "astype": asarray,
    "clip": elementwise.clip,
    "flatten": shaping.flatten,
    "max": reductions.amax,
    "mean": reductions.mean,
    "min": reductions.amin,
    "ravel": shaping.ravel,
    "reshape": _reshape,
    "tolist": lambda self: np.asarray(self).tolist(),
    "transpose": _transpose,
}


def experimental_enable_numpy_behavior(
    prefer_float32: bool = False, dtype_conversion_mode: str = "legacy"
) -> None:
    """Give all tensors NumPy's indexing, its common methods, and its promotion in operators.

    With `prefer_float32`, a Python float counts as a float32. The mode "off" leaves out promotion.
    """
    if dtype_conversion_mode in ("safe", "all"):
        raise UnimplementedError(
            f"The mode {dtype_conversion_mode!r} needs weakly typed tensors, which funcgraph does "
            "not have. Use 'legacy', which is NumPy's promotion."
        )
    check_choice("dtype_conversion_mode", dtype_conversion_mode, "legacy", "off")
    write_setting(PREFER_FLOAT32, bool(prefer_float32))
    for name, member in _MEMBERS.items():
        setattr(Tensor, name, member)
    for owner, name in _SUBSCRIPTS:
        _override(owner, name, indexing.subscript, lambda _, key: indexing.is_advanced(key))
    for name, method in _OPERATORS.items():
        if dtype_conversion_mode == "off":
            setattr(Operand, name, _USUAL[Operand, name])
        else:
            _override(Operand, name, method, _are_numbers)
    drop_all_traces()
