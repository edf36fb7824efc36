"""Bags of embeddings: for each row of sparse or ragged ids, one combination of their vectors."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...executor.core.composite import Composite
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import float32, float64, int64
from ...graph.shapes import Shape
from ..array.indexing import boolean_mask
from .dropout_embedding import embedding_lookup

_COMBINERS = {"sum": "SparseSegmentSum", "mean": "SparseSegmentMean", "sqrtn": "SparseSegmentSqrtN"}


class _Entries(NamedTuple):
    """Vectors with an element for each id."""

    bags: Tensor
    ids: Tensor
    weights: Tensor | None


def _is_sparse(ids: Any, weights: Any) -> bool:
    """Whether they are sparse, and not ragged. Anything else is refused."""
    from ..sparse.tensor import SparseTensor

    is_sparse = isinstance(ids, SparseTensor)
    if not (is_sparse or (isinstance(ids, Composite) and hasattr(ids, "value_rowids"))):
        raise TypeError(
            f"The ids must be a SparseTensor or a RaggedTensor, not {type(ids).__name__}."
        )
    if weights is not None and type(weights) is not type(ids):
        raise TypeError(
            f"The weights must be None or a {type(ids).__name__}, as the ids are, "
            f"not {type(weights).__name__}."
        )
    if not is_sparse and ids.shape.rank not in (None, 2):
        raise ValueError(f"Ragged ids must have two axes, but their shape is {ids.shape}.")
    return is_sparse


def _entries(bags: Tensor, ids: Any, weights: Any) -> _Entries:
    if weights is None:
        return _Entries(bags, ids.values, None)
    ids.values.shape.assert_is_compatible_with(weights.values.shape)
    # Unlike a product, this fails for a single weight among many ids.
    return _Entries(bags, ids.values, emit.Reshape(weights.values, emit.Shape(ids.values)))


def _for_rows(vector: Tensor, rows: Tensor) -> Tensor:
    """The vector, with an axis of size one for each further axis of `rows`."""
    if rows.shape.rank is not None:
        return emit.Reshape(vector, [-1, *[1] * (rows.shape.rank - 1)])
    return emit.Reshape(vector, emit.PadV2([-1], [[0, emit.Rank(rows) - 1]], 1))


def _combine(params: Any, entries: _Entries, combiner: str | None, max_norm: Any) -> Tensor:
    combiner = "mean" if combiner is None else combiner
    if combiner not in _COMBINERS:
        raise ValueError(f"`combiner` must be one of {list(_COMBINERS)}, not {combiner!r}.")
    # Each row is read once, so the table's gradient has one slice for each distinct id.
    distinct, picks = emit.several.Unique(entries.ids)
    rows = embedding_lookup(params, distinct, max_norm)
    if entries.weights is None:
        combined: Tensor = getattr(emit, _COMBINERS[combiner])(rows, picks, entries.bags)
        return combined
    wide = float64 if rows.dtype is float64 else float32 if rows.dtype.is_floating else rows.dtype
    weights = _for_rows(emit.Cast(entries.weights, DstT=wide), rows)
    terms = emit.GatherV2(emit.Cast(rows, DstT=wide), picks, 0) * weights
    combined = emit.SegmentSum(terms, entries.bags)
    if combiner == "mean":
        combined = emit.DivNoNan(combined, emit.SegmentSum(weights, entries.bags))
    elif combiner == "sqrtn":
        norms = emit.Sqrt(emit.SegmentSum(emit.Square(weights), entries.bags))
        combined = emit.DivNoNan(combined, norms)
    return emit.Cast(combined, DstT=rows.dtype)


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    combiner: str | None = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """For each row of ids, up to the last that has any, the weighted "mean" of their embeddings.

    The combiner "sum" does not divide by the weights' sum, and "sqrtn" divides by their norm.
    """
    bags = sp_ids.indices[:, 0] if _is_sparse(sp_ids, sp_weights) else sp_ids.value_rowids()
    combined = _combine(params, _entries(bags, sp_ids, sp_weights), combiner, max_norm)
    return emit.Identity(combined, name=name)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str = "mean",
    default_id: Any = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """`embedding_lookup_sparse` over the last axis, with `default_id` or zeros for an empty row.

    Negative ids are left out. So are weights that are not positive, except from a sum.
    """
    if _is_sparse(sparse_ids, sparse_weights):
        sizes = sparse_ids.dense_shape[:-1]
        strides = emit.Cumprod(sizes, 0, exclusive=True, reverse=True)
        bags = emit.Sum(sparse_ids.indices[:, :-1] * strides, 1)
    else:
        sizes = emit.Cast([sparse_ids.nrows()], DstT=int64)
        bags = emit.Cast(sparse_ids.value_rowids(), DstT=int64)
    bags, ids, weights = _entries(bags, sparse_ids, sparse_weights)
    is_kept = ids >= 0
    if weights is not None and combiner != "sum":
        is_kept &= weights > 0
    places, count = boolean_mask(bags, is_kept)[:, None], [emit.Prod(sizes, 0)]

    def filled(values: Tensor, default: Any) -> Any:
        kept = boolean_mask(values, is_kept)
        return emit.SparseFillEmptyRows(places, kept, count, emit.Cast(default, DstT=kept.dtype))

    indices, ids, is_empty, _ = filled(ids, 0 if default_id is None else default_id)
    entries = _Entries(indices[:, 0], ids, None if weights is None else filled(weights, 1)[1])
    rows = _combine(embedding_weights, entries, combiner, max_norm)
    if default_id is None:
        rows = emit.SelectV2(_for_rows(is_empty, rows), emit.ZerosLike(rows), rows)
    whole = emit.ConcatV2([sizes, emit.Shape(rows, out_type=int64)[1:]], 0)
    known: Shape = sparse_ids.shape[:-1] + rows.shape[1:]
    return emit.EnsureShape(emit.Reshape(rows, whole), shape=known, name=name)
