"""Phi nodes: one value from those that a slot holds on two paths through the program."""

from __future__ import annotations

import functools
import linecache
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.conversion import to_array
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...executor.eager.variable import Variable
from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.op import Role
from ...graph.shapes import Shape
from ...graph.types import TensorType
from ..core.symbolic import PythonBool, SymbolicTensor
from ..core.traced_list import TracedList, empty_list
from ..guards.recorder import current
from ..guards.unseen import expose
from ..guards.values import is_a, is_same_atom
from ..signature import nest
from .chosen_variable import ChosenVariable
from .snapshots import Snapshot

_INDEX = TensorType(dtypes.int32, Shape([]))


class BranchMismatchError(TypeError, ValueError):
    """The branches of an `if` on a tensor leave values that cannot become one."""


class Mismatch(Exception):
    """Two values that no one tensor can stand for."""

    def __init__(self, aspect: str, first: Any, second: Any, path: nest.Path = ()) -> None:
        self.aspect = aspect
        self.values = first, second
        self.path = path

    def report(self, label: str, where: str, sides: Sequence[str], advice: str) -> str:
        """A message that shows both values, each with the line that made it."""
        origins = [_origin(value) or side for value, side in zip(self.values, sides, strict=True)]
        width = max(map(len, origins))
        rows = [f"  {a:{width}}  {_summary(b)}" for a, b in zip(origins, self.values, strict=True)]
        subject = f"`{label}{nest.path_text(self.path)}`" if " " not in label else label
        return "\n".join(
            [f"{subject} has a different {self.aspect} {where}.", "", *rows, "", advice]
        )


def _origin(value: Any) -> str | None:
    node = value.value.node if isinstance(value, SymbolicTensor) else None
    if node is None or node.location is None or node.op.ir_role is Role.PARAMETER:
        return None
    file, line, _ = node.location
    return f"{file}:{line}  {linecache.getline(file, line).strip()}"


def _summary(value: Any) -> str:
    if nest.is_composite(value):
        return repr(nest.spec_of(value))
    if isinstance(value, Operand):
        return str(TensorType(value.dtype, value.shape))
    if nest.is_nested(value):
        return f"a {type(value).__name__} of {len(nest.items(value))}"
    return f"{value!r:.60}"


class Form:
    """How a value crosses the edge of a subgraph. A leaf does so as tensors of these types."""

    types: Sequence[TensorType] = ()

    def leaves(self, value: Snapshot) -> Iterator[tuple[Form, Snapshot]]:
        """The forms within it that have tensors, and the part of a value that each is for."""
        yield self, value

    def pack(self, value: Snapshot) -> list[Tensor]:
        raise NotImplementedError

    def unpack(self, tensors: Sequence[Tensor]) -> Any:
        raise NotImplementedError

    def build(self, built: dict[Form, Any]) -> Any:
        """The value, given those of the leaves."""
        return built[self]


class Same(Form):
    """The same object on every path."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def leaves(self, value: Snapshot) -> Iterator[tuple[Form, Snapshot]]:
        yield from ()

    def build(self, built: dict[Form, Any]) -> Any:
        return self.value


class Varying(Form):
    """A tensor, or a Python value that becomes one."""

    def __init__(self, type_: TensorType, leaves: Sequence[Any]) -> None:
        self.types = [type_]
        # For each path, whether it has Python's bool there. None if that is not known either.
        self.bools = {
            x.is_always or None if type(x) is PythonBool else type(x) is bool for x in leaves
        }

    def pack(self, value: Snapshot) -> list[Tensor]:
        return [convert_to_tensor(value.value, self.types[0].dtype)]

    def unpack(self, tensors: Sequence[Tensor]) -> Any:
        if self.bools == {False} or not isinstance(tensors[0], SymbolicTensor):
            return tensors[0]
        return PythonBool(tensors[0], is_always=self.bools == {True})


class Choice(Form):
    """A variable on some paths at least, which must show later writes."""

    def __init__(self, leaves: Sequence[Any], type_: TensorType) -> None:
        candidates = [x for leaf in leaves for x in _candidates(leaf)]
        self.variables = list({id(x): x for x in candidates if isinstance(x, Variable)}.values())
        has_tensor = not all(isinstance(x, Variable) for x in candidates)
        self.types = [_INDEX, type_] if has_tensor else [_INDEX]

    def pack(self, value: Snapshot) -> list[Tensor]:
        leaf, ids = value.value, list(map(id, self.variables))
        candidates = _candidates(leaf)
        indices = [ids.index(id(x)) if id(x) in ids else len(ids) for x in candidates]
        index = (
            emit.GatherV2(indices, leaf.index, 0) if type(leaf) is ChosenVariable else indices[0]
        )
        if len(self.types) == 1:
            return [convert_to_tensor(index)]
        other = filler(self.types[1]) if isinstance(candidates[-1], Variable) else candidates[-1]
        return [convert_to_tensor(index), convert_to_tensor(other, self.types[1].dtype)]

    def unpack(self, tensors: Sequence[Tensor]) -> Any:
        return ChosenVariable(self.variables, tensors[0], tensors[1] if tensors[1:] else None)


def _candidates(leaf: Any) -> list[Any]:
    return leaf.candidates if type(leaf) is ChosenVariable else [leaf]


class Grown(Form):
    """A list whose length varies."""

    def __init__(self, lists: Sequence[Snapshot], path: nest.Path) -> None:
        items = [child.value for x in lists for child in (x.children or {}).values()]
        if not all(map(can_be_tensor, items)):
            raise Mismatch("length, and holds more than tensors and numbers,", *_ends(lists), path)
        known = [x.rest for x in lists if x.rest is not None]
        dtype = common_dtype([*known, *items], path)
        shapes = [x.element.shape for x in known] + [type_of(item).shape for item in items]
        self.element = TensorType(
            dtype, functools.reduce(Shape.most_specific_compatible_shape, shapes)
        )
        self.types = [TensorType(dtypes.variant, Shape([]), content=self.element)]
        self._sources = _depend_on(lists)

    def pack(self, value: Snapshot) -> list[Tensor]:
        if value.rest is not None:
            return [value.rest.handle]
        return [
            TracedList.of([x.value for x in (value.children or {}).values()], self.element).handle
        ]

    def unpack(self, tensors: Sequence[Tensor]) -> Any:
        return _in_place_of(TracedList(tensors[0]).as_list(), self._sources)


class Structure(Form):
    """`shell` is what each value is built like."""

    def __init__(self, values: Sequence[Snapshot], children: dict[Any, Form], shell: Any) -> None:
        self.children = children
        self.shell = shell
        self._like = values[0]._replace(shell=shell)
        self._sources = _depend_on(values)

    def leaves(self, value: Snapshot) -> Iterator[tuple[Form, Snapshot]]:
        for key, child in self.children.items():
            yield from child.leaves((value.children or {})[key])

    def build(self, built: dict[Form, Any]) -> Any:
        if self not in built:
            value = self._like.rebuilt({key: x.build(built) for key, x in self.children.items()})
            built[self] = _in_place_of(value, self._sources)
        return built[self]


def _depend_on(containers: Sequence[Snapshot]) -> list[Any]:
    """Their contents go into the graph. Gives those that the program could go on to change."""
    recorder = current.recorder
    assert recorder is not None
    for container in containers:
        if container.rest is None and id(container.value) in recorder.sources:
            expose(recorder, container.value)
    return [x.value for x in containers if x.is_mutable]


def _in_place_of(value: Any, sources: list[Any]) -> Any:
    recorder = current.recorder
    assert recorder is not None
    if sources:
        recorder.entangle([value, *sources])
    return recorder.made(value)


class Join:
    """Finds the forms for the values that a branch's sides have left."""

    def __init__(self, is_inner: Callable[[Any], bool]) -> None:
        """`is_inner` tells the tensors that were made within a side."""
        self._is_inner = is_inner
        # So that two names for one value stay so.
        self._found: dict[tuple[int, ...], Form] = {}

    def form(self, values: Sequence[Snapshot], path: nest.Path = ()) -> Form:
        key = tuple(id(x.value) for x in values)
        if key not in self._found:
            self._found[key] = self._form(values, path)
        return self._found[key]

    def _form(self, values: Sequence[Snapshot], path: nest.Path) -> Form:
        first = values[0]
        if all(is_same(first, x) for x in values) and not self._holds_inner(first):
            return Same(first.value)
        if have_many_lengths(values):
            return Grown(values, path)
        if any(x.children is not None or x.rest is not None for x in values):
            children = {
                key: self.form(parts, (*path, key)) for key, parts in parts_of(values, path)
            }
            return Structure(values, children, common_shell([x.shell for x in values], path))
        return leaf_form([x.value for x in values], path)

    def _holds_inner(self, value: Snapshot) -> bool:
        if value.is_older:
            return False  # Its contents are a slot of their own.
        if value.children is not None:
            return any(map(self._holds_inner, value.children.values()))
        leaf = value.value if value.rest is None else value.rest.handle
        return self._is_inner(leaf.index if type(leaf) is ChosenVariable else leaf)


def common_shell(shells: Sequence[Any], path: nest.Path) -> Any:
    """The first, unless they are composites and another has what the first's spec rules out."""
    if not nest.is_composite(shells[0]):
        return shells[0]
    first, *others = map(nest.spec_of, shells)
    if (joined := first.most_specific_common_supertype(others)) is None:
        raise Mismatch("type", shells[0], shells[-1], path)
    return shells[0] if joined == first else joined


def have_many_lengths(values: Sequence[Snapshot]) -> bool:
    lengths = {None if x.children is None else len(x.children) for x in values}
    return all(x.is_list for x in values) and (len(lengths) > 1 or None in lengths)


def parts_of(values: Sequence[Snapshot], path: nest.Path) -> Iterator[tuple[Any, list[Snapshot]]]:
    """Each key of structures that must be alike, and what each of them has there."""
    first = values[0]
    for other in values:
        kinds = type(first.value).__name__, type(other.value).__name__
        is_alike = kinds[0] == kinds[1] or all(is_a(x.value, dict) for x in (first, other))
        keys = [None if x.children is None else x.children.keys() for x in (first, other)]
        if not is_alike or keys[0] is None or keys[0] != keys[1]:
            raise Mismatch("structure", first.value, other.value, path)
    for key in first.children or ():
        yield key, [(x.children or {})[key] for x in values]


def leaf_form(leaves: Sequence[Any], path: nest.Path) -> Varying | Choice:
    dtype = common_dtype(leaves, path)
    types = [type_of(leaf) for leaf in leaves]
    shape = functools.reduce(Shape.most_specific_compatible_shape, (x.shape for x in types))
    type_ = TensorType(dtype, shape, content=types[0].content)
    if any(isinstance(leaf, Variable | ChosenVariable) for leaf in leaves):
        return Choice(leaves, type_)
    return Varying(type_, leaves)


def _ends(values: Sequence[Snapshot]) -> tuple[Any, Any]:
    return values[0].value, values[-1].value


def can_be_tensor(leaf: Any) -> bool:
    if isinstance(leaf, SymbolicTensor):
        return not leaf.trace.is_finalized  # Or an earlier trace has leaked it.
    return isinstance(leaf, Operand | numbers.Number | str | bytes | np.ndarray | np.generic)


def is_same(a: Snapshot, b: Snapshot) -> bool:
    return is_same_atom(a.value, b.value)


def type_of(leaf: Any) -> TensorType:
    """Its type as a tensor. Nothing is recorded."""
    if isinstance(leaf, Tensor):
        return leaf.type
    if isinstance(leaf, Operand):
        return TensorType(leaf.dtype, leaf.shape)
    array = to_array(leaf)
    return TensorType(dtypes.as_dtype(array.dtype), Shape(array.shape))


def common_dtype(leaves: Sequence[Any], path: nest.Path = ()) -> DType:
    """The dtype for all of these. As in an op, a Python value takes that of a tensor."""
    if not all(map(can_be_tensor, leaves)):
        raise Mismatch("value", leaves[0], leaves[-1], path)
    for dtype in dict.fromkeys(type_of(leaf).dtype for leaf in leaves):
        if all(_fits(leaf, dtype) for leaf in leaves):
            return dtype
    other = next(x for x in leaves if not _fits(x, type_of(leaves[0]).dtype))
    raise Mismatch("dtype", leaves[0], other, path)


def _fits(leaf: Any, dtype: DType) -> bool:
    if isinstance(leaf, Operand):
        return leaf.dtype is dtype
    try:
        to_array(leaf, dtype)
    except (TypeError, ValueError):
        return False
    return True


def filler(type_: TensorType) -> Tensor:
    """A tensor of this type, for a path on which nothing will look at it."""
    if type_.dtype is dtypes.variant and type_.content is not None:
        return empty_list(type_.content)
    sizes = [1 if size is None else size for size in type_.shape.dims or ()]
    zero = b"" if type_.dtype is dtypes.string else np.zeros((), type_.dtype.numpy)
    return emit.Fill(np.array(sizes, np.int32), zero)
