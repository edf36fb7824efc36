"""More ways to draw the classes that a sampled loss looks at, and finding true ones among them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...executor.core.op_functions import emit
from ...graph.errors import InvalidArgumentError
from ...graph.util.files import read_bytes
from ...ops.parsing.vocabulary_files import vocabulary_lines
from ..random.basic import draw, pick_seeds


def all_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Every class below `num_sampled`, each expected once, which makes a sampled loss exact."""
    return draw(
        "AllCandidateSampler",
        seed,
        true_classes,
        num_true=num_true,
        num_sampled=num_sampled,
        unique=unique,
        name=name,
    )


def learned_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """`uniform_candidate_sampler`, but a class grows likelier each time that it is a true one."""
    return draw(
        "LearnedUnigramCandidateSampler",
        seed,
        true_classes,
        num_true=num_true,
        num_sampled=num_sampled,
        unique=unique,
        range_max=range_max,
        name=name,
    )


def _weights_in(path: Any) -> list[float]:
    weights = []
    for number, line in enumerate(vocabulary_lines(read_bytes(path, "vocabulary"), str(path)), 1):
        try:
            weights += [float(line.rpartition(b",")[2])] if line else []
        except ValueError:
            raise InvalidArgumentError(
                f"Line {number} of {path} must end with a weight, but is {line!r}."
            ) from None
    return weights


def fixed_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: Any = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Any = (),
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """`uniform_candidate_sampler`, with chances in proportion to `weights ** distortion`.

    The weights are `unigrams`, or the last column of the CSV file `vocab_file`, which a traced
    function reads while it is traced. The reserved ids come first, and are never drawn.
    """
    if bool(vocab_file) == bool(len(unigrams)):
        raise InvalidArgumentError("Give either `vocab_file` or `unigrams`.")
    weights = _weights_in(vocab_file) if vocab_file else np.asarray(unigrams, float).tolist()
    return draw(
        "FixedUnigramCandidateSampler",
        seed,
        true_classes,
        num_true=num_true,
        num_sampled=num_sampled,
        unique=unique,
        range_max=range_max,
        distortion=distortion,
        num_reserved_ids=num_reserved_ids,
        num_shards=num_shards,
        shard=shard,
        unigrams=weights,
        name=name,
    )


def compute_accidental_hits(
    true_classes: Any,
    sampled_candidates: Any,
    num_true: int,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """For each true class that was drawn: its row, its place in the draw, and the lowest float."""
    pick_seeds(seed)  # So that later draws are TensorFlow's.
    return emit.ComputeAccidentalHits(
        true_classes, sampled_candidates, num_true=num_true, name=name
    )
