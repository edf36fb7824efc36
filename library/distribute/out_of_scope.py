"""Strategies that programs test for with `isinstance`, but cannot make."""

from __future__ import annotations

from typing import Any, Self

from .strategy import Strategy


class _OutOfScope(Strategy):
    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        raise NotImplementedError(
            f"{cls.__name__} is out of funcgraph's scope. Use MirroredStrategy or "
            "MultiWorkerMirroredStrategy."
        )


class CentralStorageStrategy(_OutOfScope):
    """Out of scope."""


class ParameterServerStrategy(_OutOfScope):
    """Out of scope."""


class TPUStrategy(_OutOfScope):
    """Out of scope."""


class TPUClusterResolver:
    """Out of scope. It raises ValueError, which scripts take to mean that there is no TPU."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        raise ValueError("The TPU is out of funcgraph's scope.")

    @staticmethod
    def connect(tpu: Any = None, zone: Any = None, project: Any = None) -> TPUClusterResolver:
        """Out of scope."""
        return TPUClusterResolver()
