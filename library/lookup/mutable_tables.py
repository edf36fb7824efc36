"""Lookup tables whose entries can change."""

from __future__ import annotations

import contextlib
import copy
import functools
import math
from typing import Any, Self

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph.dtypes import as_dtype
from ...ops.state.mutable_tables import AnonymousMutableDenseHashTable, DenseTable, MutableTable
from .initializers import eager_if_known
from .resource import outside_traces
from .tables import HashTable, has_values


def _flat(value: Any) -> Any:
    return _flat(value.values) if has_values(value) else value


def _setting(value: Any, dtype: Any, is_anonymous: bool) -> Tensor:
    """A table that outlives a trace is state, so it is created by the rules for a variable."""
    tensor = eager_if_known(value, dtype)
    return tensor if is_anonymous else thread.context.initial_value(tensor)


class _ChangingTable(HashTable):
    def __init__(
        self, layout: MutableTable, default: Tensor, name: str | None, is_anonymous: bool
    ) -> None:
        super().__init__(layout, default, name)
        with contextlib.nullcontext() if is_anonymous else outside_traces():
            self._resource_handle = self._create_resource()

    def insert(self, keys: Any, values: Any, name: str | None = None) -> None:
        """Add these entries, or replace those that have the same keys."""
        keys, values = (
            self._as_keys(_flat(keys)),
            convert_to_tensor(_flat(values), self.value_dtype),
        )
        emit.LookupTableInsertV2(self.resource_handle, keys, values, name=name)

    def remove(self, keys: Any, name: str | None = None) -> None:
        """Remove those of the keys that it has."""
        emit.LookupTableRemoveV2(self.resource_handle, self._as_keys(_flat(keys)), name=name)

    def __deepcopy__(self, memo: object) -> Self:
        twin = copy.copy(self)
        twin._resource_handle = self._create_resource()
        emit.LookupTableImportV2(twin.resource_handle, *self.export())
        return twin


class MutableHashTable(_ChangingTable):
    """A table that starts empty. Its values have the shape of `default_value`: scalars or vectors.

    With `experimental_is_anonymous`, a traced function makes a new one in each call.
    """

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        name: str | None = "MutableHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        default = _setting(default_value, value_dtype, experimental_is_anonymous)
        layout = MutableTable(as_dtype(key_dtype), default.dtype, value_dims=default.shape.sizes())
        super().__init__(layout, default, name, experimental_is_anonymous)

    def lookup(  # type: ignore[override]
        self, keys: Any, dynamic_default_values: Any = None, name: str | None = None
    ) -> Any:
        """The value for each key. The defaults may be one value, or one for each key."""
        default = dynamic_default_values
        if default is not None:
            default = convert_to_tensor(_flat(default), self.value_dtype)
        return self._map(functools.partial(self._find, default=default), keys)


class DenseHashTable(_ChangingTable):
    """A mutable table in which two keys are reserved. All keys have their shape: scalar or vector.

    `export` gives every bucket, and those that are free have `empty_key`.
    """

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any,
        initial_num_buckets: int | None = None,
        name: str | None = "MutableDenseHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        default = _setting(default_value, value_dtype, experimental_is_anonymous)
        empty, deleted = (np.array(eager_if_known(x, key_dtype)) for x in (empty_key, deleted_key))
        if initial_num_buckets is None:
            initial_num_buckets = AnonymousMutableDenseHashTable.initial_num_buckets
        layout = DenseTable(
            as_dtype(key_dtype),
            default.dtype,
            value_dims=default.shape.sizes(),
            key_dims=empty.shape,
            empty_key=empty,
            deleted_key=deleted,
            num_buckets=initial_num_buckets,
        )
        super().__init__(layout, default, name, experimental_is_anonymous)

    def insert_or_assign(self, keys: Any, values: Any, name: str | None = None) -> None:
        """The same as `insert`."""
        self.insert(keys, values, name)

    def erase(self, keys: Any, name: str | None = None) -> None:
        """The same as `remove`."""
        self.remove(keys, name)

    def _exported_dims(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return (math.prod(self._layout.key_dims),), (math.prod(self._layout.value_dims),)
