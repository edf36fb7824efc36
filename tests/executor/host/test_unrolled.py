"""Host ops that are run often become generated code, with the interpreter's values and errors."""

import sys
from unittest import mock

import funcgraph as fg
from funcgraph.executor.core import cost_model
from funcgraph.executor.host import unrolled
from funcgraph.executor.xla import executable
from funcgraph.executor.xla.compiler import compile_strictly

TEXTS = fg.TensorSpec([None], fg.string)


def parse(texts, others, at):
    """It has lists of inputs, several outputs, checks, a shape from a value, and a loop."""
    joined = fg.strings.join([texts, others])
    distinct, positions = fg.unique(fg.concat([joined, texts], 0))
    chosen = fg.reshape(fg.gather(distinct, at), fg.ones([at], fg.int32))
    padded = texts[0]
    while fg.strings.length(padded) < 4:
        padded += "."
    return chosen, positions, fg.strings.to_number(joined), padded


def outcome(function, *arguments):
    try:
        return [
            (x.dtype, x.numpy().tolist() if x.shape.rank else x.numpy())
            for x in function(*arguments)
        ]
    except fg.errors.OpError as error:
        return type(error), str(error)


def test_values_and_errors_are_the_interpreters(monkeypatch):
    monkeypatch.setattr(unrolled, "RUNS_BEFORE_UNROLLING", 0)
    signature = [TEXTS, TEXTS, fg.TensorSpec([], fg.int32)]
    generated = fg.function(parse, signature)
    interpreted = fg.function(parse, signature, jit_compile=False)
    sound = [(["1", "2"], ["5", "5"], 1), (["7"], [""], 0), (["1", "1", "3"], ["0"] * 3, 2)]
    unsound = [(["1", "2"], ["1", "2", "3"], 0), (["1"], ["2"], 9), (["x"], ["y"], 0)]
    for arguments in (sound + unsound) * 2:
        expected = outcome(interpreted, *arguments)
        assert isinstance(expected, list) == (arguments in sound)
        assert outcome(generated, *arguments) == expected


def test_a_long_run_of_host_ops_comes_to_skip_the_interpreter():
    @fg.function
    def shout(text):
        for _ in range(20):
            text = fg.strings.join([text, "!"])
        return text

    text = fg.constant("a")
    for _ in range(unrolled.RUNS_BEFORE_UNROLLING + 1):
        shout(text)
    frames = []
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code.co_name))
    try:
        result = shout(text)
    finally:
        sys.setprofile(None)
    assert result.numpy() == b"a" + b"!" * 20
    assert frames.count("kernel") == 20 and "run_op" not in frames


def test_ops_between_host_ops_are_compiled_only_for_large_inputs():
    @fg.function(input_signature=[fg.TensorSpec([None], fg.int32)])
    def doubled_distinct(x):
        return fg.unique(x).y * 2 + 1

    def compilations(x, calls):
        with mock.patch.object(executable, "compile_strictly", wraps=compile_strictly) as spy:
            for _ in range(calls):
                assert doubled_distinct(x).numpy().tolist() == list(range(1, 2 * len(x), 2))
        return spy.call_count

    with mock.patch.multiple(cost_model, COMPILATION=0, COMPILATION_PER_NODE=0):
        assert [compilations(fg.range(5), 3), compilations(fg.range(20_000), 2)] == [0, 1]
