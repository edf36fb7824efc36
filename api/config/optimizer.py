"""TensorFlow's switches for graph passes."""

from collections.abc import Mapping as _Mapping

from funcgraph.executor.host import pass_manager as _optimizer
from funcgraph.graph.errors import InvalidArgumentError as _InvalidArgumentError
from funcgraph.library.environment.settings import get_jit, set_jit

__all__ = ["get_experimental_options", "get_jit", "set_experimental_options", "set_jit"]

_PASSES_OF = {
    "arithmetic_optimization": ("simplify", "merge_common"),
    "constant_folding": ("fold",),
    "dependency_optimization": ("reuse_reads", "control_edges"),
    "disable_model_pruning": ("prune", "sweep"),
    "function_optimization": ("inline",),
}
_EVERYTHING = "disable_meta_optimizer"

_options: dict[str, bool] = {}


def set_experimental_options(options: _Mapping[str, bool]) -> None:
    """Turn passes on or off, by TensorFlow's option names or by their own."""
    names = list(_optimizer.pass_states())
    passes_of = {**_PASSES_OF, _EVERYTHING: names, **{name: (name,) for name in names}}
    if unknown := options.keys() - passes_of.keys():
        raise _InvalidArgumentError(
            f"Unknown optimizer options {sorted(unknown)}. They are: {', '.join(passes_of)}."
        )
    _options.update({option: bool(value) for option, value in options.items()})
    turned_off = [option for option, on in _options.items() if on == option.startswith("disable_")]
    off = {name for option in turned_off for name in passes_of.get(option, ())}
    _optimizer.switch_passes({name: name not in off for name in names})


def get_experimental_options() -> dict[str, bool]:
    """The options that have been set."""
    return dict(_options)
