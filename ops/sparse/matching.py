"""Finding which entries of sparse tensors have the same indices."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...graph.errors import InvalidArgumentError
from ..core.base import Applied, Array, Builder, Gradients, GradValue, Op
from ..core.sparse_components import row_major_order


def numbered(*matrices: Array) -> tuple[Array, list[Array]]:
    """The distinct rows in row-major order, and for each matrix where its rows are among them."""
    rows = np.concatenate(matrices)
    order = row_major_order(rows)
    rows = rows[order]
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (rows[1:] != rows[:-1]).any(1)
    numbers = np.empty(len(rows), np.int64)
    numbers[order] = is_first.cumsum() - 1
    return rows[is_first], np.split(numbers, np.cumsum([len(x) for x in matrices[:-1]], dtype=int))


def values_at(wanted: Array, indices: Array, values: Array) -> Array:
    """A sparse tensor's value at each of the wanted indices, or zero where it has none."""
    distinct, (asked, stored) = numbered(wanted, indices)
    table = np.zeros(len(distinct), values.dtype)
    table[stored] = values
    return table[asked]


def sent_back(emit: Builder, op: Op, node: Applied, upstream: Sequence[GradValue]) -> Gradients:
    """The gradient of an op that takes the `values_at` some indices from its first input."""
    values, *indices = node.inputs
    count = emit.Size(values)
    # Run on the numbers from 1, the op tells where it takes each value from.
    origins = op.flatten(getattr(emit, op.name)(emit.Range(1, count + 1, 1), *indices))
    terms = [
        emit.UnsortedSegmentSum(gradient, numbers - 1, count)
        for gradient, numbers in zip(upstream, origins, strict=True)
        if gradient is not None
    ]
    return [emit.AddN(terms)]


def check_order(indices: Array, places: Array | None = None) -> None:
    """Fail unless the indices rise in row-major order. `places` must sort as they do."""
    if places is None:
        _, (places,) = numbered(indices)
    if (falls := places[1:] <= places[:-1]).any():
        at = falls.argmax() + 1
        fault = "repeated" if places[at] == places[at - 1] else "out of order; use sparse.reorder"
        raise InvalidArgumentError(f"indices[{at}] = {indices[at].tolist()} is {fault}")


def check_same_shape(a: Array, b: Array) -> None:
    """Fail unless two vectors of sizes are equal."""
    if a.tolist() != b.tolist():
        raise InvalidArgumentError(f"the shapes {a.tolist()} and {b.tolist()} differ")
