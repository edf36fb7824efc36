"""The inputs that every contender gets, and the arithmetic that reads alike in every library."""

import itertools

import numpy as np

RATE = 1e-4
MOMENTUM = 0.9
LOOP_STEPS = 10_000
RECURRENCE_STEPS = 200
# Their mean is 200. The first four calls, whose results are compared, take just that.
CHANGING_STEPS = [200] * 4 + [200 + sign * gap for gap in range(1, 41) for sign in (1, -1)]
HEADS = 4
FOUR_FLOATS = np.arange(4, dtype=np.float32)
SIXTEEN_FLOATS = np.linspace(0, 1, 16, dtype=np.float32)
FIFTY_TENSORS = {f"tensor_{index:02}": FOUR_FLOATS + index for index in range(50)}


def _weights(shapes):
    rng = np.random.default_rng(0)
    return [
        (rng.normal(size=shape) * (len(shape) > 1) / np.sqrt(np.prod(shape[:-1]))).astype("float32")
        for shape in shapes
    ]


def mlp_weights(sizes):
    return _weights(shape for a, b in itertools.pairwise(sizes) for shape in [(a, b), (b,)])


def batch(*shape, seed=1):
    """Features, and one of ten labels for each row."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=shape).astype(np.float32), rng.integers(0, 10, shape[0], np.int32)


def recurrence():
    """A square matrix of weights, and the input that each step adds."""
    return mlp_weights([64, 64])[0], batch(32, 64)[0]


def _cnn():
    pairs = itertools.pairwise([3, 32, 64, 64])
    shapes = [shape for a, b in pairs for shape in [(3, 3, a, b), (b,)]]
    return _weights([*shapes, (4 * 4 * 64, 10), (10,)]), batch(64, 32, 32, 3)


def _transformer(width=128, words=1000):
    layer = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    tokens = np.random.default_rng(1).integers(0, words, (2, 16, 64), np.int32)
    return _weights([(words, width), *layer, *layer, (width, words)]), tuple(tokens)


# For each training step: the name of its model, and what makes its weights and batch.
TRAINING = {
    "small_mlp": ("mlp", lambda: (mlp_weights([16, 32, 32, 10]), batch(32, 16))),
    "large_mlp": ("mlp", lambda: (mlp_weights([784, 512, 512, 10]), batch(128, 784))),
    "cnn": ("cnn", _cnn),
    "transformer": ("transformer", _transformer),
}


def thousand_ops(x):
    for _ in range(500):
        x = x * 1.01 + x
    return x


def unseen_rows(count=2000):
    """Matrices of 16 columns, no two with as many rows."""
    rng = np.random.default_rng(1)
    return [rng.normal(size=(rows + 1, 16)).astype(np.float32) for rows in rng.permutation(count)]


def pairs(weights):
    """Each hidden layer's kernel and bias."""
    return zip(weights[:-2:2], weights[1:-2:2], strict=True)


def blocks(weights):
    """The four matrices of each transformer layer."""
    return [weights[start : start + 4] for start in range(1, len(weights) - 1, 4)]
