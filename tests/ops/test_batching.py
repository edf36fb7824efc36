"""Every op sample, batched, against a loop over its rows."""

import itertools

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.graph.op import Op
from funcgraph.graph.registry import op_type
from funcgraph.ops.core.elementwise import Binary, Unary
from support.compare import assert_same
from support.sample_table import SAMPLES, as_function, fed_arrays, samples

ROWS = 2
# With more inputs than this, they are batched one at a time, and all together.
FEW_INPUTS = 3

# These families need no loop, whichever of their inputs differ by row.
NEVER_LOOP = [
    "core.elementwise",
    "math.arithmetic",
    "math.casts",
    "math.comparisons",
    "math.complex",
    "math.select",
    "math.unary",
    "math.incomplete_gamma_beta",
    "math.reductions",
    "math.scans",
    "math.fft",
    "nn.activations",
    "nn.bias_add",
    "nn.losses",
    "nn.pooling",
    "nn.normalization",
    "nn.convolutions",
    "linalg.matmul",
    "linalg.einsum",
    "linalg.solvers",
    "linalg.lu",
    "linalg.decompositions",
    "linalg.matrix_functions",
    "array.concat_split",
    "array.constants",
    "array.reshaping",
    "array.gather",
    "array.scatter",
    "array.reverse_sequence",
    "array.space_to_batch",
]
# Except where these inputs do, or one that decides the shape of a result.
NOT_BATCHED = {"Roll": ["shift"], "InTopKV2": ["k"]}


def other_row(array):
    """Values that the op takes if it takes these, or so one may hope."""
    if array.dtype.kind in "fc":
        return (array * 0.75).astype(array.dtype)
    return np.flip(array, 0).copy() if array.ndim else array


def choices(count):
    if count > FEW_INPUTS:
        return [*((i,) for i in range(count)), tuple(range(count))]
    return [x for n in range(count) for x in itertools.combinations(range(count), n + 1)]


def may_loop(sample, chosen):
    op = op_type(sample.op)
    names = [
        arg.name
        for arg, entry in zip(op.schema.inputs, sample.inputs, strict=False)
        for leaf in (entry if isinstance(entry, list) else [entry])
        if not hasattr(leaf, "value")
    ]
    excused = [*op.static, *NOT_BATCHED.get(sample.op, ())]
    family = op.__module__.removeprefix("funcgraph.ops.")
    return family not in NEVER_LOOP or any(names[i] in excused for i in chosen)


def is_repeatable(sample):
    return not sample.fails and fed_arrays(sample) and "seed" not in op_type(sample.op).schema.attrs


def by_loop(function, inputs, chosen):
    """The batched inputs, and the stacked results. A row that the op cannot take is not used."""
    first = function(*inputs)
    row = [
        fg.constant(other_row(np.asarray(x))) if i in chosen else x for i, x in enumerate(inputs)
    ]
    try:
        second = function(*row)
        expected = [fg.stack(pair) for pair in zip(first, second, strict=True)]
    except fg.errors.OpError:
        row, expected = inputs, [fg.stack([x] * ROWS) for x in first]
    return [fg.stack([inputs[i], row[i]]) for i in chosen], expected


def check(sample, which):
    function, inputs = as_function(fg, sample), list(map(fg.constant, fed_arrays(sample)))
    for chosen in which:
        batch, expected = by_loop(function, inputs, chosen)

        def row(tensors, chosen=chosen):
            given = dict(zip(chosen, tensors, strict=True))
            return function(*(given.get(i, x) for i, x in enumerate(inputs)))

        found = fg.vectorized_map(row, batch, may_loop(sample, chosen), warn=False)
        assert_same(found, expected, f"inputs {chosen}")


FIRST_OF_EACH_OP = {x.op: x for x in reversed(SAMPLES.values()) if is_repeatable(x)}


def is_quick(sample):
    """Whether its op has a rule, and is not compiled for each shape."""
    op = op_type(sample.op)
    return op.batch is not Op.batch and op.kernel is not Op.kernel


def stands_for_its_op(sample):
    """Of other ops one sample is run, unless it would only compile a shared rule."""
    op = op_type(sample.op)
    has_own_rule = op.batch not in (Op.batch, Binary.batch, Unary.batch)
    return sample is FIRST_OF_EACH_OP[sample.op] and (has_own_rule or op.kernel is not Op.kernel)


@samples(lambda sample: is_repeatable(sample) and (is_quick(sample) or stands_for_its_op(sample)))
def test_batched_op_gives_what_a_loop_gives(sample):
    which = choices(len(fed_arrays(sample)))
    check(sample, which if is_quick(sample) else which[-1:])


@pytest.mark.slow
@samples(lambda sample: is_repeatable(sample) and not is_quick(sample))
def test_so_do_the_samples_that_are_slow_to_run(sample):
    check(sample, choices(len(fed_arrays(sample))))
