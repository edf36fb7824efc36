"""Hash tables, and the ops that every kind of table takes.

A table is held like a variable: its handle leads to a cell, whose value is one variant. That
has an axis of size 1 for each axis of a key, so that shape rules can tell where the keys end.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, MOVABLE, DType
from ...graph.errors import (
    DTypeError,
    FailedPreconditionError,
    ShapeError,
    UnimplementedError,
)
from ...graph.registry import bind
from ..core.base import (
    SCALAR,
    UNKNOWN,
    Array,
    Effect,
    Namespace,
    NoGradient,
    Shape,
    TensorType,
    register_op,
)
from .variables import Handle, read

HANDLE = {"table_handle": "resource"}


class Maker(NamedTuple):
    """The op that makes an empty table of some kind."""

    op: str
    inputs: list[Array]
    attrs: dict[str, Any]


@dataclass
class Table:
    """A table of scalars that is filled once."""

    key_dtype: DType
    value_dtype: DType
    entries: dict[Any, Any] | None = None
    value_dims: tuple[int, ...] = ()
    key_dims: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.entries or ())

    def maker(self, shared_name: str = "") -> Maker:
        """How to make an empty table like this one. It is anonymous unless given a name."""
        kind, inputs, attrs = self.kind()
        attrs |= {"key_dtype": self.key_dtype, "value_dtype": self.value_dtype}
        if shared_name:
            return Maker(f"{kind}V2", inputs, attrs | {"shared_name": shared_name})
        return Maker(f"Anonymous{kind}", inputs, attrs)

    def kind(self) -> Maker:
        """The stem of its ops' names, with what only those ops take."""
        return Maker("HashTable", [], {})

    def batch_dims(self, keys: Array) -> tuple[int, ...]:
        """The shape of the keys, without the axes of a single key."""
        rank = max(keys.ndim - len(self.key_dims), 0)
        if keys.shape[rank:] != self.key_dims:
            raise ShapeError(f"the keys' shape must end in {self.key_dims}, but is {keys.shape}")
        return tuple(keys.shape[:rank])

    def hashable(self, keys: Array) -> list[Any]:
        """Each key as a Python number, bytes or a tuple of them."""
        rows = keys.reshape(math.prod(self.batch_dims(keys)), *self.key_dims).tolist()
        return list(map(tuple, rows) if self.key_dims else rows)

    def pairs(self, keys: Array, values: Array) -> Iterator[tuple[Any, Any]]:
        """Each key with its value, which is a Python number, bytes or a list."""
        batch = self.batch_dims(keys)
        if values.shape != (expected := batch + self.value_dims):
            raise ShapeError(f"the values must have shape {expected}, not {values.shape}")
        rows = values.reshape(math.prod(batch), *self.value_dims)
        return zip(self.hashable(keys), rows.tolist(), strict=True)

    def load(self, keys: Array, values: Array) -> None:
        """Take these entries for the whole of the table."""
        entries: dict[Any, Any] = {}
        Shape(keys.shape).with_rank(1)
        for key, value in self.pairs(keys, values):
            if _differ(entries.setdefault(key, value), value):
                raise FailedPreconditionError(
                    f"the key {key!r} is given two values, {entries[key]!r} and {value!r}"
                )
        if self.entries is None:
            self.entries = entries
        elif entries.keys() != self.entries.keys() or any(
            _differ(value, self.entries[key]) for key, value in entries.items()
        ):
            raise FailedPreconditionError("the table was already initialized with different data")

    def export(self) -> tuple[Array, Array]:
        """The keys and values that `load` takes."""
        entries = self.entries or {}
        values = np.array(list(entries.values()), self.value_dtype.numpy)
        keys = np.array(list(entries), self.key_dtype.numpy)
        return keys.reshape(-1, *self.key_dims), values.reshape(len(keys), *self.value_dims)

    def occupied(self, keys: Array, values: Array) -> tuple[Array, Array]:
        """The entries among what `export` gives."""
        return keys, values

    def find(self, keys: Array, default: Array) -> Array:
        """The value for each key. The default is one value, or one for each key."""
        wanted, dims = self.hashable(keys), self.batch_dims(keys) + self.value_dims
        if default.shape == self.value_dims:
            defaults: Iterable[Any] = itertools.repeat(default.tolist())
        elif default.shape == dims:
            defaults = default.reshape(len(wanted), *self.value_dims).tolist()
        else:
            raise ShapeError(
                f"the default must have shape {self.value_dims} or {dims}, not {default.shape}"
            )
        found = map((self.entries or {}).get, wanted, defaults)
        return np.array(list(found), default.dtype).reshape(dims)

    def insert(self, keys: Array, values: Array) -> None:
        raise UnimplementedError("nothing can be inserted into a table that is filled once")

    def remove(self, keys: Array) -> None:
        raise UnimplementedError("nothing can be removed from a table that is filled once")


def _differ(a: Any, b: Any) -> bool:
    """Like !=, except that NaN is the same as NaN."""
    return bool(a != b and (a == a or b == b))


def _table_of(cell: Handle, *asked: DType) -> Table:
    """The table behind a handle, which must have these dtypes of keys and values if given."""
    table = read(cell).item() if cell.dtype is dtypes.variant else None
    if not isinstance(table, Table):
        raise DTypeError(f"the resource {cell.name!r} is not a table")
    if asked != (table.key_dtype, table.value_dtype)[: len(asked)]:
        raise DTypeError(
            f"the table maps {table.key_dtype.name} to {table.value_dtype.name}, "
            f"not {' to '.join(dtype.name for dtype in asked)}"
        )
    return table


def _filled_table_of(cell: Handle, *asked: DType) -> Table:
    table = _table_of(cell, *asked)
    if table.entries is None:
        raise FailedPreconditionError(f"the table {cell.name!r} is not initialized")
    return table


class _OnTable(NoGradient):
    effect = Effect.READS
    host_only = "it works on a hash table"


def table_maker(inputs: Mapping[str, str] | None = None) -> Any:
    """Registers a `NewTable`."""
    key_types = (*INDICES, dtypes.string)
    return register_op(
        inputs=inputs or {}, outputs=HANDLE, key_dtype=key_types, value_dtype=MOVABLE
    )


class Shareable:
    """The attrs by which several nodes reach one table."""

    container: str = ""
    shared_name: str = ""
    use_node_name_sharing: bool = False


class NewTable(_OnTable):
    """An op that gives a handle to the table with its shared name or, with none, to a new one."""

    key_dtype: DType
    value_dtype: DType

    def new_table(self, *inputs: Any, **unused: Any) -> Table:
        return Table(self.key_dtype, self.value_dtype)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        # Where there are inputs, they are keys.
        rank = inputs[0].shape.with_rank_at_most(1).rank if inputs else 0
        content = TensorType(dtypes.variant, UNKNOWN if rank is None else Shape([1] * rank))
        return [TensorType(dtypes.resource, SCALAR, content=content)]

    def kernel(self, xp: Namespace, *inputs: Array) -> Handle:
        names = {name: self.attrs.get(name, "") for name in ("container", "shared_name")}
        if self.attrs.get("use_node_name_sharing") and not names["shared_name"]:
            raise UnimplementedError("only a loaded graph shares by node name; give a shared_name")
        dims = (1,) * (inputs[0].ndim if inputs else 0)
        holder = {**names, "debug_name": "Table", "dtype": dtypes.variant, "shape": Shape(dims)}
        handle = xp.variable_handle(bind("VarHandleOp", [], holder))
        cell = handle.cell()
        with cell.lock:
            if cell.value is None:
                cell.value = np.full(dims, self.new_table(*inputs), object)
            _table_of(cell, self.key_dtype, self.value_dtype)
        return handle


@table_maker()
class HashTableV2(NewTable, Shareable):
    """A handle to a table that is filled once: the one with this shared name, or a new one."""


@table_maker()
class AnonymousHashTable(NewTable):
    """A handle to a new table that is filled once."""


class _Writing(_OnTable):
    effect = Effect.WRITES
    checked = ("table_handle", "keys", "values")


@register_op(inputs={**HANDLE, "keys": "Tin", "values": "Tout"}, outputs={})
class LookupTableImportV2(_Writing):
    """Replaces all entries. A table that is filled once takes only the same ones again."""

    def kernel(self, xp: Namespace, cell: Handle, keys: Array, values: Array) -> None:
        _table_of(cell, *self.input_dtypes[1:]).load(keys, values)


@register_op(inputs={**HANDLE, "keys": "Tin", "values": "Tout"}, outputs={})
class LookupTableInsertV2(_Writing):
    """Adds entries to a mutable table, or replaces them."""

    def kernel(self, xp: Namespace, cell: Handle, keys: Array, values: Array) -> None:
        _table_of(cell, *self.input_dtypes[1:]).insert(keys, values)


@register_op(inputs={**HANDLE, "keys": "Tin"}, outputs={})
class LookupTableRemoveV2(_Writing):
    """Removes from a mutable table those of the keys that it has."""

    def kernel(self, xp: Namespace, cell: Handle, keys: Array) -> None:
        _table_of(cell, self.input_dtypes[1]).remove(keys)


@register_op(inputs={**HANDLE, "keys": "Tkey", "values": "Tval"}, outputs={})
class InitializeTableV2(LookupTableImportV2):
    """LookupTableImportV2, as older graphs spell it."""


@register_op(inputs={**HANDLE, "keys": "Tin", "default_value": "Tout"}, outputs={"values": "Tout"})
class LookupTableFindV2(_OnTable):
    """The value for each key, or the default where the table has none."""

    checked = ("table_handle",)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        handle, keys, default = inputs
        key_rank = None if handle.content is None else handle.content.shape.rank
        # Any other default may be one value of a table of tensors, or a scalar for each key.
        if default.shape.rank != 0 or key_rank is None or keys.shape.rank is None:
            return [TensorType(default.dtype, UNKNOWN)]
        return [TensorType(default.dtype, keys.shape[: max(keys.shape.rank - key_rank, 0)])]

    def kernel(self, xp: Namespace, cell: Handle, keys: Array, default: Array) -> Array:
        return _filled_table_of(cell, *self.input_dtypes[1:]).find(keys, default)


@register_op(inputs=HANDLE, outputs={"size": "int64"})
class LookupTableSizeV2(_OnTable):
    """The number of entries."""

    def shape(self, handle: Shape) -> Shape:
        return SCALAR

    def kernel(self, xp: Namespace, cell: Handle) -> Array:
        return len(_table_of(cell))


@register_op(inputs=HANDLE, outputs={"keys": "Tkeys", "values": "Tvalues"})
class LookupTableExportV2(_OnTable):
    """All keys, and their values."""

    def shape(self, handle: Shape) -> list[Shape]:
        return [UNKNOWN, UNKNOWN]

    def kernel(self, xp: Namespace, cell: Handle) -> tuple[Array, Array]:
        return _filled_table_of(cell, *self.output_dtypes).export()
