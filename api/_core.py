"""The top-level names of the runtime and the tracer."""

from funcgraph.executor.composite.indexed_slices import IndexedSlices, IndexedSlicesSpec
from funcgraph.executor.composite.tensor_spec import (
    NoneTensorSpec,
    TensorSpec,
    type_spec_from_value,
)
from funcgraph.executor.composite.type_spec import TypeSpec
from funcgraph.executor.core.context import convert_to_tensor
from funcgraph.executor.core.tensor import Tensor
from funcgraph.executor.core.thread_state import device, name_scope
from funcgraph.executor.eager.context import EagerContext
from funcgraph.executor.eager.context import current_context as context
from funcgraph.executor.eager.variable import Variable
from funcgraph.graph.registry import register_op
from funcgraph.graph.shapes import Shape as TensorShape
from funcgraph.library.core.tensors import (
    constant,
    get_static_value,
    identity,
    is_tensor,
    stop_gradient,
)
from funcgraph.storage.graphdef.loading import load_graph
from funcgraph.tracing.autodiff.tape import GradientTape, UnconnectedGradients
from funcgraph.tracing.autograph.cond_while import cond, switch_case, while_loop
from funcgraph.tracing.core.context import (
    TracingContext,
    control_dependencies,
    executing_eagerly,
    init_scope,
)
from funcgraph.tracing.core.engines import (
    create_function,
    register_tracing_implementation,
    set_tracing_implementation,
)
from funcgraph.tracing.function.decorator import function
from funcgraph.tracing.function.module import Module

newaxis = None

__all__ = [
    "EagerContext",
    "GradientTape",
    "IndexedSlices",
    "IndexedSlicesSpec",
    "Module",
    "NoneTensorSpec",
    "Tensor",
    "TensorShape",
    "TensorSpec",
    "TracingContext",
    "TypeSpec",
    "UnconnectedGradients",
    "Variable",
    "cond",
    "constant",
    "context",
    "control_dependencies",
    "convert_to_tensor",
    "create_function",
    "device",
    "executing_eagerly",
    "function",
    "get_static_value",
    "identity",
    "init_scope",
    "is_tensor",
    "load_graph",
    "name_scope",
    "newaxis",
    "register_op",
    "register_tracing_implementation",
    "set_tracing_implementation",
    "stop_gradient",
    "switch_case",
    "type_spec_from_value",
    "while_loop",
]
