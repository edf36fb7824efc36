"""Makes `import tensorflow`, and the import of its submodules, give funcgraph."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from funcgraph._tensorflow import private
from funcgraph.tracing.guards.user_code import OURS

# The release whose names and behaviour we follow.
TENSORFLOW_VERSION = "2.22.0"
# On `sys.path`, this folder answers for TensorFlow's module and for its package metadata.
SITE = Path(__file__).with_name("site")

_ROOT = "tensorflow"
_VERSION = {"__version__": TENSORFLOW_VERSION, "__git_version__": f"v{TENSORFLOW_VERSION}"}
# The modules that differ from ours, or lead to one that does, and what they have of their own.
_OVERLAYS: dict[str, Mapping[str, Any]] = {
    "": _VERSION,
    "compat": {},
    "compat.v1": _VERSION | {"VERSION": TENSORFLOW_VERSION},
    "compat.v2": _VERSION,
    "version": {"VERSION": TENSORFLOW_VERSION, "GIT_VERSION": _VERSION["__git_version__"]},
}
_KERAS = "keras._tf_keras.keras"


def install_as_tensorflow() -> None:
    """From here on, `import tensorflow` gives funcgraph, in this process."""
    if is_installed():
        return
    if sys.modules.get(_ROOT) is not None:
        raise RuntimeError(
            "TensorFlow itself has been imported already, so funcgraph cannot take its place. Call "
            "fg.install_as_tensorflow() first, or run the program with `funcgraph exec`."
        )
    sys.meta_path.insert(0, _Finder())
    if str(SITE) not in sys.path:
        sys.path.insert(0, str(SITE))
    sys.modules.pop(_ROOT, None)
    importlib.import_module(_ROOT)


def is_installed() -> bool:
    return any(isinstance(finder, _Finder) for finder in sys.meta_path)


def keras() -> ModuleType:
    """Stock Keras, on its TensorFlow backend."""
    install_as_tensorflow()
    try:
        return importlib.import_module(_KERAS)
    except ModuleNotFoundError as error:
        if error.name != "keras":
            raise
        raise ModuleNotFoundError(
            "Keras is missing. Install funcgraph[keras].", name="keras"
        ) from None


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        root, _, rest = name.partition(".")
        if root != _ROOT:
            return None
        is_package = rest in _OVERLAYS or _leads_to_private(rest)
        return importlib.machinery.ModuleSpec(name, self, is_package=is_package)

    def exec_module(self, module: ModuleType) -> None:
        path = module.__name__.partition(".")[2]
        if path in _OVERLAYS:
            _forward(module, _ours(path), _OVERLAYS[path])
        elif _leads_to_private(path):
            _forward(module, _private(path) if path in private.MODULES else None, {})
        else:
            sys.modules[module.__name__] = (
                _private(path) if path in private.MODULES else _ours(path)
            )


def _leads_to_private(path: str) -> bool:
    return any(name.startswith(f"{path}.") for name in private.MODULES)


def _private(path: str) -> ModuleType:
    return importlib.import_module(f"{private.__name__}.{private.MODULES[path]}")


def _ours(path: str) -> ModuleType:
    """The public module at a path below the top level."""
    found: Any = sys.modules["funcgraph"]
    try:
        for name in filter(None, path.split(".")):
            found = getattr(found, name)
    except AttributeError as error:
        found = error
    if not isinstance(found, ModuleType):
        reason = found if isinstance(found, AttributeError) else "It is not a module."
        raise ModuleNotFoundError(
            f"funcgraph, in TensorFlow's place, has no module '{_ROOT}.{path}'. {reason}",
            name=f"{_ROOT}.{path}",
        )
    return found


def _forward(module: ModuleType, original: ModuleType | None, own: Mapping[str, Any]) -> None:
    """Give a module the names of another, each when it is first used."""

    def look_up(name: str) -> Any:
        path = f"{module.__name__}.{name}".partition(".")[2]
        if path in _OVERLAYS or path in private.MODULES or _leads_to_private(path):
            return importlib.import_module(f"{_ROOT}.{path}")
        if original is None or (name.startswith("__") and name != "__all__"):
            raise AttributeError(f"funcgraph has no {_ROOT}.{path}.", name=name, obj=module)
        return vars(module).setdefault(name, getattr(original, name))

    def names() -> list[str]:
        return sorted({*vars(module), *(dir(original) if original else ())})

    vars(module).update({**own, "__getattr__": look_up, "__dir__": names, OURS: True})
