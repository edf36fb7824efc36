"""The objects that users may give in place of a device's name."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

from .device_names import DeviceName, parse_device_name
from .errors import InvalidArgumentError


class LogicalDevice(NamedTuple):
    """A device that ops can be placed on."""

    name: str
    device_type: str


class DeviceSpec:
    """The parts of a device's name. Any of them may be None, which matches every device."""

    __slots__ = ("_parts",)

    def __init__(
        self,
        job: str | None = None,
        replica: int | None = None,
        task: int | None = None,
        device_type: str | None = None,
        device_index: int | None = None,
    ) -> None:
        self._parts = DeviceName(
            None if job is None else str(job),
            None if replica is None else int(replica),
            None if task is None else int(task),
            device_type.upper() if device_type in ("cpu", "gpu") else device_type,
            None if device_index is None else int(device_index),
        )

    @property
    def job(self) -> str | None:
        return self._parts.job

    @property
    def replica(self) -> int | None:
        return self._parts.replica

    @property
    def task(self) -> int | None:
        return self._parts.task

    @property
    def device_type(self) -> str | None:
        return self._parts.device_type

    @property
    def device_index(self) -> int | None:
        return self._parts.device_index

    @classmethod
    def from_string(cls, spec: str | None) -> Self:
        """The spec for a name such as `/job:worker/task:1/device:CPU:0`."""
        try:
            return cls(*parse_device_name(spec or ""))
        except InvalidArgumentError as error:
            raise ValueError(error.message) from None

    def parse_from_string(self, spec: str | None) -> Self:
        """The same as `from_string`. This spec does not change."""
        return self.from_string(spec)

    def to_string(self) -> str:
        """The name. An index is left out unless it has a device type."""
        return str(self._parts if self.device_type else self._parts.task_name)

    def make_merged_spec(self, dev: DeviceSpec) -> Self:
        """A spec with the parts that `dev` gives, and this one's for the rest."""
        return type(self)(*self._parts.overridden_by(dev._parts))

    def replace(self, **kwargs: Any) -> Self:
        """A spec like this one, but for the parts that are named."""
        return type(self)(**(self._parts._asdict() | kwargs))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceSpec) and self.to_string() == other.to_string()

    def __hash__(self) -> int:
        return hash(self.to_string())

    def __repr__(self) -> str:
        parts = ", ".join(f"{label}={part}" for label, part in self._parts._asdict().items())
        return f"<DeviceSpec({parts})>"


def as_device_name(device: str | DeviceSpec | LogicalDevice) -> DeviceName:
    if isinstance(device, DeviceSpec):
        return parse_device_name(device.to_string())
    return parse_device_name(device.name if isinstance(device, LogicalDevice) else device)
