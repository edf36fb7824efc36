"""`fg.saved_model.load`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ....executor.eager.variable import Variable
from ....graph.util.files import AnyPath
from ..load_options import LoadOptions
from . import object_state
from .graph_model import GraphModel
from .graph_state import GraphState
from .model_files import (
    Tags,
    choose_graph,
    find_model_file,
    read_model,
)
from .object_graph import ObjectGraph
from .objects import LoadedObject
from .stored_model import StoredModel


class Loaded(NamedTuple):
    root: Any
    variables: Sequence[Variable]


def load(export_dir: AnyPath, tags: Tags = None, options: LoadOptions | None = None) -> Any:
    """Load a SavedModel from any version of TensorFlow. It has its functions in `signatures`.

    A model from TensorFlow 2 also has the attributes that were saved, and is callable if it was
    then. One from TensorFlow 1 has `variables`, `graph` and `prune`. Each load has variables and
    tables of its own, on the current device.

    Args:
        export_dir: the model's folder, its `.pb` file, or the parent of numbered version folders,
            of which the highest is taken.
        tags: which graph to load, if the file has several.
    """
    if not isinstance(options, LoadOptions | None):
        raise TypeError(f"options must be a fg.saved_model.LoadOptions, not {options!r}.")
    with_weights = options is None or not options.experimental_skip_checkpoint
    file = find_model_file(export_dir)
    return rebuild(StoredModel(file, choose_graph(read_model(file), tags, file)), with_weights).root


def rebuild(model: StoredModel, with_weights: bool = True) -> Loaded:
    """The loaded object. Without weights it can be looked at, but its functions cannot run."""
    is_version_2 = model.meta_graph.HasField("object_graph_def")
    loaded = (_objects if is_version_2 else _graph)(model, with_weights)
    if isinstance(root := loaded.root, LoadedObject):
        info = model.meta_graph.meta_info_def
        vars(root).setdefault("tensorflow_version", info.tensorflow_version)
        vars(root).setdefault("tensorflow_git_version", info.tensorflow_git_version)
    return loaded


def _objects(model: StoredModel, with_weights: bool) -> Loaded:
    with model.working_on("its objects"):
        graph = ObjectGraph(model)
        tables = object_state.create_resources(model, graph)
    if with_weights:
        with model.working_on("its variables"):
            object_state.restore_values(model, graph)
        with model.working_on("its tables"):
            object_state.initialize_resources(model, graph, tables)
    return Loaded(graph.root(), [x for x in graph.objects if isinstance(x, Variable)])


def _graph(model: StoredModel, with_weights: bool) -> Loaded:
    with model.working_on("its variables"):
        state = GraphState(model)
        root = GraphModel(state)
        if with_weights:
            state.restore()
    if with_weights:
        with model.working_on("its initial state"):
            state.initialize()
    return Loaded(root, root.variables)
