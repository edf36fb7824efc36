"""A dataset as a composite value: a handle, and the spec of its elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.composite.type_spec import BatchableTypeSpec
from ...executor.core.composite import Composite
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.locations import user_location
from ...graph.shapes import Shape
from ...ops.core.rng_streams import SEED_LIMIT
from ..random.basic import pick_seeds
from .functions import TracedFunction
from .handles import build, known, scalar
from .options import Options, combined
from .stages import mapping
from .stages.base import Stage

if TYPE_CHECKING:
    from .dataset import Dataset

Function = Callable[..., Any]


class DatasetBase(Composite):
    """Dataset has so many methods that a chain of subclasses adds them, a family in each."""

    _is_stream = True
    _element_spec: Any
    _options: Options | None = None
    # The class with all the methods.
    _public: ClassVar[type[Dataset]]

    def __init__(self, variant_tensor: Tensor) -> None:
        self._variant_tensor = variant_tensor

    @property
    def element_spec(self) -> Any:
        """The structure of specs that each element has."""
        return self._element_spec

    @property
    def _type_spec(self) -> DatasetSpec:
        return DatasetSpec(self.element_spec)

    def _then(self, element_spec: Any, make: Callable[..., Stage], *arguments: Any) -> Dataset:
        """This dataset with the further stage `make(input, *arguments)`."""
        return dataset_of(element_spec, make, self._variant_tensor, *arguments, inputs=[self])

    def _picked(self, make: Callable[..., Stage], *arguments: Any) -> Dataset:
        """`_then`, for a stage that picks elements by their positions alone."""

        def add(stage: Stage, *values: Any) -> Stage:
            return mapping.before_maps(lambda inner: make(inner, *values), stage)

        return self._then(self.element_spec, add, *arguments)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} element_spec={self.element_spec!r}>"


def dataset_of(
    element_spec: Any,
    make: Callable[..., Stage],
    *arguments: Any,
    inputs: Sequence[DatasetBase] = (),
) -> Dataset:
    """The dataset of the stage `make(*arguments)`. It inherits the options of `inputs`."""
    dataset = DatasetBase._public(build(make, *arguments))
    dataset._element_spec = element_spec
    dataset._options = combined(*(x._options for x in inputs))
    return dataset


def require_dataset(value: Any) -> Dataset:
    if not isinstance(value, DatasetBase._public):
        raise TypeError(f"A Dataset is needed, not {value!r:.60}.\n  at {user_location()}")
    return value


def handles_of(datasets: Sequence[DatasetBase]) -> list[Tensor]:
    return [dataset._variant_tensor for dataset in datasets]


def seeds_for(seed: Any) -> list[Any]:
    given = None if seed is None else scalar(seed, "seed")
    if given is None or known(given) is not None:
        return list(pick_seeds(given))
    return [pick_seeds(1)[0], scalar(given.tensor % SEED_LIMIT, "seed")]


def inner_spec(function: TracedFunction, name: str) -> Any:
    if not isinstance(function.result_spec, DatasetSpec):
        raise TypeError(
            f"{name} must return a Dataset, but returns {function.result_spec!r}."
            f"\n  at {user_location()}"
        )
    return function.result_spec.element_spec


class _Datasets(Composite):
    """A batch of datasets, which can only be taken apart again."""

    def __init__(self, variant_tensor: Tensor, spec: DatasetSpec) -> None:
        self._variant_tensor, self._spec = variant_tensor, spec

    @property
    def _type_spec(self) -> DatasetSpec:
        return self._spec


class DatasetSpec(BatchableTypeSpec):
    """Describes a Dataset by the specs of its elements."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        self._element_spec = element_spec
        self._dataset_shape = Shape(dataset_shape)

    @staticmethod
    def from_value(value: Dataset) -> DatasetSpec:
        """The spec of a dataset."""
        return DatasetSpec(value.element_spec)

    @property
    def element_spec(self) -> Any:
        """The structure of specs that each element has."""
        return self._element_spec

    @property
    def value_type(self) -> type:
        return DatasetBase._public

    def _serialize(self) -> tuple[Any, ...]:
        return self._element_spec, self._dataset_shape

    @property
    def _component_specs(self) -> TensorSpec:
        return TensorSpec(self._dataset_shape, dtypes.variant)

    def _to_components(self, value: Any) -> Any:
        return value._variant_tensor

    def _from_components(self, components: Tensor) -> Any:
        if self._dataset_shape.rank != 0:
            return _Datasets(components, self)
        dataset = DatasetBase._public(components)
        dataset._element_spec = self._element_spec
        return dataset

    def _batch(self, batch_size: int | None) -> DatasetSpec:
        return DatasetSpec(self._element_spec, Shape([batch_size]) + self._dataset_shape)

    def _unbatch(self) -> DatasetSpec:
        if self._dataset_shape.rank == 0:
            raise ValueError("A dataset has no rows to slice. Use flat_map.")
        return DatasetSpec(self._element_spec, self._dataset_shape[1:])

    @property
    def _flat_tensor_specs(self) -> list[TensorSpec]:
        return [self._component_specs]

    def _to_tensor_list(self, value: Any) -> list[Tensor]:
        return [value._variant_tensor]

    _to_batched_tensor_list = _to_tensor_list

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Tensor]) -> Any:
        return self._from_components(tensor_list[0])
