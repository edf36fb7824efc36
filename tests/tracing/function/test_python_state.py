"""What a call does to Python objects is what the undecorated function does, or is refused."""

import collections
import copy
import dataclasses
import gc
import itertools
import logging
import pickle
import types
import weakref

import numpy as np
import pytest

import funcgraph as fg

pytestmark = pytest.mark.filterwarnings("ignore:.*traced again")
TOTAL = 0


def count(function):
    return function.experimental_get_tracing_count()


def plain(value):
    def leaf(x):
        is_object = isinstance(x, types.SimpleNamespace | Record)
        return plain(vars(x)) if is_object else x.tolist() if hasattr(x, "tolist") else x

    return fg.nest.map_structure(lambda x: leaf(x.numpy() if fg.is_tensor(x) else x), value)


class Record:
    def __init__(self, **fields):
        vars(self).update(fields)


def hidden_state(s, x):
    s.h = s.h + x
    return s.h


def flag(s, x):
    if s.first:
        s.first = False
        return x * 100
    return x


def mode(s, x):
    s.table["mode"] = "train"
    return x


def last_results(s, x):
    s.last = Record(parts=[x, {"y": x * 2}], owner=s.table)
    s.same = s.last.parts
    return x


def window(s, x):
    s.window.append(x)
    s.window.pop(0)
    return fg.add_n(s.window)


def python_step(s, x):
    s.n += 1
    return x * 0.5**s.n


def decay(s, x):
    s.rate *= 0.5
    return x


def next_item(s, x):
    return x + next(s.items)


def array_in_place(s, x):
    s.array += 1
    return x * s.array


def temporary(s, x):
    s.scratch = x
    y = s.scratch * 2
    del s.scratch
    return y


def counted_if_positive(s, x):
    if x > 1:
        s.n += 1
    return x


def memoized(s, x):
    if "mask" not in s.table:
        s.table["mask"] = np.float32([1, 0])
    return x * s.table["mask"]


def history_in_a_loop(s, x):
    for i in fg.range(x):
        s.window.append(i)
    return len(s.window)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    ("program", "most_traces"),
    [
        *[(hidden_state, 1), (flag, 2), (mode, 1), (last_results, 1), (window, 1), (temporary, 1)],
        *[(memoized, 2), (counted_if_positive, 3), (python_step, 4), (decay, 4), (next_item, 4)],
        *[(array_in_place, 4), (history_in_a_loop, 4)],
    ],
)
def test_state_ends_up_as_in_python(program, most_traces, is_nested):
    def run(decorate):
        s = Record(h=fg.constant(0.0), first=True, n=0, rate=1.0, table={}, array=np.zeros(2))
        s.window, s.items = [fg.constant(1.0), fg.constant(2.0)], itertools.count(5.0)
        inner = decorate(program)
        function, rows = decorate(lambda s, x: inner(s, x)) if is_nested else inner, []
        for x in (1.0, 2.0, 3.0, 1.0):
            rows.append(plain([function(s, fg.constant(x)), vars(s) | {"items": None}]))
            s.table.pop("mode", None)
            assert not hasattr(s, "last") or (s.same is s.last.parts and s.last.owner is s.table)
        return rows, function

    found, traced = run(lambda f: fg.function(f, jit_compile=False))
    assert found == run(lambda f: f)[0]
    assert count(traced) <= most_traces, traced.retrace_reasons


def test_gradient_flows_through_state_that_is_handed_on():
    s, x = Record(h=fg.constant(1.0)), fg.constant(3.0)
    step = fg.function(lambda x: setattr(s, "h", s.h * x))
    with fg.GradientTape() as tape:
        tape.watch(x)
        step(x), step(x)
    assert tape.gradient(s.h, x).numpy() == 6


def test_counters_and_logs_of_traces_count_traces():
    class Model:
        calls = 0

        @fg.function
        def step(self, x):
            global TOTAL
            TOTAL += 1
            self.calls += 1
            cell[0] = cell[0] + 1
            table["a"] = table.get("a", 0) + 1
            counter["a"] += 1
            zeros["a"] += 1
            seen.add("a")
            log.extend([x.shape])
            print(f"trace {self.calls} of", len(log))
            logging.getLogger("test").debug("trace %d", cell[0])
            return x

    cell, table, seen, log, model, before = [0], {}, set(), [], Model(), TOTAL
    counter, zeros = collections.Counter(), collections.defaultdict(int)
    for size in (1, 1, 2, 1, 2):
        model.step(fg.zeros([size]))
    counts = TOTAL - before, model.calls, cell[0], table["a"], counter["a"], zeros["a"], len(log)
    assert counts == (2,) * 7


def test_counter_that_another_function_reads_is_state_or_refused():
    def make():
        s = Record(n=0)

        @fg.function
        def train():
            s.n += 1

        return train, fg.function(lambda: s.n)

    for calls_before in (0, 1):
        train, read = make()
        for _ in range(calls_before):
            train()
        assert read().numpy() == calls_before
        train(), train()
        assert read().numpy() == calls_before + 2
    train, read = make()
    train(), train()
    with pytest.raises(TypeError, match=r"(?s)`s.n`.*counts traces.*fg.Variable"):
        read()


@dataclasses.dataclass
class Batch:
    x: object


@pytest.mark.parametrize("has_signature", [False, True])
def test_changes_to_arguments_reach_the_caller(has_signature):
    spec = fg.TensorSpec([], fg.int32)

    @fg.function(
        input_signature=[{"w": spec, "old": spec}, [spec], Batch(spec)] if has_signature else None
    )
    def change(params, losses, batch):
        params["w"] = params["w"] + params.pop("old")
        losses.append(params["w"] * 2)
        batch.x = batch.x + 1

    for w in (1, 2):
        given = {"w": fg.constant(w), "old": fg.constant(10)}, [np.int32(5)], Batch(fg.constant(w))
        change(*given)
        assert plain([*given[:2], given[2].x]) == [{"w": w + 10}, [5, 2 * w + 20], w + 1]
    assert count(change) == 1


def test_changed_argument_that_has_another_name_is_refused():
    shared = {"w": fg.constant(1)}

    @fg.function
    def change(params):
        params["w"] += 1
        return shared["w"]

    assert change({"w": fg.constant(1)}).numpy() == 1
    with pytest.raises(TypeError, match="also reaches it by another name"):
        change(shared)


def test_two_containers_that_become_one_are_noticed():
    s = Record(a={"n": 1}, b={"n": 1})

    @fg.function
    def write_one_read_other():
        s.a["n"] = 2
        return s.b["n"]

    assert write_one_read_other().numpy() == 1
    s.a = s.b
    assert write_one_read_other().numpy() == 2


def test_a_graph_alone_cannot_hand_state_on_and_asking_for_it_makes_no_call(tmp_path):
    s = Record(h=fg.constant(0.0), first=True)
    with pytest.raises(ValueError, match=r"(?s)`s.h`.*fg.Variable"):
        fg.function(hidden_state).get_concrete_function(s, fg.constant(1.0))
    traced = fg.function(flag)
    traced.get_concrete_function(s, fg.constant(1.0))
    assert [traced(s, fg.constant(1.0)).numpy() for _ in range(2)] == [100, 1]
    assert s.h.numpy() == 0


def test_failed_trace_leaves_no_tensor_of_its_own_behind():
    s = Record(h=fg.constant(1.0))
    with pytest.raises(ZeroDivisionError):
        fg.function(lambda x: [hidden_state(s, x), 1 / 0])(fg.constant(1.0))
    assert s.h.numpy() == 1


def test_first_call_keeps_its_effects_and_their_order():
    w, s = fg.Variable(1.0), Record(mean=None)

    @fg.function
    def step(x):
        w.assign_sub(x)
        if s.mean is None:
            s.mean, s.copy = fg.Variable(0.0), fg.Variable(w * 2)
            s.mean.assign(x * 7)
        return s.mean + 0, s.copy + 0

    assert [plain(step(fg.constant(0.25))) for _ in range(2)] == [(1.75, 1.5)] * 2
    assert (w.numpy(), count(step)) == (0.5, 2)
    s.mean = None
    with pytest.raises(ValueError, match="Call it once"):
        step.get_concrete_function(fg.constant(1.0))


class Lazy:
    built = False

    def __call__(self, x):
        if not self.built:
            self.w, self.built = fg.Variable(np.random.uniform(2, 2)), True
        return x * self.w


@pytest.mark.parametrize(
    "use",
    [
        lambda layer, x: layer(x),
        lambda layer, x: layer(x) if x > 0 else x,
        lambda layer, x: fg.while_loop(lambda y: y < 2, layer, [x])[0],
    ],
)
def test_layer_builds_itself_on_first_use_also_if_it_is_added_later(use):
    layers = [Lazy()]
    traced = fg.function(lambda x: fg.add_n([use(layer, x) for layer in layers]))
    assert [traced(fg.constant(1.0)).numpy() for _ in range(2)] == [2, 2]
    layers.append(Lazy())
    assert [traced(fg.constant(1.0)).numpy() for _ in range(2)] == [4, 4]
    assert count(traced) == 4


def test_variable_is_the_same_whether_passed_or_captured():
    a, b = fg.Variable(3.0), fg.Variable(5.0)
    frozen = {a.ref()}

    @fg.function
    def slope(given):
        with fg.GradientTape() as tape:
            y = given * a
        return tape.gradient(y, given)

    is_frozen = fg.function(lambda v: v.ref() in frozen)
    by_callback = fg.function(lambda v: fg.py_function(lambda: v * 1, [], fg.float32))
    for order in ([a, b, a], [b, a, b]):
        assert [slope(v).numpy() for v in order] == [6 if v is a else 3 for v in order]
        assert [bool(is_frozen(v)) for v in order] == [v is a for v in order]
        assert [by_callback(v).numpy() for v in order] == [v.numpy() for v in order]
    with pytest.raises(TypeError, match="cannot take another"):
        slope.get_concrete_function(a)(b)
    doubled = fg.function(lambda v: v.assign(v * 2) + 0)
    assert ([doubled(v).numpy() for v in (a, b)], count(doubled)) == ([6, 10], 1)


def test_seed_that_a_function_sets_is_set_by_every_call():
    @fg.function
    def draw():
        fg.random.set_seed(3)
        return fg.random.uniform([4], seed=1)

    try:
        expected = draw.python_function().numpy().tolist()
        assert [draw().numpy().tolist() for _ in range(4)] == [expected] * 4
    finally:
        fg.random.set_seed(None)


def test_named_results_of_an_op_may_be_passed_on():
    @fg.function
    def largest(x):
        found = fg.math.top_k(x, 1)
        return fg.nest.flatten(found), fg.function(lambda pair: pair.values)(found), len(str(found))

    (values, indices), passed, _ = largest(fg.constant([1.0, 7.0, 2.0]))
    assert [x.numpy().tolist() for x in (values, indices, passed)] == [[7], [1], [7]]


def test_callee_may_reach_a_passed_variable_by_either_way():
    a, b = fg.Variable(3.0), fg.Variable(5.0)
    by_closure = fg.function(lambda v: fg.function(lambda: v * 2)())
    assert ([by_closure(v).numpy() for v in (a, b, a)], count(by_closure)) == ([6, 10, 6], 1)
    assert by_closure.get_concrete_function(a)(b).numpy() == 10

    read_a = fg.function(lambda: a * 10)
    for callee in (read_a, read_a.get_concrete_function()):
        for order in ([a, b, a], [b, a, b]):
            total = fg.function(lambda v, callee=callee: v + callee())
            assert [total(v).numpy() for v in order] == [33 if v is a else 35 for v in order]


def test_random_streams_carry_on_across_a_retrace():
    def draws(change):
        fg.random.set_seed(1)
        s = Record(rate=1.0)
        step = fg.function(lambda scale: fg.random.uniform([]) + 0 * s.rate * scale)
        return [step(change(s, n)).numpy() for n in range(4)]

    try:
        expected = draws(lambda s, n: 1.0)
        assert len(set(expected)) == 4
        assert draws(lambda s, n: setattr(s, "rate", n) or 1.0) == expected
        assert draws(lambda s, n: float(n)) == expected
    finally:
        fg.random.set_seed(None)


@pytest.mark.parametrize("make", [fg.Variable, np.float32, Record])
def test_trace_that_cannot_match_again_is_freed_but_its_signature_is_saved(make, tmp_path):
    def new(n):
        return Record(x=n) if make is Record else make([n])

    model = fg.Module()
    model.part = new(2.0)
    model.f = fg.function(lambda x: x * getattr(model.part, "x", model.part))
    watched = weakref.ref(model.f.get_concrete_function(fg.ones([1])))
    model.part = new(3.0)
    gc.collect()
    assert watched() is None
    fg.saved_model.save(model, tmp_path)
    assert fg.saved_model.load(tmp_path).f(fg.ones([1])).numpy() == 3


class Stepper(fg.Module):
    def __init__(self):
        self.n = fg.Variable(0)
        self.wrapped, self.bound = fg.function(self.add), self.decorated

    def add(self):
        return self.n.assign_add(1)

    @fg.function
    def decorated(self):
        return self.n.assign_add(10)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_module_with_functions_is_copied_with_its_own_variables(duplicate):
    original = Stepper()
    original.wrapped(), original.bound()
    twin = duplicate(original)
    twin.wrapped(), twin.bound()
    assert (original.n.numpy(), twin.n.numpy()) == (11, 22)
    assert duplicate(Stepper.decorated) is Stepper.decorated


def test_bare_module_that_a_call_stores_has_that_calls_tensors():
    state = {}

    @fg.function
    def store(x):
        state["latest"] = fg.Module()
        state["latest"].doubled = x * 2

    for value in (1.0, 2.0):
        store(fg.constant(value))
        assert float(state["latest"].doubled) == 2 * value


@pytest.mark.parametrize("statement", ["loop", "branch"])
def test_a_graph_may_overwrite_a_tensor_that_it_never_needs(statement):
    holder = fg.Module()

    def remember(x, n):
        if statement == "loop":
            for _ in fg.range(n):
                holder.last = x * 2
        elif n > 0:
            holder.last = x * 2

    def overwritten(x, n):
        remember(x, n)
        holder.last = x + 1
        return holder.last

    def perhaps_kept(x, n):
        remember(x, n)
        return holder.last

    def measured(x, n):
        size = holder.last.shape[0]
        return overwritten(x, n) + size

    def graph_of(function):
        holder.last = fg.zeros([1])
        specs = fg.TensorSpec([None]), fg.TensorSpec([], fg.int32)
        return fg.function(function).get_concrete_function(*specs)

    assert graph_of(overwritten)(fg.ones([2]), fg.constant(3)).numpy().tolist() == [2, 2]
    for function in (perhaps_kept, measured):
        with pytest.raises(ValueError, match="from each call to the next"):
            graph_of(function)
