"""Objects that own a resource, and are saved with it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from ...executor.core import thread_state
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph.device_names import parse_device_name
from ...tracing.autograph.runtime import converted
from ...tracing.core.context import init_scope
from ...tracing.function.module import Trackable


@contextlib.contextmanager
def outside_traces(device: str = "") -> Iterator[None]:
    """Run a `with` block eagerly, on the device that a variable created here would get."""
    place = thread.context.call_device.overridden_by(thread.device)
    with init_scope(), thread_state.changed(device=place.overridden_by(parse_device_name(device))):
        yield


class TrackableResource(Trackable):
    """A base class for an object that owns the handle of a table or of a variable's storage.

    A subclass defines `_create_resource`, and perhaps `_initialize` and `_destroy_resource`.
    A SavedModel keeps what the resource holds at the time.
    """

    _resource_handle: Tensor | None = None
    _resource_device = ""
    # Set while a restored checkpoint waits for objects that may appear in lists or dicts.
    _before_each_use: ClassVar[Callable[[], None] | None] = None

    def __init__(self, device: str = "") -> None:
        self._resource_device = device

    @property
    def resource_handle(self) -> Any:
        """The handle, which is created on first use."""
        if TrackableResource._before_each_use is not None:
            TrackableResource._before_each_use()
        if self._resource_handle is None:
            with outside_traces(self._resource_device):
                self._resource_handle = converted(self._create_resource)()
        return self._resource_handle

    def _create_resource(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _create_resource.")

    def _initialize(self) -> Any:
        """Give the resource its first contents. A subclass calls it when it is ready."""

    def _destroy_resource(self) -> Any:
        """Called when the object dies. Memory is freed without it, once no handle is left."""

    def __del__(self) -> None:
        has_destructor = type(self)._destroy_resource is not TrackableResource._destroy_resource
        if has_destructor and self._resource_handle is not None:
            # The context may be closed by now, and nobody could catch an error.
            with contextlib.suppress(Exception), init_scope():
                self._destroy_resource()
