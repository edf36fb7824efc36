"""The functions of a loaded model. Each is imported when it is first needed."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ....executor.composite.tensor_spec import TensorSpec
from ....executor.core.tensor import LocalTensor, Tensor
from ....executor.runtime.graph_function import GraphFunction
from ....graph.calls import call_op
from ....graph.errors import OpError, UnimplementedError, error_for
from ....graph.ir import Graph
from ....graph.locations import user_location
from ....graph.serde.tensors import array_from_proto
from ....protos.tensor_pb2 import TensorProto
from ....tracing.core.call_cache import FlatFunction
from ....tracing.core.concrete import ConcreteFunction, conform, unflattener
from ....tracing.signature import nest
from ....tracing.signature.function_type import FunctionType
from ..structures import OpaqueSpec
from .matching import Pattern, keyword_signature
from .reach import Reached
from .stored_model import StoredModel


class LoadedFunction(ConcreteFunction):
    """One stored graph. It takes its tensors by keyword, or as its Python function took them."""

    # The name of each tensor that it takes, and how many of them may be passed by position.
    keywords: Sequence[str] = ()
    positional_count = 0
    # For a signature: what serving tools take it for, and the keywords that may be left out.
    method_name: str | None = None
    defaults: Mapping[str, TensorProto] = types.MappingProxyType({})

    def __init__(self, model: StoredModel, label: str) -> None:
        self._model = model
        self.label = label
        self._lacks_a_resource = False

    def _import(self) -> GraphFunction:
        raise NotImplementedError

    def reached_nodes(self) -> Reached:
        """The stored nodes that it needs."""
        raise NotImplementedError

    @property
    def unsupported_ops(self) -> list[str]:
        """The ops that it needs and funcgraph lacks."""
        raise NotImplementedError

    @property
    def pattern(self) -> Pattern | None:
        """How its Python function was called, if the file says."""
        return None

    @functools.cached_property
    def _function(self) -> GraphFunction:
        with self._model.working_on(self.label):
            if opaque := self.opaque_specs:
                raise UnimplementedError(
                    f"it takes or returns a {opaque[0]}, which is not supported."
                )
            if lacking := ", ".join(self.unsupported_ops):
                raise UnimplementedError(f"it needs ops that are not supported: {lacking}.")
            function = self._import()
            self._require(function.captured_inputs)
            return function

    def _require(self, resources: Iterable[object]) -> None:
        if failure := self._model.failure_of(resources):
            self._lacks_a_resource = True
            cause = failure.cause
            raise error_for(cause.error_code, f"it uses {failure.description}: {cause.message}")

    @property
    def opaque_specs(self) -> list[OpaqueSpec]:
        """Those of its inputs and outputs whose classes this program lacks."""
        leaves = nest.flatten([self.structured_input_signature, self.structured_outputs])
        return [leaf for leaf in leaves if isinstance(leaf, OpaqueSpec)]

    def check(self) -> None:
        """Import it now, and so raise the error that its first call would."""
        _ = self._function

    def obstacle(self) -> OpError | None:
        """The error of `check`, if that is for want of an op or a resource. Others are raised."""
        try:
            self.check()
        except OpError as error:
            if isinstance(error, UnimplementedError) or self._lacks_a_resource:
                return error
            raise
        return None

    @functools.cached_property
    def body(self) -> Graph:  # type: ignore[override]
        return self._function.body

    @functools.cached_property
    def captured_inputs(self) -> list[Tensor]:  # type: ignore[override]
        return self._function.captured_inputs

    @functools.cached_property
    def _flat(self) -> FlatFunction:  # type: ignore[override]
        return FlatFunction(call_op(self.body), self.captured_inputs, self._unflattener())

    def _unflattener(self) -> Callable[[Iterator[Tensor]], Any]:
        """Most signatures return a flat dict, which is quicker to fill than any structure."""
        outputs = self.structured_outputs
        if isinstance(outputs, dict) and all(type(x) is TensorSpec for x in outputs.values()):
            keys = sorted(outputs)
            return lambda tensors: dict(zip(keys, tensors, strict=True))
        return unflattener(outputs)

    @property
    def function_type(self) -> FunctionType:
        """Its parameters with their specs, and the specs of its results and captures."""
        if self.pattern is not None:
            return self._type_with(self.pattern.signature, nest.with_specs(self.pattern.expected))
        args, kwargs = self.structured_input_signature
        arguments = dict(zip(self.keywords, args, strict=False)) | kwargs
        return self._type_with(keyword_signature(arguments), arguments)

    def _resolve(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> tuple[FlatFunction, Sequence[Tensor]]:
        values = self._by_keyword(args, kwargs)
        are_tensors = values is not None and all(type(value) is LocalTensor for value in values)
        tensors = None
        if self.pattern and not are_tensors:
            tensors = self.pattern.match_partly(args, dict(kwargs))
        if tensors is None:
            tensors = self._conform(values or self._with_defaults(args, kwargs))
        return self._flat, tensors

    def _with_defaults(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        rest = self.keywords[len(args) :]
        defaults = {key: array_from_proto(x) for key, x in self.defaults.items() if key in rest}
        kwargs = {**defaults, **kwargs}
        if (values := self._by_keyword(args, kwargs)) is not None:
            return values
        if len(args) > self.positional_count:
            fault = f"takes {self.positional_count} arguments by position, but got {len(args)}"
        elif unexpected := [key for key in kwargs if key not in rest]:
            fault = f"got the unexpected arguments {unexpected}"
        else:
            fault = f"is missing the arguments {[key for key in rest if key not in kwargs]}"
        raise TypeError(
            f"{self.label}() {fault}. Its keywords are {list(self.keywords)}."
            f"\n  at {user_location()}"
        )

    def _conform(self, values: Sequence[Any]) -> list[Tensor]:
        named = [
            (key, x)
            for key, value in zip(self.keywords, values, strict=True)
            for x in self._components(key, value)
        ]
        # The graph's own shapes count, since its nodes were inferred from those.
        rows = zip(named, self.inputs, strict=False)
        return [conform(value, spec, (key,), self.label) for (key, value), spec in rows]

    def _components(self, keyword: str, value: Any) -> list[Any]:
        """What is fed for one keyword."""
        return [value]

    def __str__(self) -> str:
        return repr(self) if self.obstacle() else super().__str__()

    def __repr__(self) -> str:
        return f"<ConcreteFunction {self.label}({', '.join(self.keywords)})>"
