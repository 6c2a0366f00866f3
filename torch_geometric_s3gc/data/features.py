"""Validates node features and converts them to a dense or a CSR matrix."""

import itertools
from typing import Any

import torch
from torch import Tensor

from .conversion import as_tensor, check_matrix, extract_entries, is_sparse
from .csr import Csr

Features = Tensor | Csr

MAX_SPARSE_DENSITY = 0.25  # Above it, dense products are faster.


def read_features(x: Any, keep_dense: bool = False) -> Features:
    """Returns float32 features, dense or sparse according to their density.

    Unless ``keep_dense``, the layout of the result does not depend on that of
    ``x``, so neither do the clusters.
    """
    if not is_sparse(x):
        x = as_tensor('x', x)
        check_matrix('x', x)
        if keep_dense or _is_dense(x):
            return _check_finite(x.float().contiguous())
    row, col, value, (num_rows, num_cols) = extract_entries('x', x)
    value = value.float()
    if not (is_nonzero := value != 0).all():
        row, col, value = row[is_nonzero], col[is_nonzero], value[is_nonzero]
    matrix = Csr.from_coo(row, col, value, (num_rows, num_cols))
    if not (is_finite := value.isfinite()).all():
        entry = int((~is_finite).nonzero()[0])
        raise _make_non_finite_error(
            int(row[entry]), int(col[entry]), value[entry]
        )
    if len(value) > MAX_SPARSE_DENSITY * num_rows * num_cols:
        return matrix.to_dense()
    return matrix


def _is_dense(x: Tensor) -> bool:
    """Counts nonzeros only if a sample of the rows is dense, and only until
    there are enough."""
    sample = x[:: len(x) // 256 + 1]
    density = int(sample.count_nonzero()) / max(sample.numel(), 1)
    if density < MAX_SPARSE_DENSITY:
        return False  # The caller counts them while it extracts them.
    counts = itertools.accumulate(
        int(part.count_nonzero()) for part in x.chunk(3)
    )
    return any(count > MAX_SPARSE_DENSITY * x.numel() for count in counts)


def _check_finite(x: Tensor) -> Tensor:
    if not x.sum().isfinite() and (is_invalid := ~x.isfinite()).any():
        row, col = divmod(int(is_invalid.flatten().byte().argmax()), x.size(1))
        raise _make_non_finite_error(row, col, x[row, col])
    return x


def _make_non_finite_error(row: int, col: int, value: Tensor) -> ValueError:
    text = 'NaN' if torch.isnan(value) else float(value)
    return ValueError(
        f"'x' is {text} at row {row}, column {col}, but features must be "
        f'finite in float32'
    )
