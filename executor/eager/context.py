"""The context that runs ops as they come."""

from __future__ import annotations

import atexit
import functools
import os
import threading
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import NDArray

from ...graph import dtypes
from ...graph.builder import constant_op
from ...graph.device_names import ANYWHERE, DeviceName, parse_device_name
from ...graph.error_context import at_line, while_running
from ...graph.errors import InvalidArgumentError, OpError
from ...graph.locations import user_location
from ...graph.op import Op
from ...graph.registry import bind
from ...graph.util.forking import PATIENCE_SECONDS, new_lock
from ...protos.graph_pb2 import FunctionDef
from ..core import thread_state
from ..core.context import Context, attrs_key, clear_bound_ops
from ..core.device import Device
from ..core.op_functions import FlatInputs
from ..core.plan_cache import Plan, invalidate_plans
from ..core.safepoints import as_update
from ..core.tensor import EagerTensor, LocalTensor, Tensor
from ..core.thread_state import thread
from ..devices.custom import (
    CustomTensor,
    RegisteredDevice,
    custom_device_for,
    involves_custom_device,
    taken_off_for,
)
from ..devices.kernel_plans import KernelPlanner
from ..devices.local import LocalDevice
from ..devices.multi_device_function import Coordinator
from ..devices.packed_handle import PackedHandle
from ..devices.placement import brought_to, check_copies
from ..runtime.function_registry import FunctionRegistry
from ..runtime.program import clear_programs
from .async_queue import AsyncQueue
from .device_manager import DeviceManager
from .python_inputs import is_fixed, key_of
from .variable import Variable

# The one op whose input may be on another device under the explicit placement policy.
_COPIES = {dtype: bind("Identity", [dtype]) for dtype in dtypes.ALL}

# Begins a key that has the dtypes of an op's tensors, and not their shapes.
_ANY_SHAPES = object()
_SEQUENCES = frozenset([tuple, list, FlatInputs])

# Is shown each op that any context has run, with its device and its outputs.
Watcher = Callable[[Op, Device, Sequence[EagerTensor]], None]
_watchers: dict[Watcher, None] = {}

_OPEN_CONTEXTS: weakref.WeakSet[EagerContext] = weakref.WeakSet()
_OPEN_CONTEXTS_LOCK = new_lock()


def _open_contexts() -> list[EagerContext]:
    with _OPEN_CONTEXTS_LOCK:
        return list(_OPEN_CONTEXTS)


def set_watching(watcher: Watcher, is_on: bool) -> None:
    """Add or remove a watcher. While there is any, no op takes the short way of a plan."""
    global _watchers
    with _OPEN_CONTEXTS_LOCK:
        _watchers = {x: None for x in (*_watchers, watcher) if is_on or x is not watcher}
        for context in _open_contexts():
            context._choose_planning_device()


def is_watching(watcher: Watcher) -> bool:
    return watcher in _watchers


def set_async(context: EagerContext, is_async: bool) -> None:
    """Change a context's mode, once the ops that it has queued are done."""
    with context._lock:
        if is_async != context.is_async:
            context.sync()
            context._queue = AsyncQueue() if is_async else None
            context._choose_planning_device()


def drain_contexts(timeout: float) -> None:
    """Wait for the ops that async contexts have queued. Their errors stay with the contexts."""
    for context in _open_contexts():
        context._drain(timeout)


os.register_at_fork(before=lambda: drain_contexts(PATIENCE_SECONDS))


@atexit.register
def _finish_contexts() -> None:
    for context in _open_contexts():
        context._drain()
        context.resources.clear()


class EagerContext(DeviceManager, Context):
    """Devices, registered functions and resources, and the execution of ops on them.

    Inside `with context:` it is the thread's current context. Leaving the last such block
    closes it.

    Args:
        num_cpus: how many logical CPUs it has.
        async_execution: return from each op at once, and run ops in order on another thread.
        placement: "silent" copies an input that is on another device; "explicit" refuses it.
    """

    def __init__(
        self,
        num_cpus: int = 1,
        async_execution: bool = False,
        placement: Literal["silent", "explicit"] = "silent",
    ) -> None:
        if placement not in ("silent", "explicit"):
            raise InvalidArgumentError(f"placement must be silent or explicit, not {placement!r}.")
        super().__init__(num_cpus)
        self.functions: FunctionRegistry = FunctionRegistry()
        self.copy_policy: str = placement
        self._queue = AsyncQueue() if async_execution else None
        self._exits: dict[int, list[Callable[[], None]]] = {}
        with _OPEN_CONTEXTS_LOCK:
            self._choose_planning_device()
            _OPEN_CONTEXTS.add(self)

    @property
    def eager(self) -> EagerContext:  # type: ignore[override]
        return self

    @property
    def is_async(self) -> bool:
        return self._queue is not None

    def execute(
        self,
        op: str,
        inputs: Sequence[Any] = (),
        attrs: Mapping[str, Any] | None = None,
        device: str | None = None,
        name: str | None = None,
    ) -> list[Tensor]:
        home = self.planning_device
        is_unplaced = device is None and thread.device is ANYWHERE
        if home is None or not is_unplaced or thread.interceptors or type(inputs) not in _SEQUENCES:
            return super().execute(op, inputs, attrs, device, name)
        key: tuple[Any, ...] = (op,)
        for value in inputs:
            if type(value) is LocalTensor and value.runtime_device is home:
                key += value.spec
            elif (part := key_of(value)) is not None:
                key += (part,)
            else:
                return super().execute(op, inputs, attrs, device, name)
        settings = None
        if attrs is not None and attrs != {}:
            if type(attrs) is not dict or (settings := attrs_key(attrs)) is None:
                return super().execute(op, inputs, attrs, device, name)
            key += (settings,)
        try:
            plan = home.plans.get(key)
            if plan is None:
                kinds = [x.dtype if type(x) is LocalTensor else key_of(x) for x in inputs]
                shapeless = (_ANY_SHAPES, op, settings, *kinds)
                if (checked_plan := home.plans.get(shapeless)) is not None:
                    plan = checked_plan(inputs)
                else:
                    bound, tensors = self._prepare(op, inputs, attrs, ANYWHERE)
                    plan = self._plan(bound, tensors, inputs, shapeless) if bound.is_light else None
                    if plan is None:
                        return self.run(bound, tensors, ANYWHERE, name)
                home.plans.remember(key, plan)
            return plan(inputs)  # type: ignore[no-any-return]
        except OpError as error:
            at_line(error, user_location())
            raise

    def plan(self, op: Op, inputs: Sequence[Any]) -> Plan | None:
        return self._plan(op, inputs, inputs)

    def _plan(
        self, op: Op, inputs: Sequence[Any], given: Sequence[Any], shapeless: Hashable = None
    ) -> Plan | None:
        """If the plan can serve other shapes too, the way to it is kept under `shapeless`."""
        home, self.is_in_use = self.planning_device, True
        if not isinstance(home, LocalDevice) or not _needs_only(home, op, inputs):
            return None
        fixed = {at for at, x in enumerate(given) if is_fixed(x)}
        plan = home.plan(op, inputs, given, fixed)
        if op.updates_resources:
            return functools.partial(as_update, plan)
        if shapeless and not op.handle_positions:
            planner = KernelPlanner(op, given, inputs, fixed)
            home.plans.remember(shapeless, planner.for_other_shapes(plan))
        return plan

    def _choose_planning_device(self) -> None:
        is_immediate = self._queue is None and not self._is_closed and not _watchers
        default = self.devices.default
        self.planning_device = (
            default if is_immediate and isinstance(default, LocalDevice) else None
        )

    def run(
        self, op: Op, inputs: Sequence[Tensor], device: DeviceName, name: str | None
    ) -> list[Tensor]:
        self.is_in_use = True
        try:
            if device is ANYWHERE and op.is_light and (plan := self._plan_of_bound(op, inputs)):
                return plan(inputs)  # type: ignore[no-any-return]
        except OpError as error:
            at_line(error, user_location())
            raise
        if op.updates_resources:
            return as_update(functools.partial(self._run_or_queue, op, device), inputs)
        return self._run_or_queue(op, device, inputs)

    def _plan_of_bound(self, op: Op, inputs: Sequence[Tensor]) -> Plan | None:
        """For an op that has come through interceptors, or with variables for operands."""
        if (home := self.planning_device) is None:
            return None
        key: tuple[Any, ...] = (Op, op)
        for tensor in inputs:
            if type(tensor) is not LocalTensor or tensor.runtime_device is not home:
                return None
            key += tensor.spec
        plan = home.plans.get(key)
        if plan is None and (plan := self.plan(op, inputs)) is not None:
            home.plans.remember(key, plan)
        return plan

    def _run_or_queue(self, op: Op, device: DeviceName, inputs: Sequence[Tensor]) -> list[Tensor]:
        try:
            if self._is_closed:
                self._check_open()
            if self.devices.custom:
                target = None if device == ANYWHERE else self.devices.resolve(device)
                if involves_custom_device(inputs, target):
                    return self._run_with_custom_devices(op, inputs, target)
                if op.requested_devices and self._queue is not None and not thread.runs_inline:
                    self._queue.sync()  # One of its parts may be on a custom device.
                    return self._run_now(op, inputs, device)
            if self._queue is None or thread.runs_inline:
                return self._run_now(op, inputs, device)
            self.devices.resolve(device)
            inputs = [tensor.as_eager() for tensor in inputs]
            return self._queue.submit(op, inputs, lambda: self._run_now(op, inputs, device))
        except OpError as error:
            at_line(error, user_location())
            raise

    def _run_now(self, op: Op, inputs: Sequence[Any], requested: DeviceName) -> list[Any]:
        device = self.devices.default
        if requested is ANYWHERE and not _watchers and _needs_only(device, op, inputs):
            return device.run(op, inputs)
        if op.needs_group and thread.replica is None:
            if thread.in_step is not None:
                return thread.in_step(lambda: self._run_now(op, inputs, requested))  # type: ignore[no-any-return]
            if self.peer and self.cluster:
                with self.peer.process_group(self.cluster).running(op):
                    return self._run_now(op, inputs, requested)
        devices = self.devices
        inputs = [tensor.as_eager().settled() for tensor in inputs]
        device = devices.place(op, inputs, requested)
        if self.copy_policy != "silent" and op not in _COPIES.values():
            check_copies(self.copy_policy, op, inputs, device)
        if op.functions and devices.is_spread(op, inputs, device):
            outputs = Coordinator(devices, device).run(op, inputs)
        else:
            outputs = device.run(op, brought_to(device, inputs))
        for watcher in _watchers:
            watcher(op, device, outputs)
        return outputs

    def _run_with_custom_devices(
        self, op: Op, inputs: Sequence[Tensor], target: Device | None
    ) -> list[Tensor]:
        # A custom device waits for ops of its own, so it cannot take its turn in the queue.
        if self._queue is not None and not thread.runs_inline:
            self._queue.sync()
        with thread_state.changed(context=self, device=ANYWHERE, interceptors=(), runs_inline=True):
            settled = [tensor.as_eager().settled() for tensor in inputs]
            if op not in _COPIES.values() and (custom := custom_device_for(op, settled, target)):
                return custom.run(op, settled)
            assert target is not None
            settled = [taken_off_for(target, tensor) for tensor in settled]
            if isinstance(target, RegisteredDevice):
                return list(map(target.receive, settled))
            return self._run_now(op, settled, target.name)

    def constant(self, array: NDArray[Any], device: DeviceName) -> Tensor:
        self.is_in_use = True
        devices, dtype = self.devices, dtypes.as_dtype(array.dtype)
        tensor = LocalTensor(dtype, devices.default, array)
        if device is ANYWHERE:
            return tensor
        try:
            target = devices.resolve(device)
            if isinstance(target, RegisteredDevice):
                return self.run(constant_op(array), [], device, None)[0]
            return target.receive(tensor)
        except OpError as error:
            at_line(error, user_location())
            raise

    def home_of_constants(self, inputs: Sequence[Any], requested: DeviceName) -> DeviceName:
        """With the op's other inputs, wherever a plain tensor would be refused."""
        is_silent = self.copy_policy == "silent"
        if (is_silent and not self.devices.custom) or requested != ANYWHERE:
            return requested
        for tensor in (x.handle if isinstance(x, Variable) else x for x in inputs):
            if not isinstance(tensor, EagerTensor):
                continue
            is_handle = tensor.dtype is dtypes.resource
            is_pinning = is_handle and not (is_silent or type(tensor) is PackedHandle)
            if is_pinning or isinstance(tensor, CustomTensor):
                return tensor.runtime_device.name
        return requested

    def initial_value(self, tensor: Tensor) -> EagerTensor:
        return tensor.as_eager()

    def initial_copy(self, value: Tensor, handle: Tensor) -> Tensor:
        """A variable's first value, on its device. A custom device gets it as a constant."""
        if isinstance(handle, CustomTensor) and value.device != handle.device:
            return self.constant(np.array(value), handle.runtime_device.name)
        return self.copy_to_device(value, handle.device)

    def rejection(self, error: Exception, call: str) -> Exception:
        return while_running(error, call, user_location())

    def copy_to_device(self, tensor: Any, name: str) -> Tensor:
        """A copy of the tensor on the named device."""
        source = self.convert(tensor, device=ANYWHERE)
        with thread_state.changed(context=self, device=parse_device_name(name)):
            return self.apply(_COPIES[source.dtype], [source])[0]

    def add_function(self, function: Any) -> None:
        """Register a traced function, a FunctionDef or its bytes, or a FunctionDefLibrary."""
        self.functions.add(function)

    def has_function(self, name: str) -> bool:
        """Whether a function of this name is registered, or is a living concrete function."""
        return self.functions.has(name)

    def get_function_def(self, name: str) -> FunctionDef:
        """The FunctionDef of a function that `has_function` finds."""
        return self.functions.definition(name)

    def remove_function(self, name: str) -> None:
        """Undo one `add_function`. Calls that were already dispatched still run."""
        self.functions.remove(name)

    def pack_variables(self, variables: Sequence[Any]) -> Any:
        """One variable that, on each device, is the one of these that lives there.

        Given handles instead of variables, it returns a handle.
        """
        handles = [x.handle if isinstance(x, Variable) else self.convert(x) for x in variables]
        settled = [handle.as_eager().settled() for handle in handles]
        packed: Tensor
        if settled and all(
            isinstance(x, CustomTensor) and x.runtime_device is settled[0].runtime_device
            for x in settled
        ):
            device = cast(RegisteredDevice, settled[0].runtime_device).device
            packed = device.wrap(device.pack(list(map(device.unwrap, settled))))
        else:
            packed = PackedHandle(settled, self.devices.default.name)
        return variables[0].with_handle(packed) if isinstance(variables[0], Variable) else packed

    def set_seed(self, seed: int | None) -> None:
        """Set the global random seed, and restart every random stream, here and on workers."""
        self._drain()
        self.random.reset(seed)
        for connection in self.cluster.connections if self.cluster else ():
            connection.set_seed(seed)

    def _drain(self, timeout: float | None = None) -> None:
        if self._queue is not None:
            self._queue.drain(timeout)

    def sync(self) -> None:
        """Wait for all dispatched work, here and on workers, and raise the first error it met."""
        if self._queue is not None:
            self._queue.sync()
        if cluster := self.cluster:
            cluster.sync()

    def clear_error(self) -> None:
        """Let an async context take ops again after one has failed."""
        if self._queue is not None:
            self._queue.clear_error()

    def clear_caches(self) -> None:
        """Drop compiled code and other cached work. No result changes."""
        clear_bound_ops()
        clear_programs()
        invalidate_plans()

    def close(self) -> None:
        """Finish pending work, then release all that it holds. Local tensors stay readable."""
        with self._lock:
            if self._is_closed:
                return
            self._is_closed = True
            self.planning_device = None
            self.disconnect()
        if self is thread_state.default_context():
            thread_state.set_default_context(EagerContext())
        if self._queue is not None:
            self._queue.close()
            self._queue = None
        self.functions.clear()
        self.resources.clear()

    def __del__(self) -> None:
        # Unlike a finalizer, this also runs when a resource refers back to the context.
        if resources := getattr(self, "resources", None):
            resources.clear()

    def __enter__(self) -> Self:
        with self._lock:
            self._check_open()
            restore = thread_state.change(context=self, device=ANYWHERE)
            self._exits.setdefault(threading.get_ident(), []).append(restore)
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            exits = self._exits[threading.get_ident()]
            exits.pop()()
            if not exits:
                del self._exits[threading.get_ident()]
            is_last = not self._exits
        if is_last and self is not thread_state.default_context():
            if exception[0] is KeyboardInterrupt and (queue := self._queue):
                self._queue = None
                queue.cancel()
            self.close()


def _needs_only(device: Device, op: Op, inputs: Sequence[Tensor]) -> bool:
    """Whether there is nothing to place, copy or coordinate."""
    for tensor in inputs:
        if type(tensor) is not LocalTensor or tensor.runtime_device is not device:
            return False
    return op.is_self_contained


def current_context() -> EagerContext:
    """This thread's eager context; during a trace, the one that the trace began in."""
    return cast(EagerContext, thread.context.eager)


thread_state.set_default_context(EagerContext())
