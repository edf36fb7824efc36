"""Compiles a lowered module such that no value changes."""

from __future__ import annotations

from typing import Any

from ..core.jax_settings import own_settings
from ..stablehlo.mlir_utils import inline_calls, load_mlir, main_of, operations_in
from .fusion_limits import limit_fusion, passes_against_barriers
from .matrix_products import rearrange_products, sum_by_products
from .strict_floats import fence_sums, split_long_reductions

_DISABLED = "xla_disable_hlo_passes"
_VECTOR_BITS = "xla_cpu_prefer_vector_width"
# Each is stated even where it is the default, since the user's XLA_FLAGS would decide otherwise.
COMPILER_OPTIONS = {
    # The algebraic simplifier reorders constants, divides by a reciprocal and drops log(exp(x)).
    # The reshape mover counts on it to clean up, and alone leaves code that crashes the compiler.
    _DISABLED: "algsimp,reshape-mover",
    # The library's fused reductions are wrong past column 32,768, and crash at rank 7. Without the
    # simplifier they go wrong far more often, so never drop this option and keep the one above.
    "xla_cpu_experimental_ynn_fusion_type": (
        "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_INDIVIDUAL_CONVOLUTION"
    ),
    # Otherwise a chain of 16-bit ops is rounded only at its end.
    "xla_allow_excess_precision": False,
    "xla_cpu_enable_fast_math": False,
    "xla_cpu_enable_fast_min_max": False,
    # The default spreads independent ops over threads, which costs small ones more than it saves.
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    # Without it, a step copies most variables before it updates them.
    "xla_cpu_copy_insertion_use_region_analysis": True,
    _VECTOR_BITS: 256,
}
# With vectors of 512 bits, jaxlib 0.10's arc tangent is wrong or crashes. These ops may lead to it.
_NEED_NARROW_VECTORS = {"chlo.atan", "stablehlo.atan2", "stablehlo.complex"}


def compile_strictly(lowered: Any) -> Any:
    """The `jax.stages.Compiled` for a `Lowered`, whose module is changed in place."""
    module, options = lowered.compiler_ir("stablehlo"), dict[str, Any](COMPILER_OPTIONS)
    with module.context, load_mlir().ir.Location.unknown():
        inline_calls(module)
        rearrange_products(module)
        sum_by_products(module)
        split_long_reductions(module)
        fence_sums(main_of(module).entry_block)
        limit_fusion(main_of(module).entry_block)
        if passes := passes_against_barriers(module):
            options[_DISABLED] = ",".join([options.get(_DISABLED, ""), *passes])
        if _NEED_NARROW_VECTORS.isdisjoint(operation.name for operation in operations_in(module)):
            options[_VECTOR_BITS] = 512  # Or half of each register is idle, where they are so wide.
    with own_settings():
        return lowered.compile(options)
