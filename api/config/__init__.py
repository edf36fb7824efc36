"""Devices, and settings for the whole process."""

from funcgraph.config import experimental, optimizer, threading
from funcgraph.graph.device_specs import LogicalDevice
from funcgraph.library.environment.clusters import (
    experimental_connect_to_cluster,
    experimental_connect_to_host,
)
from funcgraph.library.environment.devices import (
    LogicalDeviceConfiguration,
    PhysicalDevice,
    get_logical_device_configuration,
    get_soft_device_placement,
    get_visible_devices,
    list_logical_devices,
    list_physical_devices,
    set_logical_device_configuration,
    set_soft_device_placement,
    set_visible_devices,
)
from funcgraph.tracing.function.decorator import functions_run_eagerly, run_functions_eagerly
from funcgraph.tracing.function.decorator import (
    functions_run_eagerly as experimental_functions_run_eagerly,
)
from funcgraph.tracing.function.decorator import (
    run_functions_eagerly as experimental_run_functions_eagerly,
)

__all__ = [
    "LogicalDevice",
    "LogicalDeviceConfiguration",
    "PhysicalDevice",
    "experimental",
    "experimental_connect_to_cluster",
    "experimental_connect_to_host",
    "experimental_functions_run_eagerly",
    "experimental_run_functions_eagerly",
    "functions_run_eagerly",
    "get_logical_device_configuration",
    "get_soft_device_placement",
    "get_visible_devices",
    "list_logical_devices",
    "list_physical_devices",
    "optimizer",
    "run_functions_eagerly",
    "set_logical_device_configuration",
    "set_soft_device_placement",
    "set_visible_devices",
    "threading",
]
