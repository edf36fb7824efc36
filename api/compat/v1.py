"""The few names of TensorFlow 1 that code for TensorFlow 2 still uses."""

from funcgraph.compat import _v1_gfile as gfile
from funcgraph.compat import _v1_io as io
from funcgraph.compat import _v1_logging as logging
from funcgraph.compat import _v1_python_io as python_io
from funcgraph.library.environment.compat import dimension_at_index, dimension_value
from funcgraph.library.environment.v1 import (
    assign,
    assign_add,
    assign_sub,
    control_flow_v2_enabled,
    enable_eager_execution,
    enable_v2_behavior,
    executing_eagerly_outside_functions,
    name_scope,
    resource_variables_enabled,
    where,
)
from funcgraph.library.environment.v1 import enable_v2_behavior as enable_control_flow_v2
from funcgraph.library.environment.v1 import enable_v2_behavior as enable_resource_variables
from funcgraph.library.environment.v1 import enable_v2_behavior as enable_tensor_equality
from funcgraph.library.environment.v1 import enable_v2_behavior as enable_v2_tensorshape
from funcgraph.library.random.basic import set_seed as set_random_seed
from funcgraph.protos.event_pb2 import Event, HistogramProto, Summary, SummaryMetadata
from funcgraph.tracing.core.context import executing_eagerly

__all__ = [
    "Event",
    "HistogramProto",
    "Summary",
    "SummaryMetadata",
    "assign",
    "assign_add",
    "assign_sub",
    "control_flow_v2_enabled",
    "dimension_at_index",
    "dimension_value",
    "enable_control_flow_v2",
    "enable_eager_execution",
    "enable_resource_variables",
    "enable_tensor_equality",
    "enable_v2_behavior",
    "enable_v2_tensorshape",
    "executing_eagerly",
    "executing_eagerly_outside_functions",
    "gfile",
    "io",
    "logging",
    "name_scope",
    "python_io",
    "resource_variables_enabled",
    "set_random_seed",
    "where",
]


def __getattr__(name: str) -> object:
    raise AttributeError(
        f"fg.compat.v1.{name}: The TensorFlow 1 API, with its sessions, placeholders, graphs and "
        "variable scopes, is out of funcgraph's scope."
    )
