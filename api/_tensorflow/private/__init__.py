"""The private modules of TensorFlow that libraries import. No other folder knows their names."""

import importlib
from types import ModuleType

# For each path below `tensorflow`, the module that stands for it, by default in this folder. Where
# funcgraph has a public module at that path, this adds to its names.
MODULES: dict[str, str] = {
    "__internal__": "internal",
    "__internal__.distribute": "strategies",
    "__internal__.distribute.interim": "strategies",
    "__internal__.smart_cond": "internal",
    "__internal__.tf2": "internal",
    "__internal__.tracking": "tracking",
    "__internal__.types": "internal",
    "compat.v1": "compat_v1",
    "compat.v1.math": "compat_v1_nn",
    "compat.v1.nn": "compat_v1_nn",
    "compiler.tf2xla.python.xla": "ops",
    "core.example.example_pb2": "funcgraph.protos.example_pb2",
    "core.example.feature_pb2": "funcgraph.protos.example_pb2",
    "core.util.event_pb2": "funcgraph.protos.event_pb2",
    "experimental.dtensor": "dtensor",
    "python.client.device_lib": "device_lib",
    "python.data.ops.dataset_ops": "class_names",
    "python.eager.context": "eager_context",
    "python.framework.config": "eager_context",
    "python.framework.dtypes": "funcgraph.dtypes",
    "python.framework.errors_impl": "funcgraph.errors",
    "python.framework.sparse_tensor": "class_names",
    "python.framework.tensor": "class_names",
    "python.ops.linalg.sparse.sparse_csr_matrix_ops": "ops",
    "python.ops.math_ops": "ops",
    "python.ops.ragged.ragged_tensor": "class_names",
    "python.platform.tf_logging": "funcgraph.compat._v1_logging",
    "python.trackable.data_structures": "tracking",
}


def module_for(path: str) -> ModuleType:
    name = MODULES[path]
    return importlib.import_module(name if "." in name else f"{__name__}.{name}")


def prepare_for(package: str) -> None:
    """This package is being imported, or has been, and will find funcgraph as TensorFlow."""
    if package == "keras":
        # A class counts as ours only if the module that it names has been imported.
        for path in (path for path, module in MODULES.items() if module == "class_names"):
            importlib.import_module(f"tensorflow.{path}")
        steps = importlib.import_module(f"{__name__}.keras_steps")
        vars(importlib.import_module("tensorflow"))["function"] = steps.function
