"""TensorFlow's ways to connect to a cluster, on `connect_to_cluster` and its defaults."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...executor.core.thread_state import thread
from ...executor.remote.connect import connect_to_cluster
from ...executor.remote.transport.addresses import Address
from ...executor.remote.transport.cluster_spec import ClusterSpec
from ...graph.device_names import ANYWHERE, DeviceName
from ...graph.errors import UnimplementedError
from ...tracing.core.context import executing_eagerly


def experimental_connect_to_host(
    remote_host: str | Sequence[str] | None = None, job_name: str = "worker"
) -> None:
    """Connect to the worker at each "host:port", as the tasks of one job."""
    if not remote_host:
        raise ValueError('remote_host must be a "host:port", or a list of them.')
    hosts = [remote_host] if isinstance(remote_host, str) else list(remote_host)
    experimental_connect_to_cluster(ClusterSpec({job_name: hosts}))


def experimental_connect_to_cluster(
    cluster_spec_or_resolver: Any,
    job_name: str = "localhost",
    task_index: int = 0,
    protocol: str | None = None,
    make_master_device_default: bool = True,
    cluster_device_filters: None = None,
) -> None:
    """Give the current context the devices of a ClusterSpec, or of a resolver's cluster.

    A resolver whose master is "" or "local" connects to nothing. Any other master becomes this
    thread's device scope, unless `make_master_device_default` is False.
    """
    if cluster_device_filters is not None:
        raise UnimplementedError("cluster_device_filters is not supported; leave it out.")
    if not executing_eagerly():
        raise ValueError("Connect to a cluster outside any traced function.")
    source, master = cluster_spec_or_resolver, None
    if hasattr(source, "cluster_spec"):
        master = source.master()
        if master in ("", "local"):
            return
        source = source.cluster_spec()
    try:
        cluster = ClusterSpec(source)
    except TypeError:
        raise ValueError(f"Expected a ClusterSpec or a resolver, but got {source!r}.") from None
    scope = _scope_of(master, cluster) if master and make_master_device_default else None
    connect_to_cluster(cluster, job_name, task_index, protocol)
    if scope is not None:
        thread.device = scope


def _scope_of(master: str, cluster: ClusterSpec) -> DeviceName:
    address = Address.parse(master, "The resolver's master")
    tasks = [
        DeviceName(job, 0, index)
        for job, addresses in cluster.tasks.items()
        for index, text in addresses.items()
        if Address.parse(text) == address
    ]
    if not tasks:
        raise ValueError(f"The resolver's master, {master}, is no task of {cluster}.")
    if thread.device not in (ANYWHERE, tasks[0]):
        raise ValueError(
            f"The master cannot become the default device inside a scope for {thread.device}. "
            "Connect outside it, or pass make_master_device_default=False."
        )
    return tasks[0]
