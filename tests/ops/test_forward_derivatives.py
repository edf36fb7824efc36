"""For every op sample, <u, J t> from an accumulator is <J^H u, t> from a tape."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import TOLERANCES, as_array
from support.sample_table import as_function, fed_arrays, is_inexact, samples
from support.samples import CORNER, NOT_FINITE, floats

# The gradient ops for these sources have no gradient of their own.
REFUSED = {
    **dict.fromkeys(("BlockLSTM", "BlockLSTMV2", "Dilation2D"), slice(None)),
    **dict.fromkeys(("FractionalAvgPool", "FractionalMaxPool"), slice(None)),
    "CropAndResize": slice(1, None),
}


def is_differentiated(sample):
    has_sources = any(is_inexact(fg.constant(array)) for array in fed_arrays(sample))
    # For these, TensorFlow's second gradient is not the transpose of its first.
    is_estimate = sample.op.startswith("ImageProjective") or (
        sample.op == "MaxPool3D" and sample.not_derivative == CORNER
    )
    is_finite = sample.not_derivative != NOT_FINITE
    return has_sources and sample.gradients and is_finite and not (sample.fails or is_estimate)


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
        if any(source is x for x in sources[REFUSED.get(sample.op, slice(0))]):
            with pytest.raises(fg.errors.UnimplementedError, match="no forward derivative"):
                accumulator.jvp(outputs)
            continue
        found = accumulator.jvp(outputs, "zero")
        assert [(x.dtype, x.shape) for x in found] == [(x.dtype, x.shape) for x in outputs]
        forward, reverse = products(found, weights), products([gradient], [tangent])
        size = np.nansum(abs(forward)) + np.nansum(abs(reverse))
        np.testing.assert_allclose(forward.sum(), reverse.sum(), 0, tolerance * max(size, 1))
