"""Lookup tables whose entries can change."""

from funcgraph.library.lookup.mutable_tables import DenseHashTable, MutableHashTable

__all__ = ["DenseHashTable", "MutableHashTable"]
