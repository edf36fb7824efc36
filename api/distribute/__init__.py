"""Distribution strategies."""

from funcgraph.distribute import cluster_resolver, experimental
from funcgraph.library.distribute import out_of_scope as _out_of_scope
from funcgraph.library.distribute.datasets import DistributedDataset, DistributedIterator
from funcgraph.library.distribute.mirrored import MirroredStrategy, OneDeviceStrategy
from funcgraph.library.distribute.multi_worker import MultiWorkerMirroredStrategy
from funcgraph.library.distribute.options import (
    CrossDeviceOps,
    HierarchicalCopyAllReduce,
    InputOptions,
    InputReplicationMode,
    NcclAllReduce,
    ReductionToOneDevice,
    RunOptions,
)
from funcgraph.library.distribute.out_of_scope import ParameterServerStrategy, TPUStrategy
from funcgraph.library.distribute.strategy import (
    ReplicaContext,
    Strategy,
    StrategyExtended,
    experimental_set_strategy,
    get_replica_context,
    get_strategy,
    has_strategy,
    in_cross_replica_context,
)
from funcgraph.library.distribute.values import DistributedValues, InputContext, ReduceOp

__all__ = [
    "CrossDeviceOps",
    "DistributedDataset",
    "DistributedIterator",
    "DistributedValues",
    "HierarchicalCopyAllReduce",
    "InputContext",
    "InputOptions",
    "InputReplicationMode",
    "MirroredStrategy",
    "MultiWorkerMirroredStrategy",
    "NcclAllReduce",
    "OneDeviceStrategy",
    "ParameterServerStrategy",
    "ReduceOp",
    "ReductionToOneDevice",
    "ReplicaContext",
    "RunOptions",
    "Strategy",
    "StrategyExtended",
    "TPUStrategy",
    "cluster_resolver",
    "experimental",
    "experimental_set_strategy",
    "get_replica_context",
    "get_strategy",
    "has_strategy",
    "in_cross_replica_context",
]


def __getattr__(name: str) -> object:
    _out_of_scope.refuse_name(__name__, name)
