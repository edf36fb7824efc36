"""Checkpoints and cluster descriptions, under TensorFlow's names."""

from funcgraph.executor.remote.transport.cluster_spec import ClusterSpec
from funcgraph.protos.cluster_pb2 import ClusterDef, JobDef, ServerDef
from funcgraph.storage.checkpoints.checkpoint import Checkpoint, CheckpointOptions
from funcgraph.storage.checkpoints.folders import (
    get_checkpoint_state,
    latest_checkpoint,
    list_variables,
    load_checkpoint,
    load_variable,
)
from funcgraph.storage.checkpoints.manager import CheckpointManager
from funcgraph.train._examples import (
    BytesList,
    Example,
    Feature,
    FeatureList,
    FeatureLists,
    Features,
    FloatList,
    Int64List,
    SequenceExample,
)

__all__ = [
    "BytesList",
    "Checkpoint",
    "CheckpointManager",
    "CheckpointOptions",
    "ClusterDef",
    "ClusterSpec",
    "Example",
    "Feature",
    "FeatureList",
    "FeatureLists",
    "Features",
    "FloatList",
    "Int64List",
    "JobDef",
    "SequenceExample",
    "ServerDef",
    "get_checkpoint_state",
    "latest_checkpoint",
    "list_variables",
    "load_checkpoint",
    "load_variable",
]
