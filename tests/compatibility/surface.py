"""What users and other processes rely on, as flat dicts from a name to its description.

A description is a string, which must stay as it is, or a list of parameters, which may grow.
"""

import argparse
import enum
import functools
import importlib
import inspect
import pkgutil
import re
import types
from pathlib import Path
from unittest import mock

from google.protobuf import descriptor_pb2

import funcgraph as fg
from funcgraph import cli, protos
from funcgraph.executor.remote.transport.rpc import PROTOCOL_VERSION
from funcgraph.graph.registry import op_types

# Python makes every imported subpackage an attribute, though these are no part of the API.
INTERNAL = {"cli", "executor", "graph", "library", "ops", "protos", "storage", "tracing"}
# Special methods that Python or dataclasses may add, depending on their version.
AUTOMATIC = {"__annotate_func__", "__del__", "__getnewargs__", "__getstate__", "__init__"}
AUTOMATIC |= {"__new__", "__post_init__", "__replace__", "__setstate__", "__subclasshook__"}


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("funcgraph")


def is_promised(key, tf):
    """Whether users may rely on an entry. Of a class's members, the manual promises only some."""
    path, _, member = key.rpartition(".")
    if (
        " " in key
        or _found_at(fg, path) is None
        or isinstance(_found_at(fg, path), types.ModuleType)
    ):
        return True
    theirs = _found_at(tf, path)
    is_shown = member.partition("(")[0] in _shown_members()
    is_operator = member.startswith("__") and theirs is None
    return bool(is_shown or is_operator or hasattr(theirs, member))


@functools.cache
def _shown_members():
    return set(re.findall(r"(?:(?<!\bfg)[.`]|def (?=\w+\())(\w+)", _manual()))


@functools.cache
def _found_at(library, path):
    """The module, class or example object that a path such as "fg.train.Checkpoint" names."""
    found = library
    for name in path.split(".")[1:]:
        found = getattr(found, name.removesuffix("()"), None)
        if name.endswith("()"):
            found = found(lambda: None) if name == "function()" else found()
    if path in ("fg.Tensor", "fg.Variable") and library is not fg:
        return found(0) if path == "fg.Variable" else library.constant(0)  # Those have more.
    return found


@functools.cache
def _manual():
    root = Path(__file__).parents[2]
    pages = [*root.glob("*.md"), *root.glob("docs/*.md")]
    internal = ("architecture.md", "reference.md")
    return "".join(page.read_text() for page in pages if page.name not in internal)


def python_names():
    found = {}
    _add_module(found, "fg", fg)
    for name, op in op_types().items():
        if is_ours(op):  # Tests register others.
            found[f"fg.raw_ops.{name}"] = parameters(getattr(fg.raw_ops, name))
    function = fg.function(lambda: None)
    concrete = function.get_concrete_function()
    # Classes that have no public name, but whose objects users are given.
    for path, example in {
        "fg.function()": function,
        "fg.function().get_concrete_function()": concrete,
        "fg.function().get_concrete_function().graph": concrete.graph,
    }.items():
        _add_members(found, path, type(example))
    return found


def _add_module(found, path, module):
    names = getattr(module, "__all__", [name for name in dir(module) if name[0] != "_"])
    for name in sorted({*names, "Server"} - INTERNAL if module is fg else names):
        value, here = getattr(module, name), f"{path}.{name}"
        if isinstance(value, types.ModuleType):
            found[here] = "module"
            if value is not fg.raw_ops:
                _add_module(found, here, value)
        elif isinstance(value, type) and is_ours(value):
            found[here] = "enum" if issubclass(value, enum.Enum) else parameters(value)
            _add_members(found, here, value)
        elif path == "fg.version":
            found[here] = "attribute"
        else:
            found[here] = parameters(value) if inspect.isroutine(value) else constant(value)


def _add_members(found, path, cls):
    for base in cls.__mro__[1:]:
        if issubclass(base, Exception) and base.__name__[0] != "_":
            found[f"{path} is a {base.__name__}"] = "base"
    ours = {name for base in cls.__mro__ if is_ours(base) for name in vars(base)}
    for name in ours - AUTOMATIC if not issubclass(cls, enum.Enum) else cls.__members__:
        value = getattr(cls, name, None)
        is_method = inspect.isfunction(value) or inspect.ismethod(value)
        if name[0] != "_":
            found[f"{path}.{name}"] = parameters(value) if is_method else "attribute"
        elif name.endswith("__") and is_method:
            found[f"{path}.{name}"] = "special method"


def constant(value):
    """Its text, where that is the same in every process."""
    if isinstance(value, enum.Enum):
        return constant(value.value)
    if isinstance(value, fg.DType):
        return value.name
    if isinstance(value, tuple | list):
        return f"({', '.join(map(constant, value))})"
    return repr(value) if isinstance(value, int | float | str | bytes | None) else "..."


def parameters(function):
    """As in a `def`, without annotations."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # A class with the constructor of a built-in one.
        return ["*args"]
    written, kinds = [], inspect.Parameter
    for name, parameter in signature.parameters.items():
        if parameter.kind is kinds.KEYWORD_ONLY and not any(x[0] == "*" for x in written):
            written.append("*")
        stars = {kinds.VAR_POSITIONAL: "*", kinds.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        default = "" if parameter.default is kinds.empty else f"={constant(parameter.default)}"
        written.append(stars + name + default)
    only = sum(p.kind is kinds.POSITIONAL_ONLY for p in signature.parameters.values())
    return [*written[:only], "/", *written[only:]] if only else written


def command_line():
    with mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True) as parse:
        cli.main([])
    found = {}
    _add_command(found, "funcgraph", parse.call_args.args[0])
    return found


def _add_command(found, path, parser):
    positional, flags = [], []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                _add_command(found, f"{path} {name}", command)
        elif action.help is not argparse.SUPPRESS:
            for name in action.option_strings or [f"ARGUMENT{len(positional) + 1}"]:
                # Python's releases differ on whether the rest of a command line is required.
                is_required = action.required and action.nargs != argparse.REMAINDER
                default = "" if is_required else f"={constant(action.default)}"
                (flags if action.option_strings else positional).append(name + default)
                found[f"{path} {name}"] = f"{type(action).__name__.strip('_')} {action.nargs}"
                found |= {f"{path} {name} {choice}": "choice" for choice in action.choices or ()}
    found[path] = [*positional, "*", *flags]


def wire_formats():
    found = {"protocol version": str(PROTOCOL_VERSION)}
    for module in pkgutil.iter_modules(protos.__path__):
        compiled = importlib.import_module(f"funcgraph.protos.{module.name}").DESCRIPTOR
        file = descriptor_pb2.FileDescriptorProto.FromString(compiled.serialized_pb)
        _add_types(found, file.package, file.message_type, file.enum_type)
        for service in file.service:
            for method in service.method:
                request = "stream " * method.client_streaming + method.input_type
                response = "stream " * method.server_streaming + method.output_type
                found[f"{file.package}.{service.name}/{method.name}"] = f"{request} -> {response}"
    return found


def _add_types(found, scope, messages, enums):
    for enum_type in enums:
        found |= {f"{scope}.{enum_type.name}.{v.name}": str(v.number) for v in enum_type.value}
    for message in messages:
        path = f"{scope}.{message.name}"
        found[path] = "message"
        _add_types(found, path, message.nested_type, message.enum_type)
        for field in message.field:
            words = [field.Label.Name(field.label), field.type_name or field.Type.Name(field.type)]
            if field.HasField("oneof_index"):
                words += ["in", message.oneof_decl[field.oneof_index].name]
            found[f"{path}.{field.name}"] = f"{field.number} {' '.join(words)}"
