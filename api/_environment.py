"""The top-level names for devices, logging and the making of variables."""

from funcgraph.executor.eager.variable_creation import VariableAggregation, VariableSynchronization
from funcgraph.graph.device_specs import DeviceSpec
from funcgraph.library.environment.extension_points import (
    register_tensor_conversion_function,
    variable_creator_scope,
)
from funcgraph.library.environment.logs import get_logger

__all__ = [
    "DeviceSpec",
    "VariableAggregation",
    "VariableSynchronization",
    "get_logger",
    "register_tensor_conversion_function",
    "variable_creator_scope",
]
