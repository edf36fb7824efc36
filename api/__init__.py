"""funcgraph: trace Python into function graphs, and run them on XLA or on gRPC workers.

The public API is this module and its namespaces, each of which loads on first use. The layers
beneath (`graph`, `ops`, `executor`, `tracing`, `library`, `storage`) are internal.
"""

import importlib as _importlib
import typing as _typing

from funcgraph.graph.util import collector as _collector

with _collector.making_lasting_objects():
    from funcgraph import _pickles as _pickles
    from funcgraph._arrays import *
    from funcgraph._cluster import *
    from funcgraph._core import *
    from funcgraph._flow import *
    from funcgraph._jax import *
    from funcgraph._linalg import *
    from funcgraph._math import *
    from funcgraph._observing import *
    from funcgraph._ordering import *
    from funcgraph._tensorflow import installation as _installation
    from funcgraph._tensorflow.installation import install_as_tensorflow as install_as_tensorflow
    from funcgraph.dtypes import *

__version__ = "0.1.0"

_NAMESPACES = [
    *("audio", "autodiff", "autograph", "bitwise", "compat", "config", "data", "debugging"),
    *("distribute", "dtypes", "errors", "experimental", "image", "io", "linalg", "lookup"),
    *("math", "nest", "nn", "passes", "profiler", "quantization", "ragged", "random", "raw_ops"),
    *("saved_model", "sets", "signal", "sparse", "strings", "summary", "test", "train"),
    *("types", "version", "sysconfig"),
]
# The top-level names that load on first use too, by their module.
_DEFERRED = {
    "_environment": [
        *("DeviceSpec", "VariableAggregation", "VariableSynchronization", "get_logger"),
        *("register_tensor_conversion_function", "variable_creator_scope"),
    ],
    "library.control.critical_section": ["CriticalSection"],
    "library.extension.optional": ["OptionalSpec"],
    "_ragged": [
        "RaggedTensor",
        "RaggedTensorSpec",
        "ragged_fill_empty_rows",
        "ragged_fill_empty_rows_grad",
    ],
    "_rare_ops": [
        *("approx_top_k", "conv", "extract_volume_patches", "fingerprint", "guarantee_const"),
        *("fftnd", "ifftnd", "irfftnd", "rfftnd", "random_index_shuffle", "timestamp"),
        *("conv2d_backprop_filter_v2", "conv2d_backprop_input_v2", "grad_pass_through"),
        "nondifferentiable_batch_function",
    ],
    "_transforms": [
        *("AggregationMethod", "RegisterGradient", "gradients", "hessians", "no_gradient"),
        "recompute_grad",
    ],
    "_sparse": ["SparseTensor", "SparseTensorSpec", "edit_distance"],
    "executor.remote.worker.server": ["Server"],
}
_MODULE_OF = {name: module for module, names in _DEFERRED.items() for name in names}
# These make funcgraph stand for TensorFlow, so `dir` leaves them out.
_FROM_KERAS = ("initializers", "losses", "metrics", "optimizers")
_OUT_OF_SCOPE = {
    **dict.fromkeys(
        ("Graph", "Session", "get_default_graph", "get_variable", "placeholder", "variable_scope"),
        "TensorFlow 1's graph mode",
    ),
    **dict.fromkeys(("contrib", "estimator", "feature_column", "queue"), "This TensorFlow 1 API"),
    **dict.fromkeys(("load_library", "load_op_library"), "Loading native ops"),
    **dict.fromkeys(
        ("Operation", "graph_util", "import_graph_def"),
        "Editing TensorFlow 1's graphs, as opposed to running them with fg.load_graph,",
    ),
    **dict.fromkeys(("mlir", "security", "tools"), "Tooling for TensorFlow's own development"),
    "check_pinned": "The GPU",
    "xla": "Marking parts of a graph for XLA, which compiles every fg.function here,",
    "dtensor": "DTensor",
    "lite": "Converting to TensorFlow Lite",
    "tpu": "The TPU",
}

if _typing.TYPE_CHECKING:
    from funcgraph import audio as audio
    from funcgraph import autodiff as autodiff
    from funcgraph import autograph as autograph
    from funcgraph import bitwise as bitwise
    from funcgraph import compat as compat
    from funcgraph import config as config
    from funcgraph import data as data
    from funcgraph import debugging as debugging
    from funcgraph import distribute as distribute
    from funcgraph import dtypes as dtypes
    from funcgraph import errors as errors
    from funcgraph import experimental as experimental
    from funcgraph import image as image
    from funcgraph import io as io
    from funcgraph import linalg as linalg
    from funcgraph import lookup as lookup
    from funcgraph import math as math
    from funcgraph import nest as nest
    from funcgraph import nn as nn
    from funcgraph import passes as passes
    from funcgraph import profiler as profiler
    from funcgraph import quantization as quantization
    from funcgraph import ragged as ragged
    from funcgraph import random as random
    from funcgraph import raw_ops as raw_ops
    from funcgraph import saved_model as saved_model
    from funcgraph import sets as sets
    from funcgraph import signal as signal
    from funcgraph import sparse as sparse
    from funcgraph import strings as strings
    from funcgraph import summary as summary
    from funcgraph import sysconfig as sysconfig
    from funcgraph import test as test
    from funcgraph import train as train
    from funcgraph import types as types
    from funcgraph import version as version
    from funcgraph._environment import *
    from funcgraph._ragged import *
    from funcgraph._rare_ops import *
    from funcgraph._sparse import *
    from funcgraph._transforms import *
    from funcgraph.executor.remote.worker.server import Server as Server
    from funcgraph.library.control.critical_section import CriticalSection as CriticalSection
    from funcgraph.library.extension.optional import OptionalSpec as OptionalSpec
else:

    def __getattr__(name):
        if name in _NAMESPACES:
            return _importlib.import_module(f"funcgraph.{name}")
        if name in _MODULE_OF:
            module = _importlib.import_module(f"funcgraph.{_MODULE_OF[name]}")
            return globals().setdefault(name, getattr(module, name))
        if name == "keras":
            return _installation.keras()
        if name in _FROM_KERAS:
            return getattr(_installation.keras(), name)
        if name == "__all__":
            return [name for name in __dir__() if not name.startswith("_")]
        if name in _OUT_OF_SCOPE:
            raise AttributeError(f"fg.{name}: {_OUT_OF_SCOPE[name]} is out of funcgraph's scope.")
        raise AttributeError(f"module 'funcgraph' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *_NAMESPACES, *_MODULE_OF})
