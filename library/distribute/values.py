"""The values that strategies hand to replicas, and how those of replicas are combined."""

from __future__ import annotations

import dataclasses
import enum
from typing import Any


class ReduceOp(enum.Enum):
    """How the replicas' values become one."""

    SUM = "SUM"
    MEAN = "MEAN"


def as_reduce_op(reduce_op: Any) -> ReduceOp:
    """A ReduceOp, for one or for its name in any case."""
    return ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op)


class DistributedValues:
    """The base class of values that have one part for each replica."""


class DistributedDataset:
    """The base class of datasets whose elements have one part for each replica."""


class DistributedIterator:
    """The base class of the iterators over a DistributedDataset."""


@dataclasses.dataclass(frozen=True)
class InputContext:
    """Tells a function that makes a dataset which of the input pipelines it is making."""

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        """Each replica's share of a batch."""
        share, rest = divmod(global_batch_size, self.num_replicas_in_sync)
        if rest:
            raise ValueError(
                f"A batch of {global_batch_size} cannot be shared evenly by "
                f"{self.num_replicas_in_sync} replicas."
            )
        return share


@dataclasses.dataclass(frozen=True)
class ValueContext:
    """Tells a function that makes a value which replica it is for."""

    replica_id_in_sync_group: int = 0
    num_replicas_in_sync: int = 1
