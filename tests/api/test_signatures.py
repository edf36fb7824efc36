"""Our public names are TensorFlow's and take its arguments, and the reference page lists them."""

import inspect
import runpy
import subprocess
import types
from pathlib import Path

import pytest

import funcgraph as fg
from support.peer_python import PEER_PYTHON

SCRIPT = Path(__file__).parents[2] / "docs" / "make_reference.py"
reference = types.SimpleNamespace(**runpy.run_path(str(SCRIPT)))

OUR_OWN = {
    "ClusterSpec",
    "Credentials",
    "CustomDevice",
    "EagerContext",
    "LocalCluster",
    "ParallelDevice",
    "Server",
    "TracingContext",
    "all_gather",
    "all_reduce",
    "broadcast",
    "connect_to_cluster",
    "context",
    "create_function",
    "dump_to",
    "errors.Code",
    "errors.InaccessibleTensorError",
    "errors.ShapeError",
    "from_jax",
    "install_as_tensorflow",
    "join_cluster",
    "load_graph",
    "parse_server_def",
    "passes",
    *(f"passes.{name}" for name in fg.passes.__all__),
    "profile",
    "register_op",
    "register_tracing_implementation",
    "set_tracing_implementation",
    "to_jax",
}
# The parameters that we leave out, so that passing one is refused.
LEFT_OUT = {}
# These come from functions such as `as_dtype`, and never from their constructor.
NOT_CONSTRUCTED = {"DType", "dtypes.DType", "experimental.RowPartition"}
# TensorFlow's constructors show only `*args, **kwargs`.
FORWARDING = {f"nn.RNNCell{kind}Wrapper" for kind in ("Device", "Dropout", "Residual")}

NAMES = [
    f"{path}.{name}".lstrip(".")
    for path in reference.public_modules()
    for name in sorted(reference.public_names(reference.lookup(fg, path)))
]
SHARED = {name: reference.lookup(fg, name) for name in NAMES if name not in OUR_OWN}
CLASSES = {name: value for name, value in SHARED.items() if inspect.isclass(value)}


def spelling(default):
    """Dtypes, functions and markers for "not given" are each library's own."""
    if type(default) is object or default == ():
        return None
    return getattr(default, "name", getattr(default, "__name__", default))


def arguments(function, left_out=()):
    return [
        (p.name, spelling(p.default) if p.name != "name" else None)
        for p in inspect.signature(function).parameters.values()
        if not p.name.startswith(left_out)
    ]


def test_every_public_name_is_tensorflows_or_listed_as_our_own(tf):
    def is_tensorflows(name):
        path, _, last = name.rpartition(".")
        return hasattr(reference.lookup(tf, path), last)

    assert {name for name in NAMES if not is_tensorflows(name)} == OUR_OWN


@pytest.mark.parametrize("name", [name for name, x in SHARED.items() if inspect.isfunction(x)])
def test_function_has_tensorflows_parameters_and_defaults(tf, name):
    assert arguments(SHARED[name]) == arguments(reference.lookup(tf, name), LEFT_OUT.get(name, ()))


@pytest.mark.parametrize("name", sorted(CLASSES.keys() - NOT_CONSTRUCTED - FORWARDING))
def test_constructor_has_tensorflows_parameters_and_defaults(tf, name):
    ours, theirs = CLASSES[name].__init__, reference.lookup(tf, name).__init__
    if issubclass(CLASSES[name], fg.errors.OpError):
        # Ours can be made from a message alone, and take their code from their class.
        assert [p for p, _ in arguments(ours)] == [p for p, _ in arguments(theirs, "error_code")]
    elif inspect.isfunction(theirs):
        assert arguments(ours) == arguments(theirs, LEFT_OUT.get(name, ()))


@pytest.mark.parametrize("name", CLASSES)
def test_methods_have_tensorflows_parameters_and_defaults(tf, name):
    theirs = reference.lookup(tf, name)
    for method, ours in inspect.getmembers(CLASSES[name], inspect.isroutine):
        counterpart = getattr(theirs, method, None)
        is_public = method[0] != "_" and getattr(ours, "__module__", None) != "inspect"
        if is_public and (inspect.isfunction(counterpart) or inspect.ismethod(counterpart)):
            assert arguments(ours) == arguments(counterpart), method


def test_the_reference_page_is_up_to_date(tmp_path):
    # In a process of its own, since other tests register ops.
    subprocess.run([*PEER_PYTHON, SCRIPT, tmp_path / "page"], check=True, capture_output=True)
    assert reference.PAGE.read_text() == (tmp_path / "page").read_text(), "Run `make reference`."
