"""TensorFlow's switches for graph passes."""

from collections.abc import Mapping as _Mapping

from funcgraph.executor.host import pass_manager as _optimizer
from funcgraph.graph.errors import InvalidArgumentError as _InvalidArgumentError
from funcgraph.library.environment.debug_stripper import strip_debugging as _strip_debugging
from funcgraph.library.environment.settings import get_jit, set_jit

__all__ = ["get_experimental_options", "get_jit", "set_experimental_options", "set_jit"]

_PASSES_OF = {
    "arithmetic_optimization": ("simplify", "merge_common"),
    "constant_folding": ("fold",),
    "dependency_optimization": ("reuse_reads", "control_edges"),
    "disable_model_pruning": ("prune", "sweep"),
    "function_optimization": ("inline",),
    # XLA decides these by itself, or they concern GPUs.
    **dict.fromkeys(("auto_mixed_precision", "implementation_selector", "layout_optimizer"), ()),
    **dict.fromkeys(("loop_optimization", "min_graph_nodes", "pin_to_host_optimization"), ()),
    **dict.fromkeys(("remapping", "scoped_allocator_optimization", "shape_optimization"), ()),
}
_EVERYTHING = "disable_meta_optimizer"
_STRIPPER = "debug_stripper"

_options: dict[str, bool | int] = {}


def set_experimental_options(options: _Mapping[str, bool | int]) -> None:
    """Turn passes on or off, by TensorFlow's option names or by their own."""
    known = dict.fromkeys([*_PASSES_OF, _EVERYTHING, _STRIPPER, *_optimizer.pass_states()])
    if unknown := options.keys() - known.keys():
        raise _InvalidArgumentError(
            f"Unknown optimizer options {sorted(unknown)}. They are: {', '.join(known)}."
        )
    _options.update({x: on if x == "min_graph_nodes" else bool(on) for x, on in options.items()})
    if _options.get(_STRIPPER) and _STRIPPER not in _optimizer.pass_states():
        _optimizer.add_pass(_STRIPPER, _strip_debugging, before="prune")
    names = list(_optimizer.pass_states())
    passes_of = {**_PASSES_OF, _EVERYTHING: names, **{name: (name,) for name in names}}
    turned_off = [option for option, on in _options.items() if on == option.startswith("disable_")]
    off = {name for option in turned_off for name in passes_of.get(option, ())}
    _optimizer.switch_passes({name: name not in off for name in names})


def get_experimental_options() -> dict[str, bool | int]:
    """The options that have been set."""
    return dict(_options)
