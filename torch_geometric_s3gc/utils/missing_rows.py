"""Passes nodes without features to a fit as rows of zeros.

A fit imputes those rows from their neighbors. Mean rows would instead make the
features of a bipartite graph look uncorrelated across its edges.
"""

from typing import Any

import numpy as np

# With fewer columns, a row of zeros is a plausible observation.
MIN_COLUMNS = 16
MIN_MISSING_FRACTION = 0.01


def is_imputed_by_fit(column_count: int, missing_fraction: float) -> bool:
    """Returns whether a fit treats rows of zeros as missing values."""
    return bool(
        column_count >= MIN_COLUMNS and missing_fraction >= MIN_MISSING_FRACTION
    )


def mark_zero_rows(x: Any) -> np.ndarray:
    """``x`` is dense, or CSR without explicit zeros."""
    return ~x.any(1) if isinstance(x, np.ndarray) else np.diff(x.indptr) == 0


def clear_rows(x: Any, mask: np.ndarray) -> None:
    """Sets the rows in ``mask`` of a dense or a CSR matrix to zero."""
    if isinstance(x, np.ndarray):
        x[mask] = 0
    else:
        x.data[np.repeat(mask, np.diff(x.indptr))] = 0
        x.eliminate_zeros()
