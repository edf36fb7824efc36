"""The top-level names of ops that few programs use."""

from funcgraph.library.core.rare_ops import (
    fingerprint,
    grad_pass_through,
    guarantee_const,
    nondifferentiable_batch_function,
    timestamp,
)
from funcgraph.library.nn.approximate_top_k import approx_top_k
from funcgraph.library.nn.raw_convolutions import (
    conv,
    conv2d_backprop_filter_v2,
    conv2d_backprop_input_v2,
    extract_volume_patches,
)
from funcgraph.library.random.shuffling import random_index_shuffle
from funcgraph.library.signal.raw_fftnd import fftnd, ifftnd, irfftnd, rfftnd

__all__ = [
    "approx_top_k",
    "conv",
    "conv2d_backprop_filter_v2",
    "conv2d_backprop_input_v2",
    "extract_volume_patches",
    "fftnd",
    "fingerprint",
    "grad_pass_through",
    "guarantee_const",
    "ifftnd",
    "irfftnd",
    "nondifferentiable_batch_function",
    "random_index_shuffle",
    "rfftnd",
    "timestamp",
]
