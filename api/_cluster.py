"""The top-level names for devices and clusters."""

from funcgraph.executor.custom_devices import CustomDevice
from funcgraph.executor.parallel_device import ParallelDevice
from funcgraph.executor.remote.cluster_spec import ClusterSpec
from funcgraph.executor.remote.connecting import connect_to_cluster, join_cluster
from funcgraph.executor.remote.credentials import Credentials
from funcgraph.executor.remote.local_cluster import LocalCluster
from funcgraph.executor.remote.server_def import parse_server_def
from funcgraph.library.collectives import all_gather, all_reduce, broadcast

__all__ = [
    "ClusterSpec",
    "Credentials",
    "CustomDevice",
    "LocalCluster",
    "ParallelDevice",
    "all_gather",
    "all_reduce",
    "broadcast",
    "connect_to_cluster",
    "join_cluster",
    "parse_server_def",
]
