"""The parts of network layers: biases, dropout and embeddings."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import int32
from ...ops.core.base import shape_of
from ...tracing.autograph.runtime import converted
from ..array.indexing import gather
from ..core.tensors import is_tensor, unwrapped
from ..math.clipping import clip_by_norm
from ..random.basic import pick_seeds, stateless_uniform, uniform


@dispatchable
def bias_add(
    value: Any, bias: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Add a vector along the last axis, or along the second for a format such as "NCHW"."""
    if data_format is not None and data_format.startswith("NC"):
        return emit.BiasAdd(value, bias, data_format="NCHW", name=name)
    if data_format is None or (data_format.startswith("N") and data_format.endswith("C")):
        return emit.BiasAdd(value, bias, name=name)
    raise ValueError(f"`data_format` must look like 'N...C' or 'NC...', but is {data_format!r}.")


@dispatchable
def dropout(
    x: Any, rate: Any, noise_shape: Any = None, seed: int | None = None, name: str | None = None
) -> Tensor:
    """Zero each element with probability `rate`, and scale the rest to keep the expected sum.

    Along an axis where `noise_shape` is 1, all elements are kept or dropped together.
    """
    if isinstance(rate, numbers.Real) and rate == 0:
        pick_seeds(seed)  # So that later draws are the same whatever the rate.
    return _dropout(x, rate, functools.partial(uniform, seed=seed), noise_shape, name)


@dispatchable
def stateless_dropout(
    x: Any,
    rate: Any,
    seed: Any,
    rng_alg: Any = None,
    noise_shape: Any = None,
    name: str | None = None,
) -> Any:
    """`dropout`, as a pure function of a seed of two integers."""
    sampler = functools.partial(stateless_uniform, seed=seed, alg=rng_alg)
    if not _is_ragged(x):
        return _dropout(x, rate, sampler, noise_shape, name)
    if noise_shape is not None:
        raise ValueError("The dropout of a ragged tensor takes no noise_shape.")
    return x.with_flat_values(_dropout(x.flat_values, rate, sampler, None, name))


@dispatchable
def general_dropout(
    x: Any, rate: Any, uniform_sampler: Any, noise_shape: Any = None, name: str | None = None
) -> Tensor:
    """`dropout`, with the values in [0, 1) that `uniform_sampler(shape=, dtype=)` draws."""

    def sampler(shape: Any, dtype: Any) -> Any:
        sizes = convert_to_tensor(shape, dtype_hint=int32)
        return converted(uniform_sampler)(shape=sizes, dtype=dtype)

    return _dropout(x, rate, sampler, noise_shape, name)


def _is_ragged(value: Any) -> bool:
    """Asked so, a program with no ragged tensors need not load their package."""
    return hasattr(type(value), "with_flat_values")


def _dropout(
    x: Any, rate: Any, sampler: Callable[..., Any], noise_shape: Any, name: str | None
) -> Tensor:
    x = convert_to_tensor(x)
    if not x.dtype.is_floating:
        raise ValueError(f"dropout scales `x`, which must be floating-point, not {x.dtype.name}.")
    rate, noise_shape = unwrapped(rate), unwrapped(noise_shape)
    if is_tensor(rate):
        rate.shape.assert_has_rank(0)
        scaled = x / (1 - convert_to_tensor(rate, x.dtype))
    elif not (isinstance(rate, numbers.Real) and 0 <= float(rate) < 1):
        raise ValueError(f"`rate` must be a scalar tensor or a number in [0, 1), not {rate!r}.")
    elif rate == 0:
        return emit.Identity(x, name=name)
    else:
        scaled = x * (1 / (1 - float(rate)))
    if noise_shape is None:
        noise_shape = shape_of(emit, x)
    elif not is_tensor(noise_shape):
        noise_shape = [emit.Shape(x)[i] if n is None else n for i, n in enumerate(noise_shape)]
    is_kept = emit.GreaterEqual(sampler(shape=noise_shape, dtype=x.dtype), rate)
    return emit.SelectV2(is_kept, scaled, 0, name=name)


@dispatchable
def embedding_lookup(params: Any, ids: Any, max_norm: Any = None, name: str | None = None) -> Any:
    """The rows `ids` of a table, each scaled down to an L2 norm of at most `max_norm`.

    A list is a table in pieces, each of which holds a run of consecutive rows.
    """
    pieces = params if isinstance(params, list | tuple) else [params]
    if params is None or not pieces:
        raise ValueError("`params` must be a tensor, or a list of at least one.")
    if _is_ragged(ids):
        return ids.with_flat_values(embedding_lookup(params, ids.flat_values, max_norm, name))
    ids = convert_to_tensor(ids)
    rows = gather(pieces[0] if len(pieces) == 1 else emit.ConcatV2(pieces, 0), ids, name=name)
    if max_norm is None:
        return rows
    return clip_by_norm(rows, max_norm, emit.Range(emit.Rank(ids), emit.Rank(rows), 1))
