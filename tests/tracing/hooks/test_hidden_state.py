"""A trace follows state that no attribute or item shows, and retraces only when that changes."""

import abc
import ctypes
import functools
import io
import logging
import multiprocessing
import threading
import types
import typing

import numpy as np
import pytest
from PIL import Image

import funcgraph as fg


@typing.runtime_checkable
class Rated(typing.Protocol):
    rate: float


def make_world():
    class Strictness(type):
        accepts = False

        def __instancecheck__(cls, value):
            return cls.accepts

    class Base(abc.ABC):
        @abc.abstractmethod
        def run(self): ...

    class Number:
        n = 1

        def __index__(self):
            return self.n

        def __array__(self, dtype=None, copy=None):
            return np.array(self.n)

    w = types.SimpleNamespace(n=1, number=Number(), event=threading.Event(), text=io.StringIO("1"))
    w.Base, w.Gate = Base, Strictness("Gate", (), {})
    w.settings = functools.lru_cache(lambda key: {key: w.n})
    w.table = functools.cache(lambda size: np.full(size, w.n))
    w.proto = fg.train.Feature(int64_list={"value": [1]})
    w.values, w.logger = w.proto.int64_list.value, logging.Logger("a logger", logging.INFO)
    w.shared, w.native = multiprocessing.Value("i", 1), (ctypes.c_int * 2)(1, 2)
    w.array, w.image = np.ones(2, np.uint8), Image.new("L", (1, 1))
    w.total, w.view, w.masked = w.array.sum, memoryview(w.array), np.ma.array([1, 2], mask=[0, 0])
    w.records = np.zeros(1, [("n", "i4")])
    w.record = w.records[0]
    return w


CASES = {
    "cache": (lambda w: w.settings("a")["a"], "w.n = 2; w.settings.cache_clear()"),
    "cached dict": (lambda w: w.settings("a")["a"], "w.settings('a')['a'] = 3"),
    "cached array": (lambda w: w.table(size=2), "w.n = 2; w.table.cache_clear()"),
    "abc": (lambda w: isinstance(w.number, (str, w.Base)), "w.Base.register(type(w.number))"),
    "subclass": (lambda w: issubclass(int, w.Base), "w.Base.register(int)"),
    "metaclass": (lambda w: isinstance(1, w.Gate), "w.Gate.accepts = True"),
    "protocol": (lambda w: isinstance(w.number, Rated), "w.number.rate = 1"),
    "shadowed index": (lambda w: [1, 2, 3][w.number], "w.number.n = 2"),
    "shadowed array": (lambda w: fg.constant(w.number), "w.number.n = 2"),
    "event": (lambda w: w.event.is_set(), "w.event.set()"),
    "log level": (lambda w: w.logger.isEnabledFor(10), "w.logger.level = 10; w.logger._cache = {}"),
    "text": (lambda w: int(w.text.getvalue()), "w.text.write('7')"),
    "proto": (lambda w: w.proto.int64_list.value[0], "w.values[0] = 5"),
    "proto's method": (lambda w: w.proto.HasField("int64_list"), "w.proto.Clear()"),
    "proto's list": (lambda w: sum(w.values), "w.values.append(2)"),
    "shared memory": (lambda w: w.shared.value, "w.shared.value = 2"),
    "ctypes": (lambda w: w.native[1], "w.native[1] = 7"),
    "bound method": (lambda w: w.total(), "w.array[0] = 5"),
    "memoryview": (lambda w: w.view[0], "w.array[0] = 5"),
    "mask": (lambda w: int(w.masked.sum()), "w.masked.mask[0] = True"),
    "record": (lambda w: w.record["n"], "w.records['n'] = 3"),
    "image": (lambda w: w.image.getpixel((0, 0)), "w.image.putpixel((0, 0), 4)"),
}


@pytest.mark.parametrize(("read", "change"), CASES.values(), ids=CASES)
def test_a_trace_follows_it(read, change):
    w = make_world()
    before = np.asarray(read(w)).tolist()
    traced = fg.function(lambda: fg.convert_to_tensor(read(w)), jit_compile=False)
    assert [traced().numpy().tolist() for _ in range(3)] == [before] * 3
    assert traced.experimental_get_tracing_count() == 1, traced.retrace_reasons
    exec(change, {"w": w})
    assert traced().numpy().tolist() == np.asarray(read(w)).tolist() != before


@pytest.mark.filterwarnings("ignore:.*traced again")
def test_each_call_reads_on_in_an_open_file_but_one_that_it_opens_is_read_once(tmp_path):
    path = tmp_path / "numbers"
    path.write_text("1\n2\n3\n")

    def first_number():
        with open(path) as file:
            return int(file.readline())

    with open(path) as text, open(path, "rb") as binary, io.StringIO(path.read_text()) as memory:
        for file in (text, binary, memory):
            traced = fg.function(lambda file=file: int(file.readline()))
            assert [traced().numpy() for _ in range(3)] == [1, 2, 3]
    traced = fg.function(first_number)
    assert [traced().numpy() for _ in range(3)] == [1, 1, 1]
    assert traced.experimental_get_tracing_count() == 1


def test_a_trace_follows_overrides_that_are_registered_later():
    class Boxed(fg.experimental.ExtensionType):
        value: fg.Tensor

    @fg.experimental.dispatch_for_unary_elementwise_apis(Boxed)
    def unboxed(api, x):
        return api(x.value)

    traced = fg.function(lambda x: fg.abs(x))
    assert traced(Boxed(-1)).numpy() == 1

    @fg.experimental.dispatch_for_api(fg.abs, {"x": Boxed})
    def tenfold(x):
        return x.value * 10

    assert traced(Boxed(-1)).numpy() == -10
    fg.experimental.unregister_dispatch_for(tenfold)
    assert traced(Boxed(-1)).numpy() == 1
