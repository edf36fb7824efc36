"""A branch whose results are gradients, which may be absent or sparse on some of its sides."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...executor.composite.indexed_slices import IndexedSlices
from ...executor.core.tensor import Tensor
from ..core import subgraphs
from ..core.subgraphs import Flat
from .cotangents import MaybeSparse, as_sparse, or_zeros, shape_of_gradient


def choose_gradients(
    selector: Tensor,
    sides: Sequence[Callable[[], Sequence[MaybeSparse]]],
    tensors: Flat,
    sparse: Sequence[bool],
) -> list[MaybeSparse]:
    """The chosen side's gradient for each of `tensors`, or None where no side has one.

    Where `sparse` allows, it is an IndexedSlices if that of any side is.
    """
    with subgraphs.open_traces(*(f"backward_{i}" for i in range(len(sides)))) as traces:
        found = []
        for trace, side in zip(traces, sides, strict=True):
            with trace:
                found.append(side())
        columns = list(zip(*found, strict=True))
        # By the position of each tensor that gets a gradient, whether that is sparse.
        forms = {
            i: sparse[i] and any(isinstance(x, IndexedSlices) for x in column)
            for i, column in enumerate(columns)
            if any(x is not None for x in column)
        }
        if not forms:
            return [None] * len(tensors)
        outputs = []
        for trace, row in zip(traces, found, strict=True):
            with trace:
                outputs.append([x for i in forms for x in _parts(row[i], tensors[i], forms[i])])
        parts = iter(subgraphs.finish_branch(selector, traces, outputs))
    gradients: list[MaybeSparse] = [None] * len(tensors)
    for i, is_sparse in forms.items():
        gradients[i] = next(parts)
        if is_sparse:
            gradients[i] = IndexedSlices(gradients[i], next(parts), shape_of_gradient(tensors[i]))
    return gradients


def _parts(gradient: MaybeSparse, tensor: Tensor, is_sparse: bool) -> Flat:
    if not is_sparse:
        return [or_zeros(gradient, tensor)]
    rows = as_sparse(gradient, tensor)
    return [rows.values, rows.indices]
