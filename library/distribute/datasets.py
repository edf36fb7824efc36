"""Distributed datasets: each element holds a batch for each replica in this process."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.composite.type_spec import TypeSpec
from ...executor.core.composite import Composite
from ...executor.core.tensor import Tensor
from ...executor.eager.context import current_context
from ...tracing.core.context import executing_eagerly
from ..data.base import require_dataset
from ..data.dataset import Dataset
from ..data.elements import Layout, batched_spec, flat_specs_of, leaves, map_leaves, unbatched_spec
from ..data.iterator import Iterator, IteratorSpec
from ..data.options import AutoShardPolicy
from ..data.stages.base import INFINITE, Stage
from . import peer_input, sharding
from .values import PerReplicaSpec


class Replicas(NamedTuple):
    """How many there are, how many of them in this process, and the rank of the first of those."""

    total: int
    local: int
    first: int
    before_epoch: Callable[[], None]


class DistributedIterator(Iterator):
    """A position in a DistributedDataset."""

    @property
    def _type_spec(self) -> IteratorSpec:
        return DistributedIteratorSpec(self.element_spec)


class DistributedIteratorSpec(IteratorSpec):
    @property
    def value_type(self) -> type:
        return DistributedIterator

    def _from_components(self, components: list[Tensor]) -> Iterator:
        iterator = super()._from_components(components)
        iterator.__class__ = DistributedIterator
        return iterator


class DistributedDataset(Composite):
    """A sequence of steps' inputs, which `strategy.run` hands out to the replicas."""

    _is_stream = True

    def __init__(self, steps: Dataset, before_epoch: Callable[[], None] = lambda: None) -> None:
        self._steps = steps
        self._before_epoch = before_epoch

    @property
    def element_spec(self) -> Any:
        """The structure of specs that each element has."""
        return self._steps.element_spec

    @property
    def cardinality(self) -> Tensor:
        """The number of steps, or INFINITE_CARDINALITY or UNKNOWN_CARDINALITY."""
        return self._steps.cardinality()

    def __iter__(self) -> Iterator:
        self._before_epoch()
        return DistributedIteratorSpec(self.element_spec)._from_components(
            [iter(self._steps)._handle]
        )

    def reduce(self, initial_state: Any, reduce_func: Any) -> Any:
        """The state after `state = reduce_func(state, element)` for every element."""
        return self._steps.reduce(initial_state, reduce_func)

    @property
    def _type_spec(self) -> DistributedDatasetSpec:
        return DistributedDatasetSpec(self._steps._type_spec)


class DistributedDatasetSpec(TypeSpec):
    def __init__(self, steps: TypeSpec) -> None:
        self._steps = steps

    @property
    def value_type(self) -> type:
        return DistributedDataset

    def _serialize(self) -> tuple[Any, ...]:
        return (self._steps,)

    @property
    def _component_specs(self) -> list[TypeSpec]:
        return [self._steps]

    def _to_components(self, value: DistributedDataset) -> list[Dataset]:
        return [value._steps]

    def _from_components(self, components: Sequence[Dataset]) -> DistributedDataset:
        return DistributedDataset(components[0])


def split_batches(dataset: Dataset, replicas: Replicas) -> DistributedDataset:
    """Cut each global batch into one for each replica."""
    specs = leaves(require_dataset(dataset).element_spec)
    if replicas.total == 1:
        return DistributedDataset(dataset)
    if any(isinstance(spec, TensorSpec) and spec.shape.rank == 0 for spec in specs):
        raise ValueError(
            f"Only batches can be shared among replicas, but the elements are "
            f"{dataset.element_spec}. Batch the dataset first."
        )
    policy = dataset.options().experimental_distribute.auto_shard_policy
    if policy is AutoShardPolicy.HINT:
        raise NotImplementedError("The policy HINT is not supported. Use FILE, DATA or AUTO.")
    rows = {spec.shape[0] if isinstance(spec, TensorSpec) else None for spec in specs}
    size = rows.pop() if len(rows) == 1 else None
    is_even = replicas.local > 1 and size and size % replicas.total == 0
    piece = batched_spec(
        unbatched_spec(dataset.element_spec), (size or 0) // replicas.total if is_even else None
    )
    deal = _dealer(piece, replicas)
    total, rank, has_peers = replicas.total, replicas.first, replicas.local < replicas.total
    seed, context = sharding.shared_seed() if has_peers else 0, current_context()
    check = functools.partial(peer_input.require_same_files, context)

    def add(stage: Stage) -> Stage:
        if has_peers:
            if (own := sharding.own_input(stage, policy, total, rank, check)) is not None:
                return deal(sharding.in_pieces(own, total, size, rank), 1, 0)
            stage = sharding.seeded(stage, itertools.count(seed))
            stage = peer_input.SameOnAllPeers(stage, context)
        return deal(sharding.in_pieces(stage, total, size, 0), total, rank)

    return DistributedDataset(
        dataset._as_rows(_step_spec(piece, replicas), add), replicas.before_epoch
    )


def deal_batches(dataset: Dataset, replicas: Replicas) -> DistributedDataset:
    """Give each replica in this process the next batch of a pipeline that is the process's own."""
    spec = require_dataset(dataset).element_spec
    if replicas.total == 1:
        return DistributedDataset(dataset)
    if not executing_eagerly() or dataset.cardinality() != INFINITE:
        spec = map_leaves(_may_be_empty, spec)
    deal = _dealer(spec, replicas)
    steps = dataset._as_rows(_step_spec(spec, replicas), deal, replicas.local, 0)
    return DistributedDataset(steps, replicas.before_epoch)


def _may_be_empty(spec: Any) -> Any:
    is_batch = not isinstance(spec, TensorSpec) or spec.shape.rank
    return batched_spec(unbatched_spec(spec), None) if is_batch else spec


def _step_spec(spec: Any, replicas: Replicas) -> Any:
    if replicas.local == 1:
        return spec
    return map_leaves(lambda x: PerReplicaSpec(*[x] * replicas.local), spec)


def _dealer(spec: Any, replicas: Replicas) -> Callable[[Stage, int, int], Stage]:
    """What makes the stage that takes `stride` batches for a step, and keeps this process's."""
    widths = [len(flat_specs_of(leaf)) for leaf in leaves(spec)]
    empty, context = list(map(sharding.empty_batch, Layout(spec).flat_specs)), current_context()

    def deal(stage: Stage, stride: int, first: int) -> Stage:
        steps = sharding.Deal(stage, stride, first, replicas.local, widths, empty)
        # Peers that have inputs of their own may run out at different steps.
        return peer_input.UntilAllEnd(steps, empty, context) if stride < replicas.total else steps

    return deal
