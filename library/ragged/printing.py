"""Ragged tensors as text, computed by ops."""

from __future__ import annotations

from ...executor.core.dispatch import overrides
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ..control import printing
from .rows import partitions_of, splits_dtype
from .sizes import known_rank
from .tensor import RaggedTensor


def ragged_to_string(x: RaggedTensor, summarize: int | None = 3) -> Tensor:
    """Nested lists that show `summarize` entries at each end, or all for -1."""
    if summarize is not None and summarize != -1 and summarize < 1:
        raise ValueError(f"summarize must be -1 or positive, not {summarize}.")
    deep = RaggedTensor._deepened(x[None], known_rank(x.shape, "what is printed"), splits_dtype(x))
    if x.dtype is dtypes.string:
        escaped = emit.StaticRegexReplace(deep.flat_values, pattern=r"['\\]", rewrite=r"\\\0")
        texts = emit.StringJoin(["'", escaped, "'"])
    else:
        texts = emit.AsString(deep.flat_values)
    for partition in reversed(partitions_of(deep)):
        rowids = partition.value_rowids()
        if summarize is not None and summarize > 0:
            offsets = partition.offsets_in_rows()
            lengths = emit.GatherV2(partition.row_lengths(), rowids, 0)
            is_hidden = (offsets >= summarize) & (offsets < lengths - summarize)
            shown = emit.Where(~is_hidden | (offsets == summarize))
            texts = emit.GatherNd(emit.SelectV2(is_hidden, "...", texts), shown)
            rowids = emit.GatherNd(rowids, shown)
        rows = emit.UnsortedSegmentJoin(texts, rowids, partition.nrows(), separator=", ")
        texts = emit.StringJoin(["[", rows, "]"])
    return emit.Reshape(texts, [])


@overrides(printing.printable, {"value": RaggedTensor})
def _printable(value: RaggedTensor, summarize: int | None) -> printing.Verbatim:
    return printing.Verbatim(ragged_to_string(value, summarize))
