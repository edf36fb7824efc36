"""The part of an eager context that gains and loses devices: its own, and a cluster's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...graph.device_names import DeviceName, parse_device_name
from ...graph.errors import AlreadyExistsError, FailedPreconditionError, InvalidArgumentError
from ...graph.util.forking import new_lock
from ..core.device import Device
from ..core.resources import ResourceManager
from ..core.variable_storage import RandomStreams
from ..devices.custom import CustomDevice, RegisteredDevice
from ..devices.local import LocalDevice
from ..devices.placement import DeviceSet
from ..remote.transport.credentials import Credentials

if TYPE_CHECKING:
    from ..remote.client.cluster import Cluster
    from ..remote.multi_client import Peer

LOCALHOST = DeviceName("localhost", 0, 0)
# How long queued ops may go on using a cluster that is being left.
_SECONDS_TO_FINISH = 2.0


class DeviceManager:
    """Each change swaps in a new DeviceSet, so that running an op needs no lock."""

    def __init__(self, num_cpus: int) -> None:
        self.resources = ResourceManager()
        self.random = RandomStreams()
        self.cluster: Cluster | None = None
        self.peer: Peer | None = None
        self._lock = new_lock()
        self._is_closed = False
        # Set by the first tensor or op. From then on `configure_cpus` is refused.
        self.is_in_use = False
        self.devices = DeviceSet(self._new_cpus(LOCALHOST, range(_checked_count(num_cpus))))

    def _drain(self, timeout: float | None = None) -> None:
        """Let ops that are still queued finish with the devices that they were given."""
        raise NotImplementedError

    def _choose_planning_device(self) -> None:
        """Follow the default device, which may be another now."""
        raise NotImplementedError

    def _check_open(self) -> None:
        if self._is_closed:
            raise FailedPreconditionError("This context is closed.")

    def list_devices(self) -> list[str]:
        """The full name of each device, local ones first."""
        return [str(device.name) for device in self.devices]

    def add_cpu_devices(self, count: int, prefix: str = "") -> None:
        """Make sure that CPU:0 to CPU:`count - 1` exist, in this task or under `prefix`.

        The context's first CPU may be among them. Any other that exists already is an error.
        """
        with self._lock:
            first = self.devices.default.name
            task = first.task_name.overridden_by(parse_device_name(prefix))
            if task != task.task_name:
                raise InvalidArgumentError(f"The prefix {prefix!r} must not name a device.")
            cpus = self._new_cpus(task, range(_checked_count(count)))
            added = [cpu for cpu in cpus if cpu.name != first]
            taken = [cpu.name for cpu in added if cpu.name in self.devices] if added else [first]
            if taken:
                raise InvalidArgumentError(f"The device {taken[0]} already exists.")
            self.devices = self.devices.with_physical([*self.devices, *added])

    def _new_cpus(self, task: DeviceName, indices: Sequence[int]) -> list[Device]:
        names = [task._replace(device_type="CPU", device_index=index) for index in indices]
        return [LocalDevice(name, self.resources, self.random) for name in names]

    def register_custom_device(self, name: str, device: CustomDevice) -> None:
        """Put a CustomDevice under a full name, such as `/job:…/task:0/device:CUSTOM:0`."""
        parsed = parse_device_name(name)
        if not parsed.is_full:
            raise InvalidArgumentError(f"A custom device needs a full name, not {name!r}.")
        with self._lock:
            if parsed in self.devices:
                raise AlreadyExistsError(f"There is already a device named {parsed}.")
            custom = [*self.devices.custom.values(), RegisteredDevice(parsed, device, self)]
            self.devices = DeviceSet(self.devices, custom)

    def set_server_def(
        self,
        server_def: Any,
        keep_alive_secs: float = 600,
        *,
        timeout: float = 30,
        failure_timeout: float = 10,
        credentials: Credentials | None = None,
    ) -> None:
        """Become the task that the ServerDef names, and connect to all the others afresh.

        This process listens on no port. If connecting fails, nothing has changed.

        Args:
            server_def: a ServerDef, its bytes or its text.
            keep_alive_secs: a worker frees this client's state after so much silence; 0 is never.
            timeout: seconds to wait for workers that are still starting.
            failure_timeout: a worker that answers no ping for so many seconds is unavailable.
            credentials: by default, those in the environment.
        """
        self._change_cluster(
            server_def,
            credentials or Credentials(),
            keep_alive_secs,
            failure_timeout,
            timeout,
            None,
        )

    def update_server_def(
        self,
        server_def: Any,
        keep_alive_secs: float | None = None,
        *,
        timeout: float = 30,
        failure_timeout: float | None = None,
        credentials: Credentials | None = None,
    ) -> None:
        """Add, drop or replace workers. The others keep their state, and settings stay as set."""
        with self._lock:
            if self.cluster is None:
                raise FailedPreconditionError("There is no cluster to update; set one first.")
            settings = self.cluster.settings
            self._change_cluster(
                server_def,
                credentials or settings.credentials,
                settings.keep_alive_secs if keep_alive_secs is None else keep_alive_secs,
                settings.failure_timeout if failure_timeout is None else failure_timeout,
                timeout,
                self.cluster,
            )

    def _change_cluster(
        self,
        server_def: Any,
        credentials: Credentials,
        keep_alive_secs: float,
        failure_timeout: float,
        timeout: float,
        kept: Cluster | None,
    ) -> None:
        from ..remote.client.cluster import Cluster  # gRPC is slow to import.

        with self._lock:
            self._check_open()
            self._drain()
            new = Cluster(server_def, credentials, keep_alive_secs, failure_timeout, timeout, kept)
            for connection in set(new.connections) - set(kept.connections if kept else ()):
                connection.set_seed(self.random.seed)
            old, self.cluster = self.cluster, new
            self.devices = self.devices.with_physical(
                [*self._local_devices(new.own_task), *new.devices]
            )
            self._choose_planning_device()
        if old is not None:
            old.hand_over(new)

    def _local_devices(self, task: DeviceName) -> list[Device]:
        """This process's devices, renamed if it has become another task."""
        local: list[Device] = [d for d in self.devices if isinstance(d, LocalDevice)]
        before = self.devices.default.name.task_name
        count = sum(device.name.task_name == before for device in local)
        return local if task == before else self._new_cpus(task, range(count))

    def disconnect(self) -> None:
        """Leave the cluster, and free all that this context holds on its workers."""
        with self._lock:
            cluster, self.cluster = self.cluster, None
            peer, self.peer = self.peer, None
            if cluster is not None:
                self._drain(_SECONDS_TO_FINISH)
                self.devices = self.devices.with_physical(self._local_devices(cluster.own_task))
                cluster.close()
            if peer is not None:
                peer.close()

    def check_alive(self, task: str) -> bool:
        """Whether a process answers at this task's address, even one that has restarted."""
        name = self.devices.resolve(parse_device_name(task)).name.task_name
        cluster = self.cluster
        return cluster is None or cluster.is_alive(name)


def configure_cpus(manager: DeviceManager, count: int) -> None:
    """Give a context that is not in use yet just so many CPUs."""
    with manager._lock:
        if manager.is_in_use or manager.cluster is not None:
            raise RuntimeError(
                "Logical devices cannot be configured once the runtime is in use. Do it before "
                "the first tensor is made, or use fg.EagerContext(num_cpus=...)."
            )
        first = manager.devices.default
        others = manager._new_cpus(first.name.task_name, range(1, _checked_count(count)))
        manager.devices = manager.devices.with_physical([first, *others])


def _checked_count(count: int) -> int:
    if not isinstance(count, int) or count < 1:
        raise InvalidArgumentError(f"The number of CPUs must be at least 1, not {count!r}.")
    return count
