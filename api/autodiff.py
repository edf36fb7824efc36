"""Automatic differentiation."""

from funcgraph.tracing.autodiff.tape import GradientTape
from funcgraph.tracing.forward.accumulator import ForwardAccumulator

__all__ = ["ForwardAccumulator", "GradientTape"]
