"""What TensorFlow keeps under `data.experimental`."""

from funcgraph.library.data.csv import CsvDataset, make_csv_dataset
from funcgraph.library.data.experimental import (
    RandomDataset,
    Reducer,
    TFRecordWriter,
    assert_cardinality,
    at,
    from_list,
    from_variant,
    get_structure,
    group_by_reducer,
    make_batched_features_dataset,
    pad_to_cardinality,
    parse_example_dataset,
    to_variant,
)
from funcgraph.library.data.functions import enable_debug_mode
from funcgraph.library.data.older_forms import (
    Counter,
    bucket_by_sequence_length,
    cardinality,
    choose_from_datasets,
    copy_to_device,
    dense_to_ragged_batch,
    dense_to_sparse_batch,
    enumerate_dataset,
    get_next_as_optional,
    get_single_element,
    group_by_window,
    ignore_errors,
    load,
    map_and_batch,
    parallel_interleave,
    prefetch_to_device,
    rejection_resample,
    sample_from_datasets,
    save,
    scan,
    shuffle_and_repeat,
    snapshot,
    take_while,
    unbatch,
    unique,
)
from funcgraph.library.data.options import (
    SHARD_HINT,
    AutoShardPolicy,
    AutotuneAlgorithm,
    AutotuneOptions,
    DistributeOptions,
    ExternalStatePolicy,
    OptimizationOptions,
    ServiceOptions,
    ThreadingOptions,
)
from funcgraph.library.data.stages.base import AUTOTUNE
from funcgraph.library.data.stages.base import INFINITE as INFINITE_CARDINALITY
from funcgraph.library.data.stages.base import UNKNOWN as UNKNOWN_CARDINALITY
from funcgraph.library.data.tables import (
    DatasetInitializer,
    index_table_from_dataset,
    table_from_dataset,
)
from funcgraph.library.extension.optional import Optional

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "SHARD_HINT",
    "UNKNOWN_CARDINALITY",
    "AutoShardPolicy",
    "AutotuneAlgorithm",
    "AutotuneOptions",
    "Counter",
    "CsvDataset",
    "DatasetInitializer",
    "DistributeOptions",
    "ExternalStatePolicy",
    "OptimizationOptions",
    "Optional",
    "RandomDataset",
    "Reducer",
    "ServiceOptions",
    "TFRecordWriter",
    "ThreadingOptions",
    "assert_cardinality",
    "at",
    "bucket_by_sequence_length",
    "cardinality",
    "choose_from_datasets",
    "copy_to_device",
    "dense_to_ragged_batch",
    "dense_to_sparse_batch",
    "enable_debug_mode",
    "enumerate_dataset",
    "from_list",
    "from_variant",
    "get_next_as_optional",
    "get_single_element",
    "get_structure",
    "group_by_reducer",
    "group_by_window",
    "ignore_errors",
    "index_table_from_dataset",
    "load",
    "make_batched_features_dataset",
    "make_csv_dataset",
    "map_and_batch",
    "pad_to_cardinality",
    "parallel_interleave",
    "parse_example_dataset",
    "prefetch_to_device",
    "rejection_resample",
    "sample_from_datasets",
    "save",
    "scan",
    "shuffle_and_repeat",
    "snapshot",
    "table_from_dataset",
    "take_while",
    "to_variant",
    "unbatch",
    "unique",
]

_OUT_OF_SCOPE = {
    **dict.fromkeys(["service", "distributed_save"], "The data service"),
    "SqlDataset": "Reading from a database",
    "get_model_proto": "The autotuner's model",
    "make_saveable_from_iterator": "TensorFlow 1's saver",
}


def __getattr__(name: str) -> object:
    if name in _OUT_OF_SCOPE:
        raise AttributeError(
            f"fg.data.experimental.{name}: {_OUT_OF_SCOPE[name]} is out of funcgraph's scope."
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
