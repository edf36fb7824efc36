"""Input pipelines."""

from funcgraph.data import experimental
from funcgraph.library.data.base import DatasetSpec
from funcgraph.library.data.dataset import Dataset
from funcgraph.library.data.iterator import Iterator, IteratorSpec, NumpyIterator
from funcgraph.library.data.options import Options, ThreadingOptions
from funcgraph.library.data.readers import (
    FixedLengthRecordDataset,
    TextLineDataset,
    TFRecordDataset,
)
from funcgraph.library.data.stages.base import AUTOTUNE
from funcgraph.library.data.stages.base import INFINITE as INFINITE_CARDINALITY
from funcgraph.library.data.stages.base import UNKNOWN as UNKNOWN_CARDINALITY
from funcgraph.storage import datasets as _datasets  # noqa: F401  (lets them be saved)

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "Dataset",
    "DatasetSpec",
    "FixedLengthRecordDataset",
    "Iterator",
    "IteratorSpec",
    "NumpyIterator",
    "Options",
    "TFRecordDataset",
    "TextLineDataset",
    "ThreadingOptions",
    "experimental",
]
