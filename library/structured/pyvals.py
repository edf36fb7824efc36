"""Nested lists of dicts, taken apart into a nested list for each key and joined again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...executor.core.context import convert_to_tensor
from ..ragged import creation
from ..ragged.tensor import RaggedTensorSpec


def records_in(pyval: Any) -> tuple[int, list[dict[str, Any]]]:
    """How deep in lists the dicts lie, and all of them. A list of plain values has none."""
    level, depth = [pyval], 0
    while level and all(isinstance(x, list | tuple) for x in level):
        level, depth = [x for row in level for x in row], depth + 1
    records = [x for x in level if isinstance(x, dict)]
    if 0 < len(records) < len(level):
        raise ValueError("The dicts of a StructuredTensor must all lie equally deep in lists.")
    if any(record.keys() != records[0].keys() for record in records):
        raise ValueError("The dicts of a StructuredTensor must all have the same keys.")
    return depth, records


def zipped(join: Callable[..., Any], depth: int, lists: Sequence[Any]) -> Any:
    """`join`, applied to the items that lie at the same place so deep in each list."""
    if not depth:
        return join(*lists)
    return [zipped(join, depth - 1, rows) for rows in zip(*lists, strict=True)]


def as_tensor(pyval: Any, spec: Any) -> Any:
    """A dense or ragged tensor, as the spec says if there is one."""
    if spec is None:
        return creation.constant(pyval)
    if isinstance(spec, RaggedTensorSpec):
        rank = spec.ragged_rank
        return creation.constant(pyval, spec.dtype, rank, row_splits_dtype=spec.row_splits_dtype)
    tensor = convert_to_tensor(pyval, spec.dtype)
    tensor.shape.assert_is_compatible_with(spec.shape)
    return tensor
