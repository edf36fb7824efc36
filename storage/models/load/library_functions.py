"""Functions that TensorFlow 2 saved, and the resources that they make and fill."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from ....executor.composite.tensor_spec import TensorSpec
from ....executor.core.operators import Operand
from ....executor.core.tensor import Tensor
from ....executor.eager.variable import Variable
from ....executor.runtime.graph_function import GraphFunction
from ....graph import dtypes
from ....graph.errors import UnimplementedError
from ....graph.shapes import SCALAR
from ....graph.types import TensorType
from ....protos.saved_model_pb2 import FunctionSpec
from ....tracing.signature.arguments import Arguments
from ..structures import VariableSpec, decode
from .functions import LoadedFunction
from .matching import Pattern, python_signature, specs_in
from .objects import LoadedResource
from .reach import Reached, reached_in
from .stored_model import StoredModel


class LibraryFunction(LoadedFunction):
    """A function of the model's library. The objects in `bound` follow its arguments."""

    def __init__(self, model: StoredModel, name: str, label: str, spec: FunctionSpec) -> None:
        super().__init__(model, label)
        self.stored = model.meta_graph.object_graph_def.concrete_functions[name]
        self.stored_name = name
        self.bound: Sequence[Any] = ()
        self._spec = spec

    @functools.cached_property
    def structured_input_signature(self) -> Arguments:
        """`(args, kwargs)`, with a TensorSpec for each tensor."""
        match decode(self.stored.canonicalized_input_signature):
            case (tuple() | list() as args, dict() as kwargs):
                return tuple(args), kwargs
        raise self._model.damaged(f"it does not say what {self.label} takes")

    @functools.cached_property
    def structured_outputs(self) -> Any:
        """What it returns, with a TensorSpec for each tensor."""
        return decode(self.stored.output_signature)

    @functools.cached_property
    def pattern(self) -> Pattern:
        return Pattern(python_signature(self._spec), self.structured_input_signature)

    def reached_nodes(self) -> Reached:
        return reached_in(self._model.graph, self._needed_functions())

    @property
    def unsupported_ops(self) -> list[str]:
        lacking = map(self._model.graph.unsupported_ops_in, self._needed_functions())
        return sorted(set().union(*lacking))

    def _needed_functions(self) -> Iterator[str]:
        yield self.stored_name
        for resource in self.bound:
            if isinstance(resource, LoadedResource):
                yield from (function.stored_name for function in setup_of(resource).values())

    def _import(self) -> GraphFunction:
        self._require(self.bound)
        captures = list(map(self._tensor_for, self.bound))
        types = list(map(_type_of, specs_in(self.structured_input_signature)))
        types += [TensorType(x.dtype, x.shape, content=x.type.content) for x in captures]
        function = self._model.graph.library_function(self.stored_name, types)
        captures += function.captured_inputs
        if len(function.body.outputs) != len(specs_in(self.structured_outputs)):
            raise self._model.damaged(f"{self.label} does not return the tensors that it declares")
        return GraphFunction(function.body.replace(capture_count=len(captures)), captures)

    def _tensor_for(self, bound: Any) -> Tensor:
        if isinstance(bound, Variable):
            return bound.handle
        if isinstance(bound, Operand):
            return bound.as_tensor()
        if isinstance(bound, LoadedResource) and hasattr(bound, "resource_handle"):
            return bound.resource_handle
        raise UnimplementedError(f"it captures an object that cannot be restored: {bound!r}")


def setup_of(resource: LoadedResource) -> dict[str, LibraryFunction]:
    """The functions that make and fill a resource, by their attributes' names."""
    found = {}
    for name in ("_create_resource", "_initialize"):
        function = getattr(resource, name, None)
        for trace in getattr(function, "concrete_functions", [function])[:1]:
            if isinstance(trace, LibraryFunction):
                found[name] = trace
    return found


def _type_of(spec: TensorSpec) -> TensorType:
    if isinstance(spec, VariableSpec):
        return TensorType(dtypes.resource, SCALAR, content=_type_of(spec.content))
    return TensorType(spec.dtype, spec.shape)
