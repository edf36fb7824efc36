"""Ragged tensors."""

from funcgraph.library.ragged.broadcasting import map_flat_values
from funcgraph.library.ragged.creation import (
    constant,
    range,
    row_splits_to_segment_ids,
    segment_ids_to_row_splits,
)

__all__ = [
    "constant",
    "map_flat_values",
    "range",
    "row_splits_to_segment_ids",
    "segment_ids_to_row_splits",
]
