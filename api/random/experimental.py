"""Stateless shuffles, and the older names of generators and of splitting seeds."""

from funcgraph.library.random.basic import Algorithm
from funcgraph.library.random.basic import fold_in as stateless_fold_in
from funcgraph.library.random.basic import split as stateless_split
from funcgraph.library.random.generator import (
    Generator,
    create_rng_state,
    get_global_generator,
    set_global_generator,
)
from funcgraph.library.random.shuffling import index_shuffle, stateless_shuffle

__all__ = [
    "Algorithm",
    "Generator",
    "create_rng_state",
    "get_global_generator",
    "index_shuffle",
    "set_global_generator",
    "stateless_fold_in",
    "stateless_shuffle",
    "stateless_split",
]
