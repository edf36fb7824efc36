"""Ops that encode each part of a sparse tensor, as a serialized TensorProto or in a variant."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from ...graph.dtypes import MOVABLE, DType, as_dtype, int64, string, variant
from ...graph.errors import InvalidArgumentError, ShapeError
from ...graph.serde.tensors import array_from_proto, array_to_packed_proto
from ...protos.tensor_pb2 import TensorProto
from ..core.base import Array, Namespace, Shape, register_op
from ..core.sparse_components import (
    OnComponents,
    check_indices,
    check_size,
    sparse_shapes,
    sparse_sizes,
)
from ..lists.variants import EncodedRagged, boxed, unboxed
from .matching import check_order

_PARTS = {"sparse_indices": "int64", "sparse_values": "T", "sparse_shape": "int64"}
_DECODED = _PARTS | {"sparse_values": "dtype"}
_ENCODINGS = (string, variant)

_serializer = register_op(
    inputs=_PARTS, outputs={"serialized_sparse": "out_type"}, T=MOVABLE, out_type=_ENCODINGS
)


class _Serializing(OnComponents):
    out_type: DType = string

    def encoded(self, part: Array) -> Any:
        if self.out_type is variant:
            return EncodedRagged(part)
        return array_to_packed_proto(part).SerializeToString()

    def result(self, encodings: Array) -> Any:
        return unboxed(encodings) if self.out_type is variant else encodings


@_serializer
class SerializeSparse(_Serializing):
    """The encodings of the indices, the values and the shape."""

    def shape(self, *parts: Shape) -> Shape:
        sparse_sizes(*parts)
        return Shape([3])

    def kernel(self, xp: Namespace, *parts: Array) -> Array:
        return self.result(np.fromiter(map(self.encoded, parts), object))


@_serializer
class SerializeManySparse(_Serializing):
    """SerializeSparse for each row. The indices must be in row-major order."""

    checked = ("sparse_indices",)

    def shape(self, *parts: Shape) -> Shape:
        Shape.unknown(sparse_sizes(*parts)[1]).with_rank_at_least(2)
        return Shape([None, 3])

    def kernel(self, xp: Namespace, indices: Array, values: Array, dims: Array) -> Array:
        check_size([int(dims[0]), 3])
        check_indices(indices, dims)
        check_order(indices)
        bounds = np.searchsorted(indices[:, 0], np.arange(dims[0] + 1)).tolist()
        result = np.empty((dims[0], 3), object)
        sizes = self.encoded(dims[1:])
        for row, (start, stop) in zip(result, itertools.pairwise(bounds), strict=True):
            row[0] = self.encoded(indices[start:stop, 1:])
            row[1] = self.encoded(values[start:stop])
            row[2] = sizes
        return self.result(result)


def _parsed(encoding: bytes) -> Array:
    try:
        part = array_from_proto(TensorProto.FromString(encoding))
    except DecodeError:
        raise InvalidArgumentError("the strings are not a serialized sparse tensor") from None
    if 0 in part.strides:
        check_size(part.shape, part.itemsize)
    return part


def _decoded(encoding: Any, dtype: DType) -> Array:
    if isinstance(encoding, bytes):
        part = _parsed(encoding)
    elif isinstance(encoding, EncodedRagged) and encoding.values is not None:
        part = encoding.values
    else:
        raise InvalidArgumentError("the variants do not hold a sparse tensor")
    if (found := as_dtype(part.dtype)) is not dtype:
        raise InvalidArgumentError(f"expected a part of dtype {dtype.name}, but it is {found.name}")
    return part


class _Deserializing(OnComponents):
    dtype: DType

    checked = ("serialized_sparse",)

    def shape(self, serialized: Shape) -> list[Shape]:
        serialized.with_rank_at_least(1)[-1:].assert_is_compatible_with([3])
        return sparse_shapes(None, None)

    def parts(self, encodings: Array) -> list[Array]:
        parts = list(map(_decoded, encodings, (int64, self.dtype, int64)))
        try:
            sparse_sizes(*(Shape(part.shape) for part in parts))
        except ShapeError as error:
            raise InvalidArgumentError(f"the serialized parts do not fit: {error}") from None
        return parts

    def kernel(self, xp: Namespace, serialized: Array) -> list[Array]:
        if self.input_dtypes[0] is variant:
            serialized = boxed(serialized)
        if not serialized.size:
            raise InvalidArgumentError("there must be at least one serialized sparse tensor")
        indices, values, dims = zip(*map(self.parts, serialized.reshape(-1, 3)), strict=True)
        if len(ranks := set(map(len, dims))) > 1:
            raise InvalidArgumentError(f"cannot stack sparse tensors of ranks {sorted(ranks)}")
        batch = serialized.shape[:-1]
        places = np.indices(batch).reshape(len(batch), len(values)).T
        stacked = np.hstack([places.repeat(list(map(len, values)), 0), np.concatenate(indices)])
        return [stacked, np.concatenate(values), [*batch, *np.max(dims, 0)]]


@register_op(
    inputs={"serialized_sparse": "Tserialized"},
    outputs=_DECODED,
    dtype=MOVABLE,
    Tserialized=_ENCODINGS,
)
class DeserializeSparse(_Deserializing):
    """Stacks serialized sparse tensors along the leading axes, in a shape that holds each."""

    Tserialized: DType = string


@register_op(inputs={"serialized_sparse": "string"}, outputs=_DECODED, dtype=MOVABLE)
class DeserializeManySparse(_Deserializing):
    """DeserializeSparse, for strings."""
