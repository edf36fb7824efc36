"""Dropout with other sources of random numbers."""

from funcgraph.library.nn.dropout_embedding import general_dropout, stateless_dropout

__all__ = [
    "general_dropout",
    "stateless_dropout",
]
