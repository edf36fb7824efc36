"""Says why a name of TensorFlow's is missing."""

from collections.abc import Callable, Mapping
from typing import NoReturn


def explaining(module: str, reasons: Mapping[str, str]) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`. Each reason names what is out of scope."""

    def look_up(name: str) -> NoReturn:
        if name in reasons:
            path = module.replace("funcgraph", "fg", 1)
            raise AttributeError(f"{path}.{name}: {reasons[name]} is out of funcgraph's scope.")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return look_up
