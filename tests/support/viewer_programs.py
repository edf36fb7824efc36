"""Functions to look at in the viewer."""

import base64
import json
import re
import zlib

import funcgraph as fg


def data_of(page):
    """What the viewer's script is given."""
    packed = re.search(r'<script id="data"[^>]*>([^<]*)', page)[1]
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def sample():
    weights = fg.Variable(fg.ones([2, 2]), name="weights")

    @fg.function
    def describe(x):
        return fg.strings.as_string(fg.reduce_sum(x))

    @fg.function
    def sample(x):
        fg.exp(x, name="unused")
        same = fg.identity(x)
        with fg.device("/job:worker/task:1"):
            y = fg.matmul(same, x, transpose_b=True, name="square")
        for _ in fg.range(3):
            y = fg.tanh(y, name="squash")
        with fg.name_scope("a_scope_whose_name_is_far_too_long_for_a_phone"):
            shifted = y + weights
        return describe(shifted)

    return sample.get_concrete_function(fg.TensorSpec([2, 2]))


def training_step():
    """Three blocks of eight layers, named as Keras names them, and an update for each layer."""
    names = [f"block{block}_dense{layer}" for block in range(3) for layer in range(8)]
    kernels = [fg.Variable(fg.ones([2, 2]), name=f"{name}/kernel") for name in names]

    @fg.function
    def step(x):
        with fg.GradientTape() as tape, fg.name_scope("model"):
            for name, kernel in zip(names, kernels, strict=True):
                with fg.name_scope(name):
                    x = fg.tanh(x @ kernel)
        gradients = tape.gradient(x, kernels)
        with fg.name_scope("optimizer"):
            for kernel, g in zip(kernels, gradients, strict=True):
                kernel.assign_sub(0.1 * g / (fg.sqrt(fg.square(g)) + 1e-7) + 0.01 * fg.abs(kernel))
        return x

    return step.get_concrete_function(fg.TensorSpec([4, 2]))


def transforms():
    @fg.function
    def transforms(x):
        batched = fg.vectorized_map(lambda row: fg.tanh(row, name="batched"), x)
        looped = fg.vectorized_map(lambda row: fg.unique(row)[1], x)
        with fg.autodiff.ForwardAccumulator(x, x) as accumulator:
            y = fg.sin(x)
        with fg.GradientTape() as tape:
            tape.watch(x)
            z = fg.recompute_grad(fg.sigmoid)(x)
        return batched, looped, accumulator.jvp(y), tape.gradient(z, x)

    return transforms.get_concrete_function(fg.TensorSpec([3, 2]))
