"""The loss in one kernel, and its gradient in another.

A program processes ``ROWS`` anchors, and iterates over their pairs and columns
in tiles, so register use is bounded and no gathered row is materialized.
Products use IEEE float32, never TF32, regardless of the dtype of ``z``.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..reference import loss as reference
from .jit import compile_kernel, get_program_rows, launch_kernel

_MASKED = tl.constexpr(reference.MASKED)
_ROWS, _COLS = tl.constexpr(32), tl.constexpr(32)
# Pairs per tile. Each per-anchor pair loads its own row into registers.
_PER_ANCHOR_PAIRS, _SHARED_PAIRS = tl.constexpr(4), tl.constexpr(32)


def compute_contrastive_loss(
    z: Tensor,
    positives: Tensor,
    negatives: Tensor,
    temperature: float,
    mean: bool,
) -> Tensor:
    for name, index in ('positives', positives), ('negatives', negatives):
        message = f"'{name}' is out of bounds for the rows of 'z'"
        torch._assert_async((index < len(z)).all(), message)
    indices = positives.long().contiguous(), negatives.long().contiguous()
    return _ContrastiveLoss.apply(z.contiguous(), *indices, temperature, mean)


class _ContrastiveLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        z, positives, negatives, temperature, mean = inputs
        anchor_count = len(positives)
        pair_count = positives.size(1) + negatives.size(-1)
        scores = z.new_empty(anchor_count * pair_count, dtype=torch.float32)
        statistics = scores.new_empty(anchor_count, 3)
        ratio = scores.new_empty(anchor_count)
        state = z, positives, negatives, scores, statistics
        _launch_loss_kernel(
            _run_forward, *state, ratio, 1 / temperature, MEAN=mean
        )
        ctx.save_for_backward(*state)
        return ratio.sum() / -max(anchor_count, 1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> Any:
        state = ctx.saved_tensors
        grad = torch.zeros_like(state[0], dtype=torch.float32)
        _launch_loss_kernel(
            _run_backward, *state, grad_output.to(grad.device), grad
        )
        return grad, None, None, None, None


def _launch_loss_kernel(
    function: Any, z: Tensor, *args: Any, **options: Any
) -> None:
    positives, negatives = args[:2]
    launch_kernel(
        function,
        len(positives),
        z,
        *args,
        num_positives=positives.size(1),
        num_negatives=negatives.size(-1),
        SHARED=negatives.dim() == 1,
        WIDTH=z.size(1),
        ROWS=_ROWS.value,
        num_warps=8,  # With 4, a tile needs nearly all registers.
        num_stages=1,  # The loops are too short to fill a pipeline.
        **options,
    )


@compile_kernel
def _run_forward(
    anchor_count: tl.int64,
    z: tl.tensor,
    positive_ids: tl.tensor,
    negative_ids: tl.tensor,
    scores: tl.tensor,
    statistics: tl.tensor,
    ratio: tl.tensor,
    inverse_temperature: tl.tensor,
    num_positives: tl.int64,
    num_negatives: tl.int64,
    MEAN: tl.constexpr,
    SHARED: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """Writes each pair's score, and each anchor's ratio and ``statistics``:
    its two log sums, and d(ratio) / d(dot product)."""
    row = get_program_rows(ROWS)
    is_anchor = row < anchor_count
    samples = positive_ids, scores, num_positives
    log_positive, positive_count = _compute_log_sum(
        z, row, is_anchor, samples, inverse_temperature, False, False, WIDTH
    )
    samples = negative_ids, scores + anchor_count * num_positives, num_negatives
    log_negative, negative_count = _compute_log_sum(
        z, row, is_anchor, samples, inverse_temperature, True, SHARED, WIDTH
    )

    log_odds = log_positive - log_negative
    if MEAN:
        log_odds += tl.log(
            tl.maximum(negative_count, 1.0) / tl.maximum(positive_count, 1.0)
        )
    odds = tl.exp(-tl.abs(log_odds))
    larger_ratio = tl.where(positive_count > 0, 1 / (1 + odds), 0.0)
    tl.store(
        ratio + row,
        tl.where(log_odds > 0, larger_ratio, odds * larger_ratio),
        is_anchor,
    )
    tl.store(statistics + 3 * row, log_positive, is_anchor)
    tl.store(statistics + 3 * row + 1, log_negative, is_anchor)
    tl.store(
        statistics + 3 * row + 2,
        inverse_temperature * odds * larger_ratio * larger_ratio,
        is_anchor,
    )


@triton.jit
def _compute_log_sum(
    z: tl.tensor,
    row: tl.tensor,
    is_anchor: tl.tensor,
    samples: tl.tuple,
    inverse_temperature: tl.tensor,
    SKIP_ANCHOR: tl.constexpr,
    SHARED: tl.constexpr,
    WIDTH: tl.constexpr,
) -> tl.tuple:
    """Returns each anchor's log-sum-exp of the scores, and their count."""
    ids, scores, sample_count = samples
    PAIRS: tl.constexpr = _SHARED_PAIRS if SHARED else _PER_ANCHOR_PAIRS
    max_score = tl.full(row.shape, _MASKED, tl.float32)
    total, term_count = tl.zeros_like(max_score), tl.zeros_like(max_score)
    for start in range(0, sample_count, PAIRS):
        pair = start + tl.arange(0, PAIRS)
        offset, in_bounds, sample_ids = _load_pairs(
            ids, row, is_anchor, pair, sample_count, SHARED
        )
        dots = tl.zeros(offset.shape, tl.float32)
        for first_column in range(0, WIDTH, _COLS):
            anchors = _load_tile(
                z, tl.where(is_anchor, row, -1), first_column, WIDTH
            )
            sample_rows = _load_tile(z, sample_ids, first_column, WIDTH)
            if SHARED:
                dots += tl.dot(anchors, sample_rows.T, input_precision='ieee')
            else:
                dots += tl.sum(anchors[:, None, :] * sample_rows, 2)
        is_valid = in_bounds & (sample_ids >= 0)
        if SKIP_ANCHOR:
            is_valid &= sample_ids != row[:, None]
        score = tl.where(is_valid, dots * inverse_temperature, _MASKED)
        tl.store(scores + offset, score, in_bounds)

        new_max = tl.maximum(max_score, tl.max(score, 1))
        tile_sum = tl.sum(tl.exp(score - new_max[:, None]), 1)
        total = total * tl.exp(max_score - new_max) + tile_sum
        max_score = new_max
        term_count += tl.sum(is_valid.to(tl.float32), 1)
    return max_score + tl.log(tl.where(term_count > 0, total, 1.0)), term_count


@compile_kernel
def _run_backward(
    anchor_count: tl.int64,
    z: tl.tensor,
    positive_ids: tl.tensor,
    negative_ids: tl.tensor,
    scores: tl.tensor,
    statistics: tl.tensor,
    grad_output: tl.tensor,
    grad: tl.tensor,
    num_positives: tl.int64,
    num_negatives: tl.int64,
    SHARED: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row = get_program_rows(ROWS)
    is_anchor = row < anchor_count
    log_positive = tl.load(statistics + 3 * row, is_anchor, 0)
    log_negative = tl.load(statistics + 3 * row + 1, is_anchor, 0)
    derivative = (
        tl.load(statistics + 3 * row + 2, is_anchor, 0)
        * tl.load(grad_output)
        / anchor_count
    )
    positives = positive_ids, scores, num_positives
    negatives = (
        negative_ids,
        scores + anchor_count * num_positives,
        num_negatives,
    )
    for first_column in range(0, WIDTH, _COLS):
        tile = (
            row,
            is_anchor,
            first_column,
            _load_tile(z, tl.where(is_anchor, row, -1), first_column, WIDTH),
        )
        anchor_grad = _scatter_grads(
            z, grad, tile, positives, log_positive, -derivative, False, WIDTH
        )
        anchor_grad += _scatter_grads(
            z, grad, tile, negatives, log_negative, derivative, SHARED, WIDTH
        )
        _add_tile(
            grad, tl.where(is_anchor, row, -1), first_column, anchor_grad, WIDTH
        )


@triton.jit
def _scatter_grads(
    z: tl.tensor,
    grad: tl.tensor,
    tile: tl.tuple,
    samples: tl.tuple,
    log_sum: tl.tensor,
    derivative: tl.tensor,
    SHARED: tl.constexpr,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    """Accumulates the sample gradients, and returns the anchor gradients."""
    row, is_anchor, first_column, anchors = tile
    ids, scores, sample_count = samples
    PAIRS: tl.constexpr = _SHARED_PAIRS if SHARED else _PER_ANCHOR_PAIRS
    anchor_grad = tl.zeros_like(anchors)
    for start in range(0, sample_count, PAIRS):
        pair = start + tl.arange(0, PAIRS)
        offset, in_bounds, sample_ids = _load_pairs(
            ids, row, is_anchor, pair, sample_count, SHARED
        )
        score = tl.load(scores + offset, in_bounds, _MASKED)
        weight = tl.exp(score - log_sum[:, None]) * derivative[:, None]
        sample_rows = _load_tile(z, sample_ids, first_column, WIDTH)
        if SHARED:
            anchor_grad += tl.dot(weight, sample_rows, input_precision='ieee')
            sample_grad = tl.dot(weight.T, anchors, input_precision='ieee')
        else:
            anchor_grad += tl.sum(weight[:, :, None] * sample_rows, 1)
            sample_grad = weight[:, :, None] * anchors[:, None, :]
        _add_tile(grad, sample_ids, first_column, sample_grad, WIDTH)
    return anchor_grad


@triton.jit
def _load_pairs(
    ids: tl.tensor,
    row: tl.tensor,
    is_anchor: tl.tensor,
    pair: tl.tensor,
    sample_count: tl.tensor,
    SHARED: tl.constexpr,
) -> tl.tuple:
    """Returns a tile's offsets into the scores, its mask and its nodes."""
    offset = row[:, None] * sample_count + pair[None, :]
    in_bounds = is_anchor[:, None] & (pair < sample_count)[None, :]
    if SHARED:
        sample_ids = tl.load(ids + pair, pair < sample_count, -1)
    else:
        sample_ids = tl.load(ids + offset, in_bounds, -1)
    return offset, in_bounds, sample_ids


@triton.jit
def _get_tile_offsets(
    node: tl.tensor, first_column: tl.tensor, WIDTH: tl.constexpr
) -> tl.tuple:
    """Returns the offsets and mask of a column tile; node -1 is masked."""
    node, col = tl.expand_dims(node, -1), first_column + tl.arange(0, _COLS)
    return node * WIDTH + col, (node >= 0) & (col < WIDTH)


@triton.jit
def _load_tile(
    z: tl.tensor, node: tl.tensor, first_column: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    offset, mask = _get_tile_offsets(node, first_column, WIDTH)
    return tl.load(z + offset, mask, 0).to(tl.float32)


@triton.jit
def _add_tile(
    grad: tl.tensor,
    node: tl.tensor,
    first_column: tl.tensor,
    value: tl.tensor,
    WIDTH: tl.constexpr,
) -> None:
    offset, mask = _get_tile_offsets(node, first_column, WIDTH)
    tl.atomic_add(grad + offset, value, mask, sem='relaxed')
