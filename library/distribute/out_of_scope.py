"""Strategies that programs test for with `isinstance`, but cannot make."""

from __future__ import annotations

from typing import Any, NoReturn

from .strategy import Strategy

_PARAMETER_SERVERS = ("coordinator", "partitioners")


def refuse_name(module: str, name: str) -> NoReturn:
    """The `__getattr__` of a namespace."""
    if name in _PARAMETER_SERVERS:
        raise AttributeError(f"{name}: ParameterServerStrategy is out of funcgraph's scope.")
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


def _refuse(strategy: Strategy) -> NoReturn:
    raise NotImplementedError(
        f"{type(strategy).__name__} is out of funcgraph's scope. Use MirroredStrategy or "
        "MultiWorkerMirroredStrategy."
    )


class CentralStorageStrategy(Strategy):
    """Out of scope."""

    def __init__(self, compute_devices: Any = None, parameter_device: Any = None) -> None:
        _refuse(self)


class ParameterServerStrategy(Strategy):
    """Out of scope."""

    def __init__(self, cluster_resolver: Any, variable_partitioner: Any = None) -> None:
        _refuse(self)


class TPUStrategy(Strategy):
    """Out of scope."""

    def __init__(
        self,
        tpu_cluster_resolver: Any = None,
        experimental_device_assignment: Any = None,
        experimental_spmd_xla_partitioning: bool = False,
    ) -> None:
        _refuse(self)


class FormerTPUStrategy(TPUStrategy):
    """Out of scope."""

    def __init__(self, tpu_cluster_resolver: Any = None, device_assignment: Any = None) -> None:
        TPUStrategy()


class TPUClusterResolver:
    """Out of scope. It raises ValueError, which scripts take to mean that there is no TPU."""

    def __init__(
        self,
        tpu: Any = None,
        zone: Any = None,
        project: Any = None,
        job_name: str = "worker",
        coordinator_name: Any = None,
        coordinator_address: Any = None,
        credentials: Any = "default",
        service: Any = None,
        discovery_url: Any = None,
    ) -> None:
        raise ValueError("The TPU is out of funcgraph's scope.")

    @staticmethod
    def connect(tpu: Any = None, zone: Any = None, project: Any = None) -> TPUClusterResolver:
        """Out of scope."""
        return TPUClusterResolver()
