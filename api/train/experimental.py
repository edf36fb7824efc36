"""Python state in checkpoints."""

from funcgraph.storage.checkpoints.python_state import PythonState

__all__ = ["PythonState"]

_SHARDING = ("MaxShardSizePolicy", "ShardByTaskPolicy", "ShardableTensor", "ShardingCallback")


def __getattr__(name: str) -> object:
    if name in _SHARDING:
        raise AttributeError(f"{name} is not supported: a checkpoint is written as one shard.")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
