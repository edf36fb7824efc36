"""The `function` decorator."""

from __future__ import annotations

import functools
import operator
import sys
import types
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.composite import Composite
from ...executor.core.tensor import LocalTensor
from ...graph.errors import UnimplementedError
from ..autograph.inspection import check_features
from ..core import call_cache, engines
from ..core.call_cache import CachingCallable, CallCache, TensorCall
from ..core.concrete import ConcreteFunction, conform, with_values
from ..guards.checks import Live
from ..guards.recorder import current
from ..signature import nest
from ..signature.arguments import (
    MANY,
    Arguments,
    Described,
    Parameters,
    are_local,
    describe,
    general_specs,
)
from ..signature.function_type import FunctionType
from .given_arguments import Input, Request
from .trace import Trace
from .trace_cache import Key, TraceCache, shapes_in
from .tracer import Tracer

_spec_of = operator.attrgetter("spec")
_DUMP_OF_STAGE = {"stablehlo": "stablehlo", "hlo": "hlo", "optimized_hlo": "hlo"}
_HINTS = ("api_implements", "api_preferred_device", "go_backwards", "time_major")


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Make decorated functions run as plain Python, for debugging. Traces are kept."""
    call_cache.runs_eagerly = bool(run_eagerly)


def functions_run_eagerly() -> bool:
    """Whether `run_functions_eagerly` has turned tracing off."""
    return call_cache.runs_eagerly


class _AnyTensor:
    """To guards, a tensor that is no other, and has no attributes."""


class Function(CachingCallable):
    """A Python function that is traced once for each signature, and then run as a graph."""

    def __init__(
        self,
        python_function: Callable[..., Any],
        input_signature: Sequence[Any] | None,
        autograph: bool,
        jit_compile: bool | None,
        reduce_retracing: bool,
    ) -> None:
        if not callable(python_function):
            raise TypeError(f"fg.function needs a callable, but got {python_function!r}.")
        if input_signature is not None and not (
            isinstance(input_signature, list | tuple)
            and all(isinstance(leaf, TensorSpec) for leaf in nest.flatten(input_signature))
        ):
            raise TypeError(
                f"input_signature must be a list or tuple of specs, not {input_signature!r}."
            )
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self.input_signature = None if input_signature is None else tuple(input_signature)
        self._signature_keys = [spec.spec_key() for spec in nest.flatten(input_signature or ())]
        self._name = getattr(python_function, "__name__", type(python_function).__name__)
        self._autograph = autograph
        self._jit_compile = jit_compile
        self._reduce_retracing = reduce_retracing
        self._parameters = Parameters(python_function)
        self._traces = TraceCache()
        self._of_instance: dict[int, tuple[Any, Parameters, TraceCache]] = {}

    @functools.cached_property
    def _calls(self) -> CallCache:
        return self._traces.call_cache

    def _call_uncached(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], call: TensorCall | None
    ) -> Any:
        """Any other call has a longer key, which also describes its structure and Python values."""
        spelled = args, kwargs
        if kwargs or len(args) != self._parameters.plain_count:
            given = len(args) + len(kwargs)
            args, kwargs = self._current_parameters().normalize(args, kwargs)
            if len(args) + len(kwargs) != given:
                call = None  # A default has joined the arguments.
        originals: dict[int, Any] | None = None
        if self.input_signature is not None:
            args, kwargs = self._conform((args, kwargs), originals := {})
        if call_cache.runs_eagerly:
            return self.python_function(*_assembled(args, originals), **kwargs)
        fed: list[Any] = []
        described: list[Any] = []
        key, calls = _key(args, kwargs, fed, described), self._calls
        held = [originals.get(id(x), x) for x in described] if originals else described
        calls.count += 1
        cached = calls.get(key)
        if cached is not None and (live := cached.guards.hold(held, fed)):  # type: ignore[union-attr]
            return cached.run(fed, live)
        if not self._parameters.is_current(self.python_function):
            self._current_parameters()
            return self._call_uncached(*spelled, None)
        with self._traces.lock:
            arguments, general = (args, kwargs), key
            if self._reduce_retracing and self.input_signature is None:
                arguments, described = self._with_relaxed_composites(arguments), []
                general = _key(*arguments, [], described)
            general = self._general(general, arguments)
            found = self._traces.find(general, held, fed, exact=False)
            if found is None:
                request = self._request(
                    arguments, general, fed, described, held, self._reduce_retracing
                )
                trace, finish = self._tracer(general, request).for_call(fed)
            else:
                trace, finish = found[0], functools.partial(found[0].bind(found[1]).call, fed)
            if trace in self._traces and (
                call is None or not call.remember(calls, trace.flat, fed, trace)
            ):
                calls.remember(key, trace.flat, trace)
        return finish()

    def _decorate(self, decorator: Callable[[Any], Callable[..., Any]]) -> None:
        """Wrap the Python function in place, as a metaclass may do to a traced method."""
        if self._traces.count or any(entry[2].count for entry in self._of_instance.values()):
            raise ValueError(f"{self._name}() has been traced, so it is too late to decorate it.")
        self.python_function = decorator(self.python_function)
        self._parameters = Parameters(self.python_function)
        self._of_instance.clear()

    def _current_parameters(self) -> Parameters:
        if not self._parameters.is_current(self.python_function):
            self._parameters = Parameters(self.python_function)
        return self._parameters

    def get_concrete_function(self, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The trace for these arguments, where a TensorSpec may stand for any tensor."""
        if self.input_signature is not None and not args:
            names = (parameter.name for parameter in self._parameters.positional)
            kwargs = dict(zip(names, self.input_signature, strict=False)) | kwargs
            if len(self.input_signature) > len(self._parameters.positional):
                args, kwargs = self.input_signature, {}
        arguments = self._current_parameters().normalize(args, kwargs)
        if self.input_signature is not None:
            arguments = self._conform(arguments, {})
        arguments = _with_specs_described(arguments)
        fed: list[Any] = []
        held: list[Any] = []
        key = self._general(_key(arguments[0], arguments[1], fed, held), arguments)
        with self._traces.lock:
            # A graph takes any tensors, so it must not rest on which of these are the same.
            distinct = [_AnyTensor() for _ in fed]
            found = self._traces.find(key, held, distinct, exact=True)
            if found is None:
                request = self._request(arguments, key, fed, held, held, False)
                found = self._tracer(key, request._replace(fed=distinct)).for_graph()
            elif current.recorder is not None:
                found[0].guards.pass_on(current.recorder, (held, distinct))
            return _concrete(self._name, *found)

    @property
    def retrace_reasons(self) -> list[str]:
        """For each trace after the first, what had changed and where the call was."""
        return list(self._traces.history.reasons)

    @property
    def function_type(self) -> FunctionType:
        """Its parameters, with the specs that an input signature gives them."""
        signature = self._current_parameters().signature
        return FunctionType.of(
            signature, signature.bind_partial(*self.input_signature or ()).arguments
        )

    def pretty_printed_concrete_signatures(self, verbose: bool = True) -> str:
        """The type of each trace that is up to date."""
        traces = [trace for _, trace in uses_of(self) if trace is not None]
        return "\n\n".join(trace.pretty_printed_signature(verbose) for trace in traces)

    def experimental_get_compiler_ir(self, *args: Any, **kwargs: Any) -> Callable[..., str]:
        """A function from a stage to the compiled code for these arguments, as text."""
        concrete = self.get_concrete_function(*args, **kwargs)

        def compiler_ir(stage: str = "hlo") -> str:
            if stage not in _DUMP_OF_STAGE:
                raise ValueError(f"stage must be one of {list(_DUMP_OF_STAGE)}, not {stage!r}.")
            return concrete.dump(_DUMP_OF_STAGE[stage])

        return compiler_ir

    def experimental_get_tracing_count(self) -> int:
        """How many times the Python function has been traced."""
        return self._traces.count

    def __get__(self, instance: Any, owner: type | None = None) -> Function:
        """As a method it has traces, and so variables, of its own for each instance."""
        if instance is None:
            return self
        method = types.MethodType(self.python_function, instance)
        entry = self._of_instance.get(id(instance))
        if entry is None:
            fresh = (self._watch(instance), Parameters(method), TraceCache())
            entry = self._of_instance.setdefault(id(instance), fresh)
        bound = object.__new__(Function)
        vars(bound).update(
            vars(self), python_function=method, __wrapped__=method, _bound_to=instance
        )
        _, bound._parameters, bound._traces = entry
        bound._calls = bound._traces.call_cache
        return bound

    def _watch(self, instance: Any) -> Any:
        """Keeps the instance's id valid as a key: by eviction, or else by holding on to it."""
        entries, key = self._of_instance, id(instance)
        try:
            return weakref.ref(instance, lambda _: entries.pop(key, None))
        except TypeError:
            return instance

    def _conform(self, arguments: Arguments, originals: dict[int, Any]) -> Arguments:
        """`originals` is given the caller's own container for each new one, by that one's id."""
        args, kwargs = arguments
        specs = self.input_signature or ()
        if len(args) == len(specs) and all(type(spec) is TensorSpec for spec in specs):
            pairs = zip(self._parameters.named(args), specs, strict=True)
            return tuple([conform(x, spec, (at,), self._name) for (at, x), spec in pairs]), kwargs
        given = nest.flatten_up_to(specs, args[: len(specs)], self._name)
        named = self._parameters.named_leaves((specs, {}))
        tensors = (
            conform(x, spec, path, self._name) for (path, spec), x in zip(named, given, strict=True)
        )

        def fill(spec: Any, value: Any) -> Any:
            if not nest.is_nested(spec):
                return next(tensors)
            if nest.is_composite(spec):
                originals[id(filled := nest.disassembled(spec, tensors))] = value
                return filled
            pairs = zip(nest.items(spec), nest.items(value), strict=True)
            is_alike = type(value) is type(spec)
            filled = nest.rebuild(
                value if is_alike else spec, {key: fill(a, b) for (key, a), (_, b) in pairs}
            )
            if is_alike:
                originals[id(filled)] = value
            return filled

        return (*map(fill, specs, args), *args[len(specs) :]), kwargs

    def _general(self, key: Key, arguments: Arguments) -> Key:
        """The shapes of an input signature, or of a composite's spec, stand for the call's."""
        keys, exact = list(self._signature_keys), key[2:]
        if len(keys) != len(exact):
            pairs = list(zip(general_specs(arguments), exact, strict=True))[len(keys) :]
            keys += [own if spec is None else spec.spec_key() for spec, own in pairs]
        return (*key[:2], *keys)

    def _with_relaxed_composites(self, arguments: Arguments) -> Arguments:
        """Each under a spec that also covers those that earlier calls had in its place."""
        leaves = nest.flatten(arguments, expand=False)
        relaxed = list(map(self._traces.relaxed_composite, range(len(leaves)), leaves))
        is_same = all(map(operator.is_, relaxed, leaves))
        return arguments if is_same else nest.fill(arguments, iter(relaxed), expand=False)

    def _request(
        self,
        arguments: Arguments,
        key: Key,
        fed: Sequence[Any],
        described: Sequence[Any],
        held: Sequence[Any],
        relax: bool,
    ) -> Request:
        shapes = self._traces.relaxed_shapes(key) if relax else shapes_in(key)
        names = [spec.name for spec in nest.flatten(self.input_signature or ())]
        names += [x.spec.name if isinstance(x, Described) else None for x in fed[len(names) :]]
        inputs = [Input(*row) for row in zip(fed, shapes, names, strict=True)]
        return Request(
            self.python_function,
            self._parameters,
            arguments,
            inputs,
            described,
            held,
            fed,
            self._jit_compile,
            self._traces.lineage,
        )

    def _tracer(self, key: Key, request: Request) -> Tracer:
        return Tracer(self._name, self._autograph, self._traces, key, request)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """A copy starts with no traces. A decorated function or method goes by its name."""
        owner = vars(self).get("_bound_to")
        if owner is not None:
            return getattr, (owner, self._name)
        name = getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        options = self.input_signature, self._autograph, self._jit_compile, self._reduce_retracing
        return name if found is self else (Function, (self.python_function, *options))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Format version 1 pickled all attributes. Only the function and its options count."""
        options = "input_signature", "_autograph", "_jit_compile", "_reduce_retracing"
        Function.__init__(self, state["python_function"], *(state[name] for name in options))

    def __repr__(self) -> str:
        return f"<fg.function {self._name}>"


def _concrete(name: str, trace: Trace, live: Live) -> ConcreteFunction:
    if trace.carried is not None:
        raise ValueError(
            f"{name}() hands `{trace.carried[0]}` on from each call to the next, which a graph "
            f"alone cannot do. Keep it in an fg.Variable.\n  at {trace.carried[1]}"
        )
    return trace.concrete(live)


def _assembled(args: tuple[Any, ...], originals: dict[int, Any] | None) -> Any:
    """The arguments, with the caller's composites where an input signature took them apart."""
    leaves = nest.flatten(args, expand=False) if originals else []
    if originals is None or not any(map(nest.is_composite, leaves)):
        return args
    return nest.fill(args, (originals.get(id(x), x) for x in leaves), expand=False)


def _with_specs_described(value: Any) -> Any:
    """Containers without a TensorSpec in them stay the caller's own."""
    if not nest.is_nested(value):
        return Described.if_spec(value)
    if nest.is_composite(value) and not isinstance(value, Composite):
        return nest.disassembled(value, map(Described.if_spec, nest.flatten(value)))
    children = {key: _with_specs_described(x) for key, x in nest.items(value)}
    return (
        value
        if all(children[key] is x for key, x in nest.items(value))
        else nest.rebuild(value, children)
    )


def uses_of(function: Function) -> list[tuple[Arguments, ConcreteFunction | None]]:
    """The arguments that it has been traced for, as specs, and the graph if that is up to date."""
    return [
        (with_values(inputs), None if trace is None else trace.function)
        for inputs, trace in function._traces.uses()
    ]


def _key(args: tuple[Any, ...], kwargs: dict[str, Any], fed: list[Any], held: list[Any]) -> Key:
    key: list[Any] = [engines.selected, describe(args, fed, held)]
    if kwargs:
        key[1] = (
            key[1],
            tuple(kwargs),
            describe([kwargs[name] for name in sorted(kwargs)], fed, held),
        )
    if len(fed) > MANY and are_local(fed):
        return (*key, *map(_spec_of, fed))
    for tensor in fed:
        key.append(tensor.spec if type(tensor) is LocalTensor else tensor.spec_key())
    return tuple(key)


def _take_hints(attributes: Mapping[str, Any]) -> None:
    """A hint lets TensorFlow swap a function for an equal one. We run the one that is called."""
    if others := sorted(attributes.keys() - _HINTS):
        raise UnimplementedError(
            f"fg.function does not support the experimental_attributes {others}, only {_HINTS}."
        )
    if current.recorder is not None:
        current.recorder.use_as_label(str(attributes.get("api_implements")))


@overload
def function(func: Callable[..., Any], *args: Any, **options: Any) -> Function: ...
@overload
def function(func: None = None, *args: Any, **options: Any) -> Callable[..., Function]: ...
def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: Any = None,
    experimental_autograph_options: Any = None,
    experimental_attributes: Any = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
) -> Function | Callable[..., Function]:
    """Compile a Python function into graphs, one for each signature that it is called with.

    Args:
        input_signature: a TensorSpec for each leading argument. One trace then serves all calls.
        autograph: let Python's `if`, `while` and `for` work on tensors. If False they are refused.
        jit_compile: True compiles each new shape at once, and False runs op by op. By default a
            function with unknown sizes runs a new, small shape op by op until compiling pays.
        reduce_retracing: on a retrace, leave unknown the sizes that have varied.
        experimental_relax_shapes, experimental_compile: older names of the last two.
    """
    if experimental_implements:
        raise UnimplementedError("fg.function does not support experimental_implements.")
    check_features(experimental_autograph_options)
    _take_hints(experimental_attributes or {})
    jit_compile = experimental_compile if jit_compile is None else jit_compile
    reduce_retracing = bool(reduce_retracing or experimental_relax_shapes)

    def decorate(python_function: Callable[..., Any]) -> Function:
        return Function(python_function, input_signature, autograph, jit_compile, reduce_retracing)

    return decorate if func is None else decorate(func)
