"""An installed package's state is guarded as the user's is, though by quicker means."""

import concurrent.futures
import functools
import importlib.util
import itertools
import operator
import sys

import pytest

import funcgraph as fg

SOURCE = """
SCALE, UNREAD, NAMES = 2.0, 0, ["a"]

def scale(times=1.0):
    return SCALE * times * len(NAMES)

def other(times=1.0):
    return 7.0

class Base:
    offset = 1.0

class Layer(Base):
    def __call__(self, *unused):
        return scale() + self.offset

    def __repr__(self):
        return str(UNREAD)
""" + "".join(f"\ndef filler{i}():\n    return 0.0\n" for i in range(40))


@pytest.fixture
def package(tmp_path, monkeypatch):
    path = tmp_path / "site-packages" / "some_layers.py"
    path.parent.mkdir()
    path.write_text(SOURCE)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    monkeypatch.setitem(sys.modules, path.stem, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    return module


def on_a_thread(layer):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(layer).result()


CALLS = {
    "directly": lambda layer: layer(),
    "by_foreign_code": lambda layer: operator.methodcaller("__call__")(layer),
    "lazily": lambda layer: next(itertools.starmap(layer, [()])),
    "on_a_thread": on_a_thread,
}
CHANGES = [
    lambda package: setattr(package, "SCALE", 3.0),
    lambda package: setattr(package.Base, "offset", 2.0),
    lambda package: setattr(package.Layer, "offset", 3.0),
    lambda package: setattr(package.scale, "__defaults__", (2.0,)),
    lambda package: package.NAMES.append("b"),
    lambda package: setattr(package, "len", lambda names: 5),
    lambda package: setattr(package.scale, "__code__", package.other.__code__),
    lambda package: setattr(package, "scale", package.filler0),
    lambda package: delattr(package.Layer, "offset"),
]


@pytest.mark.filterwarnings("ignore:.*was traced again")
@pytest.mark.parametrize("how", CALLS)
def test_each_change_to_what_ran_is_seen(package, how):
    layer, call = package.Layer(), CALLS[how]
    fillers = [getattr(package, f"filler{i}") for i in range(40)]
    traced = fg.function(lambda x: x * call(layer) + sum(filler() for filler in fillers))
    one = fg.constant(1.0)
    assert traced(one) == 3.0
    for change in CHANGES:
        assert traced(one) == layer()
        change(package)
        assert traced(one) == layer()


def test_a_function_that_foreign_code_does_not_call_is_not_guarded(package):
    traced = fg.function(functools.partial(CALLS["by_foreign_code"], package.Layer()))
    for package.UNREAD in range(3):
        assert traced() == 3.0
    assert traced.experimental_get_tracing_count() == 1
    assert sys.getprofile() is None
