"""What loading needs from a model's folder, whichever version of TensorFlow wrote it."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from numpy.typing import NDArray

from funcgraph.executor import scopes
from funcgraph.executor.emit import emit
from funcgraph.executor.functions import GraphFunction
from funcgraph.executor.optimizer import optimize
from funcgraph.executor.scopes import thread
from funcgraph.executor.tensor import Tensor
from funcgraph.graph.calls import call_op
from funcgraph.graph.device_names import ANYWHERE
from funcgraph.graph.errors import DataLossError, InvalidArgumentError, OpError, error_for
from funcgraph.graph.from_proto import parse
from funcgraph.graph.tensor_protos import dtype_from_proto
from funcgraph.ops.confinement import confined_to
from funcgraph.protos.graph_pb2 import NodeDef
from funcgraph.protos.saved_model_pb2 import AssetFileDef, MetaGraphDef
from funcgraph.storage.checkpoints.folders import MODEL_VARIABLES
from funcgraph.storage.checkpoints.formats import open_checkpoint
from funcgraph.storage.checkpoints.reader import CheckpointReader
from funcgraph.storage.graphs.stored_graph import StoredGraph
from funcgraph.storage.models.assets import Asset
from funcgraph.storage.models.registered_gradients import annotate_gradients

# Told the bytes of weights that have been read, and their total.
Progress = Callable[[int, int], None]


class StoredModel:
    """One load of one graph of a SavedModel, tied to the context and device that it began in."""

    def __init__(
        self, file: Path, meta_graph: MetaGraphDef, progress: Progress | None = None
    ) -> None:
        self.file = file
        self.meta_graph = meta_graph
        self._folder = file.absolute().parent
        self._progress = progress
        self._bytes_read = 0
        self._context = thread.context.eager
        self._device = thread.context.call_device.overridden_by(thread.device)
        self._lock = threading.RLock()
        # Each asset, with the name of the tensor that stands for it in the graph.
        self.assets = [(x.tensor_info.name, self._asset(x.filename)) for x in self._asset_files()]
        self._readable = [asset.numpy() for _, asset in self.assets]
        with self.working_on("its graph"):
            annotate_gradients(meta_graph)
            self.graph = StoredGraph(meta_graph.graph_def, "the graph")

    def _asset_files(self) -> Sequence[AssetFileDef]:
        older = self.meta_graph.collection_def.get("saved_model_assets")
        if self.meta_graph.asset_file_def or older is None:
            return self.meta_graph.asset_file_def
        with self._naming("its assets"):
            return [parse(AssetFileDef, packed.value) for packed in older.any_list.value]

    def _asset(self, name: str) -> Asset:
        # Windows has both separators, and drives, so this is the stricter reading of the name.
        path = PureWindowsPath(name)
        if path.anchor or ".." in path.parts or not path.parts or "\0" in name:
            raise InvalidArgumentError(
                f"{self.file} names the asset {name!r}, which is outside its assets folder."
            )
        return Asset(os.path.join(os.path.realpath(self._folder), "assets", name))

    @contextlib.contextmanager
    def working_on(self, subject: str) -> Iterator[None]:
        """Run a block as part of the load, however much later and on whichever thread."""
        scope = {"device": self._device, "recorder": None, "name_prefix": ""}
        with (
            self._lock,
            scopes.changed(context=self._context, **scope),
            confined_to(self._readable),
            self._naming(subject),
        ):
            yield

    @contextlib.contextmanager
    def _naming(self, subject: str) -> Iterator[None]:
        try:
            yield
        except OpError as error:
            if str(self.file.parent) + os.sep in error.message or str(self.file) in error.message:
                raise
            message = f"In {self.file}, cannot load {subject}: {error.message}"
            raise error_for(error.error_code, message) from None

    def damaged(self, fault: str) -> DataLossError:
        return DataLossError(f"{self.file} is damaged: {fault}.")

    @functools.cached_property
    def checkpoint(self) -> CheckpointReader:
        """It is opened only if there is something to restore, since otherwise it may be absent."""
        return open_checkpoint(self.file.parent / MODEL_VARIABLES)

    def stored_array(self, key: str) -> NDArray[Any]:
        array = self.checkpoint.read(key)
        if self._progress is not None:
            self._bytes_read += array.nbytes
            self._progress(self._bytes_read, self._total_bytes)
        return array

    def placed(self, array: NDArray[Any]) -> Tensor:
        """A tensor on the load's device, which takes the array over rather than copy it."""
        return self._context.constant(array, self._device)

    @functools.cached_property
    def _total_bytes(self) -> int:
        shards = self.file.parent.glob(f"{MODEL_VARIABLES}.data-*")
        return sum(shard.stat().st_size for shard in shards)

    def run_once(self, function: GraphFunction, inputs: Sequence[Tensor] = ()) -> list[Tensor]:
        """Run a function op by op, since compiling it could never pay."""
        body = function.body.replace(jit_compile=False)
        return GraphFunction(body)(*inputs, *function.captured_inputs)  # type: ignore[no-any-return]

    def initialize(self, function: GraphFunction, tables: Mapping[int, NodeDef]) -> None:
        """Run an initializer. `tables` has the node that made each table, by its handle's id.

        Assets are on the client, so a worker's table is filled here and sent as two tensors.
        """
        captures = function.captured_inputs
        here = self._context.devices.default.name.task_name
        moved = {
            position: tables[id(captures[position])]
            for position in _filled_from_files(function)
            if id(captures[position]) in tables
            and captures[position].as_eager().place.name.task_name != here
        }
        with scopes.changed(device=ANYWHERE if moved else self._device):
            types = {position: _table_dtypes(node) for position, node in moved.items()}
            local = {p: emit.HashTableV2(key_dtype=k, value_dtype=v) for p, (k, v) in types.items()}
            handles = [local.get(position, x) for position, x in enumerate(captures)]
            self.run_once(GraphFunction(function.body, handles))
            for position, (key, value) in types.items():
                entries = emit.LookupTableExportV2(local[position], Tkeys=key, Tvalues=value)
                emit.LookupTableImportV2(captures[position], *entries)


def _table_dtypes(node: NodeDef) -> list[Any]:
    return [dtype_from_proto(node.attr[name].type) for name in ("key_dtype", "value_dtype")]


def _filled_from_files(function: GraphFunction) -> list[int]:
    """The positions of the parameters that are tables, and get their entries from a file."""
    if not function.body.derived(call_op).needs_client:
        return []
    body = optimize(function.body)
    filled = {n.inputs[0] for n in body.nodes if n.op.name == "InitializeTableFromTextFileV2"}
    return [position for position, value in enumerate(body.parameters) if value in filled]
