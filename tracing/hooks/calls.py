"""Decides what rewritten code calls in place of each callable."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import gc
import inspect
import re
import sys
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ...executor.core.operators import Operand
from ...executor.eager.variable_creation import VariableType, goes_through_creators
from ...graph.locations import user_location
from ..core.call_cache import CachingCallable
from ..guards.recorder import Recorder, current
from ..guards.slots import ClassAttribute, Constant, Member, Referent, Type, find
from ..guards.streams import RANDOM_GENERATOR, is_iterator, is_random_generator
from ..guards.unseen import (
    Exposure,
    WatchedExposure,
    expose,
    given_to_us,
    is_opaque_to,
    reach_cells,
)
from ..guards.user_code import Author, author_of, author_of_class, is_immutable_class
from ..guards.values import ABSENT, INERT, Rest, is_a, is_atom, rest_of
from ..rewriting.conversion import rewritten
from .wrapt_calls import call_through_wrapt, is_wrapt_decorated

Function = Callable[..., Any]
Model = TypeVar("Model", bound=Function)

# What to call instead of a built-in, by its id. A method's is under that of its descriptor.
MODELS: dict[int, Function] = {}
# The same for libraries that we never import, by module and name. Each takes the original first.
MODELS_BY_NAME: dict[tuple[str, str], Any] = {}
_CONTEXT_MANAGER = contextlib.contextmanager(lambda: iter(())).__code__
_SINGLE_DISPATCH = functools.singledispatch(repr).__code__  # type: ignore[attr-defined]
_NATIVE_DESCRIPTORS = (types.WrapperDescriptorType, types.MethodDescriptorType)
# The last is a subclass of the first, for the methods that are told their class.
_NATIVE_METHODS = (types.BuiltinFunctionType, types.MethodWrapperType, type(re.compile("").match))


def model(*originals: Any) -> Callable[[Model], Model]:
    """Have rewritten code call the decorated function instead of these."""

    def register(function: Model) -> Model:
        MODELS.update(dict.fromkeys(map(id, originals), function))
        return function

    return register


def family(*originals: Any) -> Callable[[Model], Model]:
    """`model`, for a function that takes the original as its first argument."""

    def register(function: Model) -> Model:
        MODELS.update({id(x): functools.partial(function, x) for x in originals})
        return function

    return register


def passing_through(wrapper: Model) -> Model:
    """Mark a wrapper of ours that only hands its arguments to a function that it converts."""
    vars(wrapper)["_passes_through"] = wrapper.__code__
    return wrapper


def recording() -> Recorder:
    """The recorder, for code that is reached only while there is one."""
    return current.recorder or Recorder()


def callee(function: Any) -> Any:
    """What to call instead of this."""
    recorder = current.recorder
    if recorder is None and function is not locals:
        return function
    found = MODELS.get(id(function))
    if found is not None:
        return found
    assert recorder is not None
    kind = type(function)
    if kind is types.FunctionType:
        known = recorder.callees.get(id(function))
        if known is None or known[1] is not function.__code__:
            known = function, function.__code__, _for_function(recorder, function)
            recorder.callees[id(function)] = known
        return known[2]
    if kind is types.MethodType:
        parts = _parts(recorder, function, "__func__", "__self__")
        return functools.partial(callee(parts[0]), parts[1])
    if kind in _NATIVE_METHODS:
        return _for_native(recorder, function)
    if kind is functools.partial:
        inner, args, keywords = _parts(recorder, function, "func", "args", "keywords")
        args, keywords = recorder.read_elements(args), recorder.read_entries(keywords)
        return kind(callee(inner), *args, **dict(keywords))
    if kind is weakref.ref:
        return functools.partial(recorder.read, Referent(function))
    if issubclass(kind, CachingCallable):
        return functools.partial(_call_traced, function)
    if (method := special(function, "__call__")) is not None:
        return method
    if is_wrapt_decorated(kind):
        return functools.partial(call_through_wrapt, recorder, callee, function)
    if issubclass(kind, type):
        return functools.partial(instantiate, function)
    unseen = MODELS.get(id(find(kind, "__call__")), call_unseen)
    return functools.partial(unseen, function) if callable(function) else function


def _parts(recorder: Recorder, whole: Any, *names: str) -> list[Any]:
    if id(whole) in recorder.sources:
        return [recorder.read(Constant(whole, name)) for name in names]
    return [getattr(whole, name) for name in names]


def _for_function(recorder: Recorder, function: Any) -> Any:
    author = author_of(function.__globals__)
    if author is Author.FUNCGRAPH:
        is_wrapper = vars(function).get("_passes_through") is function.__code__
        return function if is_wrapper else functools.partial(call_ours, function)
    if function.__code__ is _CONTEXT_MANAGER:
        manager = contextlib.contextmanager(callee(function.__wrapped__))
        return functools.partial(call_maker, manager)
    if function.__code__ is _SINGLE_DISPATCH:
        return functools.partial(_dispatch, function)
    if author is Author.FOREIGN:
        if found := MODELS_BY_NAME.get((function.__globals__["__name__"], function.__qualname__)):
            return functools.partial(found, function)
        is_tuple = function.__globals__["__name__"].startswith("namedtuple_")
        return functools.partial(call_maker if is_tuple else call_unseen, function)
    if (twin := rewritten(function)) is None:
        is_generated = (
            function.__code__.co_filename == "<string>" and function.__name__ == "__init__"
        )
        return functools.partial(_initialize if is_generated else call_unseen, function)
    reach_cells(recorder, function)
    if function.__defaults__:
        recorder.read_elements(recorder.read(Member(function, "__defaults__")))
    if function.__kwdefaults__:
        recorder.read_entries(recorder.read(Member(function, "__kwdefaults__")))
    is_generator = function.__code__.co_flags & inspect.CO_GENERATOR
    return functools.partial(call_maker, twin) if is_generator else twin


def _for_native(recorder: Recorder, function: Any) -> Any:
    owner = function.__self__
    if owner is None or is_a(owner, types.ModuleType):
        return functools.partial(call_unseen, function)
    _parts(recorder, function, "__self__")
    bases = filter(is_immutable_class, type(owner).__mro__)
    descriptor = next(filter(None, (vars(x).get(function.__name__) for x in bases)), None)
    if (found := MODELS.get(id(descriptor))) is not None:
        return functools.partial(found, owner)
    return functools.partial(call_unseen, function)


def class_attribute(kind: type, name: str, after: type | None = None) -> Any:
    """What a class has or inherits under this name, or ABSENT. `after` is as for `super`."""
    recorder, bases = recording(), kind.__mro__
    for base in bases if after is None else bases[bases.index(after) + 1 :]:
        found = base.__dict__.get(name, ABSENT)
        if author_of_class(base) is Author.USER:
            recorder.note(ClassAttribute(base, name), found)
        if found is not ABSENT:
            return found
    return ABSENT


def class_of(value: Any) -> type:
    kind = type(value)
    if author_of_class(kind) is Author.USER:
        recording().note(Type(value), kind)
    return kind


def special(value: Any, name: str) -> Function | None:
    """A special method, bound and ready to call, unless it is missing or written in C."""
    kind = type(value)
    found = ABSENT if is_immutable_class(kind) else find(kind, name)
    if found is ABSENT or found is None or is_a(found, _NATIVE_DESCRIPTORS):
        return None
    found = class_attribute(class_of(value), name)
    if type(found) is types.FunctionType:
        return functools.partial(callee(found), value)
    bind = find(type(found), "__get__")
    return callee(found if bind is ABSENT else bind(found, value, kind))  # type: ignore[no-any-return]


Recorder.special = staticmethod(special)


def _dispatch(generic: Any, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    (registry,) = gc.get_referents(generic.registry)
    recording().add_loose(registry, f"{generic.__name__}.registry")
    recording().read_entries(registry)
    return callee(generic.dispatch(class_of(value)))(value, *args, **kwargs)


def call_maker(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call what makes a new object, and does not look into its arguments."""
    return recording().made_whole(function(*args, **kwargs))


def call_ours(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    if (INERT.issuperset(map(type, args)) and not kwargs) or all(
        map(_is_inert, (*args, *kwargs.values()))
    ):
        box = [function(*args, **kwargs)]
    else:
        args = tuple(map(_as_operand, args))
        kwargs = {name: _as_operand(value) for name, value in kwargs.items()}
        given = (x for x in (*args, *kwargs.values()) if not is_a(x, Rest))
        with given_to_us(recording(), given):
            box = [function(*args, **kwargs)]
    return box[0] if type(box[0]) in INERT else recording().returned(box)


def _is_inert(value: Any) -> bool:
    """Whether there is nothing to record of an operand, as for a shape that is written out."""
    if type(value) is not list and type(value) is not tuple:
        return type(value) in INERT
    recorder = recording()
    is_known = id(value) in recorder.sources or id(value) in recorder.lost
    return not is_known and INERT.issuperset(map(type, value))


def _as_operand(value: Any) -> Any:
    rest = rest_of(value)
    return value if rest is None else rest


def _call_traced(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Its key describes the arguments' structure, and it passes on its own guards."""
    recorder = recording()
    with given_to_us(recorder, [*args, *kwargs.values()], as_arguments=True):
        box = [function(*args, **kwargs)]
    return recorder.returned(box)


def call_unseen(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call what may read and write all that it can reach."""
    recorder = recording()
    given = [*args, *kwargs.values()]
    if type(function) in _NATIVE_METHODS and not is_a(function.__self__, types.ModuleType):
        given.append(function.__self__)
    exposure = WatchedExposure(recorder)
    exposure.add(given)
    if type(function) is types.FunctionType:
        _watch_global_generator(exposure.add([function]), function)
    else:
        _retrace_if_opaque(recorder, function, given)
        args = tuple(map(_exposing_items, args))
        if type(function) in _NATIVE_METHODS:
            exposure.add([function])
    try:
        with exposure.calls.watching():
            box = [function(*args, **kwargs)]
        if is_iterator(box[0]):  # It does its work later.
            exposure.calls.release_all()
    finally:
        exposure.log_writes()
    if is_random_generator(box[0]) and all(x is None for x in given):
        recorder.advance(None, RANDOM_GENERATOR)  # It has taken its seed from the system.
    # A result that something else refers to has come from the arguments, or from hidden state.
    if not all(is_atom(x) or id(x) in recorder.sources for x in given):
        return recorder.returned(box)
    if is_a(box[0], Operand):
        recorder.pin(box[0])
    return recorder.returned(box, f"{getattr(function, '__name__', 'a call')}()")


def _retrace_if_opaque(recorder: Recorder, function: Any, given: list[Any]) -> None:
    """Only running it again shows what a database or a compressor would answer now."""
    for value in given:
        if is_opaque_to(function, value) and recorder.source_of(value) and not recorder.is_final:
            recorder.make_volatile(
                f"a {type(value).__name__}, whose state is hidden, is used at {user_location()}"
            )


def _watch_global_generator(exposure: Exposure, function: Any) -> None:
    """Libraries draw from NumPy's without being given it."""
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    is_library = package not in sys.stdlib_module_names and package not in ("numpy", "jax")
    if is_library and (module := sys.modules.get("numpy.random")) is not None:
        exposure.watch_generator(module.random.__self__)


def _exposing_items(value: Any) -> Any:
    """Unseen code that is given an iterator is also given all that it yields."""
    if type(value).__module__ not in ("builtins", "itertools") or not is_iterator(value):
        return value

    def items() -> Iterator[Any]:
        for item in value:
            if type(item) not in INERT:
                Exposure(recording()).add([item])
            yield item

    return items()


@model(type.__call__)
def instantiate(kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    recorder, author = recording(), author_of_class(kind)
    if author is not Author.USER:
        call = call_ours if author is Author.FUNCGRAPH else call_unseen
        has_own_call = find(type(kind), "__call__") is not type.__call__
        value = call(
            functools.partial(type.__call__, kind) if has_own_call else kind, *args, **kwargs
        )
        return value if type(value) in INERT else recorder.made_whole(value)
    new, initialize = (class_attribute(kind, name) for name in ("__new__", "__init__"))
    if new is object.__new__:
        value = type.__call__(kind, *args, **kwargs) if initialize is object.__init__ else new(kind)
    else:
        value = callee(kind.__new__)(kind, *args, **kwargs)
    if is_a(value, kind):
        recorder.made_whole(value)
        if initialize is not object.__init__:
            (special(value, "__init__") or callee(value.__init__))(*args, **kwargs)
    return value


@model(VariableType.__call__)
def _create_variable(kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    if goes_through_creators(kind):
        return call_ours(VariableType.__call__, kind, *args, **kwargs)
    return instantiate(kind, *args, **kwargs)


def _initialize(function: Any, value: Any, /, *args: Any, **kwargs: Any) -> None:
    """A dataclass's `__init__` has no source, so it is run on a stand-in to see what it does."""
    if not dataclasses.is_dataclass(value):
        return call_unseen(function, value, *args, **kwargs)  # type: ignore[no-any-return]
    recorder, later = recording(), []
    for field in dataclasses.fields(value):
        if type(field.default_factory) is types.FunctionType:
            expose(recorder, field.default_factory)
    stand_in = types.SimpleNamespace(__post_init__=lambda *given: later.append(given))
    function(stand_in, *args, **kwargs)
    del stand_in.__post_init__
    is_frozen = type(value).__dataclass_params__.frozen  # type: ignore[union-attr]
    for name in list(vars(stand_in)):
        field_value = recorder.returned([vars(stand_in).pop(name)])
        callee(object.__setattr__ if is_frozen else setattr)(value, name, field_value)
    for given in later:
        callee(value.__post_init__)(*given)  # type: ignore[union-attr]
    return None
