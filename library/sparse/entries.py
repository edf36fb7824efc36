"""Functions that change, drop or add the entries of a sparse tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...executor.composite.indexed_slices import IndexedSlices
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...tracing.autograph.runtime import converted
from ...tracing.signature import nest
from ..core.asserts import Assert
from .tensor import SparseTensor, components, require_sparse, shaped


def require_same_places(first: SparseTensor, others: Sequence[SparseTensor]) -> None:
    """Raise InvalidArgumentError unless the others have the first's shape and indices."""
    for other in others:
        for part in ("dense_shape", "indices"):
            a, b = getattr(first, part), getattr(other, part)
            if a is not b:
                claim = f"The sparse tensors must have the same {part}, but have"
                # The sizes go first, since broadcasting could hide a difference in them.
                for x, y in ((emit.Shape(a), emit.Shape(b)), (a, b)):
                    is_equal = emit.All(emit.Reshape(x == y, [-1]), 0)
                    Assert(is_equal, [claim, a, "and", b], summarize=8)


def map_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> SparseTensor:
    """Call `op` with the values of each sparse argument, all of which must have the same indices.

    Its result has the new values. It never sees the zeros that are not stored.
    """
    leaves = nest.flatten((args, kwargs), expand=False)
    found = [leaf for leaf in leaves if isinstance(leaf, SparseTensor)]
    if not found:
        raise ValueError("map_values needs a SparseTensor among the arguments.")
    require_same_places(found[0], found[1:])
    values = (leaf.values if isinstance(leaf, SparseTensor) else leaf for leaf in leaves)
    args, kwargs = nest.fill((args, kwargs), values, expand=False)
    return found[0].with_values(converted(op)(*args, **kwargs))


def retain(sp_input: Any, to_retain: Any) -> SparseTensor:
    """The entries for which a vector of booleans is true."""
    indices, values, sizes = components(sp_input)
    flags = convert_to_tensor(to_retain)
    flags.shape.with_rank(1).assert_is_compatible_with(values.shape)
    if not (flags.shape.is_fully_defined() and values.shape.is_fully_defined()):
        claim = "to_retain needs one element for each value, but has"
        Assert(emit.Size(flags) == emit.Size(values), [claim, emit.Size(flags)])
    kept = emit.Squeeze(emit.Where(flags), squeeze_dims=[1])
    indices, values = emit.GatherV2(indices, kept, 0), emit.GatherV2(values, kept, 0)
    return shaped(sp_input.shape, indices, values, sizes)


def fill_empty_rows(
    sp_input: Any, default_value: Any, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    """The tensor with the default at the start of each empty row, and which rows were empty."""
    default = convert_to_tensor(default_value, require_sparse(sp_input).dtype)
    indices, values, was_empty, _ = emit.several.SparseFillEmptyRows(
        *components(sp_input), default, name=name
    )
    return shaped(sp_input.shape, indices, values, sp_input.dense_shape), was_empty


def mask(a: Any, mask_indices: Any, name: str | None = None) -> IndexedSlices:
    """An IndexedSlices without the rows that have these indices."""
    indices, kept = emit.several.ListDiff(a.indices, mask_indices)
    return IndexedSlices(emit.GatherV2(a.values, kept, 0, name=name), indices, a.dense_shape)


def check_counting(weights: Any, axis: int | None, binary_output: bool) -> None:
    """Refuse the options that no bincount takes."""
    if binary_output and weights is not None:
        raise ValueError("Give `weights` or `binary_output`, not both.")
    if axis not in (None, 0, -1):
        raise ValueError(f"Counts are taken with axis 0 or -1, not {axis}.")


def sparse_weights(values: SparseTensor, weights: Any) -> Tensor | None:
    """The weight of each stored value, if there are weights."""
    if weights is None:
        return None
    if not isinstance(weights, SparseTensor):
        raise ValueError("The weights of sparse values must be a SparseTensor too.")
    require_same_places(values, [weights])
    return weights.values
