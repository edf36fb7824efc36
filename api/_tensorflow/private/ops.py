"""Ops that Keras takes from private modules."""

from typing import Any, NoReturn

import funcgraph as fg

is_nan = fg.math.is_nan


def dynamic_update_slice(input: Any, update: Any, indices: Any, name: str | None = None) -> Any:
    """The input, with `update` in place of the block that starts at `indices`."""
    return fg.raw_ops.XlaDynamicUpdateSlice(input=input, update=update, indices=indices, name=name)


def sparse_tensor_to_csr_sparse_matrix(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        "funcgraph has no CSR matrices, and so no product of two sparse tensors. Make one of them "
        "dense with tf.sparse.to_dense."
    )
