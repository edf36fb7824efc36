"""What Keras takes from `compat.v1`."""

from typing import Any, Self

import funcgraph as fg
from funcgraph._tensorflow.private.scratch_graphs import placeholder, sparse_placeholder
from funcgraph.protos.event_pb2 import SummaryMetadata

__all__ = [
    "Dimension",
    "SummaryMetadata",
    "placeholder",
    "reset_default_graph",
    "sparse_placeholder",
]

# These, and the functions below, are for `tf.keras.backend`.
foldl, foldr, map_fn, scan = fg.foldl, fg.foldr, fg.map_fn, fg.scan


class Dimension:
    """For `isinstance`. The sizes in a shape are plain integers."""

    def __new__(cls, value: Any) -> Self:
        raise NotImplementedError("Dimension is out of funcgraph's scope. Use an int, or None.")


def reset_default_graph() -> None:
    """There is no default graph, so nothing is left over."""


def boolean_mask(tensor: Any, mask: Any, *, axis: Any = None) -> Any:
    return fg.boolean_mask(tensor, mask, axis)


def gather(params: Any, indices: Any, *, axis: Any = None, batch_dims: int = 0) -> Any:
    return fg.gather(params, indices, axis=axis, batch_dims=batch_dims)


def gather_nd(params: Any, indices: Any, *, batch_dims: int = 0) -> Any:
    return fg.gather_nd(params, indices, batch_dims)


def pad(tensor: Any, paddings: Any, mode: str = "CONSTANT", *, constant_values: Any = 0) -> Any:
    return fg.pad(tensor, paddings, mode, constant_values)


def sparse_concat(axis: int, sp_inputs: Any) -> Any:
    return fg.sparse.concat(axis, sp_inputs)


def gradients(ys: Any, xs: Any, *, colocate_gradients_with_ops: bool = False) -> Any:
    return fg.gradients(ys, xs)


def cond(pred: Any, true_fn: Any, false_fn: Any) -> Any:
    return _unpacked(fg.cond(pred, true_fn, false_fn))


def while_loop(cond: Any, body: Any, loop_vars: Any, **options: Any) -> Any:
    return _unpacked(fg.while_loop(cond, body, loop_vars, **options))


def _unpacked(result: Any) -> Any:
    """TensorFlow 1 gives a sequence of one as that one."""
    return result[0] if isinstance(result, list | tuple) and len(result) == 1 else result
