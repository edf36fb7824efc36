"""The forms of `join`, `reduce_join` and `format` for ragged tensors."""

from __future__ import annotations

from typing import Any

from ...executor.core.dispatch import overrides
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ..ragged.broadcasting import map_flat_values
from ..ragged.partition import RowPartition
from ..ragged.rows import count_rows, partitions_of, splits_dtype
from ..ragged.sizes import known_rank, tensor_of
from ..ragged.tensor import RaggedTensor
from . import strings


@overrides(strings.join, {"inputs": list[Any]})
def _join(inputs: Any, separator: str | bytes = "") -> Any:
    if not any(isinstance(x, RaggedTensor) for x in inputs):
        return NotImplemented
    return map_flat_values(strings.join, inputs, separator)


@overrides(strings.format, {"inputs": RaggedTensor | list[Any]})
def _format(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3) -> Any:
    inputs = strings.inputs_for(template, inputs, placeholder)
    if not any(isinstance(x, RaggedTensor) for x in inputs):
        return NotImplemented
    first, *rest = template.split(placeholder)
    pieces: list[Any] = [first]
    for x, text in zip(inputs, rest, strict=True):
        is_ragged = isinstance(x, RaggedTensor)
        shown = as_text(x, summarize) if is_ragged else emit.StringFormat([x], summarize=summarize)
        pieces += [shown, text]
    return emit.StringJoin(pieces)


def as_text(x: RaggedTensor, summarize: int | None) -> Tensor:
    """A string like Python's for nested lists, with `summarize` entries at each end of each."""
    if summarize is not None and summarize != -1 and summarize < 1:
        raise ValueError(f"summarize must be positive, or -1 for all, but is {summarize}.")
    dtype = splits_dtype(x)
    x = RaggedTensor._deepened(x, known_rank(x.shape, "what is formatted") - 1, dtype)
    if x.dtype is dtypes.string:
        texts = emit.StringJoin(["'", strings.regex_replace(x.flat_values, r"['\\]", r"\\\0"), "'"])
    else:
        texts = emit.AsString(x.flat_values)
    whole = RowPartition(emit.Pack([0, tensor_of(count_rows(x, dtype), dtype)]))
    for rows in reversed([whole, *partitions_of(x)]):
        texts = _bracketed(texts, rows, summarize or -1)
    return texts[0]  # type: ignore[no-any-return]


def _bracketed(texts: Tensor, rows: RowPartition, edge: int) -> Tensor:
    """One text for each row."""
    rowids, count = rows.value_rowids(), rows.nrows()
    if edge > 0:
        offsets = rows.offsets_in_rows()
        is_cut = (offsets >= edge) & (offsets < emit.GatherV2(rows.row_lengths(), rowids, 0) - edge)
        texts = emit.SelectV2(is_cut, "...", texts)
        # All but the first of those that are cut go to a spare row.
        rowids = emit.SelectV2(is_cut & (offsets > edge), count, rowids)
    joined = emit.UnsortedSegmentJoin(texts, rowids, count + 1, separator=", ")[:-1]
    return emit.StringJoin(["[", joined, "]"])
