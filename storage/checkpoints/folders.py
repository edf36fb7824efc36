"""Finds checkpoints in folders, through the state file that lists them."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from google.protobuf import text_format

from ...graph.errors import DataLossError, FailedPreconditionError, NotFoundError
from ...graph.util.files import AnyPath, local_path, stored_file, trying_to
from ...graph.util.text import decode_text
from ...library.distribute.chief import writes_files
from ...protos.checkpoint_pb2 import CheckpointState
from . import durable
from .formats import checkpoint_exists, open_checkpoint
from .reader import OBJECT_GRAPH_KEY, CheckpointReader

_POLL_SECONDS = 1.0
STATE_FILE = "checkpoint"
# Within a SavedModel: its graph, binary or as text.
MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
# Within a SavedModel: the prefix of its checkpoint.
MODEL_VARIABLES = os.path.join("variables", "variables")
# Within a SavedModel: the whole new model, while its files are replacing the old one's.
INCOMING_MODEL = ".funcgraph-incoming"

_NUMBERED_INDEX = re.compile(r"(?P<prefix>(?P<stem>.*)-(?P<number>[0-9]+))\.index")
_SAVE_COUNTER = "save_counter/.ATTRIBUTES/VARIABLE_VALUE"


def whole_export(folder: str) -> str:
    """The folder to read a SavedModel from. It is another only if a save stopped halfway."""
    incoming = os.path.join(folder, INCOMING_MODEL)
    return incoming if os.path.isdir(incoming) else folder


def get_checkpoint_state(
    checkpoint_dir: AnyPath, latest_filename: str | None = None
) -> CheckpointState | None:
    """The folder's list of checkpoints, each joined to the folder's path; None if it has none."""
    folder = local_path(checkpoint_dir)
    path = os.path.join(folder, latest_filename or STATE_FILE)
    if os.path.isdir(path) or not os.path.lexists(path):
        return None if latest_filename not in (None, "", STATE_FILE) else _recovered_state(folder)
    try:
        with stored_file(path) as file:
            state = text_format.Parse(decode_text(file.read()), CheckpointState())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise DataLossError(f"{path} is not a list of checkpoints: {error}") from None
    if not state.model_checkpoint_path:
        raise DataLossError(f"{path} names no checkpoint.")
    if "\0" in "".join([state.model_checkpoint_path, *state.all_model_checkpoint_paths]):
        raise DataLossError(f"{path} is damaged: a checkpoint's name has a zero byte.")
    state.model_checkpoint_path = _located(state.model_checkpoint_path, folder)
    listed = state.all_model_checkpoint_paths
    listed[:] = [_located(prefix, folder) for prefix in listed]
    return state


def _located(listed: str, folder: str) -> str:
    """Where a listed checkpoint is now. One in the folder wins over the original of a copy."""
    stated = os.path.join(folder, listed)
    with contextlib.suppress(ValueError):
        listed = str(Path(listed).relative_to(os.path.abspath(folder)))
    path = PureWindowsPath(listed)  # It takes either separator.
    if path.anchor or "://" in listed or os.pardir in path.parts:
        # Some leading part of it was the folder's path, perhaps on another machine.
        tails = (path.parts[-count:] for count in range(1, len(path.parts)))
        names = [os.path.join(*tail) for tail in tails if os.pardir not in tail]
    else:
        names = [listed, path.as_posix()]
    return next(filter(checkpoint_exists, (os.path.join(folder, x) for x in names)), stated)


def _recovered_state(folder: str) -> CheckpointState | None:
    """The list that was left behind when checkpoints were copied, or lost to a kill."""
    if not _is_folder(folder):
        return None
    with trying_to(f"list {folder}"):
        matches = filter(None, map(_NUMBERED_INDEX.fullmatch, os.listdir(folder or os.curdir)))
    saved = []
    for match in matches:
        prefix = os.path.join(folder, match["prefix"])
        # macOS puts a hidden "._" file beside each one that it copies to another file system.
        if not match[0].startswith("._") and (count := _save_count(prefix)):
            saved.append((match["stem"], count, int(match["number"]), prefix))
    if not saved:
        return None
    lacks = f"{folder or os.curdir} has checkpoints, but no `{STATE_FILE}` file that lists them"
    if len(stems := sorted({stem for stem, *_ in saved})) > 1:
        raise FailedPreconditionError(
            f"{lacks}, so the latest may be of any of {stems}. Copy that file too, or restore "
            "a checkpoint by its prefix."
        )
    prefixes = [prefix for *_, prefix in sorted(saved)]
    logging.getLogger("funcgraph").warning("%s. The latest is %s.", lacks, prefixes[-1])
    return CheckpointState(model_checkpoint_path=prefixes[-1], all_model_checkpoint_paths=prefixes)


def _is_folder(path: str) -> bool:
    """Unlike `os.path.isdir`, it raises for a folder that is out of reach, or a broken link."""
    absences = () if os.path.islink(Path(path)) else (FileNotFoundError, NotADirectoryError)
    with trying_to(f"list {path}"), contextlib.suppress(*absences):
        return stat.S_ISDIR(os.stat(path or os.curdir).st_mode)
    return False


def _save_count(prefix: str) -> int:
    """Which save made the checkpoint, or 0 if `write` did. TensorFlow 1 counts none."""
    reader = open_checkpoint(prefix)
    if reader.has_tensor(_SAVE_COUNTER):
        return int(reader.get_tensor(_SAVE_COUNTER))
    return 0 if reader.has_tensor(OBJECT_GRAPH_KEY) else 1


def record_checkpoints(folder: str, prefixes: list[str], **times: Any) -> None:
    """Replace the state file. Its paths are relative, so that the folder can be moved."""
    if not writes_files():
        return
    names = [os.path.relpath(prefix, folder or os.curdir) for prefix in prefixes]
    state = CheckpointState(
        model_checkpoint_path=names[-1], all_model_checkpoint_paths=names, **times
    )
    path = Path(folder, STATE_FILE)
    with trying_to(f"write {path}"), durable.workspace(path.parent) as work:
        durable.write_file(work / STATE_FILE, text_format.MessageToString(state).encode())
        durable.move(work / STATE_FILE, path)


def latest_checkpoint(checkpoint_dir: AnyPath, latest_filename: str | None = None) -> str | None:
    """The prefix of the checkpoint that was last saved in a folder, or None if none was.

    If that one is missing it raises NotFoundError, since None would start training afresh.
    """
    missing = None
    # Another process's manager may have saved a newer one and deleted this, so look again.
    while state := get_checkpoint_state(checkpoint_dir, latest_filename):
        if checkpoint_exists(latest := state.model_checkpoint_path):
            return latest
        if latest == missing:
            path = os.path.join(local_path(checkpoint_dir), latest_filename or STATE_FILE)
            raise NotFoundError(
                f"{path} names {latest} as the latest checkpoint, but that is missing. Put its "
                f"files in the folder, or delete {path} to do without it."
            )
        missing = latest
    return None


def checkpoints_iterator(
    checkpoint_dir: AnyPath,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """The folder's latest checkpoint, each time that is a new one. Some may be passed over.

    It ends after `timeout` seconds with none. Given a `timeout_fn`, it ends when that returns
    true instead, which is asked after each checkpoint and each timeout.
    """
    last = None
    while True:
        if found := _next_checkpoint(checkpoint_dir, last, timeout):
            last, resume = found, time.monotonic() + min_interval_secs
            yield found
            time.sleep(max(resume - time.monotonic(), 0))
        if timeout_fn() if timeout_fn else not found:
            return


def _next_checkpoint(folder: AnyPath, last: str | None, timeout: float | None) -> str | None:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while (latest := latest_checkpoint(folder)) in (None, last):
        if (remaining := deadline - time.monotonic()) <= 0:
            return None
        time.sleep(min(remaining, _POLL_SECONDS))
    return latest


def model_checkpoint(folder: str) -> str | None:
    """The prefix of the variables, if this is the folder of a SavedModel."""
    folder = whole_export(folder)
    is_model = any(Path(folder, name).exists() for name in MODEL_FILES)
    return os.path.join(folder, MODEL_VARIABLES) if is_model else None


def load_checkpoint(ckpt_dir_or_file: AnyPath) -> CheckpointReader:
    """A reader of the tensors at a prefix, in a folder's latest checkpoint, or in a SavedModel."""
    path = local_path(ckpt_dir_or_file)
    if checkpoint_exists(path) or not os.path.isdir(path):
        return open_checkpoint(path)
    try:
        prefix = latest_checkpoint(path) or model_checkpoint(path)
    except NotFoundError:
        if (prefix := model_checkpoint(path)) is None:
            raise
    if prefix is None:
        raise ValueError(f"The folder {path} lists no checkpoint, and is not a SavedModel.")
    return open_checkpoint(prefix)


def list_variables(ckpt_dir_or_file: AnyPath) -> list[tuple[str, list[int]]]:
    """The name and shape of each tensor in a checkpoint, sorted by name. No value is read."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: AnyPath, name: str) -> Any:
    """One tensor of a checkpoint, as a NumPy array."""
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))
