"""Settings for the whole process."""

from funcgraph.config import optimizer
from funcgraph.tracing.function.decorator import functions_run_eagerly, run_functions_eagerly

__all__ = ["functions_run_eagerly", "optimizer", "run_functions_eagerly"]
