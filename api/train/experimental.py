"""Python state in checkpoints, and their division into files."""

from funcgraph.storage.checkpoints.python_state import PythonState
from funcgraph.storage.checkpoints.sharding import MaxShardSizePolicy, ShardByTaskPolicy

__all__ = ["MaxShardSizePolicy", "PythonState", "ShardByTaskPolicy"]


def __getattr__(name: str) -> object:
    if name in ("ShardableTensor", "ShardingCallback"):
        raise AttributeError(f"{name} is not supported. Use MaxShardSizePolicy.")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
