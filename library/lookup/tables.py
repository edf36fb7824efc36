"""What all lookup tables share, and those that are filled once."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph import dtypes
from ...graph.dtypes import DType, as_dtype
from ...graph.shapes import Shape
from ...ops.state.tables import Table
from ...tracing.autograph.runtime import converted
from .initializers import TableInitializer, eager_if_known, rebuilt_by_calls
from .resource import TrackableResource, outside_traces


def has_values(value: Any) -> bool:
    """Whether it is ragged or sparse: a structure around `values`, which can be replaced."""
    return isinstance(value, Composite) and hasattr(value, "with_values")


def with_shape(tensor: Tensor, shape: Shape) -> Tensor:
    """Say what the table's ops cannot: they do not know the shapes of its keys and values."""
    return tensor if tensor.shape.is_subtype_of(shape) else emit.EnsureShape(tensor, shape=shape)


@rebuilt_by_calls
class LookupTable(TrackableResource):
    """Maps keys to values. `table[keys]` is `table.lookup(keys)`."""

    def __init__(self, key_dtype: Any, value_dtype: Any, name: str | None) -> None:
        super().__init__()
        self._key_dtype, self._value_dtype = as_dtype(key_dtype), as_dtype(value_dtype)
        self._name = name

    @property
    def key_dtype(self) -> DType:
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        return self._value_dtype

    @property
    def name(self) -> str | None:
        return self._name

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value for each key, in a dense, ragged or sparse tensor as the keys are."""
        return self._map(self._find, keys)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)

    # Or Python would look up 0, 1, 2 and so on for ever, for `in` and `for`.
    __iter__ = None

    def _find(self, keys: Tensor) -> Tensor:
        raise NotImplementedError

    def _map(self, find: Callable[[Tensor], Tensor], keys: Any) -> Any:
        if has_values(keys):
            return keys.with_values(self._map(find, keys.values))
        return find(self._as_keys(keys))

    def _as_keys(self, keys: Any) -> Tensor:
        if isinstance(keys, Operand) and keys.dtype is not self.key_dtype:
            raise TypeError(
                f"The table's keys are {self.key_dtype.name}, but these are {keys.dtype.name}."
            )
        return convert_to_tensor(keys, self.key_dtype)


class HashTable(LookupTable):
    """A table that is one resource. `layout` is an empty one of its kind."""

    def __init__(self, layout: Table, default_value: Tensor, name: str | None) -> None:
        super().__init__(layout.key_dtype, layout.value_dtype, name)
        self._layout = layout
        self._default_value = default_value

    def _create_resource(self) -> Tensor:
        op, inputs, attrs = self._layout.maker()
        return thread.context.execute(op, inputs, attrs)[0]

    def size(self, name: str | None = None) -> Tensor:
        """The number of entries."""
        return emit.LookupTableSizeV2(self.resource_handle, name=name)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All keys, and their values."""
        types = {"Tkeys": self.key_dtype, "Tvalues": self.value_dtype}
        keys, values = emit.LookupTableExportV2(self.resource_handle, **types, name=name)
        key_shape, value_shape = (Shape([None, *dims]) for dims in self._exported_dims())
        return with_shape(keys, key_shape), with_shape(values, value_shape)

    def _exported_dims(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return (), self._layout.value_dims

    def _find(self, keys: Tensor, default: Any = None) -> Tensor:
        default = self._default_value if default is None else default
        values = emit.LookupTableFindV2(self.resource_handle, keys, default)
        if keys.shape.rank is None:
            return values
        batch = keys.shape[: keys.shape.rank - len(self._layout.key_dims)]
        return with_shape(values, batch.concatenate(self._layout.value_dims))


class StaticHashTable(HashTable):
    """A table that is filled once. A key that it lacks gives `default_value`, a scalar."""

    def __init__(
        self,
        initializer: TableInitializer,
        default_value: Any,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if not isinstance(initializer, TableInitializer):
            raise TypeError(
                "A table needs a KeyValueTensorInitializer or a TextFileInitializer, not a "
                f"{type(initializer).__name__}."
            )
        default = eager_if_known(default_value, initializer.value_dtype)
        if not default.shape.is_compatible_with([]):
            raise ValueError(f"default_value must be a scalar, but has shape {default.shape}.")
        super().__init__(Table(initializer.key_dtype, initializer.value_dtype, {}), default, name)
        self._initializer = initializer
        # Entries that each call computes go into a table that each call makes.
        with contextlib.nullcontext() if initializer._is_symbolic else outside_traces():
            self._resource_handle = self._create_resource()
            self._initialize()

    def _initialize(self) -> None:
        converted(self._initializer.initialize)(self)

    @property
    def default_value(self) -> Tensor:
        return self._default_value


class StaticVocabularyTable(LookupTable):
    """Maps words to ids, and hashes unknown ones to the `num_oov_buckets` ids that follow.

    With None for an initializer, all strings are hashed.
    """

    def __init__(
        self,
        initializer: TableInitializer | None,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError("num_oov_buckets must be positive. For none, use a StaticHashTable.")
        key_dtype = dtypes.string
        if isinstance(initializer, TableInitializer):
            key_dtype = as_dtype(lookup_key_dtype or initializer.key_dtype)
            _check_vocabulary(initializer, key_dtype)
        super().__init__(key_dtype, dtypes.int64, name)
        self._table = None if initializer is None else StaticHashTable(initializer, -1)
        self._num_oov_buckets = num_oov_buckets

    @property
    def resource_handle(self) -> Tensor | None:
        return None if self._table is None else self._table.resource_handle

    def size(self, name: str | None = None) -> Tensor:
        """The number of ids, with the buckets."""
        buckets = convert_to_tensor(self._num_oov_buckets, dtypes.int64)
        return buckets if self._table is None else self._table.size() + buckets

    def _find(self, keys: Tensor) -> Tensor:
        words = keys
        if keys.dtype.is_integer:
            keys = emit.Cast(keys, DstT=dtypes.int64)
            words = emit.AsString(keys)
        buckets = emit.StringToHashBucketFast(words, num_buckets=self._num_oov_buckets)
        if self._table is None:
            return buckets
        ids = self._table.lookup(keys)
        return emit.SelectV2(emit.Equal(ids, -1), buckets + self._table.size(), ids)


def _check_vocabulary(initializer: TableInitializer, asked: DType) -> None:
    keys, ids = initializer.key_dtype, initializer.value_dtype
    if keys not in (dtypes.string, dtypes.int64) or ids is not dtypes.int64:
        raise TypeError(
            f"A vocabulary maps string or int64 to int64, but this maps {keys.name} to {ids.name}."
        )
    if asked is not keys and not (asked.is_integer and keys.is_integer):
        raise TypeError(f"A vocabulary of {keys.name} cannot look up keys of {asked.name}.")
