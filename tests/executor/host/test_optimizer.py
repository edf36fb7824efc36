"""The passes as users meet them: switched off, added to, and never changing a result."""

import random
import sys

import numpy as np
import pytest

import funcgraph as fg

SPECIAL = np.array([[0.0, -0.0, np.nan], [np.inf, 1.0, -2.5]], np.float32)


def random_program(seed):
    """Exact arithmetic that is full of things to fold, merge and simplify, and of things not to."""

    def program(x, index, u, v, log):
        rng, pool = random.Random(seed), [x]

        def choose(options):
            # A trace that hands its variables to `random` cannot be called with others.
            return options[rng.randrange(len(options))]

        def pick():
            return choose(pool[-6:])

        def constant():
            return fg.constant(choose([0.0, -0.0, 1.0, 2.0]), shape=choose([[], [3]]))

        def writer():
            assign = choose([u.assign, v.assign, u.assign_add, v.assign_sub])

            def write(a):
                assign(fg.reshape(a, [2, 3]))
                return a

            return write

        def write(a):
            return writer()(a)

        def branched(a):
            write, other = writer(), pick()
            condition = choose([index > 0, constant() is None])
            return fg.cond(condition, lambda: write(a), lambda: other)

        def branched_on_a_constant(a):
            write = writer()
            return fg.cond(fg.reduce_any(constant() > 0), lambda: a + u, lambda: write(a))

        def looped(a):
            write = writer()
            return fg.while_loop(lambda i, b: i < 2, lambda i, b: (i + 1, write(b) + v), (0, a))[1]

        def logged(a):
            fg.numpy_function(lambda value: log.append(value.tobytes()), [a], [])
            return a

        def checked(a):
            fg.debugging.assert_less(index, choose([2, 9]))
            return a

        steps = [
            lambda a: choose([fg.add, fg.subtract, fg.multiply])(a, constant()),
            lambda a: choose([fg.add, fg.subtract, fg.multiply])(a, pick()),
            lambda a: constant() * (constant() - constant()) - a,
            lambda a: -fg.identity(-a),
            lambda a: fg.transpose(fg.transpose(a)),
            lambda a: fg.reshape(fg.reshape(a, [-1]), fg.shape(pick())),
            lambda a: a * fg.cast(fg.size(fg.gather(fg.reshape(a, [6]), index)), fg.float32),
            lambda a: choose([u, v]).read_value(),
            lambda a: fg.function(choose(steps))(a),
            *[branched, branched_on_a_constant, looped],
            *[write, write, logged, checked],
        ]
        for _ in range(25):
            pool.append(choose(steps)(pick()))
        return pool[1:]

    return program


def bits(tensor):
    """NaNs may differ in sign and payload, and nothing else may."""
    array = tensor.numpy()
    return np.where(np.isnan(array), np.nan, array).tobytes()


def history(seed, jit_compile):
    """Results, errors, variables and callbacks, over calls of which some fail."""
    events, log = [], []
    u, v = fg.Variable(SPECIAL), fg.Variable(np.ones((2, 3), np.float32))
    specs = [fg.TensorSpec([None if seed % 2 else 2, 3]), fg.TensorSpec([], fg.int32)]
    program = random_program(seed)
    second = u if seed % 3 == 0 else v
    function = fg.function(lambda x, i, a, b: program(x, i, a, b, log), jit_compile=jit_compile)
    traced = function.get_concrete_function(*specs, u, v)
    for index in (1, 0, 4, 7):
        try:
            events.append(list(map(bits, traced(fg.constant(SPECIAL[::-1]), index, u, second))))
        except fg.errors.InvalidArgumentError as error:
            events.append(str(error).splitlines()[0])
        events.append((bits(u), bits(v), len(log)))
    return events, len(traced.dump(optimized=True).splitlines())


@pytest.mark.parametrize("seed", range(40))
def test_optimized_and_unoptimized_programs_agree(seed):
    with fg.passes.disabled():
        expected, size = history(seed, False)
    found, optimized_size = history(seed, False)
    assert found == expected
    assert optimized_size < size


def test_a_pass_of_your_own_runs_once_and_applies_to_functions_already_run():
    seen = []

    def double_instead(editor, node):
        if node.op.name == "Square":
            return editor.add("Mul", node.inputs[0], editor.constant(2, node.inputs[0].type.dtype))
        return None

    def no_squares(graph):
        seen.append(graph.name)
        return fg.passes.rewrite(graph, double_instead)

    square = fg.function(fg.square, input_signature=[fg.TensorSpec([None])], jit_compile=True)
    assert square([3.0]).numpy() == 9
    fg.passes.register(no_squares)
    try:
        assert fg.passes.names()[-3:] == ["no_squares", "sweep", "control_edges"]
        assert square([3.0]).numpy() == 6
        assert square([3.0, 4.0]).numpy().tolist() == [6, 8]
        assert seen == ["square"]
        with fg.passes.disabled("no_squares"):
            assert square([3.0]).numpy() == 9
    finally:
        fg.passes.unregister("no_squares")
    assert square([3.0]).numpy() == 9


def test_passes_run_once_for_a_function_that_is_cut_into_parts():
    seen = []

    @fg.function
    def spread(x):
        with fg.device("CPU:1"):
            text = fg.strings.as_string(x * 2)
        return fg.strings.to_number(text) + 1

    fg.passes.register(lambda graph: seen.append(graph.name) or graph, "count")
    try:
        with fg.EagerContext(num_cpus=2):
            assert spread(fg.constant(2.0)).numpy() == 5
    finally:
        fg.passes.unregister("count")
    assert seen == ["spread"]


@pytest.mark.parametrize(
    ("broken", "fault"),
    [
        (lambda graph: None, "not a graph"),
        (lambda graph: graph.replace(nodes=graph.nodes[1:]), "not defined before it"),
        (lambda graph: graph.replace(outputs=[]), "outputs"),
        (lambda graph: fg.passes.rewrite(graph, lambda e, n: e.constant(1)), "cannot be replaced"),
        (lambda graph: 1 / 0, "division by zero"),
    ],
)
def test_a_broken_pass_is_named(broken, fault):
    fg.passes.register(broken, "broken")
    try:
        with pytest.raises(fg.errors.InternalError, match=f"pass 'broken' failed.*{fault}"):
            fg.function(lambda x: fg.sin(fg.exp(x)))(fg.constant(1.0))
    finally:
        fg.passes.unregister("broken")


def test_tensorflows_options_switch_passes():
    traced = fg.function(lambda: fg.constant(1) + 2).get_concrete_function()
    options = fg.config.optimizer
    try:
        options.set_experimental_options({"constant_folding": False})
        assert "AddV2(" in traced.dump(optimized=True)
        options.set_experimental_options({"constant_folding": True, "disable_meta_optimizer": True})
        assert fg.passes.names() == []
        assert options.get_experimental_options()["disable_meta_optimizer"] is True
    finally:
        options.set_experimental_options(
            {"constant_folding": True, "disable_meta_optimizer": False}
        )
    assert "AddV2(" not in traced.dump(optimized=True)
    with pytest.raises(fg.errors.InvalidArgumentError, match="remaping"):
        options.set_experimental_options({"remaping": True})


def test_mistaken_pass_names_are_refused():
    with (
        pytest.raises(fg.errors.NotFoundError, match="They are: inline"),
        fg.passes.disabled("cse"),
    ):
        pass
    with pytest.raises(fg.errors.AlreadyExistsError):
        fg.passes.register(lambda graph: graph, "fold")
    with pytest.raises(fg.errors.NotFoundError):
        fg.passes.unregister("fold")


def test_an_error_that_inlining_brings_to_light_waits_for_its_turn():
    total = fg.Variable(0.0)
    product = fg.function(fg.matmul).get_concrete_function(*[fg.TensorSpec([None, None])] * 2)

    @fg.function
    def write_then_fail(x):
        total.assign_add(1.0)
        return fg.rank(product(x, x))

    with pytest.raises(fg.errors.InvalidArgumentError, match="MatMul"):
        write_then_fail(fg.ones([2, 3]))
    assert total.numpy() == 1


@pytest.mark.parametrize("length", [5_000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_a_chain_far_longer_than_the_stack_is_traced_optimized_stored_dumped_and_run(length):
    assert length > sys.getrecursionlimit()

    @fg.function(jit_compile=False)
    def count(x):
        for _ in range(length):
            x = x + 1
        return x

    traced = count.get_concrete_function(fg.constant(0))
    assert traced.dump(optimized=True).count("AddV2(") == length
    assert all(traced.dump(format).count("AddV2") >= length for format in ("pbtxt", "dot"))
    with fg.EagerContext() as context:
        context.add_function(traced.function_def.SerializeToString())
        assert context.execute(traced.name, [0])[0].numpy() == length
