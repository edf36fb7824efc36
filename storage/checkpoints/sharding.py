"""Policies that say how a checkpoint's values are divided among its data files."""

from __future__ import annotations

from typing import Any

from ...graph.errors import UnimplementedError


class ShardByTaskPolicy:
    """The default: one data file, since the client writes the values of every task."""

    description = "All values are in one file."


class MaxShardSizePolicy:
    """Data files of at most so many bytes.

    TensorFlow reads no slices of float16, strings or wide unsigned integers, so those stay whole.
    """

    description = "Values are sliced to keep each file within a size."

    def __init__(self, max_shard_size: int) -> None:
        if not max_shard_size >= 1:
            raise ValueError(f"max_shard_size must be at least 1 byte, not {max_shard_size}.")
        self.max_shard_size = int(max_shard_size)


def shard_limit(policy: Any) -> int | None:
    """The most bytes in a data file, if the policy sets that."""
    if type(policy) is MaxShardSizePolicy:
        return policy.max_shard_size
    if policy is None or type(policy) is ShardByTaskPolicy:
        return None
    raise UnimplementedError(
        "experimental_sharding_callback must be a MaxShardSizePolicy or a ShardByTaskPolicy, "
        f"not {policy!r}."
    )
