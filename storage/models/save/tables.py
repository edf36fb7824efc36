"""Lookup tables, saved with the entries that they have now."""

from __future__ import annotations

import numpy as np

from ....executor.core.tensor import Tensor
from ....graph.builder import GraphBuilder
from ....graph.calls import dtypes_of
from ....graph.ir import Graph
from ....graph.registry import bind
from ....ops.state.mutable_tables import MutableTable
from ....ops.state.tables import Table
from ....tracing.signature.arguments import Parameters
from ...checkpoints.values import entries_of
from .functions import (
    SavedFunction,
    SavedTrace,
    function_spec,
    spec_for,
)


class SavedTable:
    """A table, with the two functions that a loader calls to bring it back.

    Loaders tell tables apart by `shared_name`, so no two in a model may have the same.
    """

    def __init__(self, handle: Tensor, table: Table, shared_name: str) -> None:
        self.handle = handle
        self._table = table
        self.creation = self._creation(shared_name)
        self.functions = {
            "_create_resource": _without_arguments(self.creation, []),
            "_initialize": _without_arguments(self._filling(), [handle]),
        }

    def _creation(self, shared_name: str) -> Graph:
        """A graph that returns the handle of an empty table."""
        builder = GraphBuilder()
        op, reserved_keys, attrs = self._table.maker(shared_name)
        inputs = list(map(builder.constant, reserved_keys))
        bound = bind(op, dtypes_of(inputs), attrs)
        made = builder.add(bound, inputs, "table")
        return builder.finish("create_table", made.outputs)

    def _filling(self) -> Graph:
        builder, table = GraphBuilder(), self._table
        inputs = [builder.parameter(self.handle.type, "table")]
        # One that was never filled must go on refusing lookups, not miss them all.
        if table.entries is not None:
            inputs += map(builder.constant, table.occupied(*entries_of(self.handle, table)))
            # TensorFlow's shape rule for importing refuses constants that are not vectors.
            op = "LookupTableInsertV2" if isinstance(table, MutableTable) else "LookupTableImportV2"
            builder.add(bind(op, dtypes_of(inputs)), inputs)
        return builder.finish("fill_table", [builder.constant(np.array(1, np.int32))])


def _without_arguments(body: Graph, captures: list[Tensor]) -> SavedFunction:
    trace = SavedTrace(body, captures, ((), {}), spec_for(body.outputs[0]), [], 0)
    return SavedFunction([trace], function_spec(Parameters(lambda: None).signature, ()))
