"""Random tensors."""

from funcgraph.library.nn.sampled_losses import (
    log_uniform_candidate_sampler,
    uniform_candidate_sampler,
)
from funcgraph.library.random.basic import (
    Algorithm,
    categorical,
    fold_in,
    normal,
    set_seed,
    shuffle,
    split,
    stateless_normal,
    stateless_truncated_normal,
    stateless_uniform,
    truncated_normal,
    uniform,
)
from funcgraph.library.random.distributions import (
    gamma,
    poisson,
    stateless_categorical,
    stateless_gamma,
    stateless_poisson,
)
from funcgraph.library.random.generator import (
    Generator,
    create_rng_state,
    get_global_generator,
    set_global_generator,
)

__all__ = [
    "Algorithm",
    "Generator",
    "categorical",
    "create_rng_state",
    "fold_in",
    "gamma",
    "get_global_generator",
    "log_uniform_candidate_sampler",
    "normal",
    "poisson",
    "set_global_generator",
    "set_seed",
    "shuffle",
    "split",
    "stateless_categorical",
    "stateless_gamma",
    "stateless_normal",
    "stateless_poisson",
    "stateless_truncated_normal",
    "stateless_uniform",
    "truncated_normal",
    "uniform",
    "uniform_candidate_sampler",
]
