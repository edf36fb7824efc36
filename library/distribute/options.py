"""Hints on how replicas communicate and get their input. None changes a result."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

from ...graph.errors import UnimplementedError


class CommunicationImplementation(enum.Enum):
    """The library that TensorFlow would use for collectives."""

    AUTO = "AUTO"
    RING = "RING"
    NCCL = "NCCL"


@dataclass
class CollectiveHints:
    """The former name of CommunicationOptions."""

    bytes_per_pack: int = 0
    timeout_seconds: float | None = None

    def __post_init__(self) -> None:
        if self.bytes_per_pack < 0:
            raise ValueError(f"bytes_per_pack must not be negative, but is {self.bytes_per_pack}.")


@dataclass
class CommunicationOptions(CollectiveHints):
    """Hints for collectives. A slow member is waited for, and a lost one needs no timeout."""

    implementation: CommunicationImplementation = CommunicationImplementation.AUTO


class CrossDeviceOps:
    """A hint on how to reduce. Replicas always use the same collectives."""

    def __init__(self) -> None:
        pass


@dataclass
class NcclAllReduce(CrossDeviceOps):
    """A hint to reduce with NCCL."""

    num_packs: int = 1


@dataclass
class HierarchicalCopyAllReduce(CrossDeviceOps):
    """A hint to reduce along a tree of devices."""

    num_packs: int = 1


@dataclass
class ReductionToOneDevice(CrossDeviceOps):
    """A hint to reduce on one device."""

    reduce_to_device: Any = None
    accumulation_fn: None = None

    def __post_init__(self) -> None:
        if self.accumulation_fn is not None:
            raise UnimplementedError(
                "An accumulation_fn is not supported: replicas' values are added."
            )


class InputReplicationMode(enum.Enum):
    """Whether a function makes a dataset for each process, or for each replica."""

    PER_WORKER = "PER_WORKER"
    PER_REPLICA = "PER_REPLICA"


@dataclass(frozen=True)
class InputOptions:
    """Hints for a distributed dataset."""

    experimental_fetch_to_device: bool | None = None
    experimental_replication_mode: InputReplicationMode = InputReplicationMode.PER_WORKER
    experimental_place_dataset_on_device: bool = False
    experimental_per_replica_buffer_size: int = 1

    def __post_init__(self) -> None:
        if self.experimental_replication_mode is not InputReplicationMode.PER_WORKER:
            raise UnimplementedError("Each process has one input pipeline. Use PER_WORKER.")


@dataclass(frozen=True)
class RunOptions:
    """Hints for `strategy.run`, which only TPUs heed."""

    experimental_enable_dynamic_batch_size: bool = True
    experimental_bucketizing_dynamic_shape: bool = False
    experimental_xla_options: Any = None
