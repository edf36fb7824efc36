"""Python that runs each time a traced function does."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...executor.composite.tensor_spec import TensorSpec, type_spec_from_value
from ...executor.core import thread_state
from ...executor.core.context import convert_to_tensor
from ...executor.core.conversion import has_tensor_protocol, to_array
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph import dtypes, errors
from ...graph.device_names import ANYWHERE
from ...graph.dtypes import DType, as_dtype
from ...ops.control.callbacks import MEMENTO, Callback, EagerPyFunc
from ...ops.core.base import Applied, Array, Gradients
from ...tracing.autodiff import result_gradients
from ...tracing.autodiff.backprop import Record, Tape
from ...tracing.autodiff.cotangents import (
    Gradient,
    is_differentiable,
    or_zeros,
    present,
    spread,
)
from ...tracing.autodiff.higher_order import recording
from ...tracing.core.context import executing_eagerly
from ...tracing.core.subgraphs import Flat
from ...tracing.signature import nest
from .implicit_inputs import ImplicitInputs

Function = Callable[..., Any]

_STATUSES: dict[Any, type[errors.OpError]] = {
    (ValueError, TypeError): errors.InvalidArgumentError,
    StopIteration: errors.OutOfRangeError,
    MemoryError: errors.ResourceExhaustedError,
    NotImplementedError: errors.UnimplementedError,
    Exception: errors.UnknownError,
}


def numpy_function(
    func: Function | None = None,
    inp: Any = None,
    Tout: Any = None,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """Call `func` on the values of `inp` as NumPy arrays. No gradient flows through it.

    `Tout` is the dtype of the result, or a list of them. Without `inp`, this is a decorator. A
    function that is not `stateful` may be skipped if its results are unused, or called again.
    """
    if func is None or inp is None:
        return _decorator(numpy_function, func, inp, Tout=Tout, stateful=stateful, name=name)
    wanted = _as_dtypes(Tout)
    if executing_eagerly():
        arguments = list(map(_as_numpy, _checked_list(inp)))
        with as_status():
            results = _listed(func(*arguments), wanted)
            if any(type(x) in (int, float, complex) for x in nest.flatten(inp)):
                wanted = list(map(_as_wide_as, results, wanted))
            return _like(Tout, list(map(_as_eager_result, results, wanted)))

    def run(arrays: Sequence[Array]) -> list[Array]:
        with as_status():
            results = _listed(func(*(array.copy()[()] for array in arrays)), wanted)
            return list(map(_as_array, results, wanted))

    op_name = "PyFunc" if stateful else "PyFuncStateless"
    return _like(Tout, _record(op_name, Callback(run), _as_inputs(inp), wanted, name))


def _as_numpy(value: Any) -> Array:
    """An eager argument. As in TensorFlow, a Python value never passes through a tensor."""
    if isinstance(value, Operand) or has_tensor_protocol(value):
        (value,) = _as_inputs([value])
    return np.array(value)


def _as_wide_as(result: Any, dtype: DType) -> DType:
    """Python numbers went in with 64 bits. As in TensorFlow, what they give keeps that width."""
    is_alike = isinstance(result, np.ndarray | np.generic) and result.dtype.kind == dtype.numpy.kind
    return as_dtype(result.dtype) if is_alike else dtype


def _as_eager_result(result: Any, dtype: DType) -> Tensor:
    is_numpy = isinstance(result, np.ndarray | np.generic)
    if is_numpy and dtype.is_plain and np.can_cast(result.dtype, dtype.numpy, "same_kind"):
        result = result.astype(dtype.numpy)
    return convert_to_tensor(_as_array(result, dtype))


def py_function(
    func: Function | None = None, inp: Any = None, Tout: Any = None, name: str | None = None
) -> Any:
    """Call `func` on the values of `inp` as eager tensors. Gradients flow through it.

    `Tout` is the result's dtype or spec, or a list of them. Without `inp`, this is a decorator.
    """
    if func is None or inp is None:
        return _decorator(py_function, func, inp, Tout=Tout, name=name)
    if any(map(_is_composite, [*_checked_list(inp), *_as_list(Tout)])):
        return _with_composites(func, inp, Tout, name)
    inputs, wanted = _as_inputs(inp), _as_dtypes(Tout)

    def call(function: Function, tensors: Flat) -> list[Tensor]:
        with as_status():
            return list(map(convert_to_tensor, _listed(function(*tensors), wanted), wanted))

    if executing_eagerly():
        return _like(Tout, call(func, inputs))
    implicit, count = ImplicitInputs(func), len(inputs)

    def run(arrays: Sequence[Array]) -> list[Any]:
        def with_implicit(tensors: Flat) -> Flat:
            return implicit.call(call, tensors[:count], tensors[count:], undeclared)

        fed = arrays[: count + len(implicit.symbolic)]
        return _Taped(Tape(watches_variables=False), [], []).extended(
            with_implicit, fed, implicit.eager
        )

    callback = Callback(run, _taped_gradient)
    undeclared = callback.undeclared
    return _like(Tout, _record_taped(callback, [*inputs, *implicit.as_inputs()], wanted, name))


def _is_composite(value: Any) -> bool:
    return nest.is_composite(value) and not isinstance(value, Operand)


def _with_composites(func: Function, inp: Sequence[Any], Tout: Any, name: str | None) -> Any:
    """`py_function` on the components of the inputs, for those of the results."""
    values = [x if _is_composite(x) else convert_to_tensor(x) for x in inp]
    inputs = list(map(type_spec_from_value, values))
    results = [
        x if _is_composite(x) else TensorSpec(None, _as_dtypes(x)[0]) for x in _as_list(Tout)
    ]
    wanted = nest.flatten(results)

    def flat(*tensors: Tensor) -> list[Any]:
        returned = _listed(func(*nest.fill(inputs, iter(tensors))), results)
        return nest.flatten_up_to(results, list(returned), "py_function")

    found = py_function(flat, nest.flatten(values), wanted, name)
    for tensor, spec in zip(found, wanted, strict=True):
        tensor.set_shape(spec.shape)
    return _like(Tout, nest.fill(results, iter(found)))


@dataclass
class _Taped:
    """One run of a py_function. It travels to the gradient's callback as an extra output."""

    tape: Tape
    inputs: Flat
    outputs: Flat

    shape = ()
    declared = MEMENTO.content

    def extended(
        self, call: Callable[[Flat], Flat], arrays: Sequence[Array], read: Flat = ()
    ) -> list[Any]:
        """The results of `call` as arrays, then the run that has these further inputs.

        `read` are inputs that `call` fetches by itself.
        """
        eager, interceptors = thread.context.eager, recording([self.tape])
        with thread_state.changed(context=eager, device=ANYWHERE, interceptors=interceptors):
            inputs = [eager.constant(array.copy(), ANYWHERE) for array in arrays]
            for tensor in [*inputs, *read]:
                self.tape.watch(tensor)
            outputs = call(inputs)
        run = _Taped(self.tape, [*self.inputs, *inputs, *read], outputs)
        return [*(x.as_eager().view() for x in outputs), run]


def _record_taped(
    callback: Callback, inputs: Flat, wanted: Sequence[DType], name: str | None = None
) -> list[Tensor]:
    return _record("EagerPyFunc", callback, inputs, [*wanted, dtypes.variant], name)[:-1]


def _taped_gradient(node: Applied, upstream: Sequence[Gradient]) -> Gradients:
    inputs = [x for x in node.inputs if x.dtype is not dtypes.variant]
    needs = [
        need and is_differentiable(x.type) for x, need in zip(inputs, node.needs, strict=False)
    ]
    found = _pull_back(node, upstream, lambda inputs, _: list(itertools.compress(inputs, needs)))
    return spread(found, needs)


@result_gradients.of_result.register
def _of_result(
    op: EagerPyFunc, node: Record, upstream: Sequence[Gradient], result: int, totals: object
) -> Gradient:
    return _pull_back(node, upstream, lambda _, outputs: [outputs[result]])[0]


def _pull_back(
    node: Applied, upstream: Sequence[Gradient], pick: Callable[[Flat, Flat], Flat]
) -> Flat:
    """The gradients of what `pick` takes from the inputs and outputs.

    They come from another taped callback, so the user's function runs once whatever the order.
    """
    inputs = [x for x in node.inputs if x.dtype is not dtypes.variant]
    given, first_seed = present(upstream[:-1]), len(inputs)

    def run(arrays: Sequence[Any]) -> list[Any]:
        taped: _Taped = arrays[-1]
        sources = pick(taped.inputs, taped.outputs)

        def pull_back(seeds: Flat) -> Flat:
            targets = list(itertools.compress(taped.outputs, given))
            with as_status():
                found = result_gradients.gradients(taped.tape, targets, seeds, sources)
            return list(map(or_zeros, found, sources))

        return taped.extended(pull_back, arrays[first_seed:-1])

    seeds = [seed for seed in upstream[:-1] if seed is not None]
    sources, callback = pick(inputs, node.outputs), Callback(run, _taped_gradient)
    found = _record_taped(callback, [*inputs, *seeds, node.outputs[-1]], [x.dtype for x in sources])
    return list(map(_shaped_like, found, sources))


def _shaped_like(gradient: Tensor, source: Tensor) -> Tensor:
    return thread.context.execute("EnsureShape", [gradient], {"shape": source.shape})[0]


def _record(
    op_name: str, callback: Callback, inputs: Flat, wanted: Sequence[DType], name: str | None
) -> list[Tensor]:
    op = callback.as_op(op_name, [x.dtype for x in inputs], wanted)
    return thread.context.apply(op, inputs, name)


@contextlib.contextmanager
def as_status() -> Iterator[None]:
    """Report the user's exception as the status error that stands for it."""
    try:
        yield
    except errors.OpError:
        raise
    except Exception as error:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        raise status(f"{type(error).__name__}: {error}") from error


def _decorator(apply: Function, func: Function | None, inp: Any, **options: Any) -> Any:
    if inp is not None:
        raise TypeError(f"fg.{apply.__name__} has inputs, but no function to call.")
    if options["Tout"] is None:
        raise TypeError(f"fg.{apply.__name__} needs Tout, the dtypes of the results.")

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def wrapper(*inputs: Any) -> Any:
            return apply(function, inputs, **options)

        return wrapper

    return decorate if func is None else decorate(func)


def _checked_list(inp: Any) -> Sequence[Any]:
    if not isinstance(inp, list | tuple):
        raise TypeError(f"inp must be a list of tensors, not a {type(inp).__name__}.")
    return inp


def _as_inputs(inp: Any) -> list[Tensor]:
    inputs = [convert_to_tensor(value) for value in _checked_list(inp)]
    _require_values([x.dtype for x in inputs])
    return inputs


def _as_list(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _as_dtypes(Tout: Any) -> list[DType]:
    wanted = [x.dtype if isinstance(x, TensorSpec) else as_dtype(x) for x in _as_list(Tout)]
    _require_values(wanted)
    return wanted


def _require_values(given: Sequence[DType]) -> None:
    if dtypes.variant in given or dtypes.resource in given:
        raise TypeError("A Python callback takes and returns only numbers, bools and strings.")


def _listed(result: Any, wanted: Sequence[Any]) -> Sequence[Any]:
    results = _as_list(result)
    if len(results) != len(wanted):
        raise ValueError(f"the function returned {len(results)} values, not {len(wanted)}")
    return results


def _as_array(result: Any, dtype: DType) -> Array:
    if isinstance(result, Operand | np.ndarray | np.generic):
        array = to_array(result)
        if (actual := as_dtype(array.dtype)) is not dtype:
            raise TypeError(f"the function returned {actual.name}, but Tout says {dtype.name}")
        return array
    return to_array(result, dtype)


def _like(stated: Any, outputs: list[Tensor]) -> Any:
    return outputs if isinstance(stated, list | tuple) else next(iter(outputs), None)
