"""Keeps Python's cycle collector out of code that makes many objects and no garbage."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Otherwise it walks every object of the process, again and again as the new ones pile up."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def making_lasting_objects() -> Iterator[None]:
    """For a large import. Its objects skip the young generations, each of which would walk them."""
    with collector_paused():
        yield
        if not gc.get_freeze_count():  # Those that the program has frozen must stay so.
            gc.freeze()
            gc.unfreeze()
