"""The one way in: every op, whoever asks for it, goes through `Context.execute`."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ... import ops  # noqa: F401  (registers the built-in ops)
from ...graph import dtypes
from ...graph.attrs import FunctionBody
from ...graph.calls import CALL_OPS, call_op, check_arguments
from ...graph.device_names import ANYWHERE, DeviceName, parse_device_name
from ...graph.dtypes import DType, as_dtype
from ...graph.error_context import describe_call
from ...graph.errors import DTypeError, InvalidArgumentError, OpError
from ...graph.ir import Graph
from ...graph.locations import user_location
from ...graph.op import Op
from ...graph.registry import op_type, op_types
from ...graph.schema import ArgDef, Schema
from .conversion import call_tensor_protocol, has_tensor_protocol, to_array
from .device import Device
from .op_functions import FlatInputs
from .op_inputs import (
    dtype_for,
    first_operand,
    parameter_args,
    schema_args,
    with_lists_opened,
)
from .operators import Operand
from .plan_cache import Plan
from .tensor import EagerTensor, LocalTensor, Tensor
from .thread_state import Interceptors, thread

MAX_BOUND_OPS = 4096
# Two values of one of these types are the same if they are equal.
_EXACT_KINDS = frozenset([bool, int, str, bytes, DType])

# Ops by name, input dtypes and attrs, so that the checks in `Schema` run once for each.
_bound_ops: dict[tuple[Any, ...], Op] = {}


def clear_bound_ops() -> None:
    _bound_ops.clear()


class Closure(Protocol):
    """A graph, and the tensors that follow the arguments in each call of it."""

    body: Graph
    captured_inputs: list[Tensor]


class FunctionLookup(Protocol):
    """The functions that a context can call by name."""

    def find(self, name: str) -> Closure | None: ...
    def as_graph(self, function: Any) -> Any: ...


class Context:
    """Takes ops: an eager context runs them, and a tracing context records them."""

    # The context that runs ops: this one, or for a trace the one that it began in.
    eager: Context
    functions: FunctionLookup
    # For a trace, the device scope that its function was called in. New variables go there.
    call_device = ANYWHERE
    # The device that runs each unplaced op at once, if there is one. Only its ops have plans.
    planning_device: Device | None = None

    def execute(
        self,
        op: str,
        inputs: Sequence[Any] = (),
        attrs: Mapping[str, Any] | None = None,
        device: str | None = None,
        name: str | None = None,
    ) -> list[Tensor]:
        """Run or record the op or registered function of this name, and return its outputs.

        The tensors of a list input may be nested or given in line. Inputs that are not tensors
        are converted, and attrs that the inputs imply can be left out.
        """
        where = thread.device if thread.context is self else ANYWHERE
        if device is not None:
            where = where.overridden_by(parse_device_name(device))
        bound, tensors = self._prepare(op, inputs, attrs, where)
        return self.dispatch(thread.interceptors, bound, tensors, where, name)

    def _prepare(
        self, name: str, inputs: Sequence[Any], attrs: Mapping[str, Any] | None, where: DeviceName
    ) -> tuple[Op, Sequence[Tensor]]:
        """The bound op, and its inputs as a flat list of tensors."""
        if isinstance(inputs, Operand) or not (attrs is None or hasattr(attrs, "items")):
            raise TypeError("execute takes a list of inputs, and a dict of attrs.")
        parts: list[Any] = [name, attrs_key(attrs) if attrs else ()]
        for tensor in inputs:
            if not isinstance(tensor, Tensor):
                inputs = self._convert_inputs(name, inputs, attrs or {}, where)
                parts[2:] = [converted.dtype for converted in inputs]
                break
            parts.append(tensor.dtype)
        key = tuple(parts)
        if (op := _bound_ops.get(key)) is None:
            op, inputs = self._bind(name, inputs, attrs or {})
            if key[1] is not None and op.is_light:
                if len(_bound_ops) >= MAX_BOUND_OPS:
                    _bound_ops.clear()
                _bound_ops[key] = op
        return op, inputs

    def execute_function(self, function: Closure, inputs: Sequence[Any]) -> list[Tensor]:
        """`execute`, for a function that need not be registered."""
        tensors = self._convert_each(
            parameter_args(function.body, len(inputs)), inputs, None, {}, None
        )
        return self.apply(*self._bind_function(function, tensors))

    def apply(self, op: Op, inputs: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
        """`execute`, for an op that is already bound."""
        where = thread.device if thread.context is self else ANYWHERE
        return self.dispatch(thread.interceptors, op, inputs, where, name)

    def dispatch(
        self,
        interceptors: Interceptors,
        op: Op,
        inputs: Sequence[Tensor],
        device: DeviceName,
        name: str | None,
    ) -> list[Tensor]:
        """Pass the op down a stack of interceptors, to `run`."""
        if interceptors:
            return interceptors[-1].run(self, interceptors[:-1], op, inputs, device, name)
        return self.run(op, inputs, device, name)

    def plan(self, op: Op, inputs: Sequence[Tensor]) -> Plan | None:
        """What `run` comes to for inputs with these specs, if `planning_device` can do it alone."""
        return None

    def run(
        self, op: Op, inputs: Sequence[Tensor], device: DeviceName, name: str | None
    ) -> list[Tensor]:
        """Do with the op whatever this kind of context does. No interceptor sees it."""
        raise NotImplementedError

    def constant(self, array: NDArray[Any], device: DeviceName) -> Tensor:
        """A tensor for an array that nobody will change."""
        raise NotImplementedError

    def home_of_constants(self, inputs: Sequence[Any], requested: DeviceName) -> DeviceName:
        """Where the Python values among an op's inputs are made into tensors."""
        return requested

    def note_value_read(self, tensor: EagerTensor) -> None:
        """Python has looked at an eager tensor's value, which a trace then takes for granted."""

    def initial_value(self, tensor: Tensor) -> EagerTensor:
        """The value that a variable created now starts with."""
        raise NotImplementedError

    def initialize(self, handle: Tensor, tensor: Tensor) -> None:
        """A variable has been given `initial_value(tensor)`, which a trace may have to correct."""

    def initial_copy(self, value: Tensor, handle: Tensor) -> Tensor:
        """For an eager context: a variable's first value, on the device of its handle."""
        raise NotImplementedError

    def rejection(self, error: Exception, call: str) -> Exception:
        """What to raise for an op that cannot be bound."""
        raise NotImplementedError

    def convert(
        self, value: Any, dtype: DType | None = None, device: DeviceName | None = None
    ) -> Tensor:
        """A tensor for any value. One that is a tensor already must have the dtype asked for."""
        if isinstance(value, Operand):
            if dtype is not None and dtype is not value.dtype:
                raise ValueError(
                    f"Expected a {dtype.name} tensor, but got a {value.dtype.name} one. "
                    "Dtypes never change silently; convert with fg.cast."
                )
            return value.as_tensor()
        if hasattr(type(value), "__tf_tensor__"):
            return self.convert(tensor_behind(value, dtype), dtype)
        if isinstance(value, list | tuple) and (inner := first_operand(value)) is not None:
            own = (inner if isinstance(inner, Operand) else tensor_behind(inner)).dtype
            if (
                dtype := dtype or own
            ) is not own:  # TensorFlow casts these, and libraries rely on it.
                value = self._with_tensors_cast(value, dtype)
            return self.execute("Pack", [self.convert(row, dtype, device) for row in value])[0]
        return self.constant(to_array(value, dtype), thread.device if device is None else device)

    def _with_tensors_cast(self, rows: Any, dtype: DType) -> Any:
        if isinstance(rows, list | tuple):
            return [self._with_tensors_cast(row, dtype) for row in rows]
        is_other = isinstance(rows, Operand) and rows.dtype is not dtype
        return self.execute("Cast", [rows], {"DstT": dtype})[0] if is_other else rows

    def _bind(
        self, name: str, inputs: Sequence[Tensor], attrs: Mapping[str, Any]
    ) -> tuple[Op, Sequence[Tensor]]:
        if name not in op_types() and (function := self.functions.find(name)):
            return self._bind_function(function, inputs, attrs)
        if name in CALL_OPS and isinstance(graph := attrs.get("f"), Graph):
            # A custom device passes a call on by name, and must find the same compiled code.
            call = graph.derived(call_op)
            if call.attrs == attrs and call.input_dtypes == [x.dtype for x in inputs]:
                return call, inputs
        try:
            definition = op_type(name)
            attrs = self._with_graphs(definition.schema, attrs)
            op = definition(definition.schema.resolve_attrs([x.dtype for x in inputs], attrs))
        except (OpError, DTypeError) as error:
            raise self.rejection(error, describe_call(name, (x.type for x in inputs))) from None
        return op, inputs

    def _bind_function(
        self, function: Closure, inputs: Sequence[Tensor], attrs: Iterable[str] = ()
    ) -> tuple[Op, Sequence[Tensor]]:
        graph, captures = function.body, function.captured_inputs
        try:
            if attrs:
                raise InvalidArgumentError(f"a function takes no attrs, but got {list(attrs)}")
            if len(inputs) != len(graph.parameters):  # Else the caller gave the captures too.
                if len(inputs) != (expected := len(graph.parameters) - len(captures)):
                    raise InvalidArgumentError(f"expected {expected} inputs, but got {len(inputs)}")
                inputs = [*inputs, *captures]
            check_arguments(graph, [tensor.dtype for tensor in inputs])
        except (OpError, DTypeError) as error:
            call = describe_call(graph.name, (tensor.type for tensor in inputs))
            raise self.rejection(error, call) from None
        return graph.derived(call_op), inputs

    def _with_graphs(self, schema: Schema, attrs: Mapping[str, Any]) -> Mapping[str, Any]:
        """The attrs, with functions that were given by name or as objects replaced by graphs."""
        resolved = dict(attrs)
        as_graph = self.functions.as_graph
        for name, attr in schema.attrs.items():
            if attr.element is FunctionBody and name in attrs:
                given = attrs[name]
                resolved[name] = list(map(as_graph, given)) if attr.is_list else as_graph(given)
        return resolved

    def _convert_inputs(
        self, name: str, inputs: Sequence[Any], attrs: Mapping[str, Any], where: DeviceName
    ) -> list[Tensor]:
        if all(map(isinstance, inputs, itertools.repeat(Operand))) and _takes_no_handle(name):
            return [operand.as_tensor() for operand in inputs]
        device = self.home_of_constants(inputs, where)
        if name in op_types():
            schema = op_type(name).schema
            if schema.has_list_input and not isinstance(inputs, FlatInputs):
                inputs = with_lists_opened(schema, inputs)
            args = schema_args(schema, len(inputs), attrs)
            return self._convert_each(args, inputs, schema, attrs, device)
        function = self.functions.find(name)
        args = parameter_args(None if function is None else function.body, len(inputs))
        return self._convert_each(args, inputs, None, {}, device)

    def _convert_each(
        self,
        args: Sequence[ArgDef],
        inputs: Sequence[Any],
        schema: Schema | None,
        attrs: Mapping[str, Any],
        device: DeviceName | None,
    ) -> list[Tensor]:
        """Each Python value takes the dtype of the tensors that it must agree with."""
        chosen = {
            arg.type_attr: value.dtype
            for arg, value in zip(args, inputs, strict=True)
            if arg.type_attr and isinstance(value, Operand)
        }
        for position, value in enumerate(inputs):
            if hasattr(type(value), "__tf_tensor__"):
                # It has a dtype of its own, which the Python values before it must take too.
                arg = args[position]
                wanted = arg.dtype or chosen.get(arg.type_attr or "")
                found = tensor_behind(value, None if wanted is dtypes.resource else wanted)
                replaced = [*inputs[:position], found, *inputs[position + 1 :]]
                return self._convert_each(args, replaced, schema, attrs, device)
        tensors = []
        for arg, value in zip(args, inputs, strict=True):
            if isinstance(value, Operand):
                wants_handle = arg.dtype is dtypes.resource and not isinstance(value, Tensor)
                tensors.append(value.handle if wants_handle else value.as_tensor())  # type: ignore[attr-defined]
                continue
            dtype = arg.dtype or chosen.get(arg.type_attr or "")
            if dtype is None and schema and arg.type_attr:
                dtype = dtype_for(schema, arg.type_attr, value, attrs)
            tensors.append(self.convert(value, dtype, device))
            if arg.type_attr:
                chosen[arg.type_attr] = tensors[-1].dtype
        return tensors


def _takes_no_handle(name: str) -> bool:
    """Whether the op reads any variable that it is given."""
    if name not in op_types():
        return False
    return all(arg.dtype is not dtypes.resource for arg in op_type(name).schema.inputs)


def tensor_behind(value: Any, dtype: DType | None = None) -> Operand:
    """What an object's `__tf_tensor__` gives."""
    found = call_tensor_protocol(value, dtype)
    if not isinstance(found, Operand):
        raise TypeError(
            f"{type(value).__name__}.__tf_tensor__ must return a tensor, but returned "
            f"{found!r:.60}.\n  at {user_location()}"
        )
    return found


def attrs_key(attrs: Mapping[str, Any]) -> Hashable | None:
    """What tells these attrs from any others, or None if one of them cannot be hashed."""
    key: tuple[Any, ...] = ()
    for name in attrs:
        if (kind := type(value := attrs[name])) not in _EXACT_KINDS:
            break
        key += name, kind, value
    else:
        return key
    key = tuple([(name, _hashable(value)) for name, value in attrs.items()])
    try:
        hash(key)
    except TypeError:
        return None
    return key


def _hashable(value: Any) -> Any:
    # The type is part of the key because True == 1 == 1.0, and only one of them may be valid.
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    # Likewise 0.0 == -0.0.
    return type(value), repr(value) if isinstance(value, float | np.floating) else value


def _has_own_dtype(value: Any) -> bool:
    is_listed = isinstance(value, list | tuple)
    return isinstance(first_operand(value) if is_listed else value, Operand)


def convert_to_tensor(
    value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None
) -> Tensor:
    """A tensor for a tensor, variable, array, Python number, string or nested list of these.

    An object with a method `__tf_tensor__(dtype, name)` becomes what that returns.
    The tensors in a list are cast to `dtype`.
    `dtype_hint` is used only if the value can take that dtype.
    """
    if dtype is None and type(value) is LocalTensor:
        return value
    if dtype is None and dtype_hint is not None and not _has_own_dtype(value):
        try:
            return thread.context.convert(value, as_dtype(dtype_hint))
        except (TypeError, ValueError) as error:
            if isinstance(error, ValueError) and not has_tensor_protocol(value):
                raise
    return thread.context.convert(value, None if dtype is None else as_dtype(dtype))
