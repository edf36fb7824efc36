"""Dump folders and profiles."""

from funcgraph.executor.observing.blocks import dump_to, profile

__all__ = ["dump_to", "profile"]
