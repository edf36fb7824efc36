"""Puts funcgraph in its own place. It is found only by a process that has asked for that."""

import sys

import funcgraph

del sys.modules[__name__]
funcgraph.install_as_tensorflow()
