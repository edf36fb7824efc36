"""Saves an object as a SavedModel."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from google.protobuf.message import EncodeError

from ....graph.errors import ResourceExhaustedError
from ....graph.serde.to_proto import serialize
from ....graph.util.files import AnyPath, local_path
from ....library.distribute.chief import writes_files
from ....protos.saved_model_pb2 import SavedModel
from ....tracing.core import replica_state
from ....tracing.core.context import executing_eagerly
from ... import files
from ...checkpoints import durable
from ...checkpoints.bundle import index_path
from ...checkpoints.checkpoint import refuse_options
from ...checkpoints.folders import MODEL_VARIABLES
from ...checkpoints.objects import tensors_of
from ...checkpoints.sharding import shard_limit
from ...checkpoints.values import outside_all_scopes
from ...checkpoints.writer import write_new_bundle
from ...graphdef.checksums import SCHEMA_VERSION, with_checksum
from ...graphdef.proto_files import MAX_PROTO_BYTES
from .fingerprints import FINGERPRINT_FILE, fingerprint
from .folders import MODEL_FILE, replace_model
from .graph import Description
from .objects import SAVED, Contents


class SaveOptions:
    """TensorFlow's options for saving a model. Those that are not listed here are refused.

    Args:
        experimental_io_device: may name the local job, which is where files are always written.
        experimental_custom_gradients: False leaves out custom gradients and the `mlir` engine's.
        experimental_sharding_callback: a policy from `fg.train.experimental`.
        namespace_whitelist: has no effect, since no op has a namespace.
        extra_tags: tags for the model beside "serve".
    """

    def __init__(
        self,
        namespace_whitelist: Sequence[str] | None = None,
        save_debug_info: bool = False,
        function_aliases: None = None,
        experimental_debug_stripper: bool = False,
        experimental_io_device: str | None = None,
        experimental_variable_policy: None = None,
        experimental_custom_gradients: bool = True,
        experimental_image_format: bool = False,
        experimental_skip_saver: bool = False,
        experimental_sharding_callback: Any = None,
        extra_tags: Sequence[str] | None = None,
    ) -> None:
        refuse_options(
            experimental_io_device,
            save_debug_info=save_debug_info,
            function_aliases=function_aliases,
            experimental_debug_stripper=experimental_debug_stripper,
            experimental_variable_policy=experimental_variable_policy,
            experimental_image_format=experimental_image_format,
            experimental_skip_saver=experimental_skip_saver,
        )
        shard_limit(experimental_sharding_callback)
        if isinstance(extra_tags, str):
            raise TypeError(f"extra_tags must be a list of strings, not {extra_tags!r}.")
        self.experimental_io_device = experimental_io_device
        self.experimental_custom_gradients = experimental_custom_gradients
        self.experimental_sharding_callback = experimental_sharding_callback
        self.extra_tags = list(extra_tags or ())


def save(
    obj: Any,
    export_dir: AnyPath,
    signatures: Any = None,
    options: SaveOptions | None = None,
) -> None:
    """Save an object with the variables, assets and traced functions among its attributes.

    A model that is in the folder already is replaced whole or not at all, and other files stay.

    Args:
        obj: a fg.Module, a checkpoint, or a loaded model.
        signatures: what serving tools can call: a function, or a dict of them by key. Each is
            concrete or has an input signature. By default, a loaded model keeps its own, and an
            object with exactly one such function has that as "serving_default".
    """
    if not executing_eagerly():
        raise AssertionError("Cannot save a model inside a traced function. Do it outside.")
    if not isinstance(obj, SAVED):
        raise ValueError(f"Cannot save a {type(obj).__name__}. Put what it holds in a fg.Module.")
    if not isinstance(options, SaveOptions | None):
        raise TypeError(f"options must be a fg.saved_model.SaveOptions, not {options!r}.")
    options, folder = options or SaveOptions(), local_path(export_dir)
    model = SavedModel(saved_model_schema_version=SCHEMA_VERSION)
    meta_graph = model.meta_graphs.add(meta_info_def={"tags": ["serve", *options.extra_tags]})
    as_one_replica = replica_state.changed(**replica_state.OUTSIDE | {"is_saving": True})
    with outside_all_scopes(), as_one_replica:
        contents = Contents(obj, signatures)
        assets = Description(contents, meta_graph, options.experimental_custom_gradients).assets
    data = _serialized(model)

    def write(root: Path) -> None:
        (root / "assets").mkdir()
        for name, source in assets.items():
            files.copy(source, root / "assets" / name)
        (root / MODEL_VARIABLES).parent.mkdir()
        with tensors_of(contents.nodes) as tensors:
            limit = shard_limit(options.experimental_sharding_callback)
            write_new_bundle(str(root / MODEL_VARIABLES), tensors, limit)
        index = Path(index_path(str(root / MODEL_VARIABLES))).read_bytes()
        durable.write_file(root / FINGERPRINT_FILE, serialize(fingerprint(model, index)))
        durable.write_file(root / MODEL_FILE, data)

    if writes_files():
        replace_model(folder, write)
        return
    Path(folder).mkdir(parents=True, exist_ok=True)
    with tensors_of(contents.nodes) as tensors:
        collections.deque(tensors, maxlen=0)  # The chief needs this peer's part of some.


def _serialized(model: SavedModel) -> bytes:
    try:
        if len(data := with_checksum(serialize(model))) <= MAX_PROTO_BYTES:
            return data
    except EncodeError:
        pass
    raise ResourceExhaustedError(
        f"The model's graphs and constants exceed the 2 GB that {MODEL_FILE} can hold. "
        "Keep large tensors in variables."
    )
