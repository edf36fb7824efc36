"""Runs a function whose nodes or variables are on several devices, as one call for each part."""

from __future__ import annotations

import concurrent.futures
from collections.abc import Sequence
from typing import Any

from ...graph import dtypes, observers
from ...graph.calls import call_op
from ...graph.device_names import ANYWHERE, DeviceName
from ...graph.error_context import inferred_for_running
from ...graph.evaluation import eval_graph
from ...graph.ir import Graph, Node, Value
from ...graph.op import Op
from ...graph.regions import Region, is_constant, split
from ...ops.core.namespace import Namespace
from ..core import thread_state
from ..core.cancellation import stop_if_cancelled
from ..core.device import Device, Outcome
from ..core.tensor import EagerTensor
from ..core.thread_state import thread
from ..host.pass_manager import optimize
from ..remote.transport import pipelined_loops
from ..runtime.events import Partitioned
from .custom import RegisteredDevice
from .local import LocalDevice
from .placement import DeviceSet, brought_to

# The placement of a branch or loop whose own nodes are spread out. This process steers it.
_SEVERAL = None


class Coordinator(Namespace):
    """The `xp` with which calls, branches and loops run on tensors instead of arrays.

    Each part is started as soon as it is reached. Workers queue what they are sent, so parts
    that do not depend on each other run at the same time. Only a write waits for the parts
    before it that may yet fail.
    """

    def __init__(self, devices: DeviceSet, home: Device) -> None:
        self._devices = devices
        self._home = home

    def run(self, op: Op, inputs: Sequence[EagerTensor]) -> list[Any]:
        inferred_for_running(op, [tensor.type for tensor in inputs])
        return list(op.kernel(self, *op.group(inputs)))

    def call(self, graph: Graph, arguments: Sequence[EagerTensor]) -> list[Any]:
        stop_if_cancelled()
        with observers.span("function", graph.name):
            return self._call(graph, arguments)

    def _call(self, function: Graph, arguments: Sequence[EagerTensor]) -> list[Any]:
        graph = optimize(function)
        owners = tuple(owner and owner.name for owner in map(self._devices.owner, arguments))
        resolved = tuple((n, self._resolve(n).name) for n in graph.requested_devices)
        values = dict(zip(graph.parameters, arguments, strict=True))
        client = self._devices.default.name
        parts = graph.derived(_parts, self._home.name, client, owners, resolved)
        if observers.audience():
            observers.report(Partitioned(function, graph, parts))
        undecided: list[Outcome] = []
        # Program order says that a write happens even if something after it fails.
        needless_after_a_failure: list[Outcome] = []
        try:
            for part in parts:
                inputs = [values[value] for value in part.inputs]
                device = None if part.kind is _SEVERAL else self._devices.resolve(part.kind)
                writes = part.body.derived(_writes)
                if device is None or writes or _would_block(device, inputs):
                    _wait_for(undecided)
                results, outcome = self._start(device, part.body, inputs)
                if outcome is not None:
                    undecided.append(outcome)
                    needless_after_a_failure += [] if writes else [outcome]
                values.update(zip(part.outputs, results, strict=True))
            _wait_for(undecided)
        except BaseException as error:
            for outcome in needless_after_a_failure if isinstance(error, Exception) else undecided:
                outcome.cancel()
            pipelined_loops.stop_if_interrupt(error)
            raise
        return [values[v] if v in values else self._constant(v) for v in graph.outputs]

    def _start(
        self, device: Device | None, body: Graph, inputs: Sequence[EagerTensor]
    ) -> tuple[list[Any], Outcome | None]:
        if device is None:
            return self._steer(body, inputs), None
        involved = [device, *(tensor.runtime_device for tensor in inputs)]
        if custom := next((x for x in involved if isinstance(x, RegisteredDevice)), None):
            with thread_state.changed(runs_inline=True):  # It has placement rules of its own.
                return custom.context.run(body.derived(call_op), inputs, device.name, None), None
        return device.start(body.derived(call_op), brought_to(device, inputs))

    def _resolve(self, name: DeviceName) -> Device:
        """A partial name means the device nearest to where the function was called."""
        name = self._devices.softened(name)
        nearest = self._home.name.overridden_by(name)
        device = self._devices.resolve(nearest if nearest in self._devices else name)
        # Once a custom device has passed a call on, a scope that names it has been honoured.
        return self._home if device in thread.passed_through else device

    def _constant(self, value: Value) -> Any:
        return self._resolve(value.node.device).run(value.node.op, [])[0]

    def _steer(self, body: Graph, arguments: Sequence[EagerTensor]) -> list[Any]:
        def apply(node: Node, inputs: Sequence[EagerTensor]) -> list[Any]:
            if is_constant(node):
                return [self._constant(node.outputs[0])]
            return Coordinator(self._devices, self._resolve(node.device)).run(node.op, inputs)

        return eval_graph(body, arguments, apply)


def _wait_for(outcomes: list[Outcome]) -> None:
    """Raise the first failure without waiting for the slower parts."""
    if not outcomes:
        return
    futures = [outcome.future for outcome in outcomes]
    with observers.span("wait", "for parts"):
        done, _ = concurrent.futures.wait(futures, return_when=concurrent.futures.FIRST_EXCEPTION)
    for outcome in outcomes:
        if outcome.future in done:
            outcome.result()
    outcomes.clear()


def _would_block(device: Device, inputs: Sequence[EagerTensor]) -> bool:
    is_local = isinstance(device, LocalDevice)
    return is_local and not all(isinstance(tensor.runtime_device, LocalDevice) for tensor in inputs)


def _writes(graph: Graph) -> bool:
    """Whether it has an effect other than failing."""
    return any(
        node.has_effects and (node.op.handle_positions or not node.op.checked)
        for node in graph.all_nodes()
        if not node.op.functions
    )


def _parts(
    graph: Graph,
    home: DeviceName,
    client: DeviceName,
    owners: Sequence[DeviceName | None],
    resolved: Sequence[tuple[DeviceName, DeviceName]],
) -> list[Region[DeviceName | None]]:
    full_name = {ANYWHERE: home, **dict(resolved)}
    owner_of = dict(zip(graph.parameters, owners, strict=True))

    def place(node: Node) -> DeviceName | None:
        op, device = node.op, full_name[node.device]
        pinned = [owner_of.get(node.inputs[position]) or device for position in op.handle_positions]
        if pinned and not op.functions:
            device = pinned[0]
        if op.client_only:
            return client
        for index, value in enumerate(node.outputs):
            if value.type.dtype is dtypes.resource:
                # An op that returns a handle made it, or was given it in the same position.
                given = owner_of.get(node.inputs[index]) if index < len(node.inputs) else None
                owner_of[value] = given or device
        inner = [full_name[name] for name in op.requested_devices]
        inner += [client] * op.needs_client
        is_whole = all(name.task_name == device.task_name for name in [*inner, *pinned])
        return device if is_whole or not op.functions else _SEVERAL

    parts = split(graph, place)
    for index, part in enumerate(parts):
        part.body = part.body.replace(name=f"{graph.name}_part_{index}", finalizer=graph.finalizer)
    return parts
