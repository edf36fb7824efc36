"""Finds checkpoints in folders, through the state file that lists them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from google.protobuf import text_format

from funcgraph.graph.errors import DataLossError
from funcgraph.graph.paths import AnyPath, local_path, stored_file, trying_to
from funcgraph.graph.typed_text import decode_text
from funcgraph.protos.checkpoint_pb2 import CheckpointState
from funcgraph.storage.checkpoints import durable
from funcgraph.storage.checkpoints.formats import checkpoint_exists, open_checkpoint
from funcgraph.storage.checkpoints.reader import CheckpointReader

STATE_FILE = "checkpoint"
# Within a SavedModel: its graph, binary or as text.
MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
# Within a SavedModel: the prefix of its checkpoint.
MODEL_VARIABLES = os.path.join("variables", "variables")
# Within a SavedModel: the whole new model, while its files are replacing the old one's.
INCOMING_MODEL = ".funcgraph-incoming"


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
    if not os.path.isfile(path):
        return None
    try:
        with stored_file(path) as file:
            state = text_format.Parse(decode_text(file.read()), CheckpointState())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise DataLossError(f"{path} is not a list of checkpoints: {error}") from None
    if not state.model_checkpoint_path:
        raise DataLossError(f"{path} names no checkpoint.")
    if "\0" in "".join([state.model_checkpoint_path, *state.all_model_checkpoint_paths]):
        raise DataLossError(f"{path} is damaged: a checkpoint's name has a zero byte.")
    state.model_checkpoint_path = os.path.join(folder, state.model_checkpoint_path)
    listed = state.all_model_checkpoint_paths
    listed[:] = [os.path.join(folder, prefix) for prefix in listed]
    return state


def record_checkpoints(folder: str, prefixes: list[str], **times: Any) -> None:
    """Replace the state file. Its paths are relative, so that the folder can be moved."""
    names = [os.path.relpath(prefix, folder or os.curdir) for prefix in prefixes]
    state = CheckpointState(
        model_checkpoint_path=names[-1], all_model_checkpoint_paths=names, **times
    )
    path = Path(folder, STATE_FILE)
    with trying_to(f"write {path}"), durable.workspace(path.parent) as work:
        durable.write_file(work / STATE_FILE, text_format.MessageToString(state).encode())
        durable.move(work / STATE_FILE, path)


def latest_checkpoint(checkpoint_dir: AnyPath, latest_filename: str | None = None) -> str | None:
    """The prefix of the checkpoint that was last saved in a folder, or None if it is not there."""
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    if state is None or not checkpoint_exists(state.model_checkpoint_path):
        return None
    return state.model_checkpoint_path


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
    prefix = latest_checkpoint(path) or model_checkpoint(path)
    if prefix is None:
        raise ValueError(f"The folder {path} lists no checkpoint, and is not a SavedModel.")
    return open_checkpoint(prefix)


def list_variables(ckpt_dir_or_file: AnyPath) -> list[tuple[str, list[int]]]:
    """The name and shape of each tensor in a checkpoint, sorted by name. No value is read."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: AnyPath, name: str) -> Any:
    """One tensor of a checkpoint, as a NumPy array."""
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))
