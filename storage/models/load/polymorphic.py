"""A function that was saved with several traces, among which each call chooses."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from ....executor.core.tensor import Tensor
from ....graph.locations import user_location
from ....protos.saved_model_pb2 import FunctionSpec
from ....tracing.core.call_cache import CachingCallable, FlatFunction
from ....tracing.core.concrete import ConcreteFunction, flat_function
from ....tracing.function.decorator import Function, function
from ....tracing.signature.arguments import Arguments
from ..structures import decode
from .functions import LoadedFunction
from .matching import (
    Pattern,
    by_parameter,
    describe_arguments,
    python_signature,
)

_MAX_SHOWN = 400


class RestoredFunction(CachingCallable):
    """Runs the first stored trace that fits. Its Python code is gone, so there can be no other."""

    def __init__(self, name: str, spec: FunctionSpec, traces: Sequence[LoadedFunction]) -> None:
        self.__name__ = name
        self.concrete_functions = list(traces)
        self._spec = spec

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        """The parameters of the Python function."""
        return python_signature(self._spec)

    @property
    def __signature__(self) -> inspect.Signature:
        return self.signature

    @property
    def input_signature(self) -> tuple[Any, ...] | None:
        """The specs that the function was declared with, if any."""
        specs = decode(self._spec.input_signature)
        return None if specs is None else tuple(specs)

    @functools.cached_property
    def _patterns(self) -> list[Pattern]:
        traces = self.concrete_functions
        return [Pattern(self.signature, trace.structured_input_signature) for trace in traces]

    def _resolve(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> tuple[FlatFunction, Sequence[Tensor]]:
        chosen, tensors = self._choose((args, dict(kwargs)))
        return flat_function(chosen), tensors

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """A concrete function for these arguments, where a TensorSpec may stand for any tensor."""
        self._refuse_if_opaque()
        return self._traced.get_concrete_function(*args, **kwargs)

    def pretty_printed_concrete_signatures(self, verbose: bool = True) -> str:
        """The type of each stored trace."""
        return "\n\n".join(x.pretty_printed_signature(verbose) for x in self.concrete_functions)

    @functools.cached_property
    def _traced(self) -> Function:
        return function(self, self.input_signature, autograph=False)

    def _choose(self, arguments: Arguments) -> tuple[LoadedFunction, list[Tensor]]:
        for convert in (False, True):
            for trace, pattern in zip(self.concrete_functions, self._patterns, strict=True):
                if (tensors := pattern.match(arguments, convert)) is not None:
                    return trace, tensors
        raise self._mismatch(arguments)

    def _refuse_if_opaque(self) -> None:
        if (traces := self.concrete_functions) and all(trace.opaque_specs for trace in traces):
            traces[0].check()

    def _mismatch(self, arguments: Arguments) -> Exception:
        name, where = self.__name__, f"\n  at {user_location()}"
        if not self.concrete_functions:
            return ValueError(
                f"{name}() was saved with no trace. Call it, or give it an input_signature, "
                f"before saving.{where}"
            )
        self._refuse_if_opaque()
        try:
            self.signature.bind(*arguments[0], **arguments[1])
        except TypeError as error:
            return TypeError(f"{name}{self.signature} cannot take this call: {error}.{where}")
        given = describe_arguments(by_parameter(self.signature, *arguments))
        options = "".join(f"\n  {name}({describe_arguments(p.expected)})" for p in self._patterns)
        kind = ValueError if self.input_signature is None else TypeError
        return kind(
            f"No saved trace fits the call {name}({given:.{_MAX_SHOWN}}). "
            f"A loaded function can only be called as it was before saving:{options}{where}"
        )

    def __repr__(self) -> str:
        return f"<restored function {self.__name__}{self.signature}>"
