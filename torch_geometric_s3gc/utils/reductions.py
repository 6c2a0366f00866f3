"""Reductions whose CUDA kernels raise in torch's deterministic mode.

In that mode, each uses a slower operation with the same result.
"""

import torch
from torch import Tensor


def sum_by_index(index: Tensor, value: Tensor, min_length: int = 0) -> Tensor:
    """Like :func:`torch.bincount`, with the weights ``value``."""
    if not _requires_deterministic_kernel(index):
        return torch.bincount(index, value, min_length)
    length = len(torch.bincount(index, minlength=min_length))
    return value.new_zeros(length).index_add_(0, index, value)


def compute_row_medians(x: Tensor) -> Tensor:
    """Returns the lower median of each row's values that are not NaN."""
    if not _requires_deterministic_kernel(x):
        return x.nanmedian(1).values
    index = ((~x.isnan()).sum(1, keepdim=True) - 1).clamp(min=0) // 2
    return x.sort(1).values.gather(1, index).squeeze(1)  # NaN sorts last.


def _requires_deterministic_kernel(x: Tensor) -> bool:
    return x.is_cuda and torch.are_deterministic_algorithms_enabled()
