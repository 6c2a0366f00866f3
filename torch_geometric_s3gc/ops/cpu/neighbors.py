from typing import Any

import numpy as np
import torch
from torch import Tensor

from .jit import compile_exact_inline, compile_exact_kernel, run_parallel

BLOCK_SIZE = 32  # The scores that one vectorized comparison can reject.
MAX_TOP_COUNT = 128  # Above it, insertion is slower than `torch.topk`.


def supports_scores(scores: Tensor, *args: Tensor) -> bool:
    """Returns whether :func:`update_top_candidates` supports the arguments."""
    return scores.dtype == torch.float32 and args[-1].size(1) <= MAX_TOP_COUNT


def update_top_candidates(
    scores: Tensor,
    candidates: Tensor,
    rows: Tensor,
    top_scores: Tensor,
    top_candidates: Tensor,
) -> None:
    args = scores.contiguous(), candidates, rows, top_scores, top_candidates
    run_parallel(_insert_candidates, len(rows), 8 * scores.numel(), *args)


@compile_exact_kernel
def _insert_candidates(
    start: int,
    stop: int,
    scores: Any,
    candidates: Any,
    rows: Any,
    top_scores: Any,
    top_candidates: Any,
) -> None:
    last, column_count = top_scores.shape[1] - 1, len(candidates)
    for i in range(start, stop):
        row = rows[i]
        threshold = top_scores[row, last]
        for first in range(0, column_count, BLOCK_SIZE):
            if first + BLOCK_SIZE <= column_count:
                count = np.int32(0)
                for offset in range(BLOCK_SIZE):
                    is_above = scores[i, np.uint64(first + offset)] > threshold
                    count = np.int32(count + is_above)
                if count == 0:
                    continue
            for j in range(first, min(first + BLOCK_SIZE, column_count)):
                if scores[i, j] > threshold:
                    _insert(
                        top_scores,
                        top_candidates,
                        row,
                        scores[i, j],
                        candidates[j],
                    )
                    threshold = top_scores[row, last]


@compile_exact_inline
def _insert(
    scores: Any, candidates: Any, row: int, score: Any, candidate: int
) -> None:
    index = scores.shape[1] - 1
    while index > 0 and scores[row, index - 1] < score:
        scores[row, index] = scores[row, index - 1]
        candidates[row, index] = candidates[row, index - 1]
        index -= 1
    scores[row, index], candidates[row, index] = score, candidate
