"""Searches for the largest or smallest elements, which may be approximate but here are exact."""

from __future__ import annotations

from typing import Any

from ...executor.core.op_functions import emit


def approx_top_k(
    input: Any,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    is_max_k: bool = True,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
) -> Any:
    """`nn.approx_max_k`, or `nn.approx_min_k` unless `is_max_k`."""
    return emit.ApproxTopK(
        input,
        k=k,
        reduction_dimension=reduction_dimension,
        recall_target=recall_target,
        is_max_k=is_max_k,
        reduction_input_size_override=reduction_input_size_override,
        aggregate_to_topk=aggregate_to_topk,
        name=name,
    )


def approx_max_k(
    operand: Any,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
) -> Any:
    """The `k` largest values along an axis, and their indices."""
    options = reduction_input_size_override, aggregate_to_topk, name
    return approx_top_k(operand, k, reduction_dimension, recall_target, True, *options)


def approx_min_k(
    operand: Any,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
) -> Any:
    """`approx_max_k`, for the smallest values."""
    options = reduction_input_size_override, aggregate_to_topk, name
    return approx_top_k(operand, k, reduction_dimension, recall_target, False, *options)
