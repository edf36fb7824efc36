"""The plans of single ops on a local device. Every repeated eager op is one call of one of these.

Plain loops are measurably quicker here than comprehensions or zip.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

import numpy as np

from ...graph import observers
from ...graph.op import Effect, Op
from ...ops.core.namespace import QUIET_NUMPY, Namespace
from ...ops.core.ufuncs import ufunc_of
from ...ops.lists.variants import rearranges_variants
from ..core.conversion import to_array
from ..core.device import Device
from ..core.plan_cache import Plan
from ..core.tensor import LocalTensor
from ..host.interpreter import declared_spec, failure, kernel_of, result_types, run_op, run_timed_op

_quiet_numpy = QUIET_NUMPY.copy


class KernelPlanner:
    """Plans an op for inputs like `given`, which have become `tensors`.

    Those at the `fixed` positions will be equal to these, and the others have the same specs.
    """

    def __init__(
        self, op: Op, given: Sequence[Any], tensors: Sequence[LocalTensor], fixed: Collection[int]
    ) -> None:
        self._op = op
        self._values = [tensor.host_value() for tensor in tensors]
        self._fixed = [x if at in fixed else None for at, x in enumerate(self._values)]
        self._passed = [at for at, x in enumerate(given) if type(x) is LocalTensor]
        self._converted = [
            (at, tensors[at].dtype)
            for at, x in enumerate(given)
            if type(x) is not LocalTensor and at not in fixed
        ]
        self._knows_shapes = all(at in fixed for at in op.valued_positions)

    def plan(self, device: Device, xp: Namespace) -> Plan:
        op = self._op
        if observers.is_timing or not self._knows_shapes:
            return self._for_any(device, xp, run_timed_op if observers.is_timing else run_op)
        if op.handle_positions:
            return self._for_any(device, xp, _checking_each_type(op))
        _check_shapes(op, self._values)
        if not _gives_one_array(op):
            return self._for_any(device, xp, kernel_of(op))
        others = self._fixed[1:]
        if self._passed == [0] and len(others) == len(op.valued_positions):
            return self._for_one_tensor(device, ufunc_of(op) or op.kernel_for(xp, *others))
        return self._for_arrays(device, ufunc_of(op) or functools.partial(op.kernel, xp))

    def for_other_shapes(self, plan: Plan) -> Callable[[Sequence[Any]], Plan]:
        """What gives that plan for tensors of other shapes too, once it has checked them."""
        op, values_of = self._op, self._reader()

        def checked(inputs: Sequence[Any]) -> Plan:
            _check_shapes(op, values_of(inputs))
            return plan

        return checked

    def _for_one_tensor(self, device: Device, kernel: Callable[[Any], Any]) -> Plan:
        op, others = self._op, self._fixed[1:]
        dtype, numpy_dtype = op.output_dtypes[0], op.output_dtypes[0].numpy

        def run(inputs: Sequence[Any]) -> list[LocalTensor]:
            value = inputs[0].host
            if value is None:
                value = inputs[0].host_value()
            try:
                result = _quiet_numpy().run(kernel, value)
                if type(result) is not np.ndarray or result.dtype is not numpy_dtype:
                    result = _quiet_numpy().run(np.asarray, result, numpy_dtype)
            except Exception as error:
                raise_attributed(error, op, [value, *others])
            return [LocalTensor(dtype, device, result)]

        return run

    def _for_arrays(self, device: Device, kernel: Callable[..., Any]) -> Plan:
        op, values_of = self._op, self._reader()
        dtype, numpy_dtype = op.output_dtypes[0], op.output_dtypes[0].numpy
        is_pair = len(self._fixed) == len(self._passed) == 2

        def run(inputs: Sequence[Any]) -> list[LocalTensor]:
            if is_pair and (x := inputs[0].host) is not None and (y := inputs[1].host) is not None:
                values: Sequence[Any] = x, y
            else:
                values = values_of(inputs)
            try:
                result = _quiet_numpy().run(kernel, *values)
                if type(result) is not np.ndarray or result.dtype is not numpy_dtype:
                    result = _quiet_numpy().run(np.asarray, result, numpy_dtype)
            except Exception as error:
                raise_attributed(error, op, values)
            return [LocalTensor(dtype, device, result)]

        return run

    def _for_any(self, device: Device, xp: Namespace, kernel: Plan) -> Plan:
        op, values_of = self._op, self._reader()

        def run(inputs: Sequence[Any]) -> list[LocalTensor]:
            values = values_of(inputs)
            try:
                results = kernel(xp, op, values)
            except Exception as error:
                raise_attributed(error, op, values)
            return as_tensors(device, op, results)

        return run

    def _reader(self) -> Callable[[Sequence[Any]], list[Any]]:
        fixed, passed, converted = self._fixed, self._passed, self._converted

        def values_of(inputs: Sequence[Any]) -> list[Any]:
            values = fixed.copy()
            for at in passed:
                value = inputs[at].host
                values[at] = inputs[at].host_value() if value is None else value
            for at, dtype in converted:
                values[at] = to_array(inputs[at], dtype)
            return values

        return values_of


def _check_shapes(op: Op, values: Sequence[Any]) -> None:
    try:
        result_types(op, values)
    except Exception as error:
        raise_attributed(error, op, values)


def _gives_one_array(op: Op) -> bool:
    """Whether its kernel is all there is to it: a function from arrays to an array."""
    is_plain = op.returns_bare and op.output_dtypes[0].is_plain and not op.schema.has_list_input
    has_check = op.checked and type(op).check is not Op.check
    return is_plain and op.effect is Effect.PURE and not (has_check or rearranges_variants(op))


def _checking_each_type(op: Op) -> Plan:
    """A handle's spec does not say what it points to, so the shape rule runs for each such type."""
    kernel, positions, checked = kernel_of(op), op.handle_positions, set()

    def run(xp: Namespace, op: Op, values: Sequence[Any]) -> Any:
        key: tuple[Any, ...] = ()
        for at in positions:
            key += (declared_spec(values[at]),)
        if key not in checked:
            result_types(op, values)
            checked.add(key)
        return kernel(xp, op, values)

    return run


def as_tensors(device: Device, op: Op, results: Sequence[Any]) -> list[LocalTensor]:
    outputs: list[LocalTensor] = []
    for result in results:
        dtype = op.output_dtypes[len(outputs)]
        if type(result) is np.ndarray or not dtype.is_plain:
            outputs.append(LocalTensor(dtype, device, result))
        else:
            outputs.append(LocalTensor(dtype, device, None, result))
    return outputs


def raise_attributed(error: Exception, op: Op, values: Sequence[Any]) -> NoReturn:
    attributed = failure(error, op, values, None)
    raise attributed from attributed.__cause__
