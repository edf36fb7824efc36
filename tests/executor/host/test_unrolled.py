"""Host ops that are run often become generated code, with the interpreter's values and errors."""

import sys

import funcgraph as fg
from funcgraph.executor.host import unrolled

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
