"""Works out which stored features a parsing op must read, for those that a user describes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import DType, as_dtype, int64, string
from ...graph.shapes import Shape
from .features import FixedLenFeature, RaggedFeature, SparseFeature, VarLenFeature


class Column(NamedTuple):
    """How one stored feature is read."""

    form: str  # "sparse", "dense" or "ragged".
    dtype: DType
    splits_dtype: DType | None = None

    def __str__(self) -> str:
        splits = f" with {self.splits_dtype.name} splits" if self.splits_dtype else ""
        return f"{self.form} {self.dtype.name}{splits}"


def index_keys(feature: SparseFeature) -> list[str]:
    return [feature.index_key] if isinstance(feature.index_key, str) else list(feature.index_key)


def _columns(name: str, feature: Any) -> list[tuple[str, Column]]:
    if feature.dtype is None:
        raise ValueError(f"The feature {name!r} needs a dtype.")
    dtype = as_dtype(feature.dtype)
    if isinstance(feature, VarLenFeature):
        return [(name, Column("sparse", dtype))]
    if isinstance(feature, SparseFeature):
        if not (feature.index_key and feature.value_key):
            raise ValueError(f"The feature {name!r} needs an index_key and a value_key.")
        indices = [(key, Column("sparse", int64)) for key in sorted(index_keys(feature))]
        return [*indices, (feature.value_key, Column("sparse", dtype))]
    if isinstance(feature, RaggedFeature):
        values = Column("ragged", dtype, feature.row_splits_dtype)
        stored = [x.key for x in feature.partitions if not isinstance(x, feature.UniformRowLength)]
        partitions = [(key, values._replace(dtype=int64)) for key in stored]
        return [(feature.value_key or name, values), *partitions]
    if not Shape(feature.shape).is_fully_defined():
        raise ValueError(
            f"The feature {name!r} needs a shape of known sizes, not {feature.shape}. "
            "For any number of steps, use a FixedLenSequenceFeature with the shape of one."
        )
    return [(name, Column("dense", dtype))]


class FeatureKeys:
    """The keys and dtypes of the stored features, by their form, as the parsing ops take them."""

    def __init__(self, features: Mapping[str, Any] | None, kinds: tuple[type, ...]) -> None:
        self.features = dict(sorted((features or {}).items()))
        self._columns: dict[str, Column] = {}
        for name, feature in self.features.items():
            if not isinstance(feature, kinds):
                allowed = ", ".join(kind.__name__ for kind in kinds)
                raise ValueError(f"The feature {name!r} must be one of {allowed}, not {feature!r}.")
            for key, column in _columns(name, feature):
                if (first := self._columns.setdefault(key, column)) != column:
                    raise ValueError(
                        f"The feature {key!r} is read both as {first} and as {column}."
                    )
        self.sparse, self.dense, self.ragged = (
            [key for key, column in self._columns.items() if column.form == form]
            for form in ("sparse", "dense", "ragged")
        )

    def dtypes(self, keys: list[str]) -> list[DType]:
        return [self._columns[key].dtype for key in keys]

    def splits_dtypes(self) -> list[DType | None]:
        return [self._columns[key].splits_dtype for key in self.ragged]

    def shapes(self, steps: Shape) -> list[Shape]:
        """Those of the dense features, where `steps` goes before the shape of a sequence's step."""
        dense = [self.features[key] for key in self.dense]
        return [
            Shape(x.shape) if isinstance(x, FixedLenFeature) else steps + Shape(x.shape)
            for x in dense
        ]

    def defaults(self) -> list[Tensor]:
        """For each dense feature its default, which is empty if there is none, or its padding."""
        return [_default(self.features[key], self._columns[key].dtype) for key in self.dense]


def _default(feature: Any, dtype: DType) -> Tensor:
    is_fixed = isinstance(feature, FixedLenFeature)
    if feature.default_value is None:
        return convert_to_tensor([] if is_fixed else b"" if dtype is string else 0, dtype)
    value = convert_to_tensor(feature.default_value, dtype)
    shape = Shape(feature.shape if is_fixed else [])
    if value.shape == shape or (is_fixed and isinstance(feature.default_value, Tensor)):
        return value
    return emit.Reshape(value, shape.as_list())
