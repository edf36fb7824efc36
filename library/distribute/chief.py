"""Every peer runs the code that saves, since reading a variable may need all. The chief writes."""

from __future__ import annotations

import functools
import os
import sys
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...executor.eager.context import EagerContext, current_context

# The contexts in which a strategy spans several peers, and whether each is the chief's.
_is_chief: weakref.WeakKeyDictionary[EagerContext, bool] = weakref.WeakKeyDictionary()


def set_role(is_chief: bool) -> None:
    _is_chief[current_context()] = is_chief


def _has_peers() -> bool:
    return current_context().peer is not None and current_context() in _is_chief


def writes_files() -> bool:
    """False for a peer that leaves checkpoints and models to the chief."""
    return not _has_peers() or _is_chief[current_context()]


def adapt_keras() -> None:
    """Keras knows of no chief, so its peers would all write and delete the same files.

    It does so with `open`, h5py and `shutil`, and asks TensorFlow nothing. So in a process that has
    peers, and only there, the functions that write are wrapped.
    """
    if "keras" in sys.modules:
        _adapt_keras()


@functools.cache
def _adapt_keras() -> None:
    saving: Any = sys.modules["keras.src.saving.saving_lib"]
    saving.save_model = _kept_by_the_chief(saving.save_model)
    saving.save_weights_only = _kept_by_the_chief(saving.save_weights_only)
    legacy: Any = sys.modules["keras.src.legacy.saving.legacy_h5_format"]
    legacy.save_model_to_hdf5 = _kept_by_the_chief(legacy.save_model_to_hdf5)

    backup = sys.modules["keras"].callbacks.BackupAndRestore
    back_up, clean_up = backup._save_model, backup.on_train_end

    def _save_model(self: Any) -> None:
        if writes_files():
            back_up(self)
        else:
            self.model.save_weights(self._weights_path)

    def on_train_end(self: Any, logs: Any = None) -> None:
        if writes_files():
            clean_up(self, logs)

    backup._save_model, backup.on_train_end = _save_model, on_train_end


def _kept_by_the_chief(save: Callable[..., Any]) -> Callable[..., Any]:
    """Each peer saves aside, and the chief moves its file in. A lost peer then spoils no file."""

    @functools.wraps(save)
    def save_aside(model: Any, filepath: Any, *args: Any, **kwargs: Any) -> Any:
        is_local = isinstance(filepath, str | os.PathLike) and "://" not in str(filepath)
        if not (_has_peers() and is_local) or (writes_files() and kwargs.get("zipped") is False):
            return save(model, filepath, *args, **kwargs)
        path = Path(filepath)
        with tempfile.TemporaryDirectory(dir=path.parent if writes_files() else None) as aside:
            result = save(model, os.path.join(aside, path.name), *args, **kwargs)
            for file in list(Path(aside).iterdir()) if writes_files() else ():
                file.replace(path.parent / file.name)
        return result

    return save_aside
