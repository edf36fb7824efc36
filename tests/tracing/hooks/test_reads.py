"""However a trace comes by a Python value, it follows a change to it, and to nothing else."""

import argparse
import collections
import contextlib
import contextvars
import copy
import dataclasses
import decimal
import enum
import functools
import gc
import itertools
import json
import math
import operator
import os
import random
import sys
import threading
import types
import weakref

import numpy as np
import pytest

import funcgraph as fg

pytestmark = pytest.mark.filterwarnings("ignore:.*traced again")
Point = collections.namedtuple("Point", "x y")


class Mode(enum.Enum):
    FAST = 1
    SLOW = 2


@dataclasses.dataclass
class Options:
    rate: int = 2
    sizes: list = dataclasses.field(default_factory=lambda: [1, 2])


class Doubling:
    def __get__(self, owner, kind):
        return 2 * owner.n


class AttributeDict(dict):
    __getattr__ = dict.__getitem__


class Forwarding:
    def __init__(self, target):
        self._target = target

    def __getattr__(self, name):
        return getattr(self._target, name)


def make_world():
    class Base:
        shared = 2

        def method(self):
            return self.n

        @classmethod
        def of_class(cls):
            return cls.shared

    class World(Base):
        doubled = Doubling()

        def __init__(self):
            self.n, self.unread, self.mode = 2, 0, Mode.FAST
            self.table, self.items, self.members = {"a": 2, "b": 3}, [2, 3], {2}
            self.nested, self.rows = {"a": [{"b": 2}]}, [(1, [2])]
            self.queue, self.point = collections.deque([2]), Point(2, [3])
            self.options, self.space = Options(), argparse.Namespace(n=2)
            self.array, self.local = np.float32([2, 3]), threading.local()
            self.local.n = 2
            self.variable = contextvars.ContextVar("variable", default=2)
            self.dotted, self.forward = AttributeDict(n=2), Forwarding(self.space)
            self.partial = functools.partial(lambda sizes, n=1: sizes[0] * n, self.items)
            self.user_dict, self.view = (
                collections.UserDict(a=2),
                types.MappingProxyType(self.table),
            )
            self.cached = functools.cache(lambda options=self.options: options)
            self.getter, self.weak = self.table.get, weakref.proxy(self.options)
            self.function = lambda n=2, *, m=1: n * m
            self.number = decimal.Decimal("2.0")

        def inherited(self):
            return super().shared + super().method()

        def __len__(self):
            return self.n

        def __bool__(self):
            return self.n > 2

        def __iter__(self):
            yield from self.items

        def __contains__(self, key):
            return key in self.members

        def __radd__(self, other):
            return other + self.n

        def __neg__(self):
            return -self.n

        def __index__(self):
            return self.n

        def __float__(self):
            return float(self.n)

        def __repr__(self):
            return str(self.n)

        def __enter__(self):
            return self.n, self.items

        def __exit__(self, *exception):
            pass

        @contextlib.contextmanager
        def scope(self):
            yield self.n

    return World()


def entered(w):
    with w as (n, [first, _]), w.scope() as m:
        return n * first * m


def unpacked(w):
    ((a, [b]),) = w.rows
    first, *rest = w.items
    return a + b + first + len(rest)


def matched(w):
    match w.nested, w.options, w.mode:
        case {"a": [{"b": b}]}, Options(rate, sizes=[_, last]), Mode.FAST:
            return b * rate * last
    return 0


def imported(w):
    from a_module_of_settings import SCALE

    return SCALE


def in_a_class(w):
    class Inner:
        n = w.n

        def more(self):
            return self.n + w.table["a"]

    return Inner().more()


def without_source(w):
    names = {}
    exec("def f(w): return w.nested['a'][0]['b'] * w.method()", names)
    return names["f"]


N, A, FIRST, LONGER = "w.n = 3", "w.table['a'] = 5", "w.items[0] = 7", "w.items.append(4)"
MORE = "w.table['c'] = 4"
SETTING, OTHER = "os.environ['A_SETTING'] = 'yes'", "os.environ['OTHER'] = '1'"
# What a function reads, the changes that it must follow, and changes that it must not notice.
READS = [
    (lambda w: w.table["a"], [A, "w.table = {'a': 6}"], [MORE, "w.table = dict(w.table)"]),
    (lambda w: w.table.get("c", 1), [MORE], [A]),
    (lambda w: "c" in w.table, [MORE], [A]),
    (lambda w: len(w.table), [MORE], [A]),
    (lambda w: ord(next(iter(w.table))), ["w.table['a'] = w.table.pop('a')"], [A]),
    (lambda w: sum(w.table.values()), [A, MORE], []),
    (lambda w: (lambda a, **_: a)(**w.table), [A], []),
    (lambda w: {**w.table}["a"], [A], []),
    (lambda w: w.getter("a"), [A], [MORE]),
    (lambda w: w.view["a"], [A], []),
    (lambda w: w.user_dict["a"], ["w.user_dict['a'] = 5"], []),
    (lambda w: w.items[0], [FIRST], [LONGER]),
    (lambda w: w.items[-1], [LONGER], [FIRST]),
    (lambda w: len(w.items), [LONGER], [FIRST]),
    (lambda w: w.items[:1] + [1], [FIRST], []),  # noqa: RUF005
    (lambda w: [*w.items], [FIRST, LONGER], []),
    (lambda w: fg.constant(w.items), [FIRST, LONGER], []),
    (lambda w: fg.ones([2], fg.int32) * w.items, [FIRST], []),
    (lambda w: math.prod(w.items), [FIRST], []),
    (lambda w: w.items == [2, 3], [FIRST], []),
    (lambda w: 4 in w.items, [LONGER], []),
    (lambda w: 1 if w.items else 0, ["w.items.clear()"], [FIRST]),
    (lambda w: max(len(row) for _, row in w.rows), ["w.rows[0][1].append(1)"], []),
    (lambda w: max(row for _, row in w.rows), ["w.rows[0][1][0] = 9"], []),
    (lambda w: sorted(w.items, key=lambda x: x * (2.5 - w.n)), [N, FIRST], []),
    (lambda w: list(map(lambda x: x * w.n, w.items)), [N, FIRST], []),  # noqa: C417
    (lambda w: list(itertools.accumulate(w.items, lambda a, b: a + w.n)), [N, FIRST], []),
    (lambda w: fg.nest.map_structure(lambda x: x * w.n, w.items), [N, FIRST], []),
    (lambda w: 3 in w.members, ["w.members.add(3)"], ["w.members.add(9)"]),
    (lambda w: sum(w.members), ["w.members.add(3)"], []),
    (lambda w: w.queue[0], ["w.queue.appendleft(5)"], []),
    (lambda w: w.point.y[0], ["w.point.y[0] = 5", "w.point = w.point._replace(y=[6])"], []),
    (lambda w: w.nested["a"][0]["b"], ["w.nested['a'][0]['b'] = 5"], ["w.nested['z'] = 1"]),
    (lambda w: json.dumps(w.nested), ["w.nested['a'][0]['b'] = 5"], []),
    (lambda w: copy.deepcopy(w.options).sizes, ["w.options.sizes.append(3)"], []),
    (lambda w: copy.copy(w.options).rate, ["w.options.rate = 5"], []),
    (lambda w: dataclasses.replace(w.options, rate=1).sizes, ["w.options.sizes[0] = 5"], []),
    (lambda w: dataclasses.asdict(w.options)["rate"], ["w.options.rate = 5"], []),
    (lambda w: w.cached().rate, ["w.options.rate = 5"], []),
    (lambda w: w.weak.rate, ["w.options.rate = 5"], []),
    (lambda w: operator.attrgetter("rate")(w.options), ["w.options.rate = 5"], []),
    (lambda w: f"{w.options}", ["w.options.rate = 5"], []),
    (lambda w: str(w.number), ["w.number = type(w.number)('2.00')"], []),
    (lambda w: fg.ones([2]) * w.array, ["w.array *= 2", "w.array = -w.array"], []),
    (lambda w: float(w.array.sum()), ["w.array *= 2"], ["w.array = w.array.copy()"]),
    (lambda w: w.array[1:] + 1, ["w.array[1] = 9"], []),
    (lambda w: w.array.shape[0], ["w.array = w.array[1:]"], ["w.array *= 2"]),
    (lambda w: getattr(w, "gain", 1), ["w.gain = 3", "del w.gain; type(w).gain = 4"], [N]),
    (lambda w: vars(w.space)["n"], ["w.space.n = 5"], ["w.space.m = 1"]),
    (lambda w: len(vars(w.space)), ["w.space.m = 1"], []),
    (lambda w: w.shared, ["type(w).__base__.shared = 3", "type(w).shared = 4", "w.shared = 5"], []),
    (lambda w: w.of_class(), ["type(w).shared = 4"], [N]),
    (lambda w: w.method(), [N, "type(w).method = lambda _: 8", "w.method = lambda: 9"], [A]),
    (lambda w: w.method(), ["w.__class__ = type('Other', (), {'method': lambda _: 7})"], []),
    (lambda w: w.inherited(), [N, "type(w).__base__.shared = 7"], ["type(w).shared = 1"]),
    (lambda w: w.doubled, [N], [A]),
    (lambda w: w.dotted.n, ["w.dotted['n'] = 5"], ["w.dotted['m'] = 5"]),
    (lambda w: w.forward.n, ["w.space.n = 5"], ["w.space.m = 5"]),
    (lambda w: w.partial(), [FIRST, "w.partial.keywords['n'] = 3"], [LONGER]),
    (lambda w: w.function(), ["w.function.__defaults__ = (3,)"], []),
    (lambda w: w.function(), ["w.function.__kwdefaults__['m'] = 2"], []),
    (lambda w: w.mode.value, ["w.mode = type(w.mode).SLOW"], [N]),
    (lambda w: w.local.n, ["w.local.n = 5"], ["w.local.m = 5"]),
    (lambda w: w.variable.get(), ["w.variable.set(5)"], []),
    (lambda w: os.getenv("A_SETTING", "no"), [SETTING], [OTHER]),
    (lambda w: os.environ.get("A_SETTING", "no"), [SETTING], []),
    (lambda w: "A_SETTING" in os.environ, [SETTING], [OTHER]),
    (lambda w: [len(w), 1 + w, -w, int(bool(w)), int(float(w)), range(9)[w]], [N], []),
    (lambda w: [len(w), 1 + w, -w, int(not w), int(str(w))], [N], [A]),
    (lambda w: f"{w}", [N], [A]),
    (lambda w: list(w), [FIRST], [N]),
    (lambda w: 3 in w, ["w.members.add(3)"], [N]),
    (lambda w: eval("w.n"), [N], None),
    (lambda w: without_source(w)(w), [N, "w.nested['a'][0]['b'] = 5"], None),
    (entered, [N, FIRST], [A]),
    (unpacked, [FIRST, LONGER, "w.rows[0][1][0] = 9"], [A]),
    (matched, ["w.nested['a'][0]['b'] = 5", "w.options.rate = 3", "w.options.sizes.pop()"], [A]),
    (imported, ["settings.SCALE = 3"], ["settings.OTHER = 3"]),
    (in_a_class, [N, A], []),
]  # fmt: skip


@pytest.mark.parametrize(("read", "changes", "others"), READS)
def test_trace_follows_what_it_read_and_nothing_else(read, changes, others, monkeypatch):
    w, settings = make_world(), types.ModuleType("a_module_of_settings")
    settings.SCALE, names = 2, {"w": w, "os": os, "settings": settings, "old": w.array}
    monkeypatch.setitem(sys.modules, settings.__name__, settings)
    for name in ("A_SETTING", "OTHER"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    traced = fg.function(lambda: fg.convert_to_tensor(read(w)), jit_compile=False)

    def check():
        expected = np.asarray(fg.convert_to_tensor(read(w))).tolist()
        gc.collect(0)
        assert np.asarray(traced()).tolist() == expected
        return expected

    results = [check()]
    for change in [] if others is None else ["w.unread = 1" if others else "pass", *others]:
        exec(change, names)
        check()
        assert traced.experimental_get_tracing_count() == 1, traced.retrace_reasons
    for change in changes:
        exec(change, names)
        results.append(check())
        assert results[-1] != results[-2], change


def test_reason_names_the_path_that_changed():
    config = {"lr": 0.1, "layers": [types.SimpleNamespace(sizes=[1, 2])]}
    traced = fg.function(lambda: config["lr"] * sum(config["layers"][0].sizes))
    traced()
    config["lr"] = 0.01
    traced()
    config["layers"][0].sizes[1] = 3
    traced()
    assert [reason.partition(" (called")[0] for reason in traced.retrace_reasons] == [
        "config['lr']: 0.1 -> 0.01",
        "config['layers'][0].sizes[1]: 2 -> 3",
    ]


def test_array_that_only_becomes_a_tensor_is_fed_once_it_has_changed():
    batch = np.zeros(3)
    traced = fg.function(lambda x: fg.reduce_sum(x * batch))
    outer = fg.function(lambda x: traced(x) + 1)
    for step in range(5):
        batch[:] = step
        assert [f(fg.constant(2.0)).numpy() for f in (traced, outer)] == [6 * step, 6 * step + 1]
    assert [f.experimental_get_tracing_count() for f in (traced, outer)] == [2, 2]


def test_order_of_a_dict_argument_counts_only_if_it_is_gone_through():
    one, two = fg.constant(1), fg.constant(2)
    listed = fg.function(lambda d, **k: fg.stack([*d.values(), *k.values()]))
    outer, picked = fg.function(lambda d: listed(d)), fg.function(lambda d: d["a"])
    for given in ({"a": one, "b": two}, {"b": two, "a": one}):
        expected = [int(x) for x in given.values()]
        assert listed(given).numpy().tolist() == outer(given).numpy().tolist() == expected
        assert listed({}, **given).numpy().tolist() == expected
        assert picked(given).numpy() == 1
    assert picked.experimental_get_tracing_count() == 1


def test_equal_arguments_share_a_trace_only_while_what_was_read_agrees():
    class Task(str):
        weight = 1

    def task(weight):
        made = Task("a")
        made.weight = weight
        return made

    traced = fg.function(lambda task: task.weight)
    assert [traced(task(weight)).numpy() for weight in (1, 1, 3, 1)] == [1, 1, 3, 1]
    assert traced.experimental_get_tracing_count() == 2


def test_edited_function_is_traced_again_with_its_new_defaults():
    def scale(x, by=2):
        return x * by

    traced = fg.function(scale)
    assert traced(fg.constant(1)).numpy() == 2
    scale.__defaults__ = (3,)
    assert traced(fg.constant(1)).numpy() == 3
    scale.__code__ = (lambda x, by: x + by).__code__
    assert traced(fg.constant(1)).numpy() == 4


def test_each_thread_sees_its_own_thread_local():
    local, found = threading.local(), []
    traced = fg.function(lambda: getattr(local, "n", 0))

    def work(n):
        local.n = n
        found.append(traced().numpy())

    for n in (1, 2):
        (thread := threading.Thread(target=work, args=(n,))).start()
        thread.join()
    assert [*found, traced().numpy()] == [1, 2, 0]


def test_value_that_another_thread_changes_meanwhile_is_guarded_as_it_was_read():
    table, change = {"n": 1}, threading.Thread(target=lambda: table.update(n=2))

    @fg.function
    def read():
        n = table["n"]
        if change.ident is None:
            change.start()
            change.join()
        return n

    assert [read().numpy(), read().numpy()] == [1, 2]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: random.random(),
        lambda rng: float(random.randint(0, 10**6)),
        lambda rng: np.random.uniform(),
        lambda rng: rng.uniform(),
    ],
)
def test_python_generators_draw_as_in_python(draw):
    def draws(decorate):
        random.seed(1), np.random.seed(1)
        rng = np.random.default_rng(1)
        function = decorate(lambda: fg.constant(draw(rng)))
        return [decorate(lambda: function())().numpy() for _ in range(2)] + [function().numpy()]

    assert draws(fg.function) == draws(lambda f: f)


def test_generator_made_in_the_trace_draws_anew_only_without_a_seed():
    unseeded = fg.function(lambda: np.random.default_rng().uniform())
    seeded = fg.function(lambda: np.random.default_rng(0).uniform())
    assert [len({f().numpy() for _ in range(3)}) for f in (unseeded, seeded)] == [3, 1]
    assert seeded.experimental_get_tracing_count() == 1


def test_module_is_guarded_on_its_variables_and_not_on_its_other_attributes():
    model = fg.Module()
    model.step, model.log, model.blocks = 0, [], [fg.Module()]
    model.w = fg.Variable(1.0)

    @fg.function
    def total():
        model.log.append("traced")
        return fg.add_n(model.trainable_variables)

    for model.step in range(3):
        model.name_of_run = "a"
        assert total().numpy() == 1
    model.blocks[0].w = fg.Variable(2.0)
    assert total().numpy() == 3
    model.step = fg.Variable(4.0)
    assert total().numpy() == 7
    assert len(model.log) == 3


def test_library_in_site_packages_is_guarded(tmp_path, monkeypatch):
    folder = tmp_path / "site-packages"
    folder.mkdir()
    (folder / "a_pure_library.py").write_text("SCALE = [2]\ndef scale(x): return x * SCALE[0]\n")
    monkeypatch.syspath_prepend(folder)
    import a_pure_library

    traced = fg.function(lambda: a_pure_library.scale(3))
    assert traced().numpy() == 6
    a_pure_library.SCALE[0] = 3
    assert traced().numpy() == 9
    del sys.modules["a_pure_library"]


def test_no_object_makes_a_guard_raise_or_recurse():
    class Awkward:
        def __eq__(self, other):
            raise RuntimeError

        __repr__ = __bool__ = __eq__

        def __getattr__(self, name):
            return self.missing if name != "n" else 1

    holder = types.SimpleNamespace(part=Awkward(), loop=[])
    holder.loop.append(holder.loop)
    traced = fg.function(lambda: holder.part.n + len(holder.loop[0][0]))
    assert traced().numpy() == 2
    holder.part = Awkward()
    holder.part.n = 5
    assert traced().numpy() == 6


def test_binding_a_function_by_hand_reads_nothing_of_the_object():
    def scale(self):
        return self.rate * 2

    holder = types.SimpleNamespace(rate=1, step=0)
    traced = fg.function(lambda: scale.__get__(holder, type(holder))())
    for holder.step in range(3):
        assert traced().numpy() == 2
    assert traced.experimental_get_tracing_count() == 1
    holder.rate = 2
    assert traced().numpy() == 4
