"""Graphs for TensorBoard's graph dashboard: one that is given, or those that are called."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Sequence
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.tensor import Tensor
from ...executor.eager.context import set_watching
from ...executor.runtime.graph_function import GraphView
from ...graph.ir import Graph
from ...graph.op import Op, Role
from ...graph.serde.to_proto import graph_def, serialize
from ...graph.util.files import AnyPath, local_path
from ...graph.util.forking import new_lock
from ...ops.core.base import Array
from ...protos.event_pb2 import Event, RunMetadata
from ...tracing.core.context import executing_eagerly
from ..environment.profiler import profile_into
from .event_files import EventLog
from .plugins import write_for_plugin
from .writers import flush
from .writing import if_recording

logger = logging.getLogger("funcgraph")

_PLUGIN_VERSION = b"1"


def _write_graph(log: EventLog, step: Array, data: Array) -> None:
    log.append(Event(graph_def=data.item()))


def graph(graph_data: Any) -> Tensor:
    """Write a concrete function's `graph`, or a GraphDef, as the run's graph."""
    if not executing_eagerly():
        raise ValueError("fg.summary.graph cannot be called inside a traced function.")

    def inputs() -> list[Tensor]:
        proto = graph_data.as_graph_def() if isinstance(graph_data, GraphView) else graph_data
        if type(proto).__name__ != "GraphDef":
            raise ValueError(
                "fg.summary.graph takes f.get_concrete_function(...).graph or a GraphDef, not a "
                f"{type(graph_data).__name__}."
            )
        return [convert_to_tensor(serialize(proto))]

    return if_recording(_write_graph, "write_graph", 0, inputs)


class _Collection(contextlib.ExitStack):
    """The functions that any thread has called, from when it is made until it is closed."""

    def __init__(self, wants_graphs: bool, profile_folder: str | None) -> None:
        super().__init__()
        self.graphs: dict[Graph, None] = {}
        if profile_folder is not None:
            self.enter_context(profile_into(profile_folder))
        if wants_graphs:
            watcher = self._note
            set_watching(watcher, True)
            self.callback(set_watching, watcher, False)

    def _note(self, op: Op, device: object, outputs: Sequence[Tensor]) -> None:
        if op.ir_role is Role.CALL:
            self.graphs.update(dict.fromkeys(op.functions))

    def serialized(self) -> bytes:
        functions = [{"pre_optimization_graph": graph_def(x)} for x in list(self.graphs)]
        return serialize(RunMetadata(function_graphs=functions))


_lock = new_lock()
_collection: _Collection | None = None


def trace_on(
    graph: bool = True, profiler: bool = False, profiler_outdir: AnyPath | None = None
) -> None:
    """Collect the graph of each function that is called from now on, for `trace_export`.

    With `profiler`, `profiler_outdir` also gets the file that `fg.profile` would write.
    """
    global _collection
    with _lock:
        if not executing_eagerly():
            logger.warning("fg.summary.trace_on does nothing inside a traced function.")
        elif _collection is not None:
            logger.warning("fg.summary.trace_on does nothing, since a trace is on already.")
        else:
            if profiler and profiler_outdir is None:
                logger.warning("fg.summary.trace_on takes no profile without a profiler_outdir.")
            folder = local_path(profiler_outdir) if profiler and profiler_outdir else None
            _collection = _Collection(graph, folder)


def trace_export(name: str, step: Any = None, profiler_outdir: AnyPath | None = None) -> None:
    """Write the graphs that were collected to the default writer, and end the trace."""
    if not executing_eagerly():
        logger.warning("fg.summary.trace_export does nothing inside a traced function.")
        return
    if (collection := _collection) is None:
        raise ValueError("There is no trace to export. Call fg.summary.trace_on first.")
    if profiler_outdir is not None:
        logger.warning("profiler_outdir counts only when it is given to fg.summary.trace_on.")
    flush()
    plugin = "graph_run_metadata_graph"
    write_for_plugin(
        plugin, name, f"{plugin}_summary", collection.serialized, step, content=_PLUGIN_VERSION
    )
    trace_off()


def trace_off() -> None:
    """End the trace, if one is on, and drop its graphs."""
    global _collection
    with _lock:
        collection, _collection = _collection, None
    if collection is not None:
        collection.close()
