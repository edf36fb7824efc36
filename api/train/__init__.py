"""Checkpoints, examples, moving averages and cluster descriptions, under TensorFlow's names."""

from funcgraph.executor.remote.transport.cluster_spec import ClusterSpec
from funcgraph.library.train.coordinator import Coordinator
from funcgraph.library.train.moving_averages import ExponentialMovingAverage
from funcgraph.protos.cluster_pb2 import ClusterDef, JobDef, ServerDef
from funcgraph.storage.checkpoints.checkpoint import Checkpoint, CheckpointOptions
from funcgraph.storage.checkpoints.folders import (
    checkpoints_iterator,
    get_checkpoint_state,
    latest_checkpoint,
    list_variables,
    load_checkpoint,
    load_variable,
)
from funcgraph.storage.checkpoints.manager import CheckpointManager
from funcgraph.storage.checkpoints.views import CheckpointView, TrackableView
from funcgraph.train import experimental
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
    "CheckpointView",
    "ClusterDef",
    "ClusterSpec",
    "Coordinator",
    "Example",
    "ExponentialMovingAverage",
    "Feature",
    "FeatureList",
    "FeatureLists",
    "Features",
    "FloatList",
    "Int64List",
    "JobDef",
    "SequenceExample",
    "ServerDef",
    "TrackableView",
    "checkpoints_iterator",
    "experimental",
    "get_checkpoint_state",
    "latest_checkpoint",
    "list_variables",
    "load_checkpoint",
    "load_variable",
]
