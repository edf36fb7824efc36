"""Makes `import tensorflow`, and the import of its submodules, give funcgraph."""

from __future__ import annotations

import contextlib
import importlib
import importlib.abc
import importlib.machinery
import random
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
    if sys.modules.get(_ROOT) not in (None, sys.modules["funcgraph"]):
        raise RuntimeError(
            "TensorFlow itself has been imported already, so funcgraph cannot take its place. Call "
            "fg.install_as_tensorflow() first, or run the program with `funcgraph exec`."
        )
    sys.meta_path.insert(0, _Finder())
    if str(SITE) not in sys.path:
        sys.path.insert(0, str(SITE))
    sys.modules.pop(_ROOT, None)
    importlib.import_module(_ROOT)
    for package in list(sys.modules):
        private.prepare_for(package)


def is_installed() -> bool:
    return any(isinstance(finder, _Finder) for finder in sys.meta_path)


def keras() -> ModuleType:
    """Stock Keras, on its TensorFlow backend."""
    install_as_tensorflow()
    # Importing Keras draws from `random`. Under TensorFlow that is over before a program seeds it.
    state = random.getstate()
    try:
        return importlib.import_module(_KERAS)
    except ModuleNotFoundError as error:
        if error.name != "keras":
            raise
        raise ModuleNotFoundError(
            "Keras is missing. Install funcgraph[keras].", name="keras"
        ) from None
    finally:
        random.setstate(state)


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        root, _, rest = name.partition(".")
        if root != _ROOT:
            private.prepare_for(name)
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=_is_own(rest))

    def exec_module(self, module: ModuleType) -> None:
        path = module.__name__.partition(".")[2]
        if not _is_own(path):
            sys.modules[module.__name__] = _ours(path)
            return
        originals = []
        with contextlib.suppress(ModuleNotFoundError):
            originals.append(_ours(path))
        if path in private.MODULES:
            originals.append(private.module_for(path))
        _forward(module, originals, _OVERLAYS.get(path, {}))


def _is_own(path: str) -> bool:
    """Whether the module differs from any public one of ours."""
    return path in _OVERLAYS or path in private.MODULES or _leads_to_private(path)


def _leads_to_private(path: str) -> bool:
    return any(name.startswith(f"{path}.") for name in private.MODULES)


def _ours(path: str) -> ModuleType:
    """The public module at a path below the top level."""
    found: Any = sys.modules["funcgraph"]
    try:
        for name in filter(None, path.split(".")):
            found = getattr(found, name)
    except AttributeError as error:
        found = error
    if not isinstance(found, ModuleType):
        reason = str(found) if isinstance(found, AttributeError) else "It is not a module."
        if path.startswith(("python.", "core.")):
            reason = "It is private to TensorFlow. Import the public names instead."
        raise ModuleNotFoundError(
            f"funcgraph, in TensorFlow's place, has no module '{_ROOT}.{path}'. {reason}",
            name=f"{_ROOT}.{path}",
        )
    return found


def _forward(module: ModuleType, originals: list[ModuleType], own: Mapping[str, Any]) -> None:
    """Give a module the names of others, each when it is first used. The first has precedence."""

    def look_up(name: str) -> Any:
        path = f"{module.__name__}.{name}".partition(".")[2]
        if _is_own(path):
            return importlib.import_module(f"{_ROOT}.{path}")
        if not originals or (name.startswith("__") and name != "__all__"):
            raise AttributeError(f"funcgraph has no {_ROOT}.{path}.", name=name, obj=module)
        original = next((x for x in originals if hasattr(x, name)), originals[0])
        return vars(module).setdefault(name, getattr(original, name))

    def names() -> list[str]:
        return sorted({*vars(module), *(name for x in originals[:1] for name in dir(x))})

    vars(module).update({**own, "__getattr__": look_up, "__dir__": names, OURS: True})
