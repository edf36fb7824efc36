"""The graph that a session runs: state, signatures, a saver and an init op.

Loaders that know nothing of objects, such as TensorFlow Serving's, use only this.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....executor.composite.tensor_spec import TensorSpec
from ....executor.eager.variable import Variable
from ....graph import dtypes
from ....graph.builder import UniqueNames, node_name
from ....graph.dtypes import DType, as_dtype
from ....graph.ir import Graph
from ....graph.serde.tensors import (
    array_from_proto,
    array_to_proto,
    dtype_to_proto,
    shape_to_proto,
)
from ....graph.serde.to_proto import attr_protos
from ....graph.shapes import SCALAR, UNKNOWN, Shape
from ....protos.graph_pb2 import AttrValue
from ....protos.saved_model_pb2 import MetaGraphDef, SaverDef, TensorInfo, TypeSpecProto
from ....protos.tensor_pb2 import TensorProto
from ....tracing.signature import nest
from ...checkpoints.reader import OBJECT_GRAPH_KEY
from ..load.graph_state import INIT_SIGNATURE
from ..structures import encode
from .functions import SavedTrace
from .tables import SavedTable


def _attr(value: Any) -> AttrValue:
    match value:
        case AttrValue():
            return value
        case DType():
            return AttrValue(type=dtype_to_proto(value))
        case Shape():
            return AttrValue(shape=shape_to_proto(value))
        case str():
            return AttrValue(s=value.encode())
        case list():
            return AttrValue(list={"type": list(map(dtype_to_proto, value))})
    return AttrValue(tensor=array_to_proto(value))


def _name_of(variable: Variable) -> str:
    return variable.name.removesuffix(":0")


def _info(name: str, like: Any) -> TensorInfo:
    dtype, shape = dtype_to_proto(like.dtype), shape_to_proto(like.shape)
    return TensorInfo(name=name, dtype=dtype, tensor_shape=shape)


def _result_info(names: Iterator[str], result: Any) -> TensorInfo:
    parts = [_info(next(names), spec) for spec in nest.flatten(result)]
    if not nest.is_composite(result):
        return parts[0]
    stored = encode(result).type_spec_value
    if stored.type_spec_class != TypeSpecProto.SPARSE_TENSOR_SPEC:
        return TensorInfo(composite_tensor={"type_spec": stored, "components": parts})
    info = _info("", nest.spec_of(result))
    sparse = info.coo_sparse
    sparse.indices_tensor_name, sparse.values_tensor_name, sparse.dense_shape_tensor_name = (
        x.name for x in parts
    )
    return info


class SessionGraph:
    """Adds nodes to a MetaGraphDef. Methods return the name of the node that has the result."""

    def __init__(self, meta_graph: MetaGraphDef, variables: Iterable[Variable]) -> None:
        self._meta_graph = meta_graph
        self._names = UniqueNames()
        # OpenVINO gives a handle the value of whichever variable the checkpoint lists under the
        # node's name. So a variable's name goes to its own handle, or to none if it is shared.
        self._uses_of_name = collections.Counter(map(_name_of, variables))
        for name in self._uses_of_name:
            self._names.take(name)
        self._initializers: list[str] = []
        self._variables: list[tuple[str, str, DType]] = []

    def _add(self, op: str, name: str, inputs: Sequence[str] = (), **attrs: Any) -> str:
        return self._add_as(op, self._names.take(node_name(name)), inputs, **attrs)

    def _add_as(self, op: str, name: str, inputs: Sequence[str] = (), **attrs: Any) -> str:
        protos = {key: _attr(value) for key, value in attrs.items()}
        self._meta_graph.graph_def.node.add(name=name, op=op, input=inputs, attr=protos)
        return name

    def constant(self, array: NDArray[Any], name: str = "Const") -> str:
        return self._add("Const", name, value=array, dtype=as_dtype(array.dtype))

    def _handle(self, name: str, dtype: DType, shape: Shape) -> str:
        return self._add_as("VarHandleOp", name, dtype=dtype, shape=shape, shared_name=name)

    def _assign(self, handle: str, value: str, dtype: DType) -> str:
        return self._add("AssignVariableOp", f"{handle}/Assign", [handle, value], dtype=dtype)

    def _read(self, handle: str, dtype: DType, *after: str) -> str:
        inputs = [handle, *(f"^{name}" for name in after)]
        return self._add("ReadVariableOp", f"{handle}/Read", inputs, dtype=dtype)

    def variable(self, variable: Variable, key: str) -> str:
        name = _name_of(variable)
        if self._uses_of_name[name] > 1 or name != node_name(name):
            name = self._names.take(node_name(name))
        handle = self._handle(name, variable.dtype, variable.shape)
        self._variables.append((key, handle, variable.dtype))
        return handle

    def asset(self, file_name: str) -> str:
        """The loader feeds the path only to the init op, so a variable keeps it for later."""
        fed = self._add("Placeholder", "asset_path", dtype=dtypes.string, shape=SCALAR)
        self._meta_graph.asset_file_def.add(tensor_info={"name": f"{fed}:0"}, filename=file_name)
        handle = self._handle(self._names.take("asset"), dtypes.string, SCALAR)
        self._initializers.append(self._assign(handle, fed, dtypes.string))
        return self._read(handle, dtypes.string)

    def table(self, table: SavedTable) -> str:
        names: dict[str, str] = {}
        for node in table.creation.nodes:
            inputs = [names[value.name] for value in node.inputs]
            names[node.name] = self._add(node.op.name, node.name, inputs, **attr_protos(node.op))
        return names[table.creation.outputs[0].name]

    def _call(self, name: str, function: str, body: Graph, inputs: Sequence[str]) -> str:
        return self._add(
            "StatefulPartitionedCall",
            name,
            inputs,
            f=AttrValue(func={"name": function}),
            Tin=[value.type.dtype for value in body.parameters],
            Tout=[value.type.dtype for value in body.outputs],
        )

    def initialize(self, function: str, trace: SavedTrace, captures: Sequence[str]) -> None:
        self._initializers.append(self._call("initialize", function, trace.body, captures))

    def signature(self, key: str, function: str, trace: SavedTrace, captures: list[str]) -> None:
        signature = self._meta_graph.signature_def[key]
        signature.CopyFrom(trace.serving)
        fed = []
        for name, spec in trace.inputs[1].items():
            fed.append(self._placeholder(f"{key}_{name}", spec, signature.defaults.get(name)))
            signature.inputs[name].CopyFrom(_info(f"{fed[-1]}:0", spec))
        call = self._call("StatefulPartitionedCall", function, trace.body, fed + captures)
        names = (f"{call}:{index}" for index in itertools.count())
        for name, spec in trace.outputs.items():
            signature.outputs[name].CopyFrom(_result_info(names, spec))

    def _placeholder(self, name: str, spec: TensorSpec, default: TensorProto | None) -> str:
        if default is None:
            return self._add("Placeholder", name, dtype=spec.dtype, shape=spec.shape)
        value = self.constant(array_from_proto(default), f"{name}/default")
        return self._add(
            "PlaceholderWithDefault", name, [value], dtype=spec.dtype, shape=spec.shape
        )

    def finish(self, object_graph: bytes) -> None:
        """Add the init op and the saver, which writes checkpoints like the model's own."""
        init = self._group("NoOp", self._initializers)
        output = self._meta_graph.signature_def[INIT_SIGNATURE].outputs[INIT_SIGNATURE]
        output.CopyFrom(TensorInfo(name=init, tensor_shape=shape_to_proto(UNKNOWN)))
        self._meta_graph.collection_def["saved_model_main_op"].node_list.value.append(init)
        prefix = self._add("Placeholder", "saver_filename", dtype=dtypes.string, shape=SCALAR)
        saver = SaverDef(
            filename_tensor_name=f"{prefix}:0",
            save_tensor_name=f"{self._save(prefix, object_graph)}:0",
            restore_op_name=self._restore(prefix),
            version=SaverDef.V2,
        )
        self._meta_graph.saver_def.CopyFrom(saver)

    def _group(self, name: str, nodes: Sequence[str]) -> str:
        return self._add("NoOp", name, [f"^{node}" for node in nodes])

    def _whole_tensors(self, keys: Sequence[str]) -> list[str]:
        """The two inputs that name tensors in a checkpoint, and say which slice of each."""
        columns = {"names": [key.encode() for key in keys], "slices": [b""] * len(keys)}
        return [self.constant(np.array(x, object), f"save/{name}") for name, x in columns.items()]

    def _save(self, prefix: str, object_graph: bytes) -> str:
        keys = [*(key for key, _, _ in self._variables), OBJECT_GRAPH_KEY]
        types = [*(dtype for _, _, dtype in self._variables), dtypes.string]
        values = [self._read(handle, dtype) for _, handle, dtype in self._variables]
        values.append(self.constant(np.array(object_graph, object), "save/object_graph"))
        inputs = [prefix, *self._whole_tensors(keys), *values]
        save = self._add("SaveV2", "save/SaveV2", inputs, dtypes=types)
        return self._add("Identity", "save/prefix", [prefix, f"^{save}"], T=dtypes.string)

    def _restore(self, prefix: str) -> str:
        assignments = []
        if self._variables:
            keys, handles, types = zip(*self._variables, strict=True)
            inputs = [prefix, *self._whole_tensors(keys)]
            read = self._add("RestoreV2", "save/RestoreV2", inputs, dtypes=list(types))
            for index, (handle, dtype) in enumerate(zip(handles, types, strict=True)):
                assignments.append(self._assign(handle, f"{read}:{index}", dtype))
        return self._group("save/restore_all", assignments)
