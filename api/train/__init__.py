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

__all__ = [
    "Checkpoint",
    "CheckpointManager",
    "CheckpointOptions",
    "ClusterDef",
    "ClusterSpec",
    "JobDef",
    "ServerDef",
    "get_checkpoint_state",
    "latest_checkpoint",
    "list_variables",
    "load_checkpoint",
    "load_variable",
]
