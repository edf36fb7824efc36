"""Effects under a tensor condition are merged, or refused with the line."""

import collections
import contextlib
import dataclasses
import heapq
import random
import runpy
import types

import numpy as np
import pytest

import funcgraph as fg


class Box:
    def __init__(self, value=0):
        self.value = value

    def add(self, n):
        self.value += n

    def __add__(self, other):
        return self.value if self.value > other else other

    @property
    def size(self):
        if self.value < 0:
            return -self.value
        return self.value


@dataclasses.dataclass(frozen=True)
class Interval:
    low: object
    high: object = 3

    def __post_init__(self):
        if self.low > self.high:
            object.__setattr__(self, "high", self.low)


def through_callees_and_aliases(n):
    boxes, table = [Box(1), Box(2)], {"a": 1, "b": 2}
    alias = table
    if n > 1:
        for box in boxes:
            box.add(n)
        alias.update(a=5)
    for i in range(n):
        boxes[0].add(i)
        vars(boxes[1])["value"] += 1
    return boxes[0].value * 100 + boxes[1].value * 10 + table["a"]


def through_cond_and_while_loop(n):
    box, calls = Box(), 0

    def body(i):
        nonlocal calls
        calls += 1
        box.add(i)
        return i + 1

    fg.cond(n > 2, lambda: box.add(100), lambda: box.add(200))
    fg.switch_case(n, [lambda: None, lambda: box.add(1000), lambda: None])
    fg.while_loop(lambda i: (i < n) & (box.value != 103), body, [0])
    return box.value * 10 + calls


def list_methods(n):
    values, queue = [3, 1, 2], collections.deque([1, 2])
    if n > 1:
        values.sort()
        queue.rotate()
    if n > 3:
        heapq.heappush(heap := [4], 0)
        values[0] = heap[0]
    return values[0] * 10 + queue[0]


def converted_everywhere(n):
    def halves(x):
        for _ in range(2):
            if x > 1:
                x //= 2
            yield x

    return Box(n).size + (Box(n) + 2) * 10 + Interval(n).high * 100 + sum(halves(n)) * 1000


def objects_from_both_branches(n):
    box = Box(n) if n > 2 else Box(-1)
    return box.value


def flag_is_true(n):
    found = False
    for i in range(n):
        if i == 2:
            found = True
    return 1 if found is True else 2 if found is False else 3


def grown_list(n):
    def fill(out):
        for i in range(n):
            out.append(i)

    parts = [7]
    alias = parts
    fill(alias)
    joined = [1] + parts[1:] + parts[::-2] + [100]  # noqa: RUF005
    parts += joined
    parts[0] = 8
    last = parts.pop()
    return [len(alias), sum(joined), fg.add_n(alias), last, parts[-1], isinstance(parts, list)]


def returned_list(n):
    return {"squares": [n] + [i * i for i in range(2)] + counted(n)}


def counted(n):
    parts = []
    for i in range(n):
        parts.append(i)
    return parts


def list_popped_in_a_branch(n):
    stack = [1, 2, 3]
    if n > 2:
        stack.pop()
    return stack[-1] * 10 + len(stack)


def dropped_writes(n):
    out = fg.TensorArray(fg.int32, 8, element_shape=[])
    for i in range(n):
        if i % 2:
            out.write(i, i)
    return out.stack()


def chosen_variable(n):
    a, b = VARIABLES
    a.assign(1), b.assign(2)
    chosen, mixed = a if n > 2 else b, a if n % 2 else n * 1
    for _ in range(n):
        chosen = b
    a.assign(50)
    chosen.assign_add(5)
    return [a + 0, b + 0, chosen + 0, mixed + 0]


def caught(n):
    steps = 0
    for i in range(n):
        try:
            if i == 1:
                raise KeyError(i)
            if i == 2:
                raise IndexError
            steps += 1
        except KeyError:
            steps += 10
        except LookupError:
            continue
        else:
            steps += 100
        finally:
            steps += 1000
    return steps


def caught_outside_a_loop(n):
    total = 0
    try:
        try:
            for i in range(n):
                if i == 3:
                    raise ValueError("three")
                total += 1
        except ValueError as error:
            total += len(str(error))
            raise
    except Exception:
        return -total
    return total


def jumps_in_finally(n):
    for i in (1, 2):
        try:
            if n > 4:
                return 100
            if n == i:
                break
        finally:
            if n % 2:
                return i  # noqa: B012
            for j in range(n):
                if j:
                    break
    return -1


def unread_changes(n):
    notes, seen, scratch = [], set(), Box()
    for i in range(n):
        notes.append(("step", i))
        seen.add("a")
        scratch.value = None
    return n


VARIABLES = fg.Variable(0), fg.Variable(0)
MERGED = [
    *(through_callees_and_aliases, through_cond_and_while_loop, list_methods, converted_everywhere),
    *(objects_from_both_branches, flag_is_true, grown_list, returned_list, list_popped_in_a_branch),
    *(dropped_writes, chosen_variable, caught, caught_outside_a_loop, jumps_in_finally),
    unread_changes,
]


def plain(result):
    return fg.nest.map_structure(lambda x: np.asarray(x).tolist(), result)


@pytest.mark.parametrize("program", MERGED)
def test_one_trace_does_as_python_does_for_every_input(program):
    traced = fg.function(program)
    for n in range(-1, 7):
        assert plain(traced(fg.constant(n))) == plain(program(fg.constant(n))), n
    assert traced.experimental_get_tracing_count() == 1


def key_removed(x):
    table = {"a": 1}
    if x > 0:
        table.pop("a")
    return len(table)


def set_grown(x):
    seen = set()
    if x > 0:
        seen.add(1)
    return 1 in seen


def array_changed_through_a_view(x):
    array = np.zeros(2)
    row = array[:1]
    if x > 0:
        row += 1
    return array


def iterator_advanced(x):
    items = iter([1, 2])
    if x > 0:
        next(items)
    return next(items)


def iterator_left_by_a_break(x):
    items = iter([1, 2, 3])
    for item in items:
        if x > item:
            break
    return next(items, 0)


def python_noise(x):
    for _ in range(x):
        x += random.randrange(9)
    return x


def chosen_list_changed(x):
    a, b = [1], [2]
    chosen = a if x > 0 else b
    chosen[0] = 5
    return a[0]


def yields_on_a_condition(x):
    def positives():
        if x > 0:
            yield x

    return list(positives())


def callee_raises_and_caller_catches(x):
    def checked():
        if x < 0:
            raise KeyError

    try:
        checked()
    except KeyError:
        return 0
    return 1


def refusal_is_swallowed(x):
    with contextlib.suppress(Exception):
        return key_removed(x)
    return 0


def older_object_gets_a_function(x):
    if x > 0:
        OLDER.activation = abs
    return x


OLDER = types.SimpleNamespace(activation=None)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (key_removed, "only one branch"),
        (set_grown, "changed at"),
        (array_changed_through_a_view, "changed in place"),
        (iterator_advanced, "an iterator under a tensor condition"),
        (iterator_left_by_a_break, "how far its iterator has got"),
        (python_noise, "fg.random"),
        (chosen_list_changed, "Change a copy"),
        (yields_on_a_condition, "cannot `yield`"),
        (callee_raises_and_caller_catches, "a caller would catch it"),
        (refusal_is_swallowed, "only one branch"),
        (older_object_gets_a_function, "OLDER.activation"),
    ],
)
def test_what_no_graph_can_do_is_refused_with_the_line(program, message):
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        fg.function(program)(fg.constant(1))
    assert __file__ in str(caught.value)
    assert OLDER.activation is None


class Negative(Exception):
    def __init__(self, *, limit):
        super().__init__(f"below {limit}")
        self.limit = limit


def test_raise_is_the_users_error_when_its_branch_is_taken_and_keeps_earlier_writes(engine):
    total = fg.Variable(0)

    def check(x):
        if x < 0:
            raise Negative(limit=0)

    @fg.function
    def add(x):
        try:
            total.assign_add(1)
            if x > 5:
                raise OverflowError
        finally:
            total.assign_add(10)
        check(x)
        total.assign_add(100)

    outer = fg.function(lambda x: add(x))
    for function in (add, add, outer, add.get_concrete_function(fg.constant(0))):
        total.assign(0)
        function(fg.constant(1))
        with pytest.raises(Negative, match="below 0") as caught:
            function(fg.constant(-1))
        with pytest.raises(OverflowError):
            function(fg.constant(6))
        assert (total.numpy(), caught.value.limit) == (111 + 11 + 11, 0)
        assert __file__ in str(caught.value.__cause__)


def test_function_that_raises_on_every_path_raises_the_error_of_the_one_taken():
    @fg.function
    def fail(x):
        if x > 0:
            raise KeyError
        raise IndexError

    for x, error in ((1, KeyError), (0, IndexError)):
        with pytest.raises(error):
            fail(fg.constant(x))


@pytest.mark.parametrize(
    "arm", ["    if x == {0}: return x * {0}\n", "    elif x == {0}: y = x * {0}\n"]
)
def test_a_hundred_cases(arm, tmp_path):
    path = tmp_path / "cases.py"
    arms = "".join(map(arm.format, range(100)))
    path.write_text(f"def f(x):\n    y = -x\n    if x < 0: pass\n{arms}    return y\n")
    traced = fg.function(runpy.run_path(str(path))["f"], jit_compile=False)
    assert [traced(fg.constant(x)).numpy() for x in (-1, 3, 99, 100)] == [1, 9, 9801, -100]


def test_int_of_a_tensor_that_32_bits_cannot_hold_is_an_error():
    traced = fg.function(lambda x: int(x))
    assert traced(fg.constant(-(2**31), fg.int64)).numpy() == -(2**31)
    with pytest.raises(fg.errors.InvalidArgumentError, match="int32"):
        traced(fg.constant(2**31, fg.int64))


def test_writes_before_a_raise_that_python_decides_still_happen():
    total, limits = fg.Variable(0), {"most": 1}

    @fg.function
    def add(n):
        total.assign_add(1)
        if n > limits["most"]:
            raise OverflowError

    @fg.function
    def careful(n):
        try:
            add(n)
        except OverflowError:
            return -total
        return total + 0

    with pytest.raises(OverflowError):
        add(2)
    assert [careful(2).numpy(), careful(2).numpy()] == [-2, -3]
    limits["most"] = 2
    assert careful(2).numpy() == 4


def test_loop_builds_lazily_under_init_scope():
    class Totals:
        is_built, variables = False, ()

        def add(self, x):
            if getattr(self, "context", None) is None:
                self.context = None
            if not self.is_built:
                with fg.init_scope():
                    total = fg.Variable(0)
                self.is_built, self.variables = True, [total]
            self.variables[0].assign_add(x)

    totals = Totals()

    @fg.function
    def add_up(n):
        for i in fg.range(n):
            totals.add(i)

    add_up(fg.constant(3))
    add_up(fg.constant(4))
    assert int(totals.variables[0]) == 3 + 6


def test_loop_builds_lazily_and_notes_the_ids_of_what_it_built():
    class Layer:
        def __init__(self):
            self.weights, self.ids = [], set()

        def __call__(self, x):
            if not self.weights:
                for variable in (fg.Variable(2), fg.Variable(1)):
                    if id(variable) not in self.ids:
                        self.weights.append(variable)
                        self.ids.add(id(variable))
            return x * self.weights[0] + self.weights[1]

    layer = Layer()

    @fg.function
    def repeat(x, n):
        for _ in fg.range(n):
            x = layer(x)
        return x

    assert [int(repeat(fg.constant(1), fg.constant(n))) for n in (3, 2)] == [15, 7]
    assert layer.ids == set(map(id, layer.weights))


def test_loop_builds_lazily_and_counts_the_objects_that_it_made():
    model = types.SimpleNamespace(weight=None, nodes=[])

    @fg.function
    def repeat(x, n):
        for _ in fg.range(n):
            if model.weight is None:
                model.weight = fg.Variable(2)
                model.nodes.append(object())
                model.last = len(model.nodes) - 1
            x *= model.weight
        return x

    assert [int(repeat(fg.constant(1), fg.constant(n))) for n in (3, 2)] == [8, 4]
    assert (len(model.nodes), model.last) == (1, 0)
