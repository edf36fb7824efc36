"""Importing this gives our classes the names, bases and private members that Keras looks for.

Keras knows a tensor or a dataset by the name and module of its class, or of a base of that.
"""

from typing import Any

import funcgraph as fg
from funcgraph._tensorflow.private.tracking import Trackable
from funcgraph.tracing.function import module
from funcgraph.tracing.function.decorator import Function, uses_of
from funcgraph.tracing.guards.aliases import origin

Tensor, DatasetV2 = fg.Tensor, fg.data.Dataset
RaggedTensor, SparseTensor = fg.RaggedTensor, fg.SparseTensor


def _marker(name: str, path: str) -> type:
    return type(name, (), {"__slots__": (), "__module__": f"tensorflow.python.{path}"})


def _unique_id(variable: fg.Variable) -> str:
    return f"{variable.name}_{id(origin(variable.handle))}"


def _list_all_concrete_functions(function: Any) -> list[Any]:
    if function.input_signature is not None:
        return [function.get_concrete_function()]
    return [trace for _, trace in uses_of(function) if trace is not None]


Tensor.__bases__ += (_marker("Tensor", "framework.tensor"),)
DatasetV2.__bases__ += (_marker("DatasetV2", "data.ops.dataset_ops"),)
for _kind in (module.Trackable, fg.Variable):
    _kind.__bases__ += (Trackable,)
RaggedTensor.__module__ = "tensorflow.python.ops.ragged.ragged_tensor"
SparseTensor.__module__ = "tensorflow.python.framework.sparse_tensor"
Function._list_all_concrete_functions = _list_all_concrete_functions  # type: ignore[attr-defined]
fg.Variable._unique_id = property(_unique_id)  # type: ignore[attr-defined]
