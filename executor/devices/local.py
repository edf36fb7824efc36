"""The devices of this process."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from ...graph import observers
from ...graph.device_names import DeviceName
from ...graph.dtypes import DType, resource
from ...graph.ir import Graph
from ...graph.op import Op
from ...ops.control.control_flow import Call
from ...ops.core.namespace import QUIET_NUMPY, Namespace
from ...ops.core.rng_streams import RngStream
from ..core.cancellation import stop_if_cancelled
from ..core.device import Device
from ..core.plan_cache import Plan, PlanCache
from ..core.replicas import Replica, current_replica
from ..core.resources import ResourceManager
from ..core.tensor import EagerTensor, LocalTensor
from ..core.variable_storage import Cell, Handle, RandomStreams
from ..host.interpreter import (
    on_host,
    run_op,
    run_timed_op,
)
from ..runtime.program import OpProgram, Program, program_for
from .kernel_plans import KernelPlanner, as_tensors, raise_attributed


class LocalDevice(Device):
    """A logical CPU. All of a process's share its memory and one XLA client."""

    def __init__(self, name: DeviceName, resources: ResourceManager, random: RandomStreams):
        super().__init__(name)
        self.plans = PlanCache()
        self._namespaces = {
            jit_compile: HostNamespace(name, self.plans, resources, random, jit_compile)
            for jit_compile in (None, True, False)
        }
        self.xp = self._namespaces[None]

    def receive(self, tensor: EagerTensor) -> EagerTensor:
        if isinstance(tensor, LocalTensor):
            return LocalTensor(tensor.dtype, self, tensor.host, tensor.buffer)
        return LocalTensor(tensor.dtype, self, tensor.host_value())

    def run(self, op: Op, inputs: Sequence[LocalTensor]) -> list[LocalTensor]:
        if isinstance(op, Call):
            run = functools.partial(_program_of(op).run, self._namespaces[op.f.jit_compile])
            return self._run_call(op, run, inputs)
        values = []
        try:
            for tensor in inputs:
                values.append(tensor.host_value())
            results = (run_timed_op if observers.is_timing else run_op)(self.xp, op, values)
        except Exception as error:
            raise_attributed(error, op, values)
        return as_tensors(self, op, results)

    def plan(
        self, op: Op, inputs: Sequence[LocalTensor], given: Sequence[Any], fixed: Collection[int]
    ) -> Plan:
        """`run` for any inputs with the specs of these, less the work that those specs settle.

        The plan takes them as they were `given`. Those at the `fixed` positions will not vary.
        """
        if not isinstance(op, Call):
            return KernelPlanner(op, given, inputs, fixed).plan(self, self.xp)
        program, held = _program_of(op), [tensor.held for tensor in inputs]
        if code := program.numpy_code(held):
            return functools.partial(self._run_numpy_code, op.output_dtypes, code)
        run = program.entry_point(self._namespaces[op.f.jit_compile], held)
        return functools.partial(self._run_call, op, run)

    # Every call comes through one of these two. Plain loops are measurably quicker than
    # comprehensions or zip.
    def _run_call(
        self, op: Op, run: Callable[[list[Any]], list[Any]], inputs: Sequence[LocalTensor]
    ) -> list[LocalTensor]:
        values = []
        try:
            for tensor in inputs:
                value = tensor.buffer
                if value is None:
                    value = tensor.host if tensor.dtype is resource else tensor.xla_value()
                values.append(value)
            results = run(values)
        except Exception as error:
            raise_attributed(error, op, values)
        return as_tensors(self, op, results)

    def _run_numpy_code(
        self, dtypes: Sequence[DType], code: Callable[..., list[Any]], inputs: Sequence[LocalTensor]
    ) -> list[LocalTensor]:
        values = []
        for tensor in inputs:
            value = tensor.host
            values.append(tensor.host_value() if value is None else value)
        outputs: list[LocalTensor] = []
        for result in QUIET_NUMPY.copy().run(code, *values):
            outputs.append(LocalTensor(dtypes[len(outputs)], self, result))
        return outputs


def _program_of(op: Call) -> Program:
    return program_for(op.f, op.f.jit_compile)


class HostNamespace(Namespace):
    """The `xp` of host kernels: NumPy, and the state of one device."""

    def __init__(
        self,
        device: DeviceName,
        plans: PlanCache,
        resources: ResourceManager,
        random: RandomStreams,
        jit_compile: bool | None,
    ) -> None:
        self.plans = plans
        self._device = device
        self._resources = resources
        self._random = random
        self._jit_compile = jit_compile

    def call(self, graph: Graph, arguments: Sequence[Any]) -> list[Any]:
        stop_if_cancelled()
        return program_for(graph, self._jit_compile, is_inner=True).run(self, arguments)

    def run_compiled(self, op: Op, inputs: Sequence[Any]) -> Any:
        program = op.memo.get(OpProgram) or op.memo.setdefault(OpProgram, OpProgram(op))
        flat = [x for group in inputs for x in (group if isinstance(group, list) else [group])]
        results = list(map(on_host, program.run(self, flat)))
        return results[0] if op.returns_bare else results

    @property
    def replica(self) -> Replica:
        return current_replica()

    def random_state(self, stream: RngStream) -> Cell:
        return self._random.cell(stream)

    def variable_handle(self, op: Op) -> Handle:
        return Handle(op, str(self._device), str(self._device.job), self._resources)
