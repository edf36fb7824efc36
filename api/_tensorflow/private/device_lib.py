"""The older way to list devices."""

from typing import NamedTuple

import funcgraph as fg


class DeviceAttributes(NamedTuple):
    name: str
    device_type: str


def list_local_devices() -> list[DeviceAttributes]:
    devices = fg.config.list_logical_devices()
    return [DeviceAttributes(x.name, x.device_type) for x in devices if "/job:" not in x.name]
