"""What each thread is in the middle of: a context, a device scope, and perhaps gradient tapes."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from ...graph.device_names import ANYWHERE, DeviceName
from ...graph.device_specs import DeviceSpec, LogicalDevice, as_device_name
from ...graph.locations import Location
from ...graph.op import Op

if TYPE_CHECKING:
    from .cancellation import Cancellation
    from .context import Context
    from .replicas import Replica
    from .tensor import Tensor


class OpInterceptor(Protocol):
    """Stands between an op and its context, as tapes do. A thread has a stack of these."""

    def run(
        self,
        context: Context,
        below: Interceptors,
        op: Op,
        inputs: Sequence[Tensor],
        device: DeviceName,
        name: str | None,
    ) -> list[Tensor]:
        """Give the op's outputs. `context.dispatch(below, ...)` passes an op down the stack."""

    def note(
        self, rule: Callable[..., Any], inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> None:
        """Record a step that is no op, with a gradient rule like an op's."""


# The last one sees each op first.
Interceptors = tuple[OpInterceptor, ...]


class _Thread(threading.local):
    # Until a thread sets its own, it sees these. The default context is set on import.
    context: Context
    device: DeviceName = ANYWHERE
    interceptors: Interceptors = ()
    # This thread's member of a group, while it runs an op that has collectives.
    replica: Replica | None = None
    # For a replica that runs Python eagerly: does a piece of work when the others do theirs.
    in_step: Callable[[Callable[[], Any]], Any] | None = None
    cancellation: Cancellation | None = None
    # Set within an op, whose own ops must not wait their turn behind it.
    runs_inline = False
    # The custom devices that the current op has come through.
    passed_through: tuple[object, ...] = ()
    name_prefix: str = ""
    # What it was before each name scope that is open.
    outer_prefixes: tuple[str, ...] = ()
    # Set while a graph is replayed, so that the copies keep the lines of the originals.
    location: Location | None = None
    # While a function is traced: what records its reads and writes of Python objects.
    recorder: Any = None


thread = _Thread()


def default_context() -> Context:
    return _Thread.context


def set_default_context(context: Context) -> None:
    _Thread.context = context


def change(**settings: Any) -> Callable[[], None]:
    """Change this thread's settings, and return the function that changes them back."""
    own = vars(thread)
    before = {key: own[key] for key in settings if key in own}
    own.update(settings)

    def restore() -> None:
        for key in settings:
            own.pop(key, None)
        own.update(before)

    return restore


@contextlib.contextmanager
def changed(**settings: Any) -> Iterator[None]:
    restore = change(**settings)
    try:
        yield
    finally:
        restore()


def device(
    device_name: str | DeviceSpec | LogicalDevice | None,
) -> contextlib.AbstractContextManager[None]:
    """Place the ops of a `with` block on a device. None undoes the enclosing scopes.

    Parts that the name leaves out come from the enclosing scope. A GPU stands for the CPU.
    """
    return _device_scope(None if device_name is None else as_device_name(device_name))


@contextlib.contextmanager
def _device_scope(inner: DeviceName | None) -> Iterator[None]:
    merged = ANYWHERE if inner is None else thread.device.overridden_by(inner)
    with changed(device=ANYWHERE if merged == ANYWHERE else merged):
        yield


class name_scope(contextlib.ContextDecorator):
    """Prefix the names of the nodes and variables made in a `with` block.

    A name that ends in a slash is the whole prefix. One scope may be entered again and again,
    also within itself and on other threads.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise ValueError(f"A name scope needs a string, not {name!r}.")
        self._name = name

    @property
    def name(self) -> str:
        return self._name

    def __enter__(self) -> str:
        name, outer = self._name, thread.name_prefix
        thread.outer_prefixes += (outer,)
        thread.name_prefix = name if name.endswith("/") or not name else f"{outer}{name}/"
        return thread.name_prefix

    def __exit__(self, *exception: Any) -> None:
        thread.name_prefix = thread.outer_prefixes[-1]
        thread.outer_prefixes = thread.outer_prefixes[:-1]
