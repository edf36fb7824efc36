"""The strategy whose replicas are peers: processes that all run the program."""

from __future__ import annotations

import weakref
import zlib
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.eager.context import current_context
from ...executor.eager.variable import Variable
from ...executor.eager.variable_creation import Creator
from ...executor.remote.connect import join_cluster
from ...graph import dtypes
from ...graph.errors import FailedPreconditionError
from ...tracing.core.context import executing_eagerly, init_scope
from . import chief
from .cluster_resolvers import ClusterResolver, TFConfigClusterResolver
from .options import CommunicationImplementation
from .replicated import ReplicatedExtended
from .strategy import Strategy
from .values import ReduceOp


class MultiWorkerMirroredStrategy(Strategy):
    """A replica in the chief and in each worker. It joins their cluster, unless that is done.

    The cluster is by default the one in TF_CONFIG. Without one there is a single replica.
    `communication_options` is a hint, which changes nothing.
    """

    def __init__(
        self, cluster_resolver: ClusterResolver | None = None, communication_options: Any = None
    ) -> None:
        self.cluster_resolver = resolver = cluster_resolver or TFConfigClusterResolver()
        if current_context().peer is None and (cluster := resolver.cluster_spec().as_dict()):
            if resolver.task_type is None or resolver.task_id is None:
                raise ValueError(
                    "The cluster is given, but not which of its tasks this process is."
                )
            task = {"type": resolver.task_type, "index": resolver.task_id}
            join_cluster({"cluster": cluster, "task": task})
        super().__init__(PeerExtended(self))


class CollectiveAllReduceStrategy(MultiWorkerMirroredStrategy):
    """MultiWorkerMirroredStrategy, with the arguments that it first had."""

    def __init__(
        self,
        communication: CommunicationImplementation = CommunicationImplementation.AUTO,
        cluster_resolver: ClusterResolver | None = None,
    ) -> None:
        super().__init__(cluster_resolver)


class PeerExtended(ReplicatedExtended):
    """All the code of a peer runs as a member of the group, between the replicas too."""

    experimental_between_graph = True

    def __init__(self, container_strategy: Strategy) -> None:
        super().__init__(container_strategy)
        context = current_context()
        self._devices = (str(context.devices.default.name),)
        if context.peer is not None and context.cluster is not None:
            group = context.peer.process_group(context.cluster)
            self._first_rank, self._num_replicas_in_sync = group.rank, group.size
        self._has_peers = self._num_replicas_in_sync > 1
        self.should_checkpoint = self.should_save_summary = self._first_rank == 0
        self._trainable: list[weakref.ref[Variable]] = []
        if self._has_peers:
            chief.set_role(is_chief=self._first_rank == 0)

    def _in_multi_worker_mode(self) -> bool:
        return self._has_peers

    _is_member = _in_multi_worker_mode

    def _create_copies(self, next_creator: Creator, arguments: dict[str, Any]) -> list[Variable]:
        (copy,) = super()._create_copies(next_creator, arguments)
        if self._has_peers:
            chief.adapt_keras()
            if copy.dtype in dtypes.PLAIN and copy.shape.num_elements() != 0:
                self._trainable += [weakref.ref(copy)] if copy.trainable else []
                if arguments["initial_value"] is not None:  # Each peer fills one that is loaded.
                    with init_scope():
                        copy.assign(emit.Broadcast(copy))
        return [copy]

    def _before_epoch(self) -> None:
        """Peers that restored different checkpoints would train on, each with its own weights."""
        if not (self._trainable and executing_eagerly()):
            return
        variables = [reference() for reference in self._trainable]
        own = [-1 if x is None else zlib.crc32(x.view().tobytes()) for x in variables]
        checksums = emit.AllGather(np.array([own], np.int64)).numpy()
        for variable, column in zip(variables, checksums.T, strict=True):
            if variable is not None and len(set(column) - {-1}) > 1:
                raise FailedPreconditionError(
                    f"The peers have different values of {variable.name!r}. Only the chief writes "
                    "checkpoints, so all must restore them from a folder that they share."
                )

    def _reduce(self, reduce_op: ReduceOp, value: Any, axis: Any) -> Any:
        # Keras asks for the mean of its scalar metrics over their first axis.
        is_scalar = axis == 0 and convert_to_tensor(value).shape.rank == 0
        return super()._reduce(reduce_op, value, None if is_scalar else axis)
