"""Ops that cut strings into pieces, and join pieces into strings."""

from __future__ import annotations

import itertools
import math
import operator
from typing import Any, Literal

import numpy as np

from ...graph.dtypes import INDICES, DType, int32, int64
from ...graph.errors import InvalidArgumentError, OutOfRangeError, ShapeError
from ...graph.shapes import broadcast
from ..core.base import UNKNOWN, Array, Namespace, Shape, TensorType, register_op
from ..core.sparse_components import (
    VECTOR,
    OnStrings,
    as_rows,
    as_sparse,
    check_size,
    concatenated,
    sparse_shapes,
    splits_of,
)
from ..math.segments import Unsorted

_TOKENS = {"indices": "int64", "values": "string", "shape": "int64"}
_BYTES = [bytes([code]) for code in range(256)]


class _Splitting(OnStrings):
    def shape(self, strings: Shape, separator: Shape) -> list[Shape]:
        strings.with_rank(1)
        separator.with_rank(0)
        return sparse_shapes(None, 2)

    def kernel(self, xp: Namespace, strings: Array, separator: Array) -> list[Array]:
        return as_sparse([self.split(string, separator.item()) for string in strings.tolist()])

    def split(self, string: bytes, separator: bytes) -> list[bytes]:
        raise NotImplementedError


@register_op(inputs={"input": "string", "delimiter": "string"}, outputs=_TOKENS)
class StringSplit(_Splitting):
    """A sparse matrix of tokens, cut at any byte of `delimiter` or, if it is empty, into bytes."""

    skip_empty: bool = True

    def split(self, string: bytes, separator: bytes) -> list[bytes]:
        if not (string and separator):
            return [_BYTES[code] for code in string]
        first = separator[:1]
        if len(separator) > 1:
            string = string.translate(bytes.maketrans(separator, first * len(separator)))
        tokens = string.split(first)
        return list(filter(None, tokens)) if self.skip_empty else tokens


@register_op(inputs={"input": "string", "sep": "string"}, outputs=_TOKENS)
class StringSplitV2(_Splitting):
    """A sparse matrix of tokens, cut at `sep` or, if it is empty, at runs of white space."""

    maxsplit: int = -1

    def split(self, string: bytes, separator: bytes) -> list[bytes]:
        if self.maxsplit == 0:
            return [string]
        tokens = string.split(separator or None, self.maxsplit)
        # The last cut allowed always leaves a remainder, where Python drops an empty one.
        lacks_remainder = not separator and 0 < self.maxsplit == len(tokens)
        return [*tokens, b""] if lacks_remainder else tokens


@register_op(
    inputs={"data": "string", "data_splits": "Tsplits"},
    outputs={"ngrams": "string", "ngrams_splits": "Tsplits"},
    Tsplits=INDICES,
)
class StringNGrams(OnStrings):
    """The runs of each width in each ragged row, joined. A negative `pad_width` pads fully."""

    separator: bytes
    ngram_widths: tuple[int, ...]
    left_pad: bytes
    right_pad: bytes
    pad_width: int
    preserve_short_sequences: bool
    Tsplits: DType = int64

    def shape(self, data: Shape, splits: Shape) -> list[Shape]:
        data.with_rank(1)
        if any(width < 1 for width in self.ngram_widths):
            raise ShapeError(f"ngram_widths must be positive, but are {list(self.ngram_widths)}")
        return [VECTOR, splits.with_rank(1)]

    def kernel(self, xp: Namespace, data: Array, splits: Array) -> tuple[Array, Array]:
        if not data.size:
            return data, np.zeros_like(splits)
        rows = as_rows(data, splits)
        self.check_total(rows)
        ngrams, lengths = concatenated([self.ngrams(row) for row in rows])
        return ngrams, splits_of(lengths)

    def padding(self, width: int) -> int:
        return width - 1 if self.pad_width < 0 else min(self.pad_width, width - 1)

    def check_total(self, rows: list[list[bytes]]) -> None:
        tokens = sum(
            max(len(row) + 2 * self.padding(width) - width + 1, 0) * width
            for width in self.ngram_widths
            for row in rows
        )
        check_size([tokens], 8 + len(self.separator) + len(self.left_pad) + len(self.right_pad))

    def ngrams(self, row: list[bytes]) -> list[bytes]:
        found: list[bytes] = []
        for width in self.ngram_widths:
            padding = self.padding(width)
            if (count := len(row) + 2 * padding - width + 1) > 0:
                padded = self.padded(row, padding)
                shifted = [padded[start : start + count] for start in range(width)]
                found += map(self.separator.join, zip(*shifted, strict=True))
        if found or not (row and self.preserve_short_sequences):
            return found
        if self.pad_width < 0:
            raise InvalidArgumentError("pad_width must not be negative to preserve a short row")
        check_size([2 * self.pad_width])
        return [self.separator.join(self.padded(row, self.pad_width))]

    def padded(self, row: list[bytes], count: int) -> list[bytes]:
        return [self.left_pad] * count + row + [self.right_pad] * count if count else row


@register_op(
    inputs={"input": "string", "pos": "T", "len": "T"}, outputs={"output": "string"}, T=INDICES
)
class Substr(OnStrings):
    """Up to `len` bytes or characters from `pos`, which counts from the end if it is negative."""

    unit: Literal["BYTE", "UTF8_CHAR"] = "BYTE"

    def shape(self, strings: Shape, positions: Shape, lengths: Shape) -> Shape:
        return broadcast(strings, positions.merge_with(lengths))

    def kernel(self, xp: Namespace, strings: Array, positions: Array, lengths: Array) -> Array:
        return np.frompyfunc(self.cut, 3, 1)(strings, positions, lengths)

    def cut(self, string: bytes, position: int, length: int) -> bytes:
        if self.unit == "BYTE":
            starts: Any = range(len(string) + 1)
            length = len(string) if length < 0 else length
        else:
            starts = [i for i, code in enumerate(string) if not i or code & 0xC0 != 0x80]
            starts.append(len(string))
        size = len(starts) - 1
        if not -size <= position <= size:
            raise InvalidArgumentError(f"pos {position} is out of range for the string {string!r}")
        first = position + size if position < 0 else position
        return string[starts[first] : starts[min(first + max(length, 0), size)]]


@register_op(
    inputs={"inputs": "string", "reduction_indices": "int32"}, outputs={"output": "string"}
)
class ReduceJoin(OnStrings):
    """Joins the strings along each of the axes in turn."""

    keep_dims: bool = False
    separator: bytes = b""

    static = ("reduction_indices",)

    def shape(self, strings: Shape, axes: TensorType) -> Shape:
        if strings.rank is None or axes.value is None:
            return Shape.unknown(strings.rank) if self.keep_dims else UNKNOWN
        return Shape(self.remaining(strings.as_list(), self.axes(axes.value, strings.rank)))

    def axes(self, given: Array, rank: int) -> list[int]:
        if ((given < -rank) | (given >= rank)).any():
            raise OutOfRangeError(f"the axes {given.tolist()} are out of range for rank {rank}")
        axes = [axis % rank for axis in given.ravel().tolist()]
        if len(set(axes)) < len(axes):
            raise ShapeError(f"the axes {given.tolist()} hold a duplicate")
        return axes

    def remaining(self, dims: Any, axes: list[int]) -> list[Any]:
        if self.keep_dims:
            return [1 if axis in axes else size for axis, size in enumerate(dims)]
        return [size for axis, size in enumerate(dims) if axis not in axes]

    def kernel(self, xp: Namespace, strings: Array, given: Array) -> Array:
        axes = self.axes(given, strings.ndim)
        dims = self.remaining(strings.shape, axes)
        # The axis that is joined first varies fastest.
        moved = np.moveaxis(strings, axes[::-1], range(-len(axes), 0))
        rows = moved.reshape(math.prod(dims), math.prod(strings.shape[axis] for axis in axes))
        return np.array(list(map(self.separator.join, rows.tolist())), object).reshape(dims)


@register_op(
    inputs={"inputs": "string", "segment_ids": "Tindices", "num_segments": "Tnumsegments"},
    outputs={"output": "string"},
    Tindices=INDICES,
    Tnumsegments=INDICES,
)
class UnsortedSegmentJoin(OnStrings, Unsorted):
    """Joins the rows with each id, in order."""

    separator: bytes = b""
    Tnumsegments: DType = int32

    def check(self, xp: Namespace, strings: Array, ids: Array, count: Array) -> None:
        xp.require_in_range(ids, count.item(), "segment_ids")

    def kernel(self, xp: Namespace, strings: Array, ids: Array, count: Array) -> Array:
        inner = strings.shape[ids.ndim :]
        check_size([count.item(), *inner])
        rows = strings.reshape(ids.size, math.prod(inner)).tolist()
        segments: dict[int, list[list[bytes]]] = {}
        for segment, row in zip(ids.ravel().tolist(), rows, strict=True):
            segments.setdefault(segment, []).append(row)
        joined = np.full((count.item(), math.prod(inner)), b"", object)
        for segment, members in segments.items():
            # As in TensorFlow, no separator is added while the result is still empty.
            columns = (itertools.dropwhile(operator.not_, x) for x in zip(*members, strict=True))
            joined[segment] = np.fromiter(map(self.separator.join, columns), object)
        return joined.reshape(count.item(), *inner)
