"""Descriptions of a cluster: ServerDef, ClusterSpec and TF_CONFIG."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf import text_format, unknown_fields
from google.protobuf.message import Message

from funcgraph.executor.remote.addresses import Address
from funcgraph.graph.device_names import JOB_NAME, DeviceName
from funcgraph.graph.errors import InvalidArgumentError, NotFoundError, UnimplementedError
from funcgraph.graph.from_proto import parse
from funcgraph.graph.typed_text import decode, whole_number
from funcgraph.protos.cluster_pb2 import ClusterDef, ServerDef

MAX_CPUS = 1024
_SESSION_OPTIONS = ("device_count", "isolate_session_state")


def parse_server_def(text: str | bytes) -> ServerDef:
    """Read a ServerDef in protobuf's text format. No host is contacted."""
    text = decode(text, "ServerDef") if isinstance(text, bytes) else text.removeprefix("\ufeff")
    try:
        return text_format.Parse(text, ServerDef())
    except text_format.ParseError as error:
        lines = text.splitlines() or [""]
        line, column = error.GetLine() or len(lines), error.GetColumn() or len(lines[-1]) + 1
        detail = str(error).split(" : ", 1)[-1]
        raise InvalidArgumentError(
            f"Invalid text proto for ServerDef at line {line}, column {column}: {detail}"
        ) from None


def as_server_def(source: ServerDef | Message | bytes | str) -> ServerDef:
    """A checked copy of a ServerDef, ours or TensorFlow's, or of its bytes or its text."""
    proto = parse_server_def(source) if isinstance(source, str) else parse(ServerDef, source)
    if not JOB_NAME.fullmatch(proto.job_name) or min(proto.task_index, proto.replica) < 0:
        raise InvalidArgumentError(
            f"A ServerDef must name its own task, but has job_name {proto.job_name!r} "
            f"and task_index {proto.task_index}."
        )
    if proto.protocol not in ("", "grpc"):
        raise NotFoundError(f"There is no protocol named {proto.protocol!r}; use 'grpc'.")
    config = proto.default_session_config
    refused = [field.name for field, _ in config.ListFields() if field.name not in _SESSION_OPTIONS]
    unknown: Any = unknown_fields.UnknownFieldSet(config)
    refused += [f"session option number {field.field_number}" for field in unknown]
    refused += ["cluster_device_filters"] * bool(proto.cluster_device_filters.jobs)
    refused += [f"a {kind} count" for kind, n in config.device_count.items() if kind != "CPU" and n]
    if refused:
        raise UnimplementedError(f"This ServerDef sets {', '.join(refused)}, which is unsupported.")
    if not 1 <= num_cpus(proto) <= MAX_CPUS or not 0 <= proto.port <= 65535:
        raise InvalidArgumentError(f"A ServerDef needs 1 to {MAX_CPUS} CPUs and a valid port.")
    return proto


def num_cpus(server_def: ServerDef) -> int:
    return server_def.default_session_config.device_count.get("CPU", 1)


def own_task(server_def: ServerDef) -> DeviceName:
    return DeviceName(server_def.job_name, server_def.replica, server_def.task_index)


def task_addresses(server_def: ServerDef) -> dict[DeviceName, Address]:
    return {
        DeviceName(job, server_def.replica, index): Address.parse(
            address, f"The address of /job:{job}/task:{index}"
        )
        for job, tasks in ClusterSpec(server_def.cluster).tasks.items()
        for index, address in tasks.items()
    }


def not_in_cluster(server_def: ServerDef) -> InvalidArgumentError:
    jobs = ClusterSpec(server_def.cluster).tasks
    listing = "; ".join(f"job {job!r} has tasks {list(tasks)}" for job, tasks in jobs.items())
    return InvalidArgumentError(
        f"Task {server_def.task_index} of job {server_def.job_name!r} is not in the cluster: "
        f"{listing or 'it is empty'}."
    )


class ClusterSpec:
    """The address of each task of each job.

    Made from a ClusterDef, another ClusterSpec, or a dict from job name to a list of addresses
    or to a dict from task index to address.
    """

    def __init__(self, cluster: Mapping[str, Any] | Message | ClusterSpec) -> None:
        jobs: list[tuple[str, Any]]
        if isinstance(cluster, Message):
            jobs = [(job.name, dict(job.tasks)) for job in parse(ClusterDef, cluster).job]
        elif hasattr(cluster, "as_dict") or isinstance(cluster, Mapping):
            jobs = list((cluster if isinstance(cluster, Mapping) else cluster.as_dict()).items())
        else:
            raise TypeError(
                f"A cluster must be a dict, ClusterDef or ClusterSpec, not {cluster!r}."
            )
        self.tasks: dict[str, dict[int, str]] = {}
        for job, tasks in jobs:
            if not isinstance(job, str) or not JOB_NAME.fullmatch(job):
                raise InvalidArgumentError(f"{job!r} cannot name a job; use letters, digits and _.")
            if job in self.tasks:
                raise InvalidArgumentError(f"The cluster lists the job {job!r} twice.")
            self.tasks[job] = _numbered(job, tasks)

    @property
    def jobs(self) -> list[str]:
        return list(self.tasks)

    def task_indices(self, job_name: str) -> list[int]:
        """The indices of the job's tasks, in order."""
        if job_name not in self.tasks:
            raise ValueError(f"The cluster has no job {job_name!r}, only {self.jobs}.")
        return list(self.tasks[job_name])

    def num_tasks(self, job_name: str) -> int:
        """How many tasks the job has."""
        return len(self.task_indices(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        """The "host:port" of one task."""
        if task_index not in self.task_indices(job_name):
            raise ValueError(f"The job {job_name!r} has no task {task_index}.")
        return self.tasks[job_name][task_index]

    def job_tasks(self, job_name: str) -> list[str | None]:
        """The addresses by index, with None in any gaps."""
        count = max(self.task_indices(job_name), default=-1) + 1
        return [self.tasks[job_name].get(index) for index in range(count)]

    def as_dict(self) -> dict[str, Any]:
        """For each job a list of addresses, or a dict of them if its indices have gaps."""
        return {
            job: list(tasks.values()) if list(tasks) == list(range(len(tasks))) else dict(tasks)
            for job, tasks in self.tasks.items()
        }

    def as_cluster_def(self) -> ClusterDef:
        """The cluster as a ClusterDef proto."""
        return ClusterDef(job=[{"name": j, "tasks": t} for j, t in sorted(self.tasks.items())])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ClusterSpec) and self.tasks == other.tasks

    def __repr__(self) -> str:
        return f"ClusterSpec({self.as_dict()})"


def _numbered(job: str, tasks: Any) -> dict[int, str]:
    if isinstance(tasks, Sequence) and not isinstance(tasks, str):
        tasks = dict(enumerate(tasks))
    if not isinstance(tasks, Mapping) or not all(isinstance(x, str) for x in tasks.values()):
        raise InvalidArgumentError(f"The job {job!r} needs a list of addresses, not {tasks!r}.")
    numbered = {_task_index(index): _text(address) for index, address in tasks.items()}
    if len(numbered) < len(tasks):
        raise InvalidArgumentError(f"The job {job!r} lists a task twice, in {list(tasks)}.")
    return dict(sorted(numbered.items()))


def _text(value: Any) -> str:
    """JSON and the environment can both hold what is no Unicode, and a proto cannot."""
    try:
        return str(value).encode().decode()
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"{value!r}, in the cluster, is not valid text.") from None


def _task_index(value: Any) -> int:
    """JSON has only strings for keys, and some operators quote the index too."""
    if (index := whole_number(str(value).strip())) is None:
        raise InvalidArgumentError(f"A task index must be a whole number, not {value!r}.")
    return index


def make_server_def(cluster: Any, job_name: str, task_index: int) -> ServerDef:
    return ServerDef(
        cluster=ClusterSpec(cluster).as_cluster_def(),
        job_name=_text(job_name),
        task_index=task_index,
        protocol="grpc",
    )


def is_tf_config(source: Any) -> bool:
    """Whether this is TF_CONFIG's text or its parsed form, or None for the variable itself."""
    if not isinstance(source, Mapping):
        return source is None or isinstance(source, str)
    cluster = source.get("cluster")
    return isinstance(cluster, Mapping) and not all(isinstance(x, str) for x in cluster.values())


def from_tf_config(source: str | Mapping[str, Any] | None = None) -> ServerDef:
    """The cluster and task in TF_CONFIG. The job name is empty if it gives no task."""
    if source is None:
        source = os.environ.get("TF_CONFIG", "").strip()
        if not source:
            raise InvalidArgumentError("No cluster was given, and TF_CONFIG is not set.")
    try:
        config = json.loads(source.removeprefix("\ufeff")) if isinstance(source, str) else source
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"TF_CONFIG is not valid JSON: {error}.") from None
    task = (config.get("task") or {}) if isinstance(config, Mapping) else None
    if not isinstance(task, Mapping) or not isinstance(config.get("cluster"), Mapping):
        raise InvalidArgumentError(
            'TF_CONFIG must look like {"cluster": {"worker": ["host:2222"]}, '
            '"task": {"type": "worker", "index": 0}}.'
        )
    index = _task_index(task.get("index", 0))
    server_def = make_server_def(config["cluster"], str(task.get("type") or "").strip(), index)
    server_def.protocol = _text(config.get("rpc_layer") or "grpc")
    return server_def
