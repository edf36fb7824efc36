"""An op's signature, and the check of inputs and attrs against it."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .attrs import REQUIRED, AttrDef, FunctionBody
from .dtypes import DType
from .errors import DTypeError, InvalidArgumentError


@dataclass(frozen=True)
class ArgDef:
    """One input or output: a tensor, or a list of them."""

    name: str
    dtype: DType | None = None
    type_attr: str | None = None
    number_attr: str | None = None
    type_list_attr: str | None = None
    may_be_empty: bool = False

    @property
    def length_attr(self) -> str | None:
        return self.number_attr or self.type_list_attr

    @property
    def is_list(self) -> bool:
        return self.length_attr is not None

    def dtypes(self, attrs: Mapping[str, Any]) -> Sequence[DType]:
        if self.type_list_attr:
            return attrs[self.type_list_attr]  # type: ignore[no-any-return]
        dtype: DType = self.dtype or attrs[str(self.type_attr)]
        count: int = attrs[self.number_attr] if self.number_attr else 1
        return [dtype] * count


# Far more than any model needs, and too few for a hostile attr to exhaust memory.
MAX_LIST_LENGTH = 1_000_000


@dataclass(frozen=True)
class Schema:
    name: str
    inputs: tuple[ArgDef, ...]
    outputs: tuple[ArgDef, ...]
    attrs: Mapping[str, AttrDef]

    @functools.cached_property
    def has_list_input(self) -> bool:
        return any(arg.is_list for arg in self.inputs)

    @functools.cached_property
    def has_one_output(self) -> bool:
        return len(self.outputs) == 1 and not self.outputs[0].is_list

    @functools.cached_property
    def implied_attrs(self) -> set[str]:
        """Those that the inputs' dtypes and number settle."""
        names = (name for arg in self.inputs for name in (arg.type_attr, arg.length_attr))
        return set(filter(None, names))

    @functools.cached_property
    def function_attrs(self) -> list[AttrDef]:
        return [attr for attr in self.attrs.values() if attr.element is FunctionBody]

    @functools.cached_property
    def _counted_lists(self) -> list[tuple[str, str, int]]:
        """The name of each, the attr that counts its tensors, and the fewest that it may hold."""
        return [
            (arg.name, arg.number_attr, int(arg in self.inputs and not arg.may_be_empty))
            for arg in self.inputs + self.outputs
            if arg.number_attr
        ]

    def lengths(self, args: Sequence[ArgDef], count: int, attrs: Mapping[str, Any]) -> list[int]:
        """How `count` tensors divide among the inputs, or among the outputs."""
        lengths = [self._stated_length(arg, attrs) for arg in args]
        stated = sum(length for length in lengths if length is not None)
        open_lists = lengths.count(None)
        share = max(count - stated, 0) // open_lists if open_lists else 0
        if stated + share * open_lists != count:
            names = ", ".join(arg.name + "..." * arg.is_list for arg in args)
            expected = f"at least {stated}" if open_lists else stated
            raise InvalidArgumentError(f"expected {expected} inputs ({names}), but got {count}")
        return [share if length is None else length for length in lengths]

    def _stated_length(self, arg: ArgDef, attrs: Mapping[str, Any]) -> int | None:
        if arg.length_attr is None:
            return 1
        if attrs.get(arg.length_attr) is None:
            return None
        stated = self.attrs[arg.length_attr].normalize(attrs[arg.length_attr])
        return len(stated) if arg.type_list_attr else max(int(stated), 0)

    def resolve_attrs(self, dtypes: Sequence[DType], given: Mapping[str, Any]) -> dict[str, Any]:
        """Every attr's value: given, inferred from the inputs' dtypes, or the default."""
        if unknown := sorted(given.keys() - self.attrs.keys()):
            raise InvalidArgumentError(
                f"unknown attr {unknown[0]!r}; the attrs are {', '.join(self.attrs) or 'none'}"
            )
        attrs = {name: self.attrs[name].normalize(value) for name, value in given.items()}
        start = 0
        is_plain = len(dtypes) == len(self.inputs) and not self.has_list_input
        lengths = [1] * len(dtypes) if is_plain else self.lengths(self.inputs, len(dtypes), attrs)
        for arg, length in zip(self.inputs, lengths, strict=True):
            _infer_from_input(arg, dtypes[start : start + length], attrs)
            start += length
        for name, attr in self.attrs.items():
            if attrs.setdefault(name, attr.default) is REQUIRED:
                raise InvalidArgumentError(f"attr {name!r} of type {attr.kind} is required")
            _check_allowed(attr, attrs[name])
        for name, number_attr, fewest in self._counted_lists:
            if not fewest <= attrs[number_attr] <= MAX_LIST_LENGTH:
                raise InvalidArgumentError(
                    f"{name!r} must hold {fewest} to {MAX_LIST_LENGTH} tensors, "
                    f"not {attrs[number_attr]}"
                )
        return {name: attrs[name] for name in self.attrs}


def _infer_from_input(arg: ArgDef, dtypes: Sequence[DType], attrs: dict[str, Any]) -> None:
    if arg.type_list_attr:
        attrs.setdefault(arg.type_list_attr, tuple(dtypes))
    if arg.number_attr:
        attrs.setdefault(arg.number_attr, len(dtypes))
    if not dtypes:
        return
    if arg.type_attr:
        attrs.setdefault(arg.type_attr, dtypes[0])
    for index, (expected, actual) in enumerate(zip(arg.dtypes(attrs), dtypes, strict=True)):
        if actual is not expected:
            name = f"{arg.name}[{index}]" if arg.is_list else arg.name
            raise DTypeError(
                f"input {name!r} is {actual.name} where {expected.name} is expected. "
                "Dtypes never change silently; convert with fg.cast"
            )


def _check_allowed(attr: AttrDef, value: Any) -> None:
    for element in value if attr.is_list else [value]:
        if attr.allowed is None or element in attr.allowed:
            continue
        if attr.element is DType:
            choices = ", ".join(dtype.name for dtype in attr.allowed)
            raise DTypeError(f"{attr.name} cannot be {element.name}; it must be one of {choices}")
        raise InvalidArgumentError(
            f"attr {attr.name!r} cannot be {element!r}; it must be one of {list(attr.allowed)}"
        )
