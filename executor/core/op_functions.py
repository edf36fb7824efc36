"""Every op as a Python function."""

from __future__ import annotations

import collections
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...graph.attrs import REQUIRED
from ...graph.registry import op_type, op_types
from ...graph.schema import ArgDef, Schema
from .thread_state import thread

if TYPE_CHECKING:
    from .tensor import Tensor


class FlatInputs(list[Any]):
    """Inputs in which a nested list is always one tensor, never the tensors of a list input."""


class OpFunctions:
    """`MatMul(a, b, transpose_a=True)` runs or records that op in the current context.

    Inputs go by position or name, attrs by name. The result is a tensor, a list, a named tuple
    or None, as the op's outputs require.
    """

    @property
    def several(self) -> Any:
        """The same functions, typed for ops that do not return exactly one tensor."""
        return self

    def __getattr__(self, op_name: str) -> Callable[..., Tensor]:
        if op_name not in op_types():
            raise AttributeError(f"funcgraph has no op named {op_name!r}.")
        function = _op_function(op_name)
        setattr(self, op_name, function)
        return function

    def __dir__(self) -> list[str]:
        return sorted(op_types())


emit = OpFunctions()

# TensorFlow's Python functions spell a few arguments otherwise than its op definitions do.
_AXIS_NAMES = {"reduction_indices", "split_dim", "dim", "squeeze_dims"}
_OTHER_SPELLINGS = {"Where": {"condition": "input"}, "Select": {"x": "t", "y": "e"}}


def _op_function(op_name: str) -> Callable[..., Any]:
    definition = op_type(op_name)
    schema = definition.schema
    arrange = _arranger(schema)
    axis_names = _AXIS_NAMES & {*(arg.name for arg in schema.inputs), *schema.attrs}
    spellings = {"axis": axis_names.pop()} if axis_names else _OTHER_SPELLINGS.get(op_name)
    has_unequal_lists = len({arg.length_attr for arg in schema.inputs if arg.is_list}) > 1
    count, has_list_input = len(schema.inputs), schema.has_list_input
    is_bare = schema.has_one_output
    # For these, None asks for the default. For a shape, it is a value.
    omissible = {key for key, attr in schema.attrs.items() if attr.kind != "shape"}

    def function(*inputs: Any, name: str | None = None, **attrs: Any) -> Any:
        if spellings and attrs and not spellings.keys().isdisjoint(attrs):
            attrs = {spellings.get(key, key): value for key, value in attrs.items()}
        if len(inputs) != count:
            inputs = _with_named_inputs(schema, inputs, attrs)
        if has_unequal_lists:
            inputs = tuple(map(functools.partial(_state_length, attrs), schema.inputs, inputs))
        flat = _flat_inputs(schema, inputs) if has_list_input else inputs
        for value in attrs.values():
            if value is None:
                attrs = {k: v for k, v in attrs.items() if v is not None or k not in omissible}
                break
        outputs = thread.context.execute(op_name, flat, attrs, None, name)
        return outputs[0] if is_bare else arrange(outputs, attrs)

    function.__name__ = function.__qualname__ = op_name
    function.__doc__ = definition.__doc__
    function.__signature__ = _signature(schema)  # type: ignore[attr-defined]
    return function


def _with_named_inputs(schema: Schema, inputs: tuple[Any, ...], attrs: dict[str, Any]) -> Any:
    """All the inputs, of which those that were given by name are taken out of `attrs`."""
    if len(inputs) > len(schema.inputs):
        raise TypeError(f"{schema.name} takes {len(schema.inputs)} inputs; give attrs by name.")
    try:
        return (*inputs, *[attrs.pop(arg.name) for arg in schema.inputs[len(inputs) :]])
    except KeyError as missing:
        raise TypeError(f"{schema.name} is missing its input {missing}.") from None


def _flat_inputs(schema: Schema, inputs: tuple[Any, ...]) -> FlatInputs:
    flat = FlatInputs()
    for arg, given in zip(schema.inputs, inputs, strict=True):
        flat += given if arg.is_list else [given]
    return flat


def _state_length(attrs: dict[str, Any], arg: ArgDef, given: Any) -> Any:
    """Note in `attrs` how long a list input is, which the flat inputs will no longer show."""
    if arg.number_attr:
        attrs.setdefault(arg.number_attr, len(given))
    elif arg.type_list_attr and arg.type_list_attr not in attrs:
        given = list(map(thread.context.convert, given))
        attrs[arg.type_list_attr] = tuple(x.dtype for x in given)
    return given


def _arranger(schema: Schema) -> Callable[[list[Any], dict[str, Any]], Any]:
    """The function that gives an op's flat outputs their structure, unless it has just one."""
    args = schema.outputs
    if len(args) < 2:
        is_list = bool(args) and args[0].is_list
        return lambda outputs, attrs: outputs if is_list else None
    named: Any = collections.namedtuple(schema.name, [arg.name for arg in args], rename=True)  # type: ignore[misc]
    inferred = {arg.length_attr for arg in schema.inputs}
    defaults = {
        name: attr.default
        for name, attr in schema.attrs.items()
        if name not in inferred and attr.default is not REQUIRED
    }

    def arrange(outputs: list[Any], attrs: dict[str, Any]) -> Any:
        lengths = schema.lengths(args, len(outputs), defaults | attrs)
        rest = iter(outputs)
        return named._make(
            [next(rest) for _ in range(length)] if arg.is_list else next(rest)
            for arg, length in zip(args, lengths, strict=True)
        )

    return arrange


def _signature(schema: Schema) -> inspect.Signature | None:
    inferred = schema.implied_attrs
    defaults = {name: attr.default for name, attr in schema.attrs.items() if name not in inferred}
    kind, empty = inspect.Parameter, inspect.Parameter.empty
    try:
        return inspect.Signature(
            [kind(arg.name, kind.POSITIONAL_OR_KEYWORD) for arg in schema.inputs]
            + [
                kind(name, kind.KEYWORD_ONLY, default=empty if default is REQUIRED else default)
                for name, default in {**defaults, "name": None}.items()
            ]
        )
    except ValueError:  # An input is named like a Python keyword.
        return None
