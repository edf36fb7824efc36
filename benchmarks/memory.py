"""The peak memory of a deep network's step, by XLA's own analysis."""

from unittest import mock

from timing import report_ratio

import funcgraph as fg
from funcgraph.executor.xla import executable

BLOCKS, LAYERS, BATCH, WIDTH = 8, 8, 2048, 128


def peak_bytes(decorate):
    """What the compiled step needs beyond its arguments."""
    blocks = [[fg.Variable(fg.eye(WIDTH)) for _ in range(LAYERS)] for _ in range(BLOCKS)]

    @decorate
    def block(x, weights):
        for w in weights:
            x = fg.tanh(x @ w)
        return x

    @fg.function(jit_compile=True)
    def step(x):
        with fg.GradientTape() as tape:
            for weights in blocks:
                x = block(x, weights)
            loss = fg.reduce_mean(x * x)
        variables = fg.nest.flatten(blocks)
        for w, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
            w.assign_sub(0.01 * gradient)

    analyses, compile_strictly = [], executable.compile_strictly

    def analysing(lowered):
        compiled = compile_strictly(lowered)
        analyses.append(compiled.memory_analysis())
        return compiled

    with mock.patch.object(executable, "compile_strictly", analysing):
        step(fg.ones([BATCH, WIDTH]))
    return max(analysis.temp_size_in_bytes for analysis in analyses)


def measure_recomputation():
    sizes = peak_bytes(fg.recompute_grad), peak_bytes(lambda f: f)
    label, shown = "Peak memory, recompute_grad, 64 layers", [f"{x >> 20} MiB" for x in sizes]
    report_ratio(label, sizes[0] / sizes[1], "without it", 0.5, *shown)
