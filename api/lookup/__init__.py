"""Lookup tables."""

from funcgraph.library.lookup.initializers import (
    KeyValueTensorInitializer,
    TextFileIndex,
    TextFileInitializer,
)
from funcgraph.library.lookup.tables import StaticHashTable, StaticVocabularyTable
from funcgraph.lookup import experimental

__all__ = [
    "KeyValueTensorInitializer",
    "StaticHashTable",
    "StaticVocabularyTable",
    "TextFileIndex",
    "TextFileInitializer",
    "experimental",
]
