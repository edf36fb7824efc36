"""The static methods of Dataset, which make one from data or from other datasets."""

from __future__ import annotations

import operator
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...executor.eager.context import current_context
from ...graph import dtypes
from ...graph.locations import user_location
from ..random.distributions import stateless_categorical
from . import generators
from .base import (
    DatasetBase,
    Function,
    dataset_of,
    handles_of,
    require_dataset,
    seeds_for,
)
from .elements import (
    Layout,
    as_element,
    joined_spec,
    leaves,
    map_leaves,
    spec_of,
    unbatched_spec,
)
from .handles import as_paths, call, scalar
from .stages import combining, shuffling, sources
from .stages.base import UNKNOWN, Element, Stage

if TYPE_CHECKING:
    from .dataset import Dataset

_INT64 = TensorSpec([], dtypes.int64)


class Sources(DatasetBase):
    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """A dataset of this one element."""
        layout = Layout(spec_of(element := as_element(tensors)))
        return dataset_of(layout.spec, sources.Listed, [layout.encode(element)])

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """The rows of a tensor, or of all the tensors in a tuple or dict together."""
        layout = Layout(spec_of(element := as_element(tensors)))
        if not layout.flat_specs:
            raise ValueError(f"There is no tensor to slice in {tensors!r}.")
        row_spec, columns = unbatched_spec(layout.spec), layout.encode_rows(element)
        if len(sizes := {x.shape[0] for x in columns} - {None}) > 1:
            raise ValueError(
                f"The tensors must have equally many rows, but have {sorted(sizes)}."  # type: ignore[type-var]
                f"\n  at {user_location()}"
            )
        return dataset_of(row_spec, sources.slices, columns)

    @staticmethod
    def range(*args: Any, **kwargs: Any) -> Dataset:
        """Numbers as Python's `range` gives them, of the dtype `output_type`, by default int64."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Dataset.range takes 1 to 3 bounds, but got {len(args)}.")
        if unknown := kwargs.keys() - {"output_type", "name"}:
            raise TypeError(f"Dataset.range takes no argument {unknown.pop()!r}.")
        dtype = dtypes.as_dtype(kwargs.get("output_type", dtypes.int64))
        bounds = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        given = map(scalar, bounds, ("start", "stop", "step"))
        return dataset_of(TensorSpec([], dtype), sources.Range, *given, dtype)

    @staticmethod
    def counter(
        start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64, name: str | None = None
    ) -> Dataset:
        """Numbers without end."""
        start, step = convert_to_tensor(start, dtype), convert_to_tensor(step, dtype)
        return Sources.range(dtypes.int64.max).scan(start, lambda value, _: (value + step, value))

    @staticmethod
    def random(
        seed: Any = None, rerandomize_each_iteration: bool | None = None, name: str | None = None
    ) -> Dataset:
        """Random int64 values below 2**32, without end."""
        return dataset_of(
            _INT64,
            lambda seeds, vary: shuffling.RandomIntegers(shuffling.Seeds(seeds, vary)),
            seeds_for(seed),
            bool(rerandomize_each_iteration),
        )

    @staticmethod
    def from_generator(
        generator: Function,
        output_types: Any = None,
        output_shapes: Any = None,
        args: Sequence[Any] | None = None,
        output_signature: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """What `generator(*args)` yields. It is called for each pass, with NumPy values."""
        if not callable(generator):
            raise TypeError(f"from_generator needs a function, not {generator!r:.60}.")
        spec = generators.generated_spec(output_types, output_shapes, output_signature)
        encode = generators.encoder(spec, casts=output_signature is None)
        given = [] if args is None else list(map(convert_to_tensor, args))
        return dataset_of(spec, sources.Generated, generator, given, encode, current_context())

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """Elements with the structure of the datasets given, until the shortest ends."""
        if bool(args) == (datasets is not None):
            raise TypeError("Give Dataset.zip its datasets either by position or as `datasets`.")
        structure = datasets if not args else args[0] if len(args) == 1 else args
        if isinstance(structure, list):
            raise TypeError("Dataset.zip takes a tuple or dict of datasets, not a list.")
        inputs = list(map(require_dataset, leaves(structure)))
        spec = map_leaves(operator.attrgetter("element_spec"), structure)
        return dataset_of(spec, combining.Zip, handles_of(inputs), inputs=inputs)

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: Any = None, name: str | None = None
    ) -> Dataset:
        """The paths that match one or more patterns now, shuffled unless `shuffle` is False."""
        patterns = as_paths(file_pattern)
        paths = emit.MatchingFiles(patterns)
        call(_require_matches, [], paths, patterns)
        dataset = Sources.from_tensor_slices(paths)
        return dataset.shuffle(UNKNOWN, seed) if shuffle is None or shuffle else dataset

    @staticmethod
    def choose_from_datasets(
        datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        """For each int64 of `choice_dataset`, the next element of the dataset at that position."""
        inputs = _some(datasets)
        choice = require_dataset(choice_dataset).element_spec
        if not (isinstance(choice, TensorSpec) and choice.is_compatible_with(_INT64)):
            raise TypeError(f"choice_dataset must have int64 scalars, not {choice!r}.")
        return dataset_of(
            joined_spec([x.element_spec for x in inputs], "The datasets' elements"),
            combining.Choose,
            handles_of(inputs),
            choice_dataset._variant_tensor,
            bool(stop_on_empty_dataset),
            inputs=[choice_dataset, *inputs],
        )

    @staticmethod
    def sample_from_datasets(
        datasets: Sequence[Dataset],
        weights: Any = None,
        seed: Any = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Dataset:
        """Each element is the next of a dataset drawn by weight. The weights may be a dataset."""
        inputs = _some(datasets)
        if not isinstance(weights, DatasetBase):
            inputs, logits = _with_logits(inputs, weights)
            if len(inputs) == 1:
                return inputs[0]
        keys = Sources.random(seed, rerandomize_each_iteration).batch(2, drop_remainder=True)
        if isinstance(weights, DatasetBase):
            choices = Sources.zip(weights, keys).map(
                lambda x, key: _drawn(emit.Log(convert_to_tensor(x)), key)
            )
        else:
            choices = keys.map(lambda key: _drawn(logits, key))
        return Sources.choose_from_datasets(inputs, choices, stop_on_empty_dataset)


def _require_matches(paths: Any, patterns: Any) -> Element:
    if not paths.size:
        listed = ", ".join(map(os.fsdecode, patterns.flat))
        raise Stage().error(f"No files matched pattern: {listed}")
    return []


def _some(datasets: Sequence[Dataset]) -> list[Dataset]:
    if not datasets:
        raise ValueError("At least one dataset is needed.")
    return list(map(require_dataset, datasets))


def _with_logits(datasets: list[Dataset], weights: Any) -> tuple[list[Dataset], Tensor]:
    """Those that are known to have no weight are left out, or they would never be seen to end."""
    if weights is None:
        return datasets, convert_to_tensor([1.0] * len(datasets))
    given = convert_to_tensor(weights)
    if not given.shape.is_compatible_with([len(datasets)]):
        raise ValueError(
            f"There are {len(datasets)} datasets, but the weights have shape {given.shape}."
        )
    if given.dtype not in (dtypes.float32, dtypes.float64):
        raise TypeError(f"The weights must be float32 or float64, not {given.dtype.name}.")
    if isinstance(weights, Operand) or any(isinstance(x, Operand) for x in weights):
        return datasets, emit.Log(given)
    kept = [place for place, weight in enumerate(weights) if weight > 0]
    logits = emit.Log(emit.GatherV2(given, kept or [0], 0))
    return [datasets[place] for place in kept] or [datasets[0].take(0)], logits


def _drawn(logits: Tensor, key: Tensor) -> Tensor:
    return emit.Reshape(stateless_categorical(emit.Reshape(logits, [1, -1]), 1, key), [])
