"""What TensorFlow keeps under `autograph.experimental`."""

from funcgraph.tracing.autograph.inspection import Feature
from funcgraph.tracing.autograph.loops import set_loop_options
from funcgraph.tracing.autograph.runtime import do_not_convert

__all__ = ["Feature", "do_not_convert", "set_loop_options"]
