"""Classes and unions for annotations and `isinstance`."""

import numpy as _np

from funcgraph.executor.composite.trace_type import SupportsTracingProtocol, TraceType
from funcgraph.executor.core.operators import Operand as _Operand
from funcgraph.tracing.core.call_cache import CachingCallable as Callable
from funcgraph.tracing.core.concrete import ConcreteFunction
from funcgraph.tracing.function.decorator import Function as PolymorphicFunction
from funcgraph.tracing.signature.function_type import FunctionType

GenericFunction = PolymorphicFunction
_Scalar = int | float | bool | str | bytes | complex | _np.generic
TensorLike = _Operand | _Scalar | tuple | list | _np.ndarray  # type: ignore[type-arg]

__all__ = [
    "Callable",
    "ConcreteFunction",
    "FunctionType",
    "GenericFunction",
    "PolymorphicFunction",
    "SupportsTracingProtocol",
    "TensorLike",
    "TraceType",
]
