"""`funcgraph show`."""

from __future__ import annotations

import argparse
import collections
import json
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from funcgraph._commands.model_flags import add_file_flags
from funcgraph._commands.terminal import printable, progress
from funcgraph.graph.errors import OpError
from funcgraph.graph.types import sizes_text
from funcgraph.storage import opening
from funcgraph.storage.models.load.functions import LoadedFunction
from funcgraph.storage.models.load.graph_model import WholeGraph
from funcgraph.storage.models.load.loader import rebuild
from funcgraph.storage.models.load.model_files import tags_of
from funcgraph.storage.models.load.reach import Reached, reached_in
from funcgraph.storage.models.load.stored_model import StoredModel
from funcgraph.storage.models.structures import OpaqueSpec
from funcgraph.tracing.signature import nest

SUMMARY = "list a model's tags, signatures, variables and ops"

Json = dict[str, Any]


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run)
    add_file_flags(parser)
    parser.add_argument("--json", action="store_true", help="write JSON instead of text")


def _run(arguments: argparse.Namespace) -> None:
    with progress("Reading the model"):
        file = opening.open_file(arguments.model)
        stored = (
            file.contents.meta_graphs if arguments.tags is None else [file.graph(arguments.tags)]
        )
        graphs = [_graph(StoredModel(file.path, graph), file.kind) for graph in stored]
    summary = {"file": str(file.path), "kind": file.kind, "graphs": graphs}
    if arguments.json:
        print(json.dumps(summary, indent=2))
    else:
        print(printable("\n".join(_lines(summary))))


def _graph(model: StoredModel, kind: str) -> Json:
    functions: Mapping[str, LoadedFunction] = {}
    variables: Any = ()
    if kind == opening.SAVED_MODEL:
        root, variables = rebuild(model, with_weights=False)
        functions = getattr(root, "signatures", {})
    elif kind == opening.FROZEN_GRAPH:
        functions = {"graph": opening.frozen_function(model)}
    reached: Reached = {} if functions else reached_in(model.graph, model.graph.library)
    for function in functions.values():
        reached |= function.reached_nodes()
    counts = collections.Counter(node.op for node in reached.values())
    signatures = {key: _signature(functions[key], model, kind) for key in sorted(functions)}
    lacking = [signature["unsupported_ops"] for signature in signatures.values()]
    lacking += [] if functions else map(model.graph.unsupported_ops_in, model.graph.library)
    return {
        "tags": tags_of(model.meta_graph),
        "tensorflow_version": model.meta_graph.meta_info_def.tensorflow_version or None,
        "signatures": signatures,
        "variables": [{"name": x.name, **_tensor(x), "trainable": x.trainable} for x in variables],
        "op_counts": dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        "unsupported_ops": sorted(set().union(*lacking)),
    }


def _signature(function: LoadedFunction, model: StoredModel, kind: str) -> Json:
    try:
        inputs = nest.flatten(function.structured_input_signature, expand=False)
        outputs = function.structured_outputs
    except OpError:
        if kind == opening.SAVED_MODEL:
            raise
        # A frozen graph states few types, and inferring the others takes all of its ops.
        inputs = [WholeGraph(model).get_tensor_by_name(name) for name in function.keywords]
        outputs = dict.fromkeys(opening.result_names(model))
    leaves = nest.leaves_with_paths(outputs, expand=False)
    return {
        "inputs": dict(zip(function.keywords, map(_tensor, inputs), strict=False)),
        "outputs": {"/".join(map(str, path)): _tensor(spec) for path, spec in leaves},
        "unsupported_ops": function.unsupported_ops,
    }


def _tensor(spec: Any) -> Json:
    if spec is None or isinstance(spec, OpaqueSpec) or nest.is_composite(spec):
        return {"dtype": spec and repr(spec), "shape": None}
    return {"dtype": spec.dtype.name, "shape": spec.shape.dims}


def _lines(summary: Json) -> Iterator[str]:
    yield f"{summary['file']}: {summary['kind']}"
    for graph in summary["graphs"]:
        if summary["kind"] == opening.SAVED_MODEL:
            version = graph["tensorflow_version"]
            yield f"\nTags: {', '.join(graph['tags'])}" + f" (TensorFlow {version})" * bool(version)
        for key, signature in graph["signatures"].items():
            yield f"\nSignature {key}"
            sides = [("input", signature["inputs"]), ("output", signature["outputs"])]
            yield from _table([(w, n, _type(x)) for w, side in sides for n, x in side.items()])
            if signature["unsupported_ops"]:
                yield f"  cannot run without: {', '.join(signature['unsupported_ops'])}"
        yield f"\nVariables: {len(graph['variables'])}"
        yield from _table(
            [(x["name"], _type(x), "trainable" * x["trainable"]) for x in graph["variables"]]
        )
        yield f"\nOps: {sum(graph['op_counts'].values())}"
        counts = " ".join(f"{op}={count}" for op, count in graph["op_counts"].items())
        yield from textwrap.wrap(counts, 80, initial_indent="  ", subsequent_indent="  ")
        yield f"\nUnsupported ops: {', '.join(graph['unsupported_ops']) or 'none'}"


def _type(tensor: Json) -> str:
    return f"{tensor['dtype']}{sizes_text(tensor['shape'])}" if tensor["dtype"] else ""


def _table(rows: list[tuple[str, str, str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield ("  " + "  ".join(map(str.ljust, row, widths))).rstrip()
