"""The options of a pipeline. They tune TensorFlow's runtime, and none changes a result here."""

from __future__ import annotations

import copy
import enum
from typing import Any, ClassVar, Self

# As a number of shards, it leaves the number to the data service.
SHARD_HINT = -1


class AutoShardPolicy(enum.IntEnum):
    """How a distribution strategy divides a dataset among workers."""

    OFF = -1
    AUTO = 0
    FILE = 1
    DATA = 2
    HINT = 3


class AutotuneAlgorithm(enum.Enum):
    """How TensorFlow searches for the sizes of buffers and pools."""

    DEFAULT = 0
    HILL_CLIMB = 1
    GRADIENT_DESCENT = 2
    MAX_PARALLELISM = 3
    STAGE_BASED = 4


class ExternalStatePolicy(enum.Enum):
    """What TensorFlow does about state that the checkpoint of an iterator leaves out."""

    WARN = 0
    IGNORE = 1
    FAIL = 2


class _Group:
    """Typed attributes. Each is None until it is set, unless it is a group or has a default."""

    _kinds: ClassVar[dict[str, type]]
    _defaults: ClassVar[dict[str, Any]] = {}
    _older_names: ClassVar[dict[str, str]] = {}
    _is_frozen = False

    def __init__(self) -> None:
        for name, kind in self._kinds.items():
            vars(self)[name] = kind() if issubclass(kind, _Group) else self._defaults.get(name)

    def __getattr__(self, name: str) -> Any:
        if name not in self._older_names:
            raise AttributeError(f"{type(self).__name__} has no option {name!r}.")
        return getattr(self, self._older_names[name])

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        name = self._older_names.get(name, name)
        if self._is_frozen:
            raise ValueError("A dataset's options cannot be changed. Use `with_options`.")
        if not isinstance(value, self._kinds[name]):
            raise TypeError(f"{name} must be a {self._kinds[name].__name__}, not {value!r}.")
        vars(self)[name] = value

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and all(
            getattr(self, name) == getattr(other, name) for name in self._kinds
        )

    def _merged(self, other: Self, is_frozen: bool) -> Self:
        merged = copy.copy(self)
        for name in self._kinds:
            value = getattr(other, name)
            if isinstance(value, _Group):
                vars(merged)[name] = getattr(self, name)._merged(value, is_frozen)
            elif value != self._defaults.get(name):
                vars(merged)[name] = value
        vars(merged)["_is_frozen"] = is_frozen
        return merged


class AutotuneOptions(_Group):
    """The budgets of TensorFlow's autotuner."""

    _kinds: ClassVar[dict[str, type]] = {
        "enabled": bool,
        "autotune_algorithm": AutotuneAlgorithm,
        **dict.fromkeys(
            ["cpu_budget", "ram_budget", "initial_parallelism", "min_parallelism"], int
        ),
    }


class DistributeOptions(_Group):
    """How a distribution strategy treats the dataset."""

    _kinds: ClassVar[dict[str, type]] = {"auto_shard_policy": AutoShardPolicy, "num_devices": int}
    _defaults: ClassVar[dict[str, Any]] = {"auto_shard_policy": AutoShardPolicy.AUTO}


class OptimizationOptions(_Group):
    """Which of TensorFlow's rewrites are applied."""

    _kinds: ClassVar[dict[str, type]] = dict.fromkeys(
        [
            *("apply_default_optimizations", "filter_fusion", "filter_parallelization"),
            *("inject_prefetch", "map_and_batch_fusion", "map_and_filter_fusion", "map_fusion"),
            *("map_parallelization", "noop_elimination", "parallel_batch"),
            *("seq_interleave_prefetch", "shuffle_and_repeat_fusion"),
        ],
        bool,
    )


class ServiceOptions(_Group):
    """How TensorFlow's data service treats the dataset."""

    _kinds: ClassVar[dict[str, type]] = {"pinned": bool}


class ThreadingOptions(_Group):
    """The sizes of TensorFlow's thread pools."""

    _kinds: ClassVar[dict[str, type]] = {
        "max_intra_op_parallelism": int,
        "private_threadpool_size": int,
    }


class Options(_Group):
    """All the options of a dataset, for `Dataset.with_options`."""

    _kinds: ClassVar[dict[str, type]] = {
        "autotune": AutotuneOptions,
        "dataset_name": str,
        "deterministic": bool,
        "experimental_distribute": DistributeOptions,
        "experimental_external_state_policy": ExternalStatePolicy,
        "experimental_optimization": OptimizationOptions,
        "experimental_service": ServiceOptions,
        "experimental_slack": bool,
        "experimental_symbolic_checkpoint": bool,
        "experimental_warm_start": bool,
        "framework_type": list,
        "threading": ThreadingOptions,
    }
    _older_names: ClassVar[dict[str, str]] = {
        "experimental_deterministic": "deterministic",
        "experimental_threading": "threading",
    }

    def merge(self, options: Options) -> Options:
        """A copy of these options, with those that are set in the others on top."""
        return self._merged(_checked(options), is_frozen=False)


def _checked(options: Any) -> Options:
    if not isinstance(options, Options):
        raise TypeError(f"An fg.data.Options is needed, not {options!r:.60}.")
    return options


def combined(*layers: Options | None) -> Options | None:
    """The unchangeable options of a dataset. Later ones win, and None stands for no options."""
    merged = None
    for layer in layers:
        if layer is not None:
            merged = (merged or Options())._merged(_checked(layer), is_frozen=True)
    return merged
