"""Variables."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...graph.dtypes import DType, as_dtype
from ...graph.errors import UnimplementedError
from ...graph.locations import user_location
from ...graph.shapes import Shape
from ..composite.indexed_slices import IndexedSlices
from ..core import thread_state
from ..core.context import convert_to_tensor
from ..core.indexing import slice_arguments, subscript
from ..core.op_functions import emit
from ..core.tensor import Readable, Tensor
from ..core.thread_state import thread
from ..devices.custom import CustomTensor
from ..devices.packed_handle import PackedHandle
from .variable_creation import VariableAggregation, VariableSynchronization, VariableType

# By the id of its handle, which the variable keeps alive.
_VARIABLE_OF_HANDLE: weakref.WeakValueDictionary[int, Variable] = weakref.WeakValueDictionary()


def set_variable_of(handle: Tensor, variable: Variable) -> None:
    _VARIABLE_OF_HANDLE[id(handle)] = variable


def variable_of(handle: Tensor) -> Variable | None:
    return _VARIABLE_OF_HANDLE.get(id(handle))


class Variable(Readable, metaclass=VariableType):
    """A tensor whose value can be replaced. Reads and writes happen in program order.

    Args:
        initial_value: the first value, or a function that returns it.
        trainable: whether gradient tapes watch it unasked. True by default, unless ON_READ.
        validate_shape: False lets assignments change the shape, as `shape=TensorShape(None)` does.
        shape: a partial shape that every value must fit. By default, that of the first.
        constraint: kept for optimizers, which apply it after each update.
        synchronization, aggregation: kept for code that has several replicas of the variable.
        caching_device: a hint for parameter servers, which changes nothing.
    """

    _synchronization = VariableSynchronization.AUTO
    _aggregation = VariableAggregation.NONE
    # It has its value from the start, so there is no op left to run.
    initializer = None

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: None = None,
        dtype: Any = None,
        import_scope: None = None,
        constraint: Callable[[Tensor], Tensor] | None = None,
        synchronization: VariableSynchronization | None = VariableSynchronization.AUTO,
        aggregation: VariableAggregation | None = VariableAggregation.NONE,
        shape: Any = None,
        experimental_enable_variable_lifting: bool | None = True,
    ) -> None:
        if variable_def is not None or import_scope is not None:
            raise UnimplementedError(
                "A variable's variable_def and import_scope are not supported."
            )
        if initial_value is None:
            raise ValueError("A variable needs an initial value.")
        context = thread.context
        if experimental_enable_variable_lifting is False and context is not context.eager:
            raise UnimplementedError(
                "experimental_enable_variable_lifting=False is not supported: a variable that a "
                "traced function creates always outlives the call."
            )
        self._set_replication(synchronization, aggregation)
        if trainable is None:
            trainable = self._synchronization is not VariableSynchronization.ON_READ
        first = initial_value() if callable(initial_value) else initial_value
        given = convert_to_tensor(first, dtype and as_dtype(dtype))
        first = context.initial_value(given)
        recorder = thread.recorder
        while recorder is not None:
            recorder.variables_built, recorder = recorder.variables_built + 1, recorder.parent
        if shape is None:
            shape = first.shape if validate_shape else None
        first.shape.assert_is_compatible_with(shape)
        name = thread.name_prefix + (name or "Variable")
        device = context.call_device.overridden_by(thread.device)
        with thread_state.changed(context=context.eager, interceptors=(), device=device):
            handle = emit.VarHandleOp(dtype=first.dtype, shape=Shape(shape), debug_name=name)
            first = context.eager.initial_copy(first, handle)
            emit.AssignVariableOp(handle, first)
        self._adopt(handle, first.dtype, Shape(shape), name, bool(trainable))
        self.constraint = constraint
        context.initialize(handle, given)

    def _adopt(
        self, handle: Tensor, dtype: DType, shape: Shape, name: str, trainable: bool
    ) -> None:
        self.handle = handle
        self.dtype = dtype
        self._shape = shape
        self._name = name
        self._trainable = trainable
        self.constraint = None
        set_variable_of(handle, self)

    def _set_replication(self, synchronization: Any, aggregation: Any) -> None:
        """Each is a member of its enum, that member's number, or None for the default."""
        self._synchronization = VariableSynchronization(synchronization or 0)
        self._aggregation = VariableAggregation(aggregation or 0)

    def with_handle(self, handle: Tensor) -> Variable:
        """A variable like this one that works through another handle, such as a parameter."""
        twin = object.__new__(Variable)
        twin._adopt(handle, self.dtype, self._shape, self._name, self._trainable)
        twin._set_replication(self._synchronization, self._aggregation)
        twin.constraint = self.constraint
        return twin

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def name(self) -> str:
        return f"{self._name}:0"

    @property
    def trainable(self) -> bool:
        return self._trainable

    @property
    def synchronization(self) -> VariableSynchronization:
        return self._synchronization

    @property
    def aggregation(self) -> VariableAggregation:
        return self._aggregation

    @property
    def device(self) -> str:
        return self.handle.device

    def set_shape(self, shape: Any) -> None:
        """State more of the shape that every value must fit."""
        self._shape = self._shape.merge_with(shape)

    def experimental_ref(self) -> Any:
        """The former name of `ref`."""
        return self.ref()

    def is_initialized(self, name: str | None = None) -> Tensor:
        """Whether it has a value, as a tensor."""
        return emit.VarIsInitializedOp(self.handle, name=name)

    def read_value(self) -> Tensor:
        """The value now. Later writes do not change it."""
        return thread.context.execute("ReadVariableOp", (self.handle,), {"dtype": self.dtype})[0]

    value = as_tensor = read_value_no_copy = read_value

    def view(self) -> Any:
        return np.asarray(self.read_value(), copy=False)

    def _written(self, op_name: str, inputs: Sequence[Any], attrs: Any = None) -> Variable:
        thread.context.execute(op_name, (self.handle, *inputs), attrs)
        return self

    def _like_self(self, value: Any) -> Tensor:
        context = thread.context
        return context.convert(value, self.dtype, context.home_of_constants([self], thread.device))

    def _fitting(self, value: Any) -> Tensor:
        tensor = self._like_self(value)
        if not self._shape.is_compatible_with(tensor.type.shape):
            raise ValueError(
                f"The variable {self.name!r} has shape {self._shape}, and cannot take a value "
                f"of shape {tensor.shape}.\n  at {user_location()}"
            )
        return tensor

    def assign(
        self,
        value: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Variable | None:
        """Replace the value. Every write is atomic, whatever `use_locking` says."""
        attrs = {"validate_shape": self._shape.is_fully_defined()}
        self._written("AssignVariableOp", [self._fitting(value)], attrs)
        return self if read_value else None

    @staticmethod
    def _update(op_name: str) -> Callable[..., Variable | None]:
        def update(
            self: Variable,
            delta: Any,
            use_locking: bool = False,
            name: str | None = None,
            read_value: bool = True,
        ) -> Variable | None:
            """Change the value, atomically, by a tensor of the same shape."""
            # When running, a wrong shape is the op's to report, as InvalidArgumentError.
            is_eager = thread.context is thread.context.eager
            self._written(op_name, [self._like_self(delta) if is_eager else self._fitting(delta)])
            return self if read_value else None

        return update

    assign_add = _update("AssignAddVariableOp")
    assign_sub = _update("AssignSubVariableOp")

    def load(self, value: Any, session: None = None) -> None:
        """The former name of `assign`."""
        if session is not None:
            raise UnimplementedError("Sessions are out of funcgraph's scope; use assign.")
        self.assign(value)

    def count_up_to(self, limit: int) -> Tensor:
        """Add 1 and give the value from before, or raise OutOfRangeError once that is `limit`."""
        return emit.ResourceCountUpTo(self.handle, limit=limit, T=self.dtype)

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        """The rows at these indices."""
        return emit.GatherV2(self, indices, 0, name=name)

    def gather_nd(self, indices: Any, name: str | None = None) -> Tensor:
        """`fg.gather_nd` of the value."""
        return emit.GatherNd(self, indices, name=name)

    @staticmethod
    def _row_scatter(op_name: str) -> Callable[..., Variable]:
        def scatter(
            self: Variable, sparse_delta: Any, use_locking: bool = False, name: str | None = None
        ) -> Any:
            """Combine the rows of an IndexedSlices into the variable."""
            values = self._like_self(_checked_slices(sparse_delta).values)
            return self._written(op_name, [sparse_delta.indices, values])

        return scatter

    @staticmethod
    def _nd_scatter(op_name: str) -> Callable[..., Variable]:
        def scatter(self: Variable, indices: Any, updates: Any, name: str | None = None) -> Any:
            """Combine `updates[i]` into the element or slice at `indices[i]`."""
            return self._written(op_name, [indices, self._like_self(updates)])

        return scatter

    scatter_update = _row_scatter("ResourceScatterUpdate")
    scatter_add = _row_scatter("ResourceScatterAdd")
    scatter_sub = _row_scatter("ResourceScatterSub")
    scatter_mul = _row_scatter("ResourceScatterMul")
    scatter_div = _row_scatter("ResourceScatterDiv")
    scatter_min = _row_scatter("ResourceScatterMin")
    scatter_max = _row_scatter("ResourceScatterMax")
    scatter_nd_update = _nd_scatter("ResourceScatterNdUpdate")
    scatter_nd_add = _nd_scatter("ResourceScatterNdAdd")
    scatter_nd_sub = _nd_scatter("ResourceScatterNdSub")
    scatter_nd_min = _nd_scatter("ResourceScatterNdMin")
    scatter_nd_max = _nd_scatter("ResourceScatterNdMax")

    def batch_scatter_update(
        self, sparse_delta: Any, use_locking: bool = False, name: str | None = None
    ) -> Variable:
        """`scatter_update` within each batch. All but the indices' last axis are batch axes."""
        indices = convert_to_tensor(_checked_slices(sparse_delta).indices)
        if not indices.shape.rank:
            raise ValueError(f"The indices need a known rank of at least 1, not {indices.shape}.")
        indices.shape[:-1].assert_is_compatible_with(self._shape[: indices.shape.rank - 1])
        ones = emit.OnesLike(indices)
        batch = [emit.Cumsum(ones, axis, exclusive=True) for axis in range(indices.shape.rank - 1)]
        return self.scatter_nd_update(emit.Pack([*batch, indices], axis=-1), sparse_delta.values)

    def __getitem__(self, key: Any) -> Tensor:
        """A slice of the value. Its `assign` method writes to that part of the variable."""

        def assign(value: Any, name: str | None = None) -> Any:
            bounds, masks = slice_arguments(key)
            value = self._like_self(value)
            return self._written("ResourceStridedSliceAssign", [*bounds, value], masks)

        part: Tensor = subscript(self.read_value(), key)
        part.assign = assign
        return part

    def _refuse_in_place(self, other: Any) -> Any:
        raise RuntimeError(
            "An in-place operator would replace the variable with a tensor. Use assign, "
            "assign_add or assign_sub to change it, or `x = x + y` for a new tensor."
        )

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _refuse_in_place

    def __copy__(self) -> Variable:
        return self

    def __deepcopy__(self, memo: object) -> Variable:
        twin = _restore(*self.__reduce__()[1])
        twin.constraint = self.constraint
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        replication = self._synchronization.value, self._aggregation.value
        return _restore, (self.numpy(), self._trainable, self._name, self._shape.dims, *replication)

    def __repr__(self) -> str:
        text = f"<fg.Variable {self.name!r} shape={self._shape} dtype={self.dtype.name}"
        is_eager = thread.context is thread.context.eager
        is_eager = is_eager and not isinstance(self.handle, PackedHandle)
        if is_eager and isinstance(self.handle, CustomTensor):
            return f"{text}, value={self.read_value()!r}>"
        if not is_eager:
            return f"{text}>"
        value = self.numpy()
        return f"{text}, numpy={value if isinstance(value, np.generic) else repr(value)!s}>"

    def __format__(self, spec: str) -> str:
        return super().__format__(spec) if spec else repr(self)


def before_each_use(callback: Callable[[], None] | None) -> None:
    """Call this whenever any variable is about to be used, or with None, stop.

    Every use starts from `handle`, which is a property only meanwhile, so it costs nothing else.
    """

    def get(variable: Variable) -> Any:
        assert callback is not None
        callback()
        return vars(variable)["handle"]

    def put(variable: Variable, handle: Tensor) -> None:
        vars(variable)["handle"] = handle

    if callback is not None:
        Variable.handle = property(get, put)  # type: ignore[assignment]
    elif "handle" in vars(Variable):
        del Variable.handle  # type: ignore[misc]


def _checked_slices(sparse_delta: Any) -> IndexedSlices:
    if not isinstance(sparse_delta, IndexedSlices):
        raise TypeError(f"sparse_delta must be an IndexedSlices, not {sparse_delta!r}.")
    return sparse_delta


def _restore(
    value: Any,
    trainable: bool,
    name: str,
    dims: Any,
    synchronization: int = 0,
    aggregation: int = 0,
) -> Variable:
    # A copy is not a new variable, so no creator sees it.
    variable: Variable = type.__call__(Variable, value, trainable, name=name, shape=Shape(dims))
    variable._set_replication(synchronization, aggregation)
    return variable
