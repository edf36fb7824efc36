"""The top level under another name, for `import funcgraph.compat.v2 as tf`."""

import typing as _typing

import funcgraph as _top_level
from funcgraph.library.environment.v1 import enable_v2_behavior
from funcgraph.tracing.guards.user_code import OURS as _OURS

__all__ = ["enable_v2_behavior"]
globals()[_OURS] = True
__version__ = _top_level.__version__


def __getattr__(name: str) -> _typing.Any:
    if name.startswith("__"):  # With the top level's `__path__`, modules would be imported twice.
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_top_level, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_top_level.__all__})  # type: ignore[attr-defined]
