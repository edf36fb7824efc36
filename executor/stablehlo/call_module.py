"""StableHLO modules: making portable ones from JAX functions, and calling them from JAX."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...graph.errors import InvalidArgumentError, UnimplementedError
from ...graph.op import Op
from ...graph.registry import bind
from ...graph.types import TensorType
from ...ops.control.stablehlo import XlaCallModule
from ..core import jax_internals
from ..core.jax_runtime import load_jax
from ..core.jax_settings import own_settings
from .mlir_utils import (
    bytecode,
    dialect,
    load_mlir,
    main_of,
    new_context,
    parse_module,
    run_pass,
    tensor_type,
)
from .polling import add_polling, has_loops
from .refinement import specialized
from .validation import (
    drop_placement,
    refuse_recursion,
    refuse_side_doors,
)

# How XlaCallModule passes arguments: all of them, and nothing else.
CALLING_CONVENTION = 9
# A fixed target keeps the bytes the same whichever JAX writes them, and readable by TensorFlow.
STABLEHLO_VERSION = "1.10.0"


def export(function: Callable[..., Any], arguments: Sequence[Any]) -> bytes:
    """The module for arguments of these shapes and dtypes, with no trace of where it was made.

    Raises UnimplementedError if JAX writes something that others could not run.
    """
    with own_settings():
        traced = load_jax().jit(function, keep_unused=True).trace(*arguments)
        module = jax_internals.lower_for_export(traced).compiler_ir("stablehlo")
    refuse_side_doors(module, has_known_shapes=True)
    return _portable(module)


def export_foreign(function: Callable[..., Any], arguments: Sequence[Any]) -> bytes:
    """`export` for code that is not ours. It may have symbolic sizes, and keeps JAX's settings."""
    jax = load_jax()
    # Which custom calls may stay is for `refuse_side_doors` to say.
    unchecked = [jax.export.DisabledSafetyCheck.custom_call("ALL")]
    jitted = jax.jit(function, keep_unused=True)
    exported = jax.export.export(jitted, platforms=["cpu"], disabled_checks=unchecked)(*arguments)
    with new_context() as context:
        module = parse_module(exported.mlir_module_serialized, context)
        drop_placement(module)
        refuse_side_doors(module, has_known_shapes=False)
        return _portable(module)


def module_op(module: bytes, inputs: Sequence[TensorType], outputs: Sequence[TensorType]) -> Op:
    """The op that calls a module exported here."""
    attrs = {
        "version": CALLING_CONVENTION,
        "module": module,
        "Sout": [type_.shape for type_ in outputs],
        "Tout": [type_.dtype for type_ in outputs],
        "platforms": ["CPU"],
    }
    return bind("XlaCallModule", [type_.dtype for type_ in inputs], attrs)


class ModuleCalls:
    """Applies XlaCallModule ops inside one JAX trace, which may meet a loop's body many times."""

    def __init__(self) -> None:
        self._prepare = functools.cache(_prepared)

    def apply(self, op: Op, arguments: Sequence[Any], stop_flag: Any) -> tuple[Sequence[Any], Any]:
        """The results, and the last word that the module's loops read from the flag, if any."""
        types = tuple((x.shape, x.dtype) for x in arguments)
        module, results, polls = self._prepare(op, types, stop_flag is not None)
        if not polls:
            return _primitive().bind(*arguments, module=module, results=results), None
        results += (load_jax().core.ShapedArray((), stop_flag.dtype),)
        *outputs, word = _primitive().bind(*arguments, stop_flag, module=module, results=results)
        return outputs, word


def _prepared(
    op: Op, types: Sequence[tuple[Sequence[int], np.dtype[Any]]], may_poll: bool
) -> tuple[bytes, tuple[Any, ...], bool]:
    """The checked module for arguments of these types, its result types, and whether it polls."""
    assert isinstance(op, XlaCallModule)
    with new_context() as context:
        module = parse_module(op.module, context)
        refuse_recursion(module)
        drop_placement(module)
        module = specialized(op, module, [tensor_type(*type_) for type_ in types])
        refuse_side_doors(module, has_known_shapes=True)
        results = _result_types(op, main_of(module).type.results)
        if polls := may_poll and has_loops(module):
            add_polling(module)
        return bytecode(module), results, polls


def _portable(module: Any) -> bytes:
    run_pass("strip-debuginfo", module)
    try:
        return bytes(load_jax().extend.mlir.serialize_portable_artifact(module, STABLEHLO_VERSION))
    except load_jax().errors.JaxRuntimeError as error:
        raise UnimplementedError(
            f"JAX wrote an op that StableHLO {STABLEHLO_VERSION} does not have."
        ) from error


def _result_types(op: XlaCallModule, types: Sequence[Any]) -> tuple[Any, ...]:
    ranked = load_mlir().ir.RankedTensorType
    if len(types) != len(op.Tout) or not all(
        isinstance(type_, ranked)
        and type_ == tensor_type(type_.shape, dtype.numpy)
        and shape.is_compatible_with(type_.shape)
        for type_, dtype, shape in zip(types, op.Tout, op.Sout, strict=True)
    ):
        raise InvalidArgumentError(
            f"the module's results ({', '.join(map(str, types))}) do not match `Tout` and `Sout`"
        )
    return tuple(
        load_jax().core.ShapedArray(tuple(type_.shape), dtype.numpy)
        for type_, dtype in zip(types, op.Tout, strict=True)
    )


def _splice(context: Any, *arguments: Any, module: bytes, results: Any) -> Any:
    mlir, outer = load_mlir(), context.module_context
    inner = mlir.ir.Module.parse(module, outer.context)
    result_types = main_of(inner).type.results
    name = mlir.merge_mlir_modules(outer.module, "region", inner, outer.symbol_table)
    callee = mlir.ir.FlatSymbolRefAttr.get(name)
    return dialect("func").CallOp(result_types, callee, arguments).results


def _call_for_each(
    axis: Any, arguments: Sequence[Any], dims: Sequence[int | None], **parameters: Any
) -> Any:
    """A module is made for one example, so under `vmap` it is called in a loop."""
    jax = load_jax()

    def call_one(index: Any) -> Any:
        example = [
            x if dim is None else jax.lax.dynamic_index_in_dim(x, index, dim, keepdims=False)
            for x, dim in zip(arguments, dims, strict=True)
        ]
        return _primitive().bind(*example, **parameters)

    if all(dim is None for dim in dims):
        return call_one(None), [None] * len(parameters["results"])
    results = jax.lax.map(call_one, np.arange(axis.size))
    return results, [0] * len(results)


@functools.cache
def _primitive() -> Any:
    jax = load_jax()
    primitive = jax.extend.core.Primitive("xla_call_module")
    primitive.multiple_results = True
    primitive.def_abstract_eval(lambda *arguments, module, results: results)
    load_mlir().register_lowering(primitive, _splice)
    jax.interpreters.batching.fancy_primitive_batchers[primitive] = _call_for_each
    return primitive
