"""The private modules of TensorFlow that libraries import. No other folder knows their names."""

import importlib

# For each path below `tensorflow`, the module in this folder that stands for it. Where funcgraph
# has a public module at that path, this adds to its names.
MODULES: dict[str, str] = {
    "__internal__": "internal",
    "__internal__.distribute": "strategies",
    "__internal__.distribute.interim": "strategies",
    "__internal__.smart_cond": "internal",
    "__internal__.tracking": "tracking",
    "__internal__.types": "internal",
    "compat.v1": "compat_v1",
    "compiler.tf2xla.python.xla": "ops",
    "experimental.dtensor": "dtensor",
    "python.data.ops.dataset_ops": "class_names",
    "python.eager.context": "eager_context",
    "python.framework.config": "eager_context",
    "python.framework.sparse_tensor": "class_names",
    "python.framework.tensor": "class_names",
    "python.ops.linalg.sparse.sparse_csr_matrix_ops": "ops",
    "python.ops.math_ops": "ops",
    "python.ops.ragged.ragged_tensor": "class_names",
    "python.trackable.data_structures": "tracking",
}


def prepare_for(package: str) -> None:
    """This package is being imported, or has been, and will find funcgraph as TensorFlow."""
    if package == "keras":
        # A class counts as ours only if the module that it names has been imported.
        for path in (path for path, module in MODULES.items() if module == "class_names"):
            importlib.import_module(f"tensorflow.{path}")
        steps = importlib.import_module(f"{__name__}.keras_steps")
        vars(importlib.import_module("tensorflow"))["function"] = steps.function
