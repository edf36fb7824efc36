"""StructuredTensor."""

from __future__ import annotations

import itertools
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import int64
from ...graph.shapes import Shape, normalize_axis
from ...tracing.autograph.runtime import converted
from ..extension.types import BatchableExtensionType, ExtensionType
from ..ragged import conversions
from ..ragged.partition import RowPartition
from ..ragged.rows import as_tensor_or_ragged
from ..ragged.shape import DynamicRaggedShape
from ..ragged.sizes import require
from ..ragged.tensor import RaggedTensor
from . import pyvals
from .shapes import blank, fully_partitioned, merged, partitioned, static_shape

_FIELD_NAME = re.compile(r"[a-zA-Z]\w*", re.ASCII)


class StructuredTensor(BatchableExtensionType):
    """An array of records that have the same fields. Its axes may be ragged.

    Each field is stored as one dense, ragged or structured tensor, whose shape begins with its own.
    """

    __name__ = "tf.StructuredTensor"

    _fields: Mapping[str, ExtensionType | RaggedTensor | Tensor]
    _ragged_shape: DynamicRaggedShape

    class Spec:
        _fields: Mapping[str, Any]

        @property
        def shape(self: Any) -> Shape:
            return static_shape(self._ragged_shape)

        @property
        def rank(self: Any) -> int | None:
            return self._ragged_shape.rank  # type: ignore[no-any-return]

    def __init__(self, fields: Mapping[str, Any], ragged_shape: DynamicRaggedShape) -> None:
        self._fields = fields
        self._ragged_shape = fully_partitioned(ragged_shape)

    @classmethod
    def from_shape(cls, ragged_shape: DynamicRaggedShape) -> StructuredTensor:
        """Records with no fields."""
        return cls({}, ragged_shape)

    @classmethod
    def from_fields(
        cls,
        fields: Mapping[str, Any],
        shape: Any = (),
        nrows: Any = None,
        row_partitions: Sequence[RowPartition] | None = None,
        validate: bool = False,
    ) -> StructuredTensor:
        """From a tensor for each field, and the partial shape that they all begin with."""
        wanted, values = Shape(shape), _as_fields(fields)
        if (rank := wanted.rank) is None:
            raise ValueError("The rank of a StructuredTensor must be known.")
        if row_partitions and len(row_partitions) != rank - 1:
            raise ValueError(f"The shape {wanted} cannot have {len(row_partitions)} partitions.")
        shapes = [_outer_shape(name, x, rank) for name, x in values.items()]
        if row_partitions:
            shapes.insert(0, DynamicRaggedShape.from_row_partitions(row_partitions))
        elif nrows is not None and rank < 2:
            shapes.insert(0, DynamicRaggedShape([], [nrows]))
        elif not shapes:
            if not wanted.is_fully_defined():
                raise ValueError("Without fields, give a full shape, nrows or row_partitions.")
            shapes = [DynamicRaggedShape([], wanted.as_list())]
        for each in shapes:
            wanted = wanted.merge_with(static_shape(each._type_spec))
        if validate:
            _require_same(list(map(fully_partitioned, shapes)))
        return cls(values, shapes[0])

    @classmethod
    def from_fields_and_rank(
        cls, fields: Mapping[str, Any], rank: int, validate: bool = False, dtype: Any = None
    ) -> StructuredTensor:
        """From a tensor for each field, and how many axes they share."""
        if not fields or rank < 0:
            raise ValueError("There must be at least one field, and a rank of 0 or more.")
        result = cls.from_fields(fields, Shape.unknown(rank), validate=validate)
        return result if dtype is None else result.with_shape_dtype(dtype)

    @classmethod
    def from_pyval(cls, pyval: Any, typespec: Any = None) -> Any:
        """From a dict, or nested lists of dicts that have the same keys."""
        depth, records = pyvals.records_in(pyval)
        specs: Mapping[str, Any] = dict.fromkeys(records[0] if records else ())
        shape = Shape.unknown(depth)
        if isinstance(typespec, cls.Spec):
            if records and (specs.keys() != typespec._fields.keys() or depth != typespec.rank):
                raise ValueError(f"The value does not have the fields and rank of {typespec}.")
            specs, shape = typespec._fields, typespec.shape
        elif not records or typespec is not None:
            return pyvals.as_tensor(pyval, typespec)
        if not specs:
            zeros = pyvals.as_tensor(pyvals.zipped(len, depth, [pyval]), None)
            return cls.from_shape(DynamicRaggedShape.from_tensor(zeros, int64))
        columns = {key: pyvals.zipped(operator.itemgetter(key), depth, [pyval]) for key in specs}
        return cls.from_fields({k: cls.from_pyval(x, specs[k]) for k, x in columns.items()}, shape)

    def to_pyval(self) -> Any:
        """A dict, or nested lists of dicts."""
        columns = [
            x.to_pyval() if isinstance(x, StructuredTensor) else conversions.to_list(x)
            for x in (blank(self._ragged_shape), *self._fields.values())
        ]
        names = self.field_names()
        return pyvals.zipped(lambda _, *row: dict(zip(names, row, strict=True)), self.rank, columns)

    @property
    def rank(self) -> int:
        return self._ragged_shape._known_rank

    @property
    def shape(self) -> Shape:
        return static_shape(self._ragged_shape._type_spec)

    @property
    def row_partitions(self) -> tuple[RowPartition, ...]:
        return self._ragged_shape.row_partitions

    def nrows(self) -> Tensor | None:
        """The size of the first axis, or None for one record."""
        return self._ragged_shape[0] if self.rank else None

    def field_names(self) -> tuple[str, ...]:
        """The keys of each record."""
        return tuple(self._fields)

    def field_value(self, field_name: str | Sequence[str]) -> Any:
        """The tensor of a field, or of one that a path of names leads to."""
        value = self
        for name in _as_path(field_name):
            if not isinstance(value, StructuredTensor) or name not in value._fields:
                raise KeyError(f"There is no field {field_name!r}.")
            value = value._fields[name]  # type: ignore[assignment]
        return value

    def with_shape_dtype(self, dtype: Any) -> StructuredTensor:
        """The same records, with all partitions in int32 or int64."""

        def changed(x: Any) -> Any:
            if isinstance(x, RaggedTensor):
                return x.with_row_splits_dtype(dtype)
            return x.with_shape_dtype(dtype) if isinstance(x, StructuredTensor) else x

        fields = {name: changed(x) for name, x in self._fields.items()}
        return StructuredTensor(fields, self._ragged_shape.with_dtype(dtype))

    def with_updates(self, updates: Mapping[Any, Any], validate: bool = False) -> StructuredTensor:
        """Other fields, by name or path: a value, a function of the old one, or None to delete."""
        paths = {_as_path(name): update for name, update in updates.items()}
        for outer, inner in itertools.pairwise([*sorted(paths), ()]):
            if inner[: len(outer)] == outer:
                raise ValueError(f"Cannot update both {outer} and {inner}, which lies within it.")
        fields: dict[str, Any] = dict(self._fields)
        for (name, *rest), update in paths.items():
            if name not in fields and (rest or update is None or callable(update)):
                raise ValueError(f"There is no field {name!r} to update.")
            if rest and not isinstance(fields[name], StructuredTensor):
                raise ValueError(f"The field {name!r} has no fields of its own.")
            if rest:
                fields[name] = fields[name].with_updates({tuple(rest): update}, validate)
            elif update is None:
                del fields[name]
            else:
                fields[name] = converted(update)(fields[name]) if callable(update) else update
        return self.from_fields(fields, self.shape, self.nrows(), self.row_partitions, validate)

    def promote(self, source_path: Sequence[str], new_name: str) -> StructuredTensor:
        """Copy a field to its grandparent, with the values of all its parents there joined."""
        if isinstance(source_path, str) or len(source_path) < 2:
            raise ValueError(f"The path {source_path!r} must have at least two names.")
        path = tuple(source_path)
        field, parent, grandparent = (self.field_value(path[:end]) for end in (None, -1, -2))
        last = min(parent.rank, field.shape.rank - 1)
        if last > grandparent.rank:
            field = merged(field, grandparent.rank, last)
        return self.with_updates({(*path[:-2], new_name): field})

    def merge_dims(self, outer_axis: int, inner_axis: int) -> StructuredTensor:
        """The same records, with the axes from one to the other as one."""
        outer, inner = (normalize_axis(axis, self.rank) for axis in (outer_axis, inner_axis))
        if outer > inner:
            raise ValueError(f"The outer axis {outer} comes after the inner axis {inner}.")
        return rearranged(lambda x: merged(x, outer, inner), self)

    def partition_outer_dimension(self, row_partition: RowPartition) -> StructuredTensor:
        """The same records, with the first axis divided into rows."""
        if not isinstance(row_partition, RowPartition):
            raise TypeError(f"row_partition must be a RowPartition, not {row_partition!r}.")
        self.shape.with_rank_at_least(1)[:1].merge_with([row_partition.static_nvals])
        return rearranged(lambda x: partitioned(x, row_partition), self)

    def __getitem__(self, key: Any) -> Any:
        """Indices and slices for its axes, then a field's name, and then those for that field."""
        parts = tuple(key) if isinstance(key, list | tuple) else (key,)
        outer, rest = parts[: self.rank], parts[self.rank :]
        if any(part is None or part is Ellipsis or isinstance(part, str) for part in outer):
            raise ValueError(f"Each of the {self.rank} axes needs an index or slice, not {key!r}.")
        if not rest:
            return rearranged(lambda x: x[outer], self) if outer else self
        if not isinstance(rest[0], str):
            raise ValueError(
                f"After {self.rank} indices must come a field's name, not {rest[0]!r}."
            )
        field, within = self.field_value(rest[0]), outer + rest[1:]
        return field[within] if within else field

    def __repr__(self) -> str:
        fields = ", ".join(f'"{name}": {x}' for name, x in sorted(self._fields.items()))
        return f"<StructuredTensor(fields={{{fields}}}, shape={self.shape})>"


def rearranged(change: Callable[..., Any], *inputs: StructuredTensor) -> StructuredTensor:
    """The records after an op on their axes, which is applied to each field in turn."""
    first = inputs[0]
    if any(x._fields.keys() != first._fields.keys() for x in inputs):
        raise ValueError("The structured tensors must all have the same fields.")
    fields = {name: change(*(x._fields[name] for x in inputs)) for name in first._fields}
    layout = change(*(blank(x._ragged_shape) for x in inputs))
    return StructuredTensor(
        fields, DynamicRaggedShape.from_tensor(layout, first._ragged_shape.dtype)
    )


def _as_path(name: str | Sequence[str]) -> tuple[str, ...]:
    return (name,) if isinstance(name, str) else tuple(name)


def _as_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(fields, Mapping) or not all(isinstance(name, str) for name in fields):
        raise TypeError("The fields must be a dict whose keys are strings.")
    if wrong := [name for name in fields if not _FIELD_NAME.fullmatch(name)]:
        raise ValueError(f"{wrong[0]!r} cannot name a field. Use a letter, then letters or digits.")
    return {
        name: x if isinstance(x, ExtensionType) else as_tensor_or_ragged(x)
        for name, x in fields.items()
    }


def _outer_shape(name: str, field: Any, rank: int) -> DynamicRaggedShape:
    if not rank:
        return DynamicRaggedShape([], [])
    if (field.shape.rank or 0) < rank:
        raise ValueError(f"The field {name!r} needs {rank} axes, but has shape {field.shape}.")
    if isinstance(field, StructuredTensor):
        return field._ragged_shape[:rank]  # type: ignore[no-any-return]
    dtype = None if isinstance(field, RaggedTensor) else int64
    return DynamicRaggedShape.from_tensor(field, dtype)[:rank]  # type: ignore[no-any-return]


def _require_same(shapes: Sequence[DynamicRaggedShape]) -> None:
    first = shapes[0]
    for other in (shape.with_dtype(first.dtype) for shape in shapes[1:]):
        for mine, theirs in zip(first.row_partitions, other.row_partitions, strict=True):
            mine._require_same(theirs)
        sizes = first.inner_shape, other.inner_shape
        require(emit.Equal(*sizes), "The fields differ in size:", sizes[0], "and", sizes[1])
