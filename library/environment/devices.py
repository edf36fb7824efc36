"""Lists and configures devices. The one physical device is the CPU."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from ...executor.devices import placement
from ...executor.eager.context import EagerContext, current_context, set_async
from ...executor.eager.device_manager import LOCALHOST, configure_cpus
from ...graph.device_names import ANYWHERE, DeviceName
from ...graph.device_specs import DeviceSpec, LogicalDevice, as_device_name
from .settings import read_setting, write_setting


class PhysicalDevice(NamedTuple):
    """A piece of hardware, which holds one or more logical devices."""

    name: str
    device_type: str


class LogicalDeviceConfiguration(NamedTuple):
    """Asks for one logical device. The fields are for GPUs."""

    memory_limit: float | None = None
    experimental_priority: int | None = None
    experimental_device_ordinal: int | None = None


Listed = TypeVar("Listed", PhysicalDevice, LogicalDevice)

_CPU = PhysicalDevice("/physical_device:CPU:0", "CPU")
_configured_counts: weakref.WeakKeyDictionary[EagerContext, int] = weakref.WeakKeyDictionary()


def _of_type(devices: Iterable[Listed], device_type: str | None) -> list[Listed]:
    return [device for device in devices if device_type in (None, device.device_type)]


def _check_physical(device: PhysicalDevice) -> None:
    if not isinstance(device, PhysicalDevice) or device != _CPU:
        raise ValueError(f"{device!r} is not a physical device. The only one is {_CPU}.")


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The CPU, unless another type is asked for."""
    return _of_type([_CPU], device_type)


def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The physical devices that `set_visible_devices` has not hidden."""
    return _of_type([_CPU] if read_setting("cpu_is_visible", True) else [], device_type)


def set_visible_devices(
    devices: PhysicalDevice | Sequence[PhysicalDevice], device_type: str | None = None
) -> None:
    """Hide all other devices, or all others of one type. Ops run on the CPU even so."""
    visible = [devices] if isinstance(devices, PhysicalDevice | str) else list(devices)
    for device in visible:
        _check_physical(device)
    if _of_type(visible, device_type) != visible:
        raise ValueError(f"{_CPU} is not of the type {device_type!r}.")
    if device_type in (None, "CPU"):
        write_setting("cpu_is_visible", bool(visible))


def get_device_details(device: PhysicalDevice) -> dict[str, object]:
    """Nothing, for the CPU."""
    _check_physical(device)
    return {}


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """The current context's devices, local ones first. From here on they cannot be configured."""
    context = current_context()
    context.is_in_use = True
    return _of_type((_logical(device.name) for device in context.devices), device_type)


def _logical(name: DeviceName) -> LogicalDevice:
    if name.task_name == LOCALHOST:
        name = ANYWHERE._replace(device_type=name.device_type, device_index=name.device_index)
    return LogicalDevice(str(name), str(name.device_type))


def get_logical_device_configuration(
    device: PhysicalDevice,
) -> list[LogicalDeviceConfiguration] | None:
    """What was set for the current context, or None."""
    _check_physical(device)
    count = _configured_counts.get(current_context())
    return None if count is None else [LogicalDeviceConfiguration()] * count


def set_logical_device_configuration(
    device: PhysicalDevice, logical_devices: Sequence[LogicalDeviceConfiguration]
) -> None:
    """Give the current context one CPU for each configuration, before it is first used."""
    _check_physical(device)
    if not logical_devices or any(x != LogicalDeviceConfiguration() for x in logical_devices):
        raise ValueError(
            "The CPU needs one or more of LogicalDeviceConfiguration(), with no memory limit, "
            f"priority or ordinal, but got {logical_devices!r}."
        )
    context = current_context()
    if _configured_counts.get(context) != len(logical_devices):
        configure_cpus(context, len(logical_devices))
        _configured_counts[context] = len(logical_devices)


def get_soft_device_placement() -> bool:
    """Whether what is placed on a GPU runs on the CPU."""
    return placement.is_soft


def set_soft_device_placement(enabled: bool) -> None:
    """Let what is placed on a GPU run on the CPU, as by default, or make it an error."""
    placement.is_soft = bool(enabled)


def get_device_policy() -> str:
    """What the current context does with an input that is on another device than its op."""
    return current_context().copy_policy


def set_device_policy(device_policy: str | None) -> None:
    """Copy such inputs ("silent" or None), "warn" too, or refuse them ("explicit").

    "silent_for_int32" refuses all that are not int32.
    """
    if device_policy not in (None, *placement.COPY_POLICIES):
        raise ValueError(
            f"The device policy must be one of {placement.COPY_POLICIES}, not {device_policy!r}."
        )
    current_context().copy_policy = device_policy or "silent"


def get_synchronous_execution() -> bool:
    """Whether each op of the current context has run by the time that it returns."""
    return not current_context().is_async


def set_synchronous_execution(enable: bool | None) -> None:
    """With False, the current context runs its ops in order on another thread."""
    set_async(current_context(), enable is not None and not enable)


def get_memory_growth(device: PhysicalDevice) -> bool:
    """What was set, or False."""
    _check_physical(device)
    return bool(read_setting("memory_growth", False))


def set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    """Keep the choice. Memory is always taken as it is needed."""
    _check_physical(device)
    write_setting("memory_growth", bool(enable))


def _check_logical(device: str | DeviceSpec) -> None:
    spec = DeviceSpec.from_string(device) if isinstance(device, str) else device
    name, context = as_device_name(spec), current_context()
    if name.device_index is None or not any(name.matches(x.name) for x in context.devices):
        raise ValueError(f"{device!r} does not name one of {context.list_devices()}.")


def get_memory_info(device: str) -> dict[str, int]:
    """Zeros, as in TensorFlow, where the memory of a CPU is not counted either."""
    _check_logical(device)
    return {"current": 0, "peak": 0}


def get_memory_usage(device: str) -> int:
    """The "current" entry of `get_memory_info`."""
    return get_memory_info(device)["current"]


def reset_memory_stats(device: str) -> None:
    """Only checks the name, since the memory of a CPU is not counted."""
    _check_logical(device)
