"""Ragged tensors."""

from funcgraph.library.ragged.broadcasting import map_flat_values
from funcgraph.library.ragged.creation import (
    constant,
    range,
    row_splits_to_segment_ids,
    segment_ids_to_row_splits,
)
from funcgraph.library.ragged.crosses import cross, cross_hashed
from funcgraph.library.ragged.gathering import boolean_mask, stack_dynamic_partitions
from funcgraph.library.ragged.shaping import stack

__all__ = [
    "boolean_mask",
    "constant",
    "cross",
    "cross_hashed",
    "map_flat_values",
    "range",
    "row_splits_to_segment_ids",
    "segment_ids_to_row_splits",
    "stack",
    "stack_dynamic_partitions",
]
