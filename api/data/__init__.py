"""Input pipelines."""

from funcgraph.library.data.dataset import Dataset, DatasetSpec
from funcgraph.library.data.iterator import Iterator, IteratorSpec, NumpyIterator
from funcgraph.library.data.options import Options, ThreadingOptions
from funcgraph.library.data.stages.base import AUTOTUNE
from funcgraph.library.data.stages.base import INFINITE as INFINITE_CARDINALITY
from funcgraph.library.data.stages.base import UNKNOWN as UNKNOWN_CARDINALITY

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "Dataset",
    "DatasetSpec",
    "Iterator",
    "IteratorSpec",
    "NumpyIterator",
    "Options",
    "ThreadingOptions",
]
