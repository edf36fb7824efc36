"""For every op sample, <u, J t> from an accumulator is <J^H u, t> from a tape."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import TOLERANCES, as_array
from support.sample_table import as_function, fed_arrays, is_inexact, samples
from support.samples import NOT_FINITE, floats

# Their gradient ops have no gradient of their own.
REFUSED = set()


def is_differentiated(sample):
    has_sources = any(is_inexact(fg.constant(array)) for array in fed_arrays(sample))
    is_finite = sample.not_derivative != NOT_FINITE
    return has_sources and sample.gradients and is_finite and not sample.fails


def products(tensors, weights):
    """The terms of the inner product in which a complex number is two real ones."""
    pairs = zip(tensors, weights, strict=True)
    wide = [[as_array(fg.convert_to_tensor(x)).astype(complex).ravel() for x in p] for p in pairs]
    return np.concatenate([(a.conj() * b).real for a, b in wide])


def directions(tensors, seed):
    return [
        fg.constant(floats(*x.shape, dtype=x.dtype.numpy, seed=seed + i))
        for i, x in enumerate(tensors)
    ]


@samples(is_differentiated)
def test_forward_derivative_is_the_transpose_of_the_gradient(sample):
    apply, tensors = as_function(fg, sample), list(map(fg.constant, fed_arrays(sample)))
    sources = list(filter(is_inexact, tensors))
    with fg.GradientTape() as tape:
        tape.watch(sources)
        outputs = list(filter(is_inexact, apply(*tensors)))
    if not outputs:
        return
    weights, tangents = directions(outputs, 1), directions(sources, 100)
    gradients = tape.gradient(outputs, sources, weights, "zero")
    tolerance = max(TOLERANCES[x.dtype.name] for x in [*sources, *outputs])
    # Each source alone, so that no term hides behind a larger one.
    for source, tangent, gradient in zip(sources, tangents, gradients, strict=True):
        with fg.autodiff.ForwardAccumulator(source, tangent) as accumulator:
            outputs = list(filter(is_inexact, apply(*tensors)))
        if sample.op in REFUSED:
            with pytest.raises(fg.errors.UnimplementedError, match="no forward derivative"):
                accumulator.jvp(outputs)
            return
        found = accumulator.jvp(outputs, "zero")
        assert [(x.dtype, x.shape) for x in found] == [(x.dtype, x.shape) for x in outputs]
        forward, reverse = products(found, weights), products([gradient], [tangent])
        size = abs(forward).sum() + abs(reverse).sum()
        assert abs(forward.sum() - reverse.sum()) <= tolerance * max(size, 1)
