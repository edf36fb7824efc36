"""Rejection sampling, which changes how often each class occurs in a dataset.

The target is split into the largest multiple of the initial distribution that fits under it,
and a rest. Elements for the first part are taken as they come, and only the rest needs rejections.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...tracing.autograph.runtime import converted
from ..random.basic import uniform

# An unknown distribution is estimated anew after this many elements, from this count per class.
_ESTIMATE_EVERY = 32
_PRIOR_COUNT = 10


def resampled(
    dataset: Any, class_of: Callable[..., Any], target: Any, initial: Any, seed: Any
) -> Any:
    target = emit.Cast(target, DstT=dtypes.float32)
    labeled = dataset.map(lambda *x: (converted(class_of)(*x), x[0] if len(x) == 1 else x))
    if initial is None:
        shares = _estimates(labeled.map(lambda label, _: label), target)
    else:
        shares = dataset.from_tensors(emit.Cast(initial, DstT=dtypes.float32)).repeat()
    ratios = shares.map(lambda share: target / (share + np.finfo(np.float32).tiny))

    def is_accepted(ratio: Tensor, pair: Any) -> Tensor:
        least, most = emit.Min(ratio, 0), emit.Max(ratio, 0)
        return uniform([], seed=seed) < (ratio[pair[0]] - least) / (most - least)

    def weights(ratio: Tensor) -> Tensor:
        least = emit.Minimum(emit.Min(ratio, 0), 1.0)
        return emit.Pack([least, 1.0 - least])

    rest = dataset.zip(ratios, labeled).filter(is_accepted).map(lambda _, pair: pair)
    return dataset.sample_from_datasets([labeled, rest], ratios.map(weights), seed, True)


def _estimates(labels: Any, target: Tensor) -> Any:
    """For each label, the share of each class so far."""
    classes = emit.Shape(target)[0]

    def update(counts: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        counts += emit.Sum(emit.OneHot(batch, classes, np.int64(1), np.int64(0)), 0)
        shares = emit.Cast(counts / emit.Sum(counts, 0), DstT=dtypes.float32)
        return counts, emit.Tile(shares[None], [_ESTIMATE_EVERY, 1])

    prior = emit.Fill([classes], np.int64(_PRIOR_COUNT))
    return labels.batch(_ESTIMATE_EVERY).scan(prior, update).unbatch()
