"""Random programs with control flow and variables give one result, however they are run."""

import itertools
import random
import re
import runpy

import pytest

import funcgraph as fg

INPUTS = [(0, 0, 0), (3, 1, 4), (5, 9, 2), (8, 6, 7)]
NAMES, VARIABLES = ("a", "b", "c"), ("u", "v")


class Writer:
    """Writes a program on small integers that Python can also run without funcgraph."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = (f"i{n}" for n in itertools.count())

    def program(self, depth=2):
        lines = [
            *self.block(depth, NAMES, in_loop=False, at_least=2),
            "return a + b * 100 + c * 10000",
        ]
        return "\n    ".join(["def program(a, b, c, u, v):", *lines])

    def number(self, names, depth=1):
        def part():
            return self.number(names, depth - 1)

        if depth == 0:
            variable = f"{self.random.choice(VARIABLES)}.read_value()"
            return self.random.choice([*names, *names, variable, str(self.random.randrange(9))])
        if self.random.random() < 0.15:
            return f"({part()} if {self.condition(names)} else {part()})"
        return f"({part()} {self.random.choice('+-*')} {part()}) % 23"

    def condition(self, names):
        x, y, z = (self.number(names, 0) for _ in range(3))
        forms = [f"{x} < {y}", f"{x} % 2 == 0", f"{x} < {y} <= {z}", f"not {x} % 3"]
        return self.random.choice([*forms, f"{x} and {y} % {x} < 2", f"{x} > 5 or {y} == {z}"])

    def block(self, depth, names, in_loop, at_least=1):
        count = self.random.randint(at_least, at_least + 1)
        return [line for _ in range(count) for line in self.statement(depth, names, in_loop)]

    def statement(self, depth, names, in_loop):
        def suite(header, names=names, in_loop=in_loop, first=()):
            return [header, *(f"    {x}" for x in (*first, *self.block(depth - 1, names, in_loop)))]

        kinds = ["assign", "write", "jump"] + ["if", "for", "while"] * depth
        kind, counter = self.random.choice(kinds), next(self.counters)
        if kind == "assign":
            return [f"{self.random.choice(NAMES)} = {self.number(names)}"]
        if kind == "write":
            method = self.random.choice(["assign", "assign_add"])
            return [f"{self.random.choice(VARIABLES)}.{method}({self.number(names)})"]
        if kind == "jump":
            jumps = [f"return {self.number(names)}", *["break", "continue"] * 2 * in_loop]
            return [f"if {self.condition(names)}:", f"    {self.random.choice(jumps)}"]
        if kind == "if":
            lines = suite(f"if {self.condition(names)}:")
        elif kind == "for":
            source = self.random.choice([f"range({self.number(names)} % 4)", "(1, 2)"])
            lines = suite(f"for {counter} in {source}:", (*names, counter), True)
        else:
            header = f"while {counter} < {self.random.choice(['2', 'a % 4'])}:"
            body = suite(header, (*names, counter), True, [f"{counter} += 1"])
            lines = [f"{counter} = 0", *body]
        return lines + (suite("else:") if self.random.random() < 0.3 else [])


class PythonVariable:
    def __init__(self, value):
        self.value = value

    def read_value(self):
        return self.value

    def assign(self, value):
        self.value = value

    def assign_add(self, delta):
        self.value += delta


def outcomes(function, number=fg.constant, variable=fg.Variable):
    """The result and the variables after each of several calls."""
    variables, rows = [variable(1), variable(2)], []
    for inputs in INPUTS:
        result = function(*map(number, inputs), *variables)
        rows.append([int(x) for x in (result, *(v.read_value() for v in variables))])
    return rows


def traced(program, engine):
    fg.set_tracing_implementation(engine)
    try:
        arguments = [*[fg.TensorSpec([], fg.int32)] * 3, fg.Variable(0), fg.Variable(0)]
        return fg.function(program).get_concrete_function(*arguments)
    finally:
        fg.set_tracing_implementation("graphdef")


def reloaded(function):
    context, name = fg.context(), function.name
    for definition in (*function.graph.as_graph_def().library.function, function.function_def):
        context.add_function(definition.SerializeToString())
    return lambda *arguments: context.execute(name, arguments)[0]


@pytest.fixture(scope="module")
def worker():
    with fg.EagerContext(), fg.LocalCluster(num_workers=1):
        yield "/job:worker/task:0"


@pytest.mark.parametrize("seed", range(8))
def test_every_way_of_running_a_program_agrees_with_python(seed, worker, tmp_path):
    path = tmp_path / "program.py"
    path.write_text(Writer(seed).program())
    program = runpy.run_path(str(path))["program"]
    expected = outcomes(program, int, PythonVariable)
    graph = traced(program, "graphdef")
    found = {"eager": outcomes(program), "traced": outcomes(graph)}
    found["mlir"] = outcomes(traced(program, "mlir"))
    with fg.EagerContext():
        found["reloaded"] = outcomes(reloaded(graph))
    with fg.device(worker):
        found["remote"] = outcomes(graph)
    assert found == dict.fromkeys(found, expected), path.read_text()


@pytest.mark.parametrize("writes", [False, True], ids=["reads", "writes"])
@pytest.mark.parametrize("seed", range(8))
def test_a_program_under_vectorized_map_agrees_with_python(seed, writes, tmp_path):
    path, source = tmp_path / "program.py", Writer(seed).program()
    path.write_text(source if writes else re.sub(r"\w\.assign\w*", "b = ", source))
    program = runpy.run_path(str(path))["program"]
    expected, u, v = outcomes(program, int, PythonVariable), fg.Variable(1), fg.Variable(2)

    @fg.function(jit_compile=False)
    def mapped(rows):
        # Without writes, every branch and loop is batched.
        return fg.vectorized_map(lambda row: program(*fg.unstack(row), u, v), rows, writes, False)

    assert mapped(fg.constant(INPUTS)).numpy().tolist() == [row[0] for row in expected], source
    assert [int(u), int(v)] == expected[-1][1:]
