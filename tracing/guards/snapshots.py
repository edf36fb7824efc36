"""Objects that are written in C and can change, such as protos: all their state is one slot."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .recorder import Recorder
from .slots import Slot, find
from .user_code import once_per_object
from .values import ABSENT, is_a

_HASHES = ("_hashlib", "_blake2", "_md5", "_sha1", "_sha2", "_sha256", "_sha512", "_sha3")


class Snapshot(Slot):
    """All that the object holds, as bytes or text."""

    __slots__ = ()

    def get(self) -> Any:
        return _reader_of(type(self.owner))(self.owner)  # type: ignore[misc]

    def label(self, owner: str) -> str:
        return f"the contents of {owner}"


class DecimalSettings(Slot):
    """The thread's context for decimal arithmetic. The owner is the module."""

    __slots__ = ()

    def get(self) -> Any:
        return settings_of_decimals(self.owner.getcontext())

    def label(self, owner: str) -> str:
        return f"{owner}.getcontext()"


def settings_of_decimals(context: Any) -> str:
    """All but its flags, which arithmetic sets and never reads."""
    traps = [signal.__name__ for signal, is_on in context.traps.items() if is_on]
    limits = context.Emin, context.Emax, context.clamp, context.capitals
    return repr((context.prec, context.rounding, *limits, traps))


def guard_decimal_settings(recorder: Recorder, value: Any) -> None:
    """A decimal never changes, but what is computed from it depends on these."""
    decimal = sys.modules.get("decimal")
    if decimal and (is_a(value, decimal.Decimal) or value is decimal.getcontext):
        recorder.add_loose(decimal, "decimal")
        recorder.read(DecimalSettings(decimal))


@once_per_object
def _reader_of(kind: Any) -> Callable[[Any], bytes | str] | None:
    modules = {getattr(base, "__module__", None) for base in kind.__mro__}
    if "google.protobuf.message" in modules:
        return lambda message: message.SerializePartialToString(deterministic=True)
    if "google._upb._message" in modules and kind.__name__.endswith("Container"):
        return repr
    if "_ctypes" in modules and find(kind, "__call__") is ABSENT:
        return lambda data: bytes(memoryview(data))
    if "decimal" in modules and kind.__name__ == "Context":
        return settings_of_decimals
    if not modules.isdisjoint(_HASHES) and find(kind, "digest") is not ABSENT:
        return lambda state: state.digest() if state.digest_size else state.digest(32)
    return None


def has_snapshot(value: Any) -> bool:
    return _reader_of(type(value)) is not None


def guard_snapshot(recorder: Recorder, value: Any) -> bool:
    """Guard the whole of such an object, and say whether it is one."""
    if not has_snapshot(value):
        return False
    recorder.read(Snapshot(value))
    return True
