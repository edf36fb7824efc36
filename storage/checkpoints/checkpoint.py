"""Checkpoint."""

from __future__ import annotations

import contextlib
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ...executor.core.operators import Operand
from ...executor.eager.variable import Variable
from ...graph import dtypes
from ...graph.device_names import parse_device_name
from ...graph.errors import UnimplementedError
from ...graph.util.files import AnyPath, local_path
from ...tracing.autograph.runtime import converted
from ...tracing.core import replica_state
from ...tracing.core.context import executing_eagerly
from ...tracing.function.module import Trackable
from . import objects, plain_objects, waiting
from .folders import model_checkpoint, record_checkpoints
from .formats import open_checkpoint
from .restoration import Match, Restoration, RestoreStatus
from .sharding import shard_limit
from .traced_write import prefix_tensor, record_write
from .values import outside_all_scopes, refuse_in_trace
from .writer import replace_bundle


def refuse_options(io_device: str | None, **options: Any) -> None:
    """Refuse each of TensorFlow's options that is set. Files are always the client's."""
    is_elsewhere = parse_device_name(io_device or "").job not in (None, "localhost")
    options["experimental_io_device"] = is_elsewhere
    if given := [name for name, value in options.items() if value]:
        raise UnimplementedError(f"These options are not supported: {', '.join(given)}.")


class CheckpointOptions:
    """TensorFlow's options for checkpoints. A write has always ended when it returns.

    Args:
        experimental_io_device: may name the local job, which is where files are always written.
        experimental_write_callbacks: called after each write, with its prefix if they take it.
        experimental_sharding_callback: a policy from `fg.train.experimental`.
    """

    def __init__(
        self,
        experimental_io_device: str | None = None,
        experimental_enable_async_checkpoint: bool = False,
        experimental_write_callbacks: Sequence[Callable[..., Any]] | None = None,
        enable_async: bool = False,
        experimental_skip_slot_variables: bool = False,
        experimental_sharding_callback: Any = None,
    ) -> None:
        refuse_options(
            experimental_io_device,
            experimental_skip_slot_variables=experimental_skip_slot_variables,
        )
        shard_limit(experimental_sharding_callback)
        self.experimental_io_device = experimental_io_device
        self.enable_async = enable_async or experimental_enable_async_checkpoint
        self.experimental_enable_async_checkpoint = self.enable_async
        self.experimental_write_callbacks = experimental_write_callbacks
        self.experimental_sharding_callback = experimental_sharding_callback


def _path(value: Any) -> str:
    return local_path(value.as_tensor().numpy() if isinstance(value, Operand) else value)


def _check_options(options: Any) -> None:
    if not isinstance(options, CheckpointOptions | None):
        raise TypeError(f"options must be a fg.train.CheckpointOptions, not {options!r}.")


class Checkpoint(Trackable):
    """Saves and restores the variables that can be reached from its attributes.

    A value is matched with a variable by the names of the attributes, keys and positions that
    lead to it. The variables' own names play no part.

    Args:
        root: an object whose attributes count as the checkpoint's own.
        **kwargs: variables, modules, generators, loaded models, other checkpoints, or lists,
            tuples and dicts of these. Each becomes an attribute.
    """

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        own = objects.children_of(root)
        for name, value in (kwargs if root is None else {"root": root, **kwargs}).items():
            if not waiting.can_be_restored(value):
                raise ValueError(
                    f"A checkpoint cannot hold `{name}`, of type {type(value).__name__}. It takes "
                    "variables, fg.Module objects, generators, and containers of these."
                )
            if own.get(name, value) is not value:
                raise ValueError(f"`{name}` is given, but the root already has another `{name}`.")
            vars(self)[name] = value

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    @property
    def save_counter(self) -> Variable:
        """How many times `save` has been called. It is saved too, and numbers the checkpoints."""
        if "save_counter" not in vars(self):
            with outside_all_scopes(), replica_state.changed(**replica_state.OUTSIDE):
                counter = Variable(0, trainable=False, name="save_counter", dtype=dtypes.int64)
            # A root that is itself a checkpoint, or was loaded from one, has a counter already.
            self.save_counter = objects.members(vars(self).get("root")).get("save_counter", counter)
        return vars(self)["save_counter"]  # type: ignore[no-any-return]

    @save_counter.setter
    def save_counter(self, counter: Variable) -> None:
        vars(self)["save_counter"] = counter

    def write(self, file_prefix: Any, options: CheckpointOptions | None = None) -> Any:
        """Write a checkpoint at exactly this prefix, which is returned. Nothing is counted.

        A traced function writes on each call, and gets the prefix as a tensor.
        """
        _check_options(options)
        options = options or CheckpointOptions()
        limit = shard_limit(options.experimental_sharding_callback)
        prefix = _path(file_prefix) if executing_eagerly() else prefix_tensor(file_prefix)
        nodes, unsaved = self._walk()
        plain_objects.require_saved(nodes, unsaved)
        if isinstance(prefix, str):
            with objects.tensors_of(nodes) as tensors:
                replace_bundle(prefix, tensors, limit)
        else:
            record_write(self, nodes, prefix, limit)
        for callback in options.experimental_write_callbacks or ():
            converted(callback)(*[prefix][: len(inspect.signature(callback).parameters)])
        return prefix

    def save(self, file_prefix: AnyPath, options: CheckpointOptions | None = None) -> str:
        """Write PREFIX-N, where N is the new `save_counter`, and make it the folder's latest."""
        with counting_save(self) as number:
            prefix: str = self.write(f"{_path(file_prefix)}-{number}", options)
            record_checkpoints(os.path.dirname(prefix), [prefix])
        return prefix

    def read(
        self, save_path: AnyPath | None, options: CheckpointOptions | None = None
    ) -> RestoreStatus:
        """Restore what `write` wrote. It is `restore`, except that no `save_counter` is made."""
        refuse_in_trace("restore a checkpoint")
        _check_options(options)
        if save_path is None:
            return RestoreStatus(None, self._objects)
        path = _path(save_path)
        restoration = Restoration(open_checkpoint(model_checkpoint(path) or path))
        if restoration.graph is None:
            restoration.restore_by_name(x.obj for x in objects.variables_among(self._objects()))
        else:
            matches = [Match(self, 0, self, ())]
            if (root := vars(self).get("root")) is not None:
                matches.append(Match(root, 0, self, ("root",)))
            restoration.restore(matches)
        return RestoreStatus(restoration, self._objects)

    def restore(
        self, save_path: AnyPath | None, options: CheckpointOptions | None = None
    ) -> RestoreStatus:
        """Restore from a checkpoint's prefix or a SavedModel's folder. None restores nothing.

        If a value does not fit its variable, or is damaged, no variable changes. Variables that
        are made or attached later get their values then.
        """
        self.save_counter  # noqa: B018  (made on first use)
        return self.read(save_path, options)

    def sync(self) -> None:
        """Wait for saves to finish. Each already has by the time it returns."""

    def _objects(self) -> list[objects.ObjectNode]:
        return self._walk()[0]

    def _walk(self) -> tuple[list[objects.ObjectNode], list[str]]:
        """The objects that a checkpoint records, and the variables that it cannot."""
        root = vars(self).get("root")
        if root is None:
            nodes = objects.walk(self, {})
        else:
            nodes = objects.walk(root, objects.children_of(self))
        return nodes, plain_objects.add_plain_objects(nodes, vars(self))


@contextlib.contextmanager
def counting_save(checkpoint: Checkpoint) -> Iterator[int]:
    """Count a save and give its number. One that fails is not counted."""
    refuse_in_trace("save a checkpoint")
    counter = checkpoint.save_counter
    with outside_all_scopes():
        counter.assign_add(1)
        try:
            yield int(counter)
        except BaseException:
            counter.assign_sub(1)
            raise
