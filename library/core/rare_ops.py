"""Fingerprints, the clock, and functions that gradients or optimizers see through."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...tracing.autodiff.custom_gradient import custom_gradient
from ...tracing.autograph.runtime import converted
from ...tracing.signature import nest


def fingerprint(data: Any, method: Any = "farmhash64", name: str | None = None) -> Tensor:
    """Eight bytes for each row, which are the same on every machine."""
    return emit.Fingerprint(data, method, name=name)


def guarantee_const(input: Any, name: str | None = None) -> Tensor:
    """The input. The promise that it never changes is not used."""
    return emit.Identity(input, name=name)


def timestamp(name: str | None = None) -> Tensor:
    """The seconds since 1970 began, as a float64. A traced function reads them on every call."""
    return emit.Timestamp(name=name)


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, with the gradient of the identity. The variables that it reads get none."""

    def unchanged(*upstream: Any, variables: Any = None) -> Any:
        return upstream if variables is None else (upstream, [None] * len(variables))

    @functools.wraps(f, updated=())
    def forward(*args: Any, **kwargs: Any) -> Any:
        return converted(f)(*args, **kwargs), unchanged

    passing: Callable[..., Any] = custom_gradient(forward)
    return passing


def nondifferentiable_batch_function(
    num_batch_threads: int,
    max_batch_size: int,
    batch_timeout_micros: int,
    allowed_batch_sizes: Any = None,
    max_enqueued_batches: int = 10,
    autograph: bool = True,
    enable_large_batch_splitting: bool = True,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorate a function whose concurrent calls may share a batch. Here each call runs alone."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def alone(*args: Any) -> Any:
            return nest.map_structure(emit.StopGradient, converted(function)(*args))

        return alone

    return decorate
