"""Objects that are written in C and can change, such as protos: all their state is one slot."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .recorder import Recorder
from .slots import Slot, find
from .user_code import once_per_object
from .values import ABSENT


class Snapshot(Slot):
    """All that the object holds, as bytes or text."""

    __slots__ = ()

    def get(self) -> Any:
        return _reader_of(type(self.owner))(self.owner)  # type: ignore[misc]

    def label(self, owner: str) -> str:
        return f"the contents of {owner}"


@once_per_object
def _reader_of(kind: Any) -> Callable[[Any], bytes | str] | None:
    modules = {getattr(base, "__module__", None) for base in kind.__mro__}
    if "google.protobuf.message" in modules:
        return lambda message: message.SerializePartialToString(deterministic=True)
    if "google._upb._message" in modules and kind.__name__.endswith("Container"):
        return repr
    if "_ctypes" in modules and find(kind, "__call__") is ABSENT:
        return lambda data: bytes(memoryview(data))
    return None


def guard_snapshot(recorder: Recorder, value: Any) -> bool:
    """Guard the whole of such an object, and say whether it is one."""
    if _reader_of(type(value)) is None:
        return False
    recorder.read(Snapshot(value))
    return True
