"""Lets pickles load that name a class or function by a module which has since moved.

A pickled tensor, variable or module names ours, and so does a function that a module holds.
"""

import importlib.abc
import importlib.machinery
import sys
from types import ModuleType
from typing import Any

_MOVED = {
    "executor.indexed_slices": "executor.composite.indexed_slices",
    "executor.remote.cluster_spec": "executor.remote.transport.cluster_spec",
    "executor.remote.credentials": "executor.remote.transport.credentials",
    "executor.tensor": "executor.core.tensor",
    "executor.variable": "executor.eager.variable",
    "library.activations": "library.nn.activations",
    "library.blocks": "library.array.space_to_batch",
    "library.boxes": "library.image.boxes",
    "library.callbacks": "library.control.py_function",
    "library.candidates": "library.nn.sampled_losses",
    "library.clipping": "library.math.clipping",
    "library.collectives": "library.control.collectives",
    "library.colors": "library.image.colors",
    "library.conversions": "library.core.casts",
    "library.convolutions": "library.nn.convolutions",
    "library.ctc": "library.nn.ctc",
    "library.debugging": "library.core.asserts",
    "library.distributions": "library.random.distributions",
    "library.dlpack": "library.interop.dlpack",
    "library.elementwise": "library.math.elementwise",
    "library.elimination": "library.linalg.lu",
    "library.filling": "library.array.creation",
    "library.fourier": "library.signal.fft",
    "library.framing": "library.signal.framing",
    "library.from_jax": "library.interop.from_jax",
    "library.functional": "library.control.map_scan",
    "library.generator": "library.random.generator",
    "library.histograms": "library.math.histograms",
    "library.image_files": "library.image.codecs",
    "library.images": "library.image.resize_crop",
    "library.indexing": "library.array.indexing",
    "library.initializers": "library.random.initializers",
    "library.jax_arguments": "library.interop.jax_arguments",
    "library.layers": "library.nn.dropout_embedding",
    "library.lengths": "library.signal.lengths",
    "library.losses": "library.nn.losses",
    "library.matrices": "library.linalg.matrices",
    "library.matrix_functions": "library.linalg.matrix_functions",
    "library.moments": "library.nn.normalization",
    "library.morphology": "library.nn.morphology",
    "library.norms": "library.linalg.norms",
    "library.ordering": "library.control.group",
    "library.pooling": "library.nn.pooling",
    "library.printing": "library.control.printing",
    "library.products": "library.linalg.matmul",
    "library.reductions": "library.math.reductions",
    "library.segments": "library.math.segments",
    "library.shaping": "library.array.shaping",
    "library.sliding": "library.nn.window_arguments",
    "library.solvers": "library.linalg.solvers",
    "library.sorting": "library.math.sorting",
    "library.spectrograms": "library.signal.spectrograms",
    "library.strings": "library.text.strings",
    "library.structures": "library.array.nest",
    "library.tensor_protos": "library.interop.tensor_protos",
    "library.tensors": "library.core.tensors",
    "library.to_jax": "library.interop.to_jax",
    "library.traced_lists": "library.core.traced_lists",
    "library.windows": "library.signal.windows",
    "storage.models.saving": "storage.models.save.export",
    "tracing.arguments": "tracing.signature.arguments",
    "tracing.module": "tracing.function.module",
    "tracing.retracing": "tracing.function.retracing",
    "tracing.specs": "executor.composite.tensor_spec",
    "tracing.trace_cache": "tracing.function.trace_cache",
    "tracing.trace_lock": "tracing.function.trace_lock",
}


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Is asked only for modules that no other finder has, and fills them from their successors."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        package, _, rest = name.partition(".")
        has_moved = package == "funcgraph" and rest in _MOVED
        return importlib.machinery.ModuleSpec(name, self) if has_moved else None

    def exec_module(self, module: ModuleType) -> None:
        _forward(module, _MOVED[module.__name__.partition(".")[2]])


def _forward(module: ModuleType, successor: str) -> None:
    def look_up(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(importlib.import_module(f"funcgraph.{successor}"), name)

    vars(module)["__getattr__"] = look_up


sys.meta_path.append(_Finder())
# These two have become packages.
_forward(importlib.import_module("funcgraph.library.random"), "library.random.basic")
_forward(importlib.import_module("funcgraph.tracing.function"), "tracing.function.decorator")
