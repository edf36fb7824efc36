"""Scopes and switches for how eager ops and functions are run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ...executor.eager.context import current_context


@contextlib.contextmanager
def async_scope() -> Iterator[None]:
    """At its end, wait for the ops that have been dispatched, and raise the first one's error."""
    yield
    current_context().sync()


def async_clear_error() -> None:
    """Let an asynchronous context take ops again after one has failed."""
    current_context().clear_error()


@contextlib.contextmanager
def function_executor_type(executor_type: str) -> Iterator[None]:
    """There is one executor for functions, so this changes nothing."""
    yield


def enable_strict_mode() -> None:
    """Nothing here warns that it is deprecated, so there is no warning to make an error of."""
