"""Turns the arguments that JAX passes into those that a function of ours expects."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.jax_runtime import load_jax
from ...executor.eager.variable import Variable
from ...executor.runtime.graph_function import GraphFunction
from ...graph.dtypes import DType, as_dtype
from ...graph.errors import OutOfRangeError
from ...tracing.core.concrete import ConcreteFunction
from ...tracing.signature import nest
from ...tracing.signature.arguments import Arguments, is_fed

# For one way to call a function: the dtypes of each argument's tensors, by position and by name.
Declared = dict[int | str, list[DType]]


class Text:
    """An array of strings, which JAX cannot hold, and so a trace must fix."""

    def __init__(self, strings: Any) -> None:
        self.strings = strings


def declared_dtypes(function: Any) -> list[Declared]:
    """What the function is known to take. A plain traced function takes anything."""
    if isinstance(function, ConcreteFunction):
        return [_declared(function, function.structured_input_signature)]
    if isinstance(function, GraphFunction):
        return [{i: [value.type.dtype] for i, value in enumerate(function.body.parameters)}]
    if getattr(function, "input_signature", None) is not None:
        return [_declared(function, (function.input_signature, {}))]
    if traces := getattr(function, "concrete_functions", None):
        return [_declared(function, trace.structured_input_signature) for trace in traces]
    # A loaded object is called through a function of its own.
    inner = getattr(function, "__dict__", {}).get("__call__", function.__call__)
    has_specs = hasattr(inner, "input_signature")
    return declared_dtypes(inner) if has_specs else []


def _declared(function: Any, specs: Arguments) -> Declared:
    args, kwargs = specs
    names = list(inspect.signature(function).parameters)
    by_name = {x.name: x for x in args if isinstance(x, TensorSpec) and x.name}
    by_name |= {**dict(zip(names, args, strict=False)), **kwargs}
    parts: dict[Any, Any] = dict(enumerate([*args, *(kwargs[name] for name in sorted(kwargs))]))
    return {
        key: [leaf.dtype for leaf in nest.flatten(part) if isinstance(leaf, TensorSpec)]
        for key, part in (parts | by_name).items()
    }


def as_array(value: Any, label: str) -> Any:
    """A JAX array. Unlike JAX, it does not let an integer overflow on its way to 32 bits."""
    jax = load_jax()
    if isinstance(value, jax.Array):
        return value
    given = np.asarray(value)
    with np.errstate(over="ignore"):
        narrow = given.astype(jax.dtypes.canonicalize_dtype(given.dtype), copy=False)
    if given.dtype.kind in "iu" and not np.array_equal(narrow, given):
        raise OutOfRangeError(f"The integers in {label} need 64 bits. Turn on jax_enable_x64.")
    return jax.numpy.array(narrow)


def key_data(rng: Any) -> Any:
    """Two words from a key of any kind, or zeros for None."""
    return np.zeros(2, np.uint32) if rng is None else load_jax().random.bits(rng, (2,), np.uint32)


def split_arguments(
    arguments: Arguments, declared: Sequence[Declared]
) -> tuple[Any, list[Any], list[Any]]:
    """The structure, its leaves with a TensorSpec for each array, and those arrays."""
    paths, structure = load_jax().tree.flatten_with_path(arguments)
    leaves = [leaf for _, leaf in paths]
    # The positions of the arrays among the leaves, for each argument's position or name.
    groups: dict[int | str, list[int]] = {}
    for position, ((_, key, *_), leaf) in enumerate(paths):
        if isinstance(leaf, Variable):
            raise TypeError(
                f"JAX cannot pass the variable {leaf.name!r}. Let the function close over it."
            )
        if is_fed(leaf) and _holds_strings(leaf):
            # As a constant it reaches the ops that need the host, which can then be named.
            leaves[position] = Text(leaf)
        elif is_fed(leaf):
            leaves[position] = as_array(leaf, "an argument")
            groups.setdefault(key.idx if hasattr(key, "idx") else key.key, []).append(position)
    wanted = _dtypes(leaves, groups, declared)
    arrays = [leaves[position] for position in sorted(wanted)]
    for position, dtype in wanted.items():
        leaves[position] = TensorSpec(leaves[position].shape, dtype)
    return structure, leaves, arrays


def _holds_strings(leaf: Any) -> bool:
    return not isinstance(leaf, load_jax().Array) and np.asarray(leaf).dtype.kind in "OSU"


def _dtypes(
    leaves: Sequence[Any], groups: dict[int | str, list[int]], declared: Sequence[Declared]
) -> dict[int, DType]:
    """Each array's own dtype, unless it stands for another that the function declares."""
    own = {i: as_dtype(leaves[i].dtype) for positions in groups.values() for i in positions}
    fitting = []
    for option in declared:
        wanted = dict(own)
        for key, positions in groups.items():
            if len(option.get(key, ())) == len(positions):
                wanted.update(zip(positions, option[key], strict=True))
        if all(_stands_for(leaves[position], dtype) for position, dtype in wanted.items()):
            fitting.append(wanted)
    return own if own in fitting or not fitting else fitting[0]


def _stands_for(array: Any, dtype: DType) -> bool:
    """Whether JAX would hold such a tensor so, or the array was a Python number of that kind."""
    jax = load_jax()
    if not dtype.is_plain:
        return False
    if array.weak_type:
        return bool(
            dtype.is_floating if array.dtype.kind == "f" else array.dtype.kind == dtype.numpy.kind
        )
    return bool(array.dtype == jax.dtypes.canonicalize_dtype(dtype.numpy))
