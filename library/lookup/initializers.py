"""Sources of a static table's entries."""

from __future__ import annotations

import dataclasses
import os
from typing import Any

import numpy as np

from ...executor.core import thread_state
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import EagerTensor, Tensor
from ...executor.core.thread_state import thread
from ...executor.eager.context import current_context
from ...graph import dtypes
from ...graph.device_names import ANYWHERE
from ...graph.dtypes import DType, as_dtype
from ...graph.ir import Value
from ...graph.op import Effect
from ...graph.passes.dce import ancestors
from ...ops.parsing.file_readers import LINE_NUMBER, WHOLE_LINE
from ...tracing.core.context import init_scope, nodes_of
from ...tracing.core.symbolic import SymbolicTensor
from ...tracing.function.module import Trackable
from ...tracing.guards.recorder import current


def eager_if_known(value: Any, dtype: Any = None) -> Tensor:
    """As a tensor that outlives the current trace, unless its value is known only in a call."""
    if isinstance(value, EagerTensor | np.ndarray):
        if current.recorder is not None:
            current.recorder.pin(value)
        with init_scope():
            return convert_to_tensor(value, dtype)
    tensor = convert_to_tensor(value, dtype)
    return _computed_now(tensor) if isinstance(tensor, SymbolicTensor) else tensor


def _computed_now(tensor: SymbolicTensor) -> Tensor:
    """Its value if that follows from constants alone, and else the tensor itself."""
    nodes = ancestors(nodes_of(tensor.trace), {tensor.value.node})
    needed = {tensor.value, *(value for node in nodes for value in node.inputs)}
    from_constants = needed <= {value for node in nodes for value in node.outputs}
    if not from_constants or any(node.op.effect is not Effect.PURE for node in nodes):
        return tensor
    values: dict[Value, Tensor] = {}
    for node in nodes:
        outputs = thread.context.eager.run(
            node.op, [values[x] for x in node.inputs], ANYWHERE, None
        )
        values.update(zip(node.outputs, outputs, strict=True))
    return values[tensor.value]


# A traced call builds a dataclass that it stores anew, around that call's tensors.
rebuilt_by_calls = dataclasses.dataclass(init=False, repr=False, eq=False)


@rebuilt_by_calls
class TableInitializer(Trackable):
    """What fills a table once."""

    # Whether the entries are computed by the function that is being traced.
    _is_symbolic = False

    def __init__(self, key_dtype: Any, value_dtype: Any) -> None:
        self._key_dtype, self._value_dtype = as_dtype(key_dtype), as_dtype(value_dtype)

    @property
    def key_dtype(self) -> DType:
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        return self._value_dtype

    def initialize(self, table: Any) -> None:
        """Fill a table, which must have the same dtypes."""
        if (table.key_dtype, table.value_dtype) != (self.key_dtype, self.value_dtype):
            raise TypeError(
                f"The table maps {table.key_dtype.name} to {table.value_dtype.name}, but its "
                f"initializer maps {self.key_dtype.name} to {self.value_dtype.name}."
            )
        self._fill(table.resource_handle)

    def _fill(self, handle: Tensor) -> None:
        raise NotImplementedError


class KeyValueTensorInitializer(TableInitializer):
    """Entries from a vector of keys and a vector of values."""

    def __init__(
        self,
        keys: Any,
        values: Any,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: str | None = None,
    ) -> None:
        self._keys = eager_if_known(keys, key_dtype)
        self._values = eager_if_known(values, value_dtype)
        self._is_symbolic = not all(isinstance(x, EagerTensor) for x in (self._keys, self._values))
        super().__init__(self._keys.dtype, self._values.dtype)

    def _fill(self, handle: Tensor) -> None:
        emit.LookupTableImportV2(handle, self._keys, self._values)


class TextFileIndex:
    """What a TextFileInitializer can take from a line, beside the column with some number."""

    WHOLE_LINE = WHOLE_LINE
    LINE_NUMBER = LINE_NUMBER


class TextFileInitializer(TableInitializer):
    """An entry from each line of a file, or from the first `vocab_size` lines.

    Args:
        key_index, value_index: the number of a column, or a `TextFileIndex`.
        delimiter: the one character between columns.
        value_index_offset: is added to line numbers, which start at 0.
    """

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        _check_column("key", key_index, self.key_dtype)
        _check_column("value", value_index, self.value_dtype)
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"vocab_size must be positive or None, not {vocab_size}.")
        self._path = _absolute(filename)
        self._format = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": -1 if vocab_size is None else vocab_size,
            "delimiter": delimiter,
            "offset": value_index_offset,
        }

    def _fill(self, handle: Tensor) -> None:
        client = current_context().devices.default.name.task_name
        with thread_state.changed(device=ANYWHERE):
            if (
                not isinstance(handle, EagerTensor)
                or handle.runtime_device.name.task_name == client
            ):
                emit.InitializeTableFromTextFileV2(handle, self._path, **self._format)
                return
            # A worker reads no files, so its table is filled here and sent as two tensors.
            local = emit.AnonymousHashTable(key_dtype=self.key_dtype, value_dtype=self.value_dtype)
            emit.InitializeTableFromTextFileV2(local, self._path, **self._format)
            both = emit.LookupTableExportV2(local, Tkeys=self.key_dtype, Tvalues=self.value_dtype)
            emit.LookupTableImportV2(handle, *both)


def _check_column(role: str, index: int, dtype: DType) -> None:
    if index < WHOLE_LINE:
        raise ValueError(f"{role}_index must be a column's number or a TextFileIndex, not {index}.")
    if index == LINE_NUMBER and dtype is not dtypes.int64:
        raise ValueError(f"Line numbers are int64, but {role}_dtype is {dtype.name}.")
    if index == WHOLE_LINE and not (dtype.is_integer or dtype is dtypes.string):
        raise ValueError(f"A whole line is a string or integer, but {role}_dtype is {dtype.name}.")


def _absolute(filename: Any) -> bytes:
    if isinstance(filename, Operand):
        filename = eager_if_known(filename, dtypes.string)
        if not isinstance(filename, EagerTensor):
            raise ValueError(
                "The name of a vocabulary file must be known while tracing. Pass it as a Python "
                "string, or create the table outside the function."
            )
        filename = filename.numpy()
    if not filename:
        raise ValueError("A TextFileInitializer needs the name of a file.")
    return os.fsencode(os.path.abspath(filename))
