"""Cluster resolvers: they tell a process what its cluster is, and which task it is."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Mapping
from typing import Any

from ...executor.remote.transport.cluster_spec import ClusterSpec, as_task_index


class ClusterResolver:
    """The base class. A subclass defines `cluster_spec`, and sets `task_type` and `task_id`."""

    task_type: str | None = None
    task_id: int | None = None
    rpc_layer: str | None = None
    environment: str | None = ""

    def cluster_spec(self) -> ClusterSpec:
        """The jobs, and the address of each task."""
        raise NotImplementedError(f"{type(self).__name__} must define cluster_spec.")

    def master(
        self, task_type: str | None = None, task_id: int | None = None, rpc_layer: str | None = None
    ) -> str:
        """The address of a task, by default this one."""
        job = self.task_type if task_type is None else task_type
        task = self.task_id if task_id is None else task_id
        if job is None or task is None or not (cluster := self.cluster_spec()).jobs:
            return ""
        return self._url(cluster.task_address(job, task), rpc_layer)

    def num_accelerators(
        self, task_type: str | None = None, task_id: int | None = None, config_proto: Any = None
    ) -> dict[str, int]:
        """How many accelerators of each type a task has. There are none."""
        return {}

    def _url(self, address: str, rpc_layer: str | None) -> str:
        protocol = rpc_layer or self.rpc_layer
        return f"{protocol}://{address}" if protocol else address


class SimpleClusterResolver(ClusterResolver):
    """Gives back what it is told."""

    def __init__(
        self,
        cluster_spec: ClusterSpec,
        master: str = "",
        task_type: str | None = None,
        task_id: int | None = None,
        environment: str = "",
        num_accelerators: Mapping[str, int] | None = None,
        rpc_layer: str | None = None,
    ) -> None:
        if not isinstance(cluster_spec, ClusterSpec):
            raise TypeError(f"cluster_spec must be a ClusterSpec, not {cluster_spec!r:.60}.")
        self._cluster_spec, self._master = cluster_spec, master
        self._accelerators = dict(num_accelerators or {})
        self.task_type, self.task_id = task_type, task_id
        self.environment, self.rpc_layer = environment, rpc_layer

    def cluster_spec(self) -> ClusterSpec:
        return self._cluster_spec

    def master(
        self, task_type: str | None = None, task_id: int | None = None, rpc_layer: str | None = None
    ) -> str:
        if task_type is None or task_id is None:
            return self._url(self._master, rpc_layer)
        return super().master(task_type, task_id, rpc_layer)

    def num_accelerators(
        self, task_type: str | None = None, task_id: int | None = None, config_proto: Any = None
    ) -> dict[str, int]:
        return self._accelerators


class TFConfigClusterResolver(ClusterResolver):
    """Reads the variable TF_CONFIG. The arguments override what it says."""

    def __init__(
        self,
        task_type: str | None = None,
        task_id: int | None = None,
        rpc_layer: str | None = None,
        environment: str | None = None,
    ) -> None:
        config = _tf_config()
        task = config.get("task") or {}
        index = task.get("index") if task_id is None else task_id
        self.task_type = task_type or task.get("type")
        self.task_id = None if index is None else as_task_index(index)
        self.rpc_layer, self.environment = rpc_layer or config.get("rpc_layer"), environment

    def cluster_spec(self) -> ClusterSpec:
        return ClusterSpec(_tf_config().get("cluster") or {})


def _tf_config() -> dict[str, Any]:
    try:
        config = json.loads(os.environ.get("TF_CONFIG", "").removeprefix("\ufeff").strip() or "{}")
    except ValueError as error:
        raise ValueError(f"TF_CONFIG is not valid JSON: {error}.") from None
    if not isinstance(config, dict) or not isinstance(config.get("task") or {}, dict):
        raise ValueError('TF_CONFIG must look like {"cluster": {...}, "task": {...}}.')
    return config


class SlurmClusterResolver(ClusterResolver):
    """The tasks of a Slurm job step. Those on one node listen on ports from `port_base` on.

    `jobs` gives each job's number of tasks, which go to them in the order of their names. By
    default all are workers. The arguments about GPUs change nothing.
    """

    def __init__(
        self,
        jobs: Mapping[str, int] | None = None,
        port_base: int = 8888,
        gpus_per_node: int | None = None,
        gpus_per_task: int | None = None,
        tasks_per_node: int | Mapping[str, int] | None = None,
        auto_set_gpu: bool = True,
        rpc_layer: str = "grpc",
    ) -> None:
        if not isinstance(tasks_per_node, Mapping):
            counts = itertools.repeat(int(tasks_per_node)) if tasks_per_node else _task_counts()
            tasks_per_node = dict(zip(_hosts(_slurm("STEP_NODELIST")), counts, strict=False))
        nodes = sorted(tasks_per_node.items())
        addresses = [f"{host}:{port_base + i}" for host, count in nodes for i in range(count)]
        jobs = jobs or {"worker": int(_slurm("STEP_NUM_TASKS"))}
        tasks = [(job, index) for job in sorted(jobs) for index in range(jobs[job])]
        if len(tasks) != len(addresses):
            raise RuntimeError(f"The jobs have {len(tasks)} tasks, but Slurm has {len(addresses)}.")
        rest = iter(addresses)
        self._cluster = {job: list(itertools.islice(rest, jobs[job])) for job in sorted(jobs)}
        self.task_type, self.task_id = tasks[int(_slurm("PROCID"))]
        self.rpc_layer = rpc_layer

    def cluster_spec(self) -> ClusterSpec:
        return ClusterSpec(self._cluster)

    def get_task_info(self) -> tuple[str | None, int | None]:
        """This process's job and task."""
        return self.task_type, self.task_id


def _slurm(name: str) -> str:
    if (value := os.environ.get(f"SLURM_{name}")) is None:
        raise RuntimeError(f"SLURM_{name} is not set. Start the program with srun.")
    return value


def _task_counts() -> list[int]:
    """`2(x3),1` means two tasks on each of three nodes, and one on the next."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", _slurm("STEP_TASKS_PER_NODE"))
    return [int(count) for count, nodes in runs for _ in range(int(nodes or 1))]


def _hosts(hostlist: str) -> list[str]:
    """`a[08-10,12],b` means a08, a09, a10, a12 and b."""
    hosts: list[str] = []
    for pattern in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", hostlist):
        parts = enumerate(re.split(r"[\[\]]", pattern))
        choices = [_numbers(part) if position % 2 else [part] for position, part in parts]
        hosts += map("".join, itertools.product(*choices))
    return hosts


def _numbers(ranges: str) -> list[str]:
    bounds = [part.split("-") for part in ranges.split(",")]
    return [str(n).zfill(len(x[0])) for x in bounds for n in range(int(x[0]), int(x[-1]) + 1)]
