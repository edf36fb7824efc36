"""A custom device that runs each op on several others at once."""

from __future__ import annotations

import concurrent.futures
import contextlib
import dataclasses
import functools
import itertools
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Self

from ...graph import dtypes
from ...graph.device_names import ANYWHERE, parse_device_name
from ...graph.errors import CancelledError, InvalidArgumentError, UnimplementedError
from ...graph.ir import Graph
from ...graph.registry import op_type
from ...graph.shapes import Shape
from ...graph.types import TensorType
from ...ops.control.replicated_call import replica_runners
from ...ops.core.base import zeros_if_none
from ..core import thread_state
from ..core.cancellation import Cancellation, stop_if_cancelled
from ..core.daemon_executor import DaemonExecutor
from ..core.tensor import Tensor
from ..core.thread_state import thread
from ..devices.custom import CustomDevice, CustomTensor, RegisteredDevice
from ..eager.context import current_context
from ..eager.variable import Variable
from ..remote.transport import pipelined_loops
from .collective_groups import Group


class Components:
    """The value behind a packed tensor: one tensor for each component device."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.tensors = tensors
        self.dtype = tensors[0].dtype

    @property
    def shape(self) -> Shape:
        shapes = [tensor.shape for tensor in self.tensors]
        if len({shape.rank for shape in shapes}) > 1:
            raise UnimplementedError(
                f"Components of different ranks have no one shape: {', '.join(map(str, shapes))}."
            )
        return functools.reduce(Shape.most_specific_compatible_shape, shapes)

    @property
    def type(self) -> TensorType:
        return functools.reduce(TensorType.join, [tensor.type for tensor in self.tensors])

    def __repr__(self) -> str:
        names = [parse_device_name(tensor.device) for tensor in self.tensors]
        is_one_task = len({name.task_name for name in names}) == 1
        labels = [f"{n.device_type}:{n.device_index}" if is_one_task else str(n) for n in names]
        entries = zip(labels, map(_summary, self.tensors), strict=True)
        return "{" + ", ".join(f'"{label}": {text}' for label, text in entries) + "}"


def _summary(tensor: Tensor) -> str:
    if isinstance(tensor, CustomTensor):
        return repr(tensor.value)
    is_readable = tensor.dtype.is_plain or tensor.dtype is dtypes.string
    return str(tensor.numpy()) if is_readable else f"<{tensor.dtype.name}>"


class ParallelDevice(CustomDevice):
    """Runs each op on every component device: local CPUs, workers, or other parallel devices.

    Inside `with device:` ops run on it, constants are broadcast, and variables are mirrored.
    """

    def __init__(self, components: Sequence[str | ParallelDevice]) -> None:
        if isinstance(components, str) or not components:
            raise InvalidArgumentError("A parallel device needs a list of one or more devices.")
        self._context = context = current_context()
        names = [c.name if isinstance(c, CustomDevice) else c for c in components]
        targets = [context.devices.resolve(parse_device_name(name)) for name in names]
        self.components = tuple(str(target.name) for target in targets)
        inner = [
            target.device if isinstance(target, RegisteredDevice) else None for target in targets
        ]
        leaves = [
            device._leaves if isinstance(device, ParallelDevice) else [target.name]
            for device, target in zip(inner, targets, strict=True)
        ]
        self._leaves: list[Any] = list(itertools.chain(*leaves))
        self._first_ranks = [0, *itertools.accumulate(map(len, leaves))]
        self._group = Group(context, self._leaves)
        self._executors = [DaemonExecutor() for _ in targets]
        self._scopes = threading.local()
        own = context.devices.default.name._replace(device_type="CUSTOM")
        free = (own._replace(device_index=index) for index in itertools.count())
        context.register_custom_device(str(next(n for n in free if n not in context.devices)), self)

    def pack(self, tensors: Sequence[Any]) -> Any:
        """One tensor on this device, from one for each component. Variables give a variable."""
        if len(tensors) != len(self.components):
            raise InvalidArgumentError(
                f"{self.name} packs {len(self.components)} values, but got {len(tensors)}."
            )
        if all(isinstance(value, Variable) for value in tensors):
            return tensors[0].with_handle(self.pack([variable.handle for variable in tensors]))
        with thread_state.changed(context=self._context, device=ANYWHERE):
            converted = [self._context.convert(value) for value in tensors]
            if any(tensor.device == self.name for tensor in converted):
                raise InvalidArgumentError(f"A tensor on {self.name} is packed already.")
            if len(kinds := {tensor.dtype.name for tensor in converted}) > 1:
                raise InvalidArgumentError(f"Packed tensors need one dtype, not {sorted(kinds)}.")
            moved = list(map(self._moved, converted, self.components))
        packed = self.wrap(Components(moved))
        for interceptor in thread.interceptors if packed.dtype is not dtypes.resource else ():
            interceptor.note(lambda emit, node, upstream: self.unpack(upstream), moved, [packed])
        return packed

    def _moved(self, tensor: Tensor, device: str) -> Tensor:
        if tensor.device == device:
            return tensor
        if tensor.dtype is dtypes.resource:
            raise InvalidArgumentError(f"The variable on {tensor.device} cannot move to {device}.")
        target = self._context.devices.resolve(parse_device_name(device))
        if isinstance(target, RegisteredDevice) and isinstance(target.device, ParallelDevice):
            return target.device.replicate(tensor)
        return self._context.copy_to_device(tensor, device)

    def replicate(self, tensor: Any) -> Tensor:
        """One tensor on this device, with the same value on every component."""
        with thread_state.changed(context=self._context, device=ANYWHERE):
            copy = self._context.convert(tensor)
        return self.pack([copy] * len(self.components))  # type: ignore[no-any-return]

    def unpack(self, tensor: Any) -> list[Tensor]:
        """Each component's tensor, on its own device. A mirrored variable is read first."""
        if isinstance(tensor, Variable):
            tensor = tensor.read_value()
        parts: list[Tensor] = list(self.unwrap(tensor).tensors)
        if thread.interceptors:
            # A tape knows tensors by identity, and these may be the very ones that were packed.
            with thread_state.changed(interceptors=()):
                parts = [self._context.execute("Identity", [x], device=x.device)[0] for x in parts]
            for interceptor in thread.interceptors:
                interceptor.note(self._gradient_of_unpack, [tensor], parts)
        return parts

    def _gradient_of_unpack(self, emit: Any, node: Any, *upstream: Tensor | None) -> list[Tensor]:
        with thread_state.device(None):
            pairs = zip(upstream, node.outputs, strict=True)
            return [self.pack([zeros_if_none(emit, *pair) for pair in pairs])]

    @functools.cached_property
    def device_ids(self) -> Tensor:
        """A packed int32 scalar that is each component's position."""
        return self.pack(list(range(len(self.components))))  # type: ignore[no-any-return]

    def copy_in(self, tensor: Tensor) -> Any:
        raise UnimplementedError(f"To put a tensor on {self.name}, use its pack or replicate.")

    def copy_out(self, tensor: Any, device: str) -> Tensor:
        raise UnimplementedError(f"A tensor on {self.name} has several values; use its unpack.")

    def execute(self, op: str, inputs: list[Any], attrs: dict[str, Any]) -> Sequence[Any]:
        columns = zip(*self._packed_inputs(op, inputs, attrs), strict=True)
        rows = list(columns) if inputs else [()] * len(self.components)
        calls = [
            functools.partial(self._context.execute, op, row, attrs, device)
            for row, device in zip(rows, self.components, strict=True)
        ]
        results = self._run_each(calls, _needs_group(op, attrs))
        return list(map(Components, zip(*results, strict=True)))

    def _run_each(self, calls: Sequence[Callable[[], Any]], needs_group: bool) -> list[Any]:
        """Make a call for each component, all at once, as the members of one step."""
        # An outer parallel device has made the group already, with these components in it.
        outer = thread.replica
        cancellation = Cancellation()
        if thread.cancellation is not None:
            thread.cancellation.on_cancel(cancellation.cancel)
        scope = {"cancellation": cancellation, "passed_through": thread.passed_through}
        with self._group.step() if needs_group and outer is None else _within(outer) as member:
            futures = [
                executor.submit(functools.partial(self._run_one, call, member(rank), scope))
                for executor, call, rank in zip(
                    self._executors, calls, self._first_ranks, strict=False
                )
            ]
            try:
                return _results(futures)
            except BaseException as error:
                cancellation.cancel()
                pipelined_loops.stop_if_interrupt(error)
                raise

    def _packed_inputs(self, op: str, inputs: list[Any], attrs: dict[str, Any]) -> list[Any]:
        captures = attrs["f"].capture_count if "f" in attrs else 0
        packed = []
        for position, value in enumerate(inputs):
            if not isinstance(value, Components):
                if position < len(inputs) - captures or value.dtype is dtypes.resource:
                    raise InvalidArgumentError(
                        f"Input {position} of {op} is on {value.device}. "
                        f"Put it on {self.name} with replicate or pack, or make it there."
                    )
                value = self.unwrap(self.replicate(value))
            packed.append(value.tensors)
        return packed

    def _run_one(self, call: Callable[[], Any], replica: Any, scope: dict[str, Any]) -> Any:
        with thread_state.changed(
            context=self._context, replica=replica, runs_inline=True, **scope
        ):
            has_failed = True
            try:
                stop_if_cancelled()
                outputs, has_failed = call(), False
                return outputs
            finally:
                if replica is not None and replica.is_local:
                    replica.rendezvous.end(has_failed)

    def __enter__(self) -> Self:
        scope = thread_state.device(self.name)
        scope.__enter__()
        vars(self._scopes).setdefault("open", []).append(scope)
        return self

    def __exit__(self, *exception: object) -> None:
        self._scopes.open.pop().__exit__(None, None, None)


def run_on_components(
    device: ParallelDevice, calls: Sequence[Callable[[], Any]], needs_group: bool = True
) -> list[Any]:
    """Make a call of its own for each component. Their collectives meet."""
    return device._run_each(calls, needs_group)


def group_key(device: ParallelDevice) -> int:
    """The key by which a ReplicatedCall runs on the device, until its context is closed."""
    key = secrets.randbits(63)
    runner = replica_runners[key] = functools.partial(run_on_components, device)
    device._context.resources.create("ParallelDevice", key, runner)
    return key


def _needs_group(op: str, attrs: dict[str, Any]) -> bool:
    values = [x for value in attrs.values() for x in (value if type(value) is tuple else [value])]
    return op_type(op).is_collective or any(isinstance(x, Graph) and x.needs_group for x in values)


@contextlib.contextmanager
def _within(outer: Any) -> Iterator[Callable[[int], Any]]:
    """The members that an outer device's member stands for, or none."""
    yield lambda offset: outer and dataclasses.replace(outer, rank=outer.rank + offset)


def _results(futures: Sequence[Future[list[Tensor]]]) -> list[list[Tensor]]:
    """Raises the first failure that is not just the echo of another."""
    echo: BaseException | None = None
    for future in concurrent.futures.as_completed(futures):
        error = future.exception()
        if error is not None and not isinstance(error, CancelledError):
            raise error
        echo = echo or error
    if echo is not None:
        raise echo
    return [future.result() for future in futures]
