"""Preserves the row norms of a narrow matrix under row normalization."""

import torch.nn.functional as F
from torch import Tensor

MIN_FEATURE_COLUMNS = 16  # Fewer columns cannot separate many clusters.
BIAS_VALUE = 2.0  # In units of the root mean square row norm.


def is_low_dimensional(x: Tensor) -> bool:
    return x.size(1) < MIN_FEATURE_COLUMNS


def append_bias_column(x: Tensor) -> Tensor:
    """Appends a constant column to a low-dimensional ``x``, so that row
    normalization does not discard the rows' norms."""
    return F.pad(x, (0, 1), value=BIAS_VALUE) if is_low_dimensional(x) else x
