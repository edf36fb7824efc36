"""Compares a call with the arguments that a stored function was traced with."""

from __future__ import annotations

import inspect
import keyword
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ....executor.composite.tensor_spec import TensorSpec
from ....executor.core.operators import Operand
from ....executor.core.tensor import Tensor
from ....executor.core.thread_state import thread
from ....executor.eager.variable import Variable
from ....graph.errors import DataLossError
from ....graph.types import TensorType
from ....protos.saved_model_pb2 import FunctionSpec
from ....tracing.signature import nest
from ....tracing.signature.arguments import Arguments, is_fed
from ..structures import VariableSpec, decode

_Parameter = inspect.Parameter
ANY_CALL = inspect.signature(lambda *args, **kwargs: None)


def specs_in(structure: Any) -> list[TensorSpec]:
    return [leaf for leaf in nest.flatten(structure) if isinstance(leaf, TensorSpec)]


def python_signature(proto: FunctionSpec) -> inspect.Signature:
    """The parameters of the function that was saved, less a method's `self`."""
    if not proto.HasField("fullargspec"):
        return ANY_CALL
    try:
        args, varargs, varkw, defaults, keyword_only, keyword_defaults, *_ = decode(
            proto.fullargspec
        )
        if not all(x.isidentifier() and not keyword.iskeyword(x) for x in keyword_only or ()):
            return ANY_CALL  # A signature's keys need not be names that Python allows.
        by_name = dict(zip(reversed(args), reversed(defaults or ()), strict=False))
        by_name |= keyword_defaults or {}
        groups = {
            _Parameter.POSITIONAL_OR_KEYWORD: args[proto.is_method :],
            _Parameter.VAR_POSITIONAL: [varargs] if varargs else [],
            _Parameter.KEYWORD_ONLY: keyword_only or [],
            _Parameter.VAR_KEYWORD: [varkw] if varkw else [],
        }
        parameters = [
            _Parameter(name, kind, default=by_name.get(name, _Parameter.empty))
            for kind, names in groups.items()
            for name in names
        ]
        return inspect.Signature(parameters)
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise DataLossError(f"A stored Python signature is invalid: {error}.") from None


def keyword_signature(names: Iterable[str]) -> inspect.Signature:
    """Keyword-only parameters. A name that Python would not allow is left out."""
    valid = [name for name in names if name.isidentifier() and not keyword.iskeyword(name)]
    return inspect.Signature([_Parameter(name, _Parameter.KEYWORD_ONLY) for name in valid])


def by_parameter(
    signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """One form for every way of spelling a call. What has no value or default is left out."""
    bound = signature.bind_partial(*args, **kwargs)
    bound.apply_defaults()
    return dict(bound.arguments)


class Pattern:
    """The arguments of one trace: a spec for each tensor, and the Python values that it fixed."""

    def __init__(self, signature: inspect.Signature, traced: Arguments) -> None:
        traced = nest.disassembled(
            traced, iter(nest.flatten(traced))
        )  # Each spec is now one object.
        try:
            self.expected = by_parameter(signature, *traced)
        except TypeError:  # Decorators can hide the parameters that a function was called with.
            signature = ANY_CALL
            self.expected = by_parameter(signature, *traced)
        self.signature = signature
        self._leaves = nest.flatten(self.expected)
        self._specs = specs_in(traced)

    def match(self, given: Arguments, convert: bool) -> list[Any] | None:
        """The tensors to pass, or None if the call does not fit.

        With `convert`, Python values may become tensors, and arrays may change dtype.
        """
        try:
            return self._match(by_parameter(self.signature, *given), convert)
        except (TypeError, ValueError, OverflowError):
            return None

    def match_partly(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any] | None:
        """Like `match`, for a call that may leave out the Python values."""
        fixed = {name: value for name, value in self.expected.items() if not specs_in(value)}
        try:
            given = self.signature.bind_partial(*args, **kwargs).arguments
            return self._match(by_parameter(self.signature, args, kwargs) | fixed | given, True)
        except (TypeError, ValueError, OverflowError):
            return None

    def _match(self, given: Mapping[str, Any], convert: bool) -> list[Any] | None:
        tensors = {}
        parts = nest.flatten_up_to(self.expected, given, "")
        for expected, value in zip(self._leaves, parts, strict=True):
            if isinstance(expected, TensorSpec):
                tensors[id(expected)] = tensor = _fitted(value, expected, convert)
                if tensor is None:
                    return None
            elif not _is_same_value(value, expected):
                return None
        return [tensors[id(spec)] for spec in self._specs]


def _fitted(value: Any, spec: TensorSpec, convert: bool) -> Tensor | TensorSpec | None:
    if isinstance(spec, VariableSpec):
        fits = isinstance(value, Variable) and spec.content.is_compatible_with(value)
        return value.handle if fits else None
    if not isinstance(value, Operand | TensorSpec):
        if not (convert or is_fed(value)):
            return None
        value = thread.context.convert(value, spec.dtype if convert else None)
    if not spec.is_compatible_with(value):
        return None
    return value.as_tensor() if isinstance(value, Operand) else value


def _is_same_value(value: Any, expected: Any) -> bool:
    if isinstance(expected, np.ndarray | Tensor):
        return np.array_equal(value, np.asarray(expected))
    if isinstance(value, Operand | TensorSpec | np.ndarray):
        return False
    return bool(value == expected or (value != value and expected != expected))


def describe_arguments(arguments: Mapping[str, Any]) -> str:
    """Arguments by name, for an error message."""
    shown = nest.map_structure(_Shown, dict(arguments))
    return ", ".join(f"{name}={value!r}" for name, value in shown.items() if value not in ((), {}))


class _Shown:
    def __init__(self, leaf: Any) -> None:
        self._leaf = leaf

    def __repr__(self) -> str:
        leaf = self._leaf
        if isinstance(leaf, VariableSpec):
            return f"a variable of {_Shown(leaf.content)}"
        if isinstance(leaf, TensorSpec | Operand):
            return str(TensorType(leaf.dtype, leaf.shape))
        if isinstance(leaf, np.ndarray):
            return f"{leaf.dtype}[{','.join(map(str, leaf.shape))}]"
        return f"{leaf!r:.60}"
