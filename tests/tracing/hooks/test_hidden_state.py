"""A trace follows state that no attribute or item shows, and retraces only when that changes."""

import abc
import ctypes
import decimal
import functools
import hashlib
import hmac
import io
import logging
import multiprocessing
import queue
import sqlite3
import struct
import threading
import types
import typing
import zlib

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
    w.hash, w.shake, w.mac = hashlib.sha256(), hashlib.shake_128(), hmac.new(b"k", b"", "md5")
    w.context, w.decimal, w.three = decimal.Context(prec=2), decimal, decimal.Decimal(3)
    w.Made = types.new_class("Made", exec_body=lambda body: body.update(n=1))
    w.children = [type("First", (Base,), {"n": 1})]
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
    "hash": (lambda w: int(w.hash.hexdigest()[:4], 16), "w.hash.update(b'a')"),
    "hash of any length": (lambda w: w.shake.digest(1)[0], "w.shake.update(b'a')"),
    "hash in a wrapper": (lambda w: w.mac.digest()[0], "w.mac.update(b'a')"),
    "decimal": (lambda w: int(1 / w.three * 1000), "w.decimal.getcontext().prec = 2"),
    "decimal's rounding": (
        lambda w: int(w.three.scaleb(-1).to_integral_value()),
        "w.decimal.getcontext().rounding = 'ROUND_UP'",
    ),
    "decimal's context": (lambda w: decimal.getcontext().prec, "w.decimal.getcontext().prec = 2"),
    "context of its own": (lambda w: int(w.context.divide(1000, 3)), "w.context.prec = 1"),
    "subclasses": (
        lambda w: len(w.Base.__subclasses__()),
        "w.children.append(type('Second', (w.Base,), {}))",
    ),
    "class made by a call": (lambda w: w.Made.n, "w.Made.n = 2"),
    "a subclass": (lambda w: w.Base.__subclasses__()[0].n, "w.children[0].n = 2"),
}


@pytest.fixture(autouse=True)
def _own_decimal_context():
    with decimal.localcontext():
        yield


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


@pytest.mark.filterwarnings("ignore:.*traced again")
def test_each_call_asks_a_compiled_object_whose_state_is_hidden():
    database, waiting, packer = sqlite3.connect(":memory:"), queue.SimpleQueue(), zlib.compressobj()
    database.execute("create table t (n)")

    @fg.function
    def rows():
        return database.execute("select count(*) from t").fetchone()[0]

    size, packed = fg.function(lambda: waiting.qsize()), fg.function(lambda: packer.copy().flush())
    for count in range(1, 4):
        database.execute("insert into t values (0)")
        waiting.put(0)
        assert (rows().numpy(), size().numpy()) == (count, count)
        packer.compress(b"a")
        assert packed().numpy() == packer.copy().flush()
    assert "a Connection, whose state is hidden" in rows.retrace_reasons[0]
    database.close()


def test_compiled_objects_that_hold_no_state_or_are_its_own_cost_no_retrace():
    lock, layout = threading.Lock(), struct.Struct("<i")

    @fg.function
    def traced():
        with lock:
            packer = zlib.compressobj()
            packed = packer.compress(layout.pack(7)) + packer.flush()
            return layout.unpack(zlib.decompress(packed))[0]

    assert [traced().numpy() for _ in range(3)] == [7, 7, 7]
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
