"""The values that strategies hand to replicas, and how those of replicas are combined."""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any

from ...executor.composite.tensor_spec import type_spec_from_value
from ...executor.composite.type_spec import BatchableTypeSpec, TypeSpec
from ...executor.core.composite import Composite
from ...tracing.signature import nest
from ..data.elements import Layout


class ReduceOp(enum.Enum):
    """How the replicas' values become one."""

    SUM = "SUM"
    MEAN = "MEAN"


def as_reduce_op(reduce_op: Any) -> ReduceOp:
    """A ReduceOp, for one or for its name in any case."""
    return ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op)


class DistributedValues:
    """The base class of values that have one part for each replica."""

    _values: tuple[Any, ...]

    @property
    def values(self) -> tuple[Any, ...]:
        """The part for each replica in this process."""
        return self._values


class PerReplica(DistributedValues, Composite):
    """A value that differs from replica to replica."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = tuple(values)

    @property
    def _type_spec(self) -> PerReplicaSpec:
        return PerReplicaSpec(*map(type_spec_from_value, self._values))

    def __repr__(self) -> str:
        parts = ",\n".join(f"  {index}: {x!r}" for index, x in enumerate(self._values))
        return f"PerReplica:{{\n{parts}\n}}"


class PerReplicaSpec(BatchableTypeSpec):
    """Describes a PerReplica by the spec of each part. Datasets encode the parts in turn."""

    def __init__(self, *value_specs: TypeSpec) -> None:
        self._value_specs = value_specs

    @property
    def value_type(self) -> type:
        return PerReplica

    def _serialize(self) -> tuple[Any, ...]:
        return self._value_specs

    @property
    def _component_specs(self) -> tuple[TypeSpec, ...]:
        return self._value_specs

    def _to_components(self, value: PerReplica) -> tuple[Any, ...]:
        return value.values

    def _from_components(self, components: Sequence[Any]) -> PerReplica:
        return PerReplica(components)

    @functools.cached_property
    def _layout(self) -> Layout:
        return Layout(self._value_specs)

    @property
    def _flat_tensor_specs(self) -> list[Any]:
        return self._layout.flat_specs

    def _to_tensor_list(self, value: PerReplica) -> list[Any]:
        return self._layout.encode(value.values)

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Any]) -> PerReplica:
        return PerReplica(self._layout.decode(tensor_list))


def map_values(function: Callable[..., Any], *structures: Any) -> Any:
    """`map_structure`, to which a composite is a leaf."""
    return nest.map_structure(function, *structures, expand=False)


def is_distributed(structure: Any) -> bool:
    return any(isinstance(x, DistributedValues) for x in nest.flatten(structure, expand=False))


def select_replica(index: int, structure: Any, kind: type = PerReplica) -> Any:
    """The structure with one replica's parts. One that has no such values is not copied."""
    if isinstance(structure, kind):
        return structure.values[index]  # type: ignore[attr-defined]
    if not nest.is_nested(structure, expand=False):
        return structure
    entries = nest.items(structure)
    chosen = {key: select_replica(index, x, kind) for key, x in entries}
    is_same = all(chosen[key] is x for key, x in entries)
    return structure if is_same else nest.rebuild(structure, chosen)


def regroup(values: Sequence[Any]) -> Any:
    """One structure for those of all replicas, with a PerReplica wherever they differ."""
    first = values[0]
    if all(x is first for x in values):
        return first
    if nest.is_nested(first, expand=False):
        return map_values(lambda *leaves: regroup(leaves), *values)
    container = container_of(first)
    if container is not first and all(container_of(x) is container for x in values):
        return container
    return PerReplica(values)


def container_of(value: Any) -> Any:
    """The distributed variable that a copy belongs to, or else the value itself."""
    reference = getattr(value, "_distributed_container", None)
    return value if reference is None or reference() is None else reference()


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
