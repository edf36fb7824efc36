"""The base class of ops."""

from __future__ import annotations

import enum
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

from .device_names import DeviceName
from .dtypes import DType, resource
from .schema import ArgDef, Schema
from .shapes import UNKNOWN
from .types import TensorType


class Effect(enum.IntEnum):
    """How an op touches the world outside its inputs and outputs."""

    PURE = 0
    READS = 1  # Keeps its place among writes, but may be dropped if unused.
    WRITES = 2  # Always runs, in program order.


class Role(enum.Enum):
    """What an op is to the passes and executors, which know none by its name."""

    PARAMETER = enum.auto()
    CONSTANT = enum.auto()
    IDENTITY = enum.auto()
    CALL = enum.auto()
    # Its results follow from its inputs' shapes alone.
    MEASURE = enum.auto()
    # It reads or replaces the whole value of a variable.
    LOAD = enum.auto()
    STORE = enum.auto()


class NoBatchingRule(Exception):
    """Says why an op cannot compute many rows at once, so that a loop has to."""


class Op:
    """An op type with every attr fixed. Subclasses are declared with `register_op`.

    Annotated fields of a subclass are its attrs; write `shape_` for an attr named like a method.
    The rules take one argument per declared input, a list where the input is one. They return
    the sole output bare, and otherwise a flat sequence.
    """

    schema: ClassVar[Schema]
    T: DType

    effect: Effect = Effect.PURE
    ir_role: ClassVar[Role | None] = None
    # Inputs whose values fix the output's shape. `shape` is given their TensorType, and kernels
    # always get them as NumPy arrays.
    static: ClassVar[tuple[str, ...]] = ()
    # Inputs that `shape` also sees as a TensorType, but that compiled kernels may get as tracers.
    hinted: ClassVar[tuple[str, ...]] = ()
    # Inputs whose values can make the op fail, through `xp.require`.
    checked: tuple[str, ...] = ()
    # Why XLA cannot run the op, if it cannot.
    host_only: str | None = None
    # The op only rearranges the elements of its inputs, so it works on partly known values too.
    moves_data: ClassVar[bool] = False
    # No shapes of its inputs can make it fail.
    takes_any_shape: ClassVar[bool] = False
    # Its integer results are positions or sizes, which 32 bits can hold.
    gives_positions: ClassVar[bool] = False
    # Its gradient rule is given a sparse gradient as it is, and may hand it on so.
    keeps_gradient_sparse: ClassVar[bool] = False
    # False if the lowering calls a library, such as LAPACK, that other StableHLO runtimes lack.
    portable: ClassVar[bool] = True
    # Only an op that talks to other processes may report UNAVAILABLE.
    communicates: ClassVar[bool] = False
    # Every member of a group must run the op together.
    is_collective: ClassVar[bool] = False
    # The op runs the user's Python or touches files, so it is never sent to a worker.
    client_only: ClassVar[bool] = False
    # The sequence of random numbers that the op draws from, if it does.
    stream: Any = None
    # A CustomGradient, which is used in place of `gradient`.
    custom_gradient: Any = None
    # The keys of the tapes that were not recording when its node was traced.
    hidden_from: frozenset[object] = frozenset()

    def __init__(self, attrs: dict[str, Any]) -> None:
        self.attrs = attrs
        for name, value in attrs.items():
            setattr(self, f"{name}_" if name in _RESERVED else name, value)
        schema = self.schema
        self.name = schema.name
        self.output_dtypes = [dtype for arg in schema.outputs for dtype in arg.dtypes(attrs)]
        self.input_dtypes = [dtype for arg in schema.inputs for dtype in arg.dtypes(attrs)]
        self.returns_bare = schema.has_one_output
        self.functions: list[Any] = []
        for attr in schema.function_attrs:
            self.functions += attrs[attr.name] if attr.is_list else [attrs[attr.name]]
        self._has_list_input = schema.has_list_input

    def shape(self, *inputs: Any, **unused: Any) -> Any:
        """The output shapes. Raises ShapeError for inputs or attrs that cannot work.

        It runs before every kernel, on the real shapes, so kernels need not check them again.
        """
        return UNKNOWN if self.returns_bare else [UNKNOWN] * len(self.output_dtypes)

    def check(self, xp: Any, *inputs: Any, **unused: Any) -> None:
        """Test the values of the `checked` inputs. Of the others, use only the shapes."""

    def kernel(self, xp: Any, *inputs: Any, **unused: Any) -> Any:
        """Compute the outputs with `xp`, which is NumPy or JAX. Never write to an input."""
        return xp.run_compiled(self, inputs)

    def kernel_for(self, xp: Any, *others: Any) -> Callable[[Any], Any]:
        """The kernel as a function of the first input. Override it to decode the others once."""
        return lambda x: self.kernel(xp, x, *others)

    def lower(self, xp: Any, *inputs: Any, **unused: Any) -> Any:
        """The kernel for JAX, where it differs. An op with only this is compiled per shape."""
        return self.kernel(xp, *inputs)

    def gradient(self, emit: Any, node: Any, *upstream: Any, **unused: Any) -> Sequence[Any]:
        """The gradient for each input in flat order; those left off the end are None."""
        raise LookupError(f"No gradient is defined for the op {self.name}.")

    def batch(self, emit: Any, node: Any) -> Any:
        """The outputs for many rows at once. See ops/core/batching.py."""
        raise NoBatchingRule("it has no batching rule")

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        """The output types. Override it to say more than shapes."""
        views: list[Any] = []
        for type_ in inputs:
            views.append(type_.shape)
        for position in self.valued_positions:
            views[position] = inputs[position]
        shapes = self.shape(*self.group(views))
        if self.returns_bare:
            return [TensorType(self.output_dtypes[0], shapes)]
        shapes = self.flatten(shapes)
        return [TensorType(*pair) for pair in zip(self.output_dtypes, shapes, strict=True)]

    def infer_through(self, inputs: Sequence[TensorType], infer_graph: Any) -> list[TensorType]:
        """`infer`, where `infer_graph(function, types)` gives a function's results for types."""
        return self.infer(inputs)

    def chosen_function(self, inputs: Sequence[TensorType]) -> Any:
        """For a branch whose first input is known: the function that it will call."""

    def for_node(self) -> Self:
        """The instance to put in a new node. Ops with state of their own return a copy."""
        return self

    def positions(self, names: Sequence[str]) -> list[int]:
        """Where the inputs of these names stand in the flat list."""
        flat = [arg.name for arg in self.schema.inputs for _ in arg.dtypes(self.attrs)]
        return [position for position, name in enumerate(flat) if name in names]

    @functools.cached_property
    def valued_positions(self) -> list[int]:
        return self.positions(self.static + self.hinted)

    @functools.cached_property
    def handle_positions(self) -> list[int]:
        return [position for position, dtype in enumerate(self.input_dtypes) if dtype is resource]

    @functools.cached_property
    def is_light(self) -> bool:
        """Whether a cache may keep it alive: it holds no graph, Python callback or tensor."""
        return not (self.functions or self.client_only or self.ir_role is Role.CONSTANT)

    @functools.cached_property
    def updates_resources(self) -> bool:
        return self.effect is Effect.WRITES and bool(self.handle_positions)

    @functools.cached_property
    def requested_devices(self) -> frozenset[DeviceName]:
        """The devices that nodes in its functions are pinned to."""
        return frozenset().union(*(function.requested_devices for function in self.functions))

    @functools.cached_property
    def needs_client(self) -> bool:
        """Whether it, or any op in its functions, is `client_only`."""
        inner = (node.op for function in self.functions for node in function.nodes)
        return self.client_only or any(op.needs_client for op in inner)

    @functools.cached_property
    def needs_group(self) -> bool:
        return self.is_collective or any(function.needs_group for function in self.functions)

    @functools.cached_property
    def is_self_contained(self) -> bool:
        """Whether one local device can run it with no help."""
        return not (self.requested_devices or self.needs_group)

    @functools.cached_property
    def memo(self) -> dict[Any, Any]:
        """Where an executor keeps what should live exactly as long as this op."""
        return {}

    def group(self, flat: Sequence[Any], args: Sequence[ArgDef] | None = None) -> Sequence[Any]:
        """One entry for each of `args`, by default the inputs, from a flat sequence."""
        if args is None and not self._has_list_input:
            return flat
        flat = list(flat)
        return [flat[place] for place in (self._places(args) if args else self._input_places)]

    @functools.cached_property
    def _input_places(self) -> list[Any]:
        return self._places(self.schema.inputs)

    def _places(self, args: Sequence[ArgDef]) -> list[Any]:
        """In a flat sequence, the position of each tensor and the slice of each list."""
        ends = itertools.accumulate(len(arg.dtypes(self.attrs)) for arg in args)
        spans = zip(args, itertools.pairwise([0, *ends]), strict=True)
        return [slice(*span) if arg.is_list else span[0] for arg, span in spans]

    def flatten(self, result: Any) -> Sequence[Any]:
        """What a rule returned, as one entry for each output."""
        return (result,) if self.returns_bare else () if result is None else result

    def __repr__(self) -> str:
        return f"<op {self.name}>"


_RESERVED = {*dir(Op), "attrs", "name", "functions"}


def has_numpy_kernel(op: Op) -> bool:
    return type(op).kernel is not Op.kernel
