"""The top-level names for gradients of graphs."""

from funcgraph.library.control.registered_gradients import RegisterGradient, no_gradient
from funcgraph.tracing.autodiff.graph_gradients import AggregationMethod, gradients, hessians
from funcgraph.tracing.autodiff.recompute import recompute_grad

__all__ = [
    "AggregationMethod",
    "RegisterGradient",
    "gradients",
    "hessians",
    "no_gradient",
    "recompute_grad",
]
