"""Finds devices by name, decides which one runs an op, and brings the inputs there."""

from __future__ import annotations

import functools
import logging
from collections.abc import Iterable, Iterator, Sequence

from ...graph import dtypes
from ...graph.device_names import ANYWHERE, DeviceName
from ...graph.errors import InvalidArgumentError
from ...graph.op import Op
from ..core.device import Device
from ..core.tensor import EagerTensor
from .packed_handle import PackedHandle

# What becomes of an input that is on another device than its op.
COPY_POLICIES = ("silent", "warn", "silent_for_int32", "explicit")
_GPU_TYPES = ("GPU", "XLA_GPU")

logger = logging.getLogger("funcgraph")

# Whether the name of a GPU stands for its task's first CPU. Read it as `placement.is_soft`.
is_soft = True


class DeviceSet:
    """A context's devices. It never changes; the context swaps in a new one. The first is local."""

    def __init__(self, devices: Iterable[Device], custom: Iterable[Device] = ()) -> None:
        self._by_name = {device.name: device for device in devices}
        self.custom = {device.name: device for device in custom}
        self._resolved = self._by_name | self.custom
        self.default = next(iter(self))

    def with_physical(self, devices: Iterable[Device]) -> DeviceSet:
        return DeviceSet(devices, self.custom.values())

    def __iter__(self) -> Iterator[Device]:
        return iter(self._by_name.values())

    def __contains__(self, name: DeviceName) -> bool:
        return name in self._by_name or name in self.custom

    def resolve(self, name: DeviceName) -> Device:
        """The first device that a name matches, so a local one if there is any."""
        device = self._resolved.get(name)
        if device is None:
            if (cpu := self.softened(name)) is not name:
                return self.resolve(cpu)  # Not remembered, since soft placement can be turned off.
            candidates = [*self, *(self.custom.values() if name.device_type else ())]
            device = next((device for device in candidates if name.matches(device.name)), None)
            if device is None:
                raise InvalidArgumentError(
                    f"No device matches {name}. There are: {', '.join(map(str, self._by_name))}."
                )
            self._resolved[name] = device
        return device

    def softened(self, name: DeviceName) -> DeviceName:
        """The CPU's name in place of a GPU's, under soft placement. Any other name as it is."""
        is_gpu = (name.device_type or "").upper() in _GPU_TYPES
        if not (is_gpu and is_soft) or any(map(name.matches, self.custom)):
            return name
        _warn_of_soft_placement()
        return name._replace(device_type="CPU", device_index=0)

    def owner(self, tensor: EagerTensor) -> Device | None:
        """The device that a handle is tied to. None for a packed one, and for other tensors."""
        if tensor.dtype is not dtypes.resource or isinstance(tensor, PackedHandle):
            return None
        device = self._by_name.get(tensor.runtime_device.name)
        if device is None:
            raise InvalidArgumentError(
                f"The variable was on {tensor.device}, which is not a device of this context. It "
                "was made in another context, or was lost when the cluster changed."
            )
        return device

    def place(self, op: Op, inputs: Sequence[EagerTensor], requested: DeviceName) -> Device:
        """An op goes to its variable, whatever was asked for, since variables cannot move.

        A function that says nothing of devices follows its variables if one worker has them all.
        """
        device = self.resolve(requested)
        owners = self._owners(op, inputs)
        if op.client_only:
            return device if device.name.task_name == self.default.name.task_name else self.default
        if not op.functions:
            return owners[0] if owners else device
        tasks = {owner.name.task_name for owner in owners}
        is_elsewhere = len(tasks) == 1 and device.name.task_name not in tasks
        is_free = requested == ANYWHERE and not op.requested_devices
        return owners[0] if is_elsewhere and is_free else device

    def is_spread(self, op: Op, inputs: Sequence[EagerTensor], home: Device) -> bool:
        """Whether an op that runs functions needs more than the device it was placed on."""
        task = home.name.task_name
        if op.needs_client and task != self.default.name.task_name:
            return True
        return bool(op.requested_devices) or any(
            owner.name.task_name != task for owner in self._owners(op, inputs)
        )

    def _owners(self, op: Op, inputs: Sequence[EagerTensor]) -> list[Device]:
        owners = [self.owner(inputs[position]) for position in op.handle_positions]
        return [owner for owner in owners if owner is not None]


@functools.cache
def _warn_of_soft_placement() -> None:
    logger.warning(
        "funcgraph has no GPUs, so what is placed on one runs on the CPU. "
        "fg.config.set_soft_device_placement(False) makes this an error."
    )


def brought_to(device: Device, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
    """The inputs as that device can take them. Handles stay where they are."""
    return [
        tensor.component_for(device.name)
        if isinstance(tensor, PackedHandle)
        else tensor
        if tensor.runtime_device is device or tensor.dtype is dtypes.resource
        else device.receive(tensor)
        for tensor in inputs
    ]


def check_copies(policy: str, op: Op, inputs: Sequence[EagerTensor], device: Device) -> None:
    """Refuse, or warn of, the inputs that would have to be copied to the device."""
    exempt = (dtypes.resource, dtypes.int32) if policy == "silent_for_int32" else (dtypes.resource,)
    for position, tensor in enumerate(inputs):
        if tensor.dtype in exempt or tensor.runtime_device.name == device.name:
            continue
        fact = f"{op.name} runs on {device.name}, but input {position} is on {tensor.device}."
        if policy != "warn":
            raise InvalidArgumentError(
                f"{fact} This context places explicitly, so move it with copy_to_device."
            )
        logger.warning("%s It is copied.", fact)
