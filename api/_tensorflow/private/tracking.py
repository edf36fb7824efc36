"""The objects whose children a checkpoint or SavedModel follows by TensorFlow's own rules."""

import collections
import functools
from collections.abc import Callable
from typing import Any

import funcgraph as fg
from funcgraph._tensorflow.private import keras_attributes
from funcgraph.storage.checkpoints.objects import STATEFUL
from funcgraph.storage.models.save.objects import SAVED
from funcgraph.storage.models.save.signatures import DEFAULT_SIGNATURE
from funcgraph.tracing.autograph.runtime import converted
from funcgraph.tracing.function import module
from funcgraph.tracing.hooks.calls import passing_through


class Trackable:
    """For `isinstance`: a base of variables, and of all objects whose attributes are saved."""

    __slots__ = ()


class ListWrapper(list[Any]):
    """For `isinstance`. Lists are looked into as they are, so none is ever wrapped."""


class _DictWrapper(dict[Any, Any]):
    """The same for dicts."""


class _Exceptions:
    """Children that are no attributes, and attributes that are no children, by name."""

    def __init__(self) -> None:
        self.added: dict[str, Any] = {}
        self.hidden: dict[str, Any] = {}
        # Kept because it may be a property, which would give a new function to trace each time.
        self.default_signature: Any = None


def _exceptions(owner: Any) -> _Exceptions:
    return vars(owner).get("_self_exceptions") or vars(owner).setdefault(  # type: ignore[no-any-return]
        "_self_exceptions", _Exceptions()
    )


class AutoTrackable(module.Trackable):
    """Saves the attributes that TensorFlow would, and does not look into plain objects."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        keras_attributes.prepare(cls)

    @passing_through
    def _track_trackable(self, trackable: Any, name: str, overwrite: bool = False) -> Any:
        added = _exceptions(self).added
        if not overwrite and added.get(name, trackable) is not trackable:
            raise ValueError(f"Another object is tracked as {name!r}. Pass overwrite=True.")
        added[name] = trackable
        return trackable

    @passing_through
    def __delattr__(self, name: str) -> None:
        _exceptions(self).added.pop(name, None)
        converted(object.__delattr__)(self, name)

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        exceptions = _exceptions(self)
        held = {**exceptions.added, **vars(self)}
        held = {name: x for name, x in held.items() if exceptions.hidden.get(name) is not x}
        kinds: tuple[type, ...] = (*STATEFUL, Trackable, fg.saved_model.Asset)
        if save_type == "savedmodel":
            kinds += SAVED
            exceptions.default_signature = exceptions.default_signature or _default_signature(self)
            held[DEFAULT_SIGNATURE] = exceptions.default_signature
        pruned = {name: _tracked_part(x, kinds) for name, x in held.items()}
        return {name: x for name, x in pruned.items() if x is not None}


def _default_signature(owner: Any) -> Any:
    try:
        return getattr(owner, DEFAULT_SIGNATURE, None)
    except Exception:  # A model that has never been called cannot say, and has none.
        return None


def _tracked_part(value: Any, kinds: tuple[type, ...]) -> Any:
    """The value, with None for all in it that is not followed, such as a subclass of list."""
    if isinstance(value, kinds):
        return value
    if type(value) in (dict, collections.OrderedDict, _DictWrapper):
        return {key: _tracked_part(x, kinds) for key, x in value.items()}
    if type(value) in (list, ListWrapper):
        return [_tracked_part(x, kinds) for x in value]
    return tuple(_tracked_part(x, kinds) for x in value) if isinstance(value, tuple) else None


def no_automatic_dependency_tracking(method: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a method so that what it assigns to its object's attributes is not saved."""

    @functools.wraps(method)
    def untracked(self: Any, *args: Any, **kwargs: Any) -> Any:
        hidden, before = _exceptions(self).hidden, dict(vars(self))
        try:
            return converted(method)(self, *args, **kwargs)
        finally:
            hidden |= {name: x for name, x in vars(self).items() if before.get(name) is not x}

    return passing_through(untracked)
