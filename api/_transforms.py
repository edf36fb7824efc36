"""The top-level names for gradients of graphs."""

from funcgraph.tracing.autodiff.graph_gradients import AggregationMethod, gradients, hessians
from funcgraph.tracing.autodiff.recompute import recompute_grad

__all__ = ["AggregationMethod", "gradients", "hessians", "recompute_grad"]
