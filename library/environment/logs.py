"""funcgraph's logger, and functions that write to it."""

from __future__ import annotations

import collections
import functools
import logging
import sys
from collections.abc import Callable
from typing import Any

from ...graph.locations import Location, user_location

DEBUG, INFO, WARN = logging.DEBUG, logging.INFO, logging.WARNING
ERROR, FATAL = logging.ERROR, logging.CRITICAL

_calls_at: collections.Counter[Location | None] = collections.Counter()


class _LastResort(logging.Handler):
    """Writes to stderr while the program has no handler. Python's own drops all below WARNING."""

    def emit(self, record: logging.LogRecord) -> None:
        logger = get_logger()
        inherited = logging.root.handlers if logger.propagate else []
        if [*logger.handlers, *inherited] == [self]:
            try:
                print(self.format(record), file=sys.stderr)
            except Exception:
                self.handleError(record)


@functools.cache
def _logger() -> logging.Logger:
    logger, handler = logging.getLogger("funcgraph"), _LastResort()
    handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
    logger.addHandler(handler)
    return logger


def get_logger() -> logging.Logger:
    """The logger named "funcgraph", through which all of its messages go."""
    return _logger()


def get_verbosity() -> int:
    """The lowest level that is logged."""
    return get_logger().getEffectiveLevel()


def set_verbosity(v: int | str) -> None:
    """Log only this level and those above."""
    get_logger().setLevel(v)


def log(level: int, msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args` at a level."""
    get_logger().log(level, msg, *args, **{"stacklevel": 2, **kwargs})


def _at_level(level: int) -> Callable[..., None]:
    def write(msg: Any, *args: Any, **kwargs: Any) -> None:
        """Log `msg % args`."""
        log(level, msg, *args, **{"stacklevel": 3, **kwargs})

    return write


debug, info, warning, error, fatal = map(_at_level, (DEBUG, INFO, WARN, ERROR, FATAL))


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    """Log if the condition holds."""
    if condition:
        log(level, msg, *args, stacklevel=3)


def _count_call() -> int:
    """How often the user's line has called before."""
    line = user_location()
    _calls_at[line] += 1
    return _calls_at[line] - 1


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Log the first call from a line, and each nth after it."""
    if _count_call() % n == 0:
        log(level, msg, *args, stacklevel=3)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Log the first n calls from a line."""
    if _count_call() < n:
        log(level, msg, *args, stacklevel=3)


def flush() -> None:
    """Flush the logger's own handlers."""
    for handler in get_logger().handlers:
        handler.flush()
