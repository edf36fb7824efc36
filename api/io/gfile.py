"""Local files, with errors that have status codes."""

from funcgraph.storage.files import copy, exists, isdir, listdir, makedirs, remove, rmtree

__all__ = ["copy", "exists", "isdir", "listdir", "makedirs", "remove", "rmtree"]
