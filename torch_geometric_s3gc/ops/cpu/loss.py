from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..reference import loss as reference
from .jit import (
    check_index_bounds,
    compile_inline,
    compile_kernel,
    run_parallel,
)
from .scalars import (
    ONE,
    ZERO,
    compute_exp,
    find_max,
    to_float32,
    to_storage_dtype,
)

_MASKED = np.float32(reference.MASKED)


def compute_contrastive_loss(
    z: Tensor,
    positives: Tensor,
    negatives: Tensor,
    temperature: float,
    mean: bool,
) -> Tensor:
    check_index_bounds('positives', positives, len(z))
    check_index_bounds('negatives', negatives, len(z))
    indices = positives.long().contiguous(), negatives.long().contiguous()
    return _ContrastiveLoss.apply(
        z.float().contiguous(), *indices, temperature, mean
    )


class _ContrastiveLoss(torch.autograd.Function):
    """Overwrites each pair's dot product with its gradient in one pass."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        z, positives, negatives, temperature, mean = inputs
        anchor_count = len(positives)
        positive_scores = _compute_pair_dots(z, positives)
        if negatives.dim() == 1:  # In bfloat16 under autocast.
            negative_scores = z[:anchor_count] @ z[negatives.clamp(min=0)].t()
            negative_scores = (
                negative_scores.float()
                if negative_scores.dtype == torch.float16
                else negative_scores
            )
        else:
            negative_scores = _compute_pair_dots(z, negatives)
        args = (
            positive_scores,
            negative_scores,
            positives,
            torch.atleast_2d(negatives),
        )
        inverse_temperature = np.float32(1 / temperature)
        operation_count = 5 * negative_scores.numel()
        ratios = run_parallel(
            _sum_ratios,
            anchor_count,
            operation_count,
            *args,
            inverse_temperature,
            mean,
        )
        ctx.save_for_backward(
            z, positives, negatives, positive_scores, negative_scores
        )
        # Propagates a NaN from a diverged encoder, which fastmath may drop.
        return 0 * z.sum() - sum(ratios) / max(anchor_count, 1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> Any:
        z, positives, negatives, positive_scores, negative_scores = (
            ctx.saved_tensors
        )
        anchor_count = len(positives)
        scale = float(grad_output) / max(anchor_count, 1)
        grad = torch.empty_like(z)
        if negatives.dim() == 1:
            rows = negatives.clamp(min=0)
            grad[:anchor_count] = negative_scores @ (scale * z[rows]).to(
                negative_scores.dtype
            )
            grad[anchor_count:] = 0
            negative_grad = negative_scores.t() @ z[:anchor_count].to(
                negative_scores.dtype
            )
            grad.index_add_(0, rows, negative_grad.float(), alpha=scale)
        else:
            _add_pair_grads(z, negatives, negative_scores, scale, grad.zero_())
        _add_pair_grads(z, positives, positive_scores, scale, grad)
        return grad, None, None, None, None


def _compute_pair_dots(z: Tensor, index: Tensor) -> Tensor:
    out = z.new_empty(index.shape)
    run_parallel(
        _write_dots, len(index), index.numel() * z.size(1), z, index, out
    )
    return out


def _add_pair_grads(
    z: Tensor, index: Tensor, weight: Tensor, scale: float, grad: Tensor
) -> None:
    operation_count = index.numel() * z.size(1)
    args = z, index, weight, np.float32(scale), grad
    run_parallel(_add_anchor_grads, len(index), operation_count, *args)
    run_parallel(_add_sample_grads, len(z), operation_count, *args)


@compile_kernel
def _write_dots(start: int, stop: int, z: Any, index: Any, out: Any) -> None:
    for i in range(start, stop):
        for k in range(index.shape[1]):
            sample, dot = max(index[i, k], 0), ZERO
            for j in range(z.shape[1]):
                dot += z[i, j] * z[sample, j]
            out[i, k] = dot


@compile_kernel
def _sum_ratios(
    start: int,
    stop: int,
    positive_scores: Any,
    negative_scores: Any,
    positives: Any,
    negatives: Any,
    inverse_temperature: Any,
    mean: bool,
) -> float:
    """Sums the anchors' ratios, and overwrites scores with their gradients."""
    positive_terms = np.empty(positive_scores.shape[1], np.float32)
    negative_terms = np.empty(negative_scores.shape[1], np.float32)
    total = np.float64(0)
    for i in range(start, stop):
        row = min(i, len(negatives) - 1)
        max_p, sum_p, num_p = _compute_exp_terms(
            positive_scores,
            i,
            positives,
            i,
            -1,
            inverse_temperature,
            positive_terms,
        )
        max_n, sum_n, num_n = _compute_exp_terms(
            negative_scores,
            i,
            negatives,
            row,
            i,
            inverse_temperature,
            negative_terms,
        )
        ratio = ONE if num_p else ZERO
        positive_factor = negative_factor = ZERO
        if num_p and num_n:
            max_score = max(max_p, max_n)
            p = (
                sum_p
                * compute_exp(max_p - max_score)
                * np.float32(num_n if mean else 1)
            )
            n = (
                sum_n
                * compute_exp(max_n - max_score)
                * np.float32(num_p if mean else 1)
            )
            ratio = p / (p + n)
            derivative = inverse_temperature * ratio * n / (p + n)
            positive_factor = -derivative / sum_p
            negative_factor = derivative / sum_n
        total += ratio
        for k in range(len(positive_terms)):
            positive_scores[i, k] = positive_terms[k] * positive_factor
        for k in range(len(negative_terms)):
            negative_scores[i, k] = to_storage_dtype(
                negative_terms[k] * negative_factor, negative_scores
            )
    return total


@compile_inline
def _compute_exp_terms(
    dots: Any,
    i: int,
    index: Any,
    row: int,
    excluded: int,
    inverse_temperature: Any,
    out: Any,
) -> Any:
    """Fills ``out`` with the unmasked ``exp(score - max_score)`` of a row."""
    total, term_count = ZERO, 0
    for k in range(len(out)):
        is_valid = (index[row, k] >= 0) & (index[row, k] != excluded)
        score = to_float32(dots[i, k]) * inverse_temperature
        out[k] = score if is_valid else _MASKED
        term_count += is_valid
    max_score = find_max(out, _MASKED)
    for k in range(len(out)):
        out[k] = term = compute_exp(out[k] - max_score)
        total += term
    return max_score, total, term_count


@compile_kernel
def _add_anchor_grads(
    start: int, stop: int, z: Any, index: Any, weight: Any, scale: Any, out: Any
) -> None:
    for i in range(start, stop):
        for k in range(index.shape[1]):
            sample, factor = index[i, k], weight[i, k] * scale
            if sample >= 0:
                for j in range(z.shape[1]):
                    out[i, j] += factor * z[sample, j]


@compile_kernel
def _add_sample_grads(
    start: int, stop: int, z: Any, index: Any, weight: Any, scale: Any, out: Any
) -> None:
    """Each thread reads every pair and writes only to its own rows."""
    for i in range(len(index)):
        for k in range(index.shape[1]):
            sample, factor = index[i, k], weight[i, k] * scale
            if start <= sample < stop:
                for j in range(z.shape[1]):
                    out[sample, j] += factor * z[i, j]
