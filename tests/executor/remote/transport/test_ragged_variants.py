"""Variants that hold ragged tensors travel between tasks."""

import funcgraph as fg
from support.workers import task


def test_encoded_rows_go_to_a_worker_and_back(cluster):
    rows = [[[b"a"], []], [], [[b"b", b"c"]]]
    x = fg.ragged.constant(rows)
    encoded = fg.raw_ops.RaggedTensorToVariant(
        x.nested_row_splits, x.flat_values, batched_input=True
    )
    with fg.device(task(1)):
        encoded = encoded[::-1]
    with fg.device(task(0)):
        splits, values = fg.raw_ops.RaggedTensorFromVariant(
            encoded, input_ragged_rank=1, output_ragged_rank=2, Tvalues=fg.string
        )
    assert fg.RaggedTensor.from_nested_row_splits(values, splits).to_list() == rows[::-1]
