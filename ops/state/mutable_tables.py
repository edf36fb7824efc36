"""Hash tables whose entries can change."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, field
from typing import Any

from ...graph.errors import InvalidArgumentError, ShapeError
from ..core.base import SCALAR, Array, Shape
from ..core.sparse_components import blank, filled
from ..text.hashing import murmur_hash
from .tables import Maker, NewTable, Shareable, Table, table_maker


@dataclass
class MutableTable(Table):
    """A table that starts empty."""

    entries: dict[Any, Any] = field(default_factory=dict)

    def kind(self) -> Maker:
        if self.value_dims:
            return Maker("MutableHashTableOfTensors", [], {"value_shape": Shape(self.value_dims)})
        return Maker("MutableHashTable", [], {})

    def load(self, keys: Array, values: Array) -> None:
        self.entries = dict(self.pairs(keys, values))

    def insert(self, keys: Array, values: Array) -> None:
        self.entries.update(self.pairs(keys, values))

    def remove(self, keys: Array) -> None:
        for key in self.hashable(keys):
            self.entries.pop(key, None)


@dataclass
class DenseTable(MutableTable):
    """A table that is exported as the buckets of TensorFlow's open addressing.

    Two keys are reserved, to mark the buckets that are empty and those that were emptied.
    """

    empty_key: Array = None
    deleted_key: Array = None
    num_buckets: int = 4
    max_load_factor: float = 0.8

    def kind(self) -> Maker:
        attrs = {
            "value_shape": Shape(self.value_dims),
            "initial_num_buckets": self.num_buckets,
            "max_load_factor": self.max_load_factor,
        }
        return Maker("MutableDenseHashTable", [self.empty_key, self.deleted_key], attrs)

    def is_reserved(self, keys: Array) -> Array:
        rows = keys.reshape(math.prod(self.batch_dims(keys)), self.empty_key.size)
        return (rows == self.empty_key).all(1) | (rows == self.deleted_key).all(1)

    def usable(self, keys: Array) -> Array:
        if self.is_reserved(keys).any():
            raise InvalidArgumentError("the table's empty_key and deleted_key cannot be used")
        return keys

    def find(self, keys: Array, default: Array) -> Array:
        return super().find(self.usable(keys), default)

    def insert(self, keys: Array, values: Array) -> None:
        super().insert(self.usable(keys), values)

    def remove(self, keys: Array) -> None:
        super().remove(self.usable(keys))

    def load(self, keys: Array, values: Array) -> None:
        super().load(*self.occupied(keys, values))

    def occupied(self, keys: Array, values: Array) -> tuple[Array, Array]:
        count = len(keys) if keys.ndim else 1
        for name, part, dims in ("keys", keys, self.key_dims), ("values", values, self.value_dims):
            if part.size != count * math.prod(dims):
                raise ShapeError(f"{count} buckets cannot hold {name} of shape {part.shape}")
        keys, values = keys.reshape(count, *self.key_dims), values.reshape(count, *self.value_dims)
        is_used = ~self.is_reserved(keys)
        return keys[is_used], values[is_used]

    def export(self) -> tuple[Array, Array]:
        count = self.num_buckets
        while len(self) > count * self.max_load_factor:
            count *= 2
        keys, values = super().export()
        width = math.prod(self.value_dims)
        keys = keys.reshape(len(keys), self.empty_key.size)
        bucket_keys = filled([count, self.empty_key.size], blank(keys.dtype))
        bucket_keys[:] = self.empty_key
        bucket_values = filled([count, width], blank(values.dtype))
        buckets = _buckets(keys.tolist(), count)
        bucket_keys[buckets], bucket_values[buckets] = keys, values.reshape(len(keys), width)
        return bucket_keys, bucket_values


def _hash(key: list[Any]) -> int:
    """TensorFlow's hash of a key, which is given as a list of its elements."""
    parts = [murmur_hash(x) if isinstance(x, bytes) else x % 2**64 for x in key]
    return parts[0] if len(parts) == 1 else functools.reduce(_mixed, parts, 0)


def _mixed(state: int, part: int) -> int:
    return state ^ (part + 0x9E3779B97F4A7800 + (state << 10) + (state >> 4)) % 2**64


def _buckets(keys: list[Any], count: int) -> list[int]:
    """Where quadratic probing puts each key, which is where TensorFlow will look for it."""
    taken: dict[int, None] = {}
    for key in keys:
        bucket, probes = _hash(key) % count, 0
        while bucket in taken:
            probes += 1
            bucket = (bucket + probes) % count
        taken[bucket] = None
    return list(taken)


@table_maker()
class AnonymousMutableHashTable(NewTable):
    """A handle to a new mutable table of scalars."""

    def new_table(self) -> Table:
        return MutableTable(self.key_dtype, self.value_dtype)


@table_maker()
class MutableHashTableV2(AnonymousMutableHashTable, Shareable):
    """A handle to a mutable table of scalars: the one with this shared name, or a new one."""


@table_maker()
class AnonymousMutableHashTableOfTensors(NewTable):
    """A handle to a new mutable table of vectors."""

    value_shape: Shape = SCALAR

    def new_table(self) -> Table:
        dims = self.value_shape.with_rank(1).sizes()
        return MutableTable(self.key_dtype, self.value_dtype, value_dims=dims)


@table_maker()
class MutableHashTableOfTensorsV2(AnonymousMutableHashTableOfTensors, Shareable):
    """A handle to a mutable table of vectors: the one with this shared name, or a new one."""


_RESERVED_KEYS = {"empty_key": "key_dtype", "deleted_key": "key_dtype"}


@table_maker(_RESERVED_KEYS)
class AnonymousMutableDenseHashTable(NewTable):
    """A handle to a new mutable table in which two keys are reserved."""

    value_shape: Shape = SCALAR
    initial_num_buckets: int = 131072
    max_load_factor: float = 0.8

    def new_table(self, empty: Array, deleted: Array) -> Table:
        count, load = self.initial_num_buckets, self.max_load_factor
        if empty.shape != deleted.shape:
            raise ShapeError(f"empty_key has shape {empty.shape}, but deleted_key {deleted.shape}")
        if (empty == deleted).all():
            raise InvalidArgumentError("empty_key and deleted_key must differ")
        if count < 4 or count.bit_count() != 1:
            raise InvalidArgumentError(f"{count} buckets are not a power of two, of at least 4")
        if not 0 < load < 1:
            raise InvalidArgumentError(f"max_load_factor must be between 0 and 1, not {load}")
        dims = self.value_shape.with_rank_at_most(1).sizes()
        reserved = empty.copy(), deleted.copy()
        return DenseTable(
            self.key_dtype, self.value_dtype, {}, dims, empty.shape, *reserved, count, load
        )


@table_maker(_RESERVED_KEYS)
class MutableDenseHashTableV2(AnonymousMutableDenseHashTable, Shareable):
    """AnonymousMutableDenseHashTable, or the table with this shared name."""
