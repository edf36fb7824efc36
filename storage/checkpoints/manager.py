"""CheckpointManager."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import Any

from ...graph.util.files import AnyPath, local_path
from .checkpoint import Checkpoint, CheckpointOptions, counting_save
from .folders import get_checkpoint_state, record_checkpoints
from .formats import checkpoint_exists
from .values import refuse_in_trace
from .writer import delete_bundle

_SECONDS_PER_HOUR = 3600


class CheckpointManager:
    """Saves numbered checkpoints in a folder, and deletes old ones.

    It carries on from any earlier manager of the folder. Use one at a time.

    Args:
        max_to_keep: how many of the newest to keep. None keeps all.
        keep_checkpoint_every_n_hours: also keep, for good, one checkpoint from each such period.
        checkpoint_name: what the files' names start with.
        step_counter: the variable that `checkpoint_interval` is measured on.
        checkpoint_interval: `save` does nothing until this many steps have passed.
        init_fn: what `restore_or_initialize` calls if there is no checkpoint.
        last_checkpoint_step: the step that the first interval counts from.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: AnyPath,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: Any = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], object] | None = None,
        last_checkpoint_step: int | None = None,
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"max_to_keep must be positive or None, but is {max_to_keep}.")
        if checkpoint_interval is not None and step_counter is None:
            raise ValueError("checkpoint_interval needs a step_counter.")
        self._checkpoint = checkpoint
        self._directory = local_path(directory)
        self._prefix = os.path.join(self._directory, checkpoint_name)
        self._max_to_keep = max_to_keep
        self._keep_every_hours = keep_checkpoint_every_n_hours
        self._step_counter = step_counter
        self._interval = checkpoint_interval
        self._init_fn = init_fn
        self._last_step = last_checkpoint_step
        self._read_state()

    def _read_state(self) -> None:
        state, now = get_checkpoint_state(self._directory), time.time()
        self._latest = state.model_checkpoint_path if state else None
        # A second earlier, so that the first checkpoint is newer on the coarsest clock.
        self._last_preserved = min(state.last_preserved_timestamp, now) if state else now - 1
        # When each checkpoint that may yet be deleted was saved, oldest first. One that
        # `Checkpoint.save` listed has no time, and is left alone.
        self._saved_at: dict[str, float] = {}
        if state is not None:
            paths, times = state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps
            for prefix, saved_at in zip(paths, times, strict=False):
                if saved_at > self._last_preserved and self._is_own(prefix):
                    self._saved_at[prefix] = min(saved_at, now)

    def _is_own(self, prefix: str) -> bool:
        """A copied folder may lack some that it lists, and then the paths lead to the originals."""
        folder = os.path.join(os.path.realpath(self._directory), "")
        return os.path.realpath(prefix).startswith(folder)

    @property
    def checkpoint(self) -> Checkpoint:
        """What is saved."""
        return self._checkpoint

    @property
    def directory(self) -> str:
        """Where it is saved."""
        return self._directory

    @property
    def checkpoint_interval(self) -> int | None:
        """The least number of steps between saves."""
        return self._interval

    @property
    def latest_checkpoint(self) -> str | None:
        """The prefix of the newest checkpoint, or None."""
        return self._latest

    @property
    def checkpoints(self) -> list[str]:
        """The prefixes of the checkpoints, oldest first, without those that are kept for good."""
        return list(filter(checkpoint_exists, self._saved_at))

    def save(
        self,
        checkpoint_number: Any = None,
        check_interval: bool = True,
        options: CheckpointOptions | None = None,
    ) -> str | None:
        """Save a checkpoint and return its prefix, or None if it is too soon for another.

        Its number is the checkpoint's `save_counter`, unless one is given.
        """
        refuse_in_trace("save a checkpoint")
        step = self._step()
        if self._interval is not None and step is not None and self._last_step is not None:
            is_early = check_interval and step < self._last_step + self._interval
            if is_early or step == self._last_step:
                return None
        with counting_save(self._checkpoint) as count:
            number = count if checkpoint_number is None else int(checkpoint_number)
            prefix: str = self._checkpoint.write(f"{self._prefix}-{number}", options)
        self._latest, self._last_step = prefix, step
        self._saved_at.pop(prefix, None)
        self._saved_at[prefix] = time.time()
        # Listed before anything is deleted, so that a kill never loses the latest.
        self._write_state()
        self._delete_old()
        return prefix

    def restore_or_initialize(self) -> str | None:
        """Restore the latest checkpoint and return its prefix, or else call `init_fn`."""
        refuse_in_trace("restore a checkpoint")
        if self._latest is not None:
            self._checkpoint.restore(self._latest)
            self._last_step = self._step()
        elif self._init_fn is not None:
            self._init_fn()
        return self._latest

    def sync(self) -> None:
        """Wait for saves to finish. Each already has by the time it returns."""

    def _step(self) -> int | None:
        return None if self._interval is None else int(self._step_counter)

    def _delete_old(self) -> None:
        surplus = list(self._saved_at)[: -self._max_to_keep] if self._max_to_keep else []
        for prefix in surplus:
            hours = (self._saved_at[prefix] - self._last_preserved) / _SECONDS_PER_HOUR
            if self._keep_every_hours and hours >= self._keep_every_hours:
                self._last_preserved = self._saved_at[prefix]
            else:
                delete_bundle(prefix)
            del self._saved_at[prefix]
        if surplus:
            self._write_state()

    def _write_state(self) -> None:
        record_checkpoints(
            self._directory,
            list(self._saved_at),
            all_model_checkpoint_timestamps=self._saved_at.values(),
            last_preserved_timestamp=self._last_preserved,
        )
