"""Validates the arguments of the encoder."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..data.conversion import as_tensor, check_matrix, is_sparse
from ..data.csr import Csr
from ..data.features import read_features
from ..utils.text import deduplicate_names, find_column_name
from .vectorizers import Matrix


def get_columns_by_name(table: pd.DataFrame | None) -> dict[str, pd.Series]:
    """Returns the columns of ``table``, keyed by unique string names."""
    if table is None:
        return {}
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"'table' must be a DataFrame (got '{type(table).__name__}')"
        )
    columns = (column for _, column in table.items())
    return dict(zip(deduplicate_names(table.columns), columns))


def find_column_names(requested: Any, names: Collection[str]) -> set[str]:
    """Resolves ``requested``, a name or an iterable, against ``names``."""
    if isinstance(requested, str) or not isinstance(requested, Iterable):
        requested = [requested]
    return {find_column_name(name, names) for name in requested}


def read_matrix(matrix: Any, table: pd.DataFrame | None) -> Matrix:
    """Returns ``matrix`` as float32. It must have as many rows as ``table``,
    and each row must be finite or entirely NaN."""
    if not is_sparse(matrix):
        matrix = as_tensor('matrix', matrix).cpu()
    row_count, column_count = check_matrix('matrix', matrix)
    if table is not None and len(table) != row_count:
        raise ValueError(
            f'The feature matrix has {row_count} rows, but the node table has '
            f'{len(table)}'
        )
    if row_count == 0:
        return np.zeros((0, column_count), np.float32)
    if not is_sparse(matrix):
        is_empty = matrix.isnan().all(1, keepdim=True)
        filled = matrix.masked_fill(is_empty, 0) if is_empty.any() else matrix
        read_features(filled, keep_dense=True)  # Raises on non-finite values.
        return np.require(matrix.float().numpy(), requirements='C')
    x = read_features(matrix)
    return x.to_scipy() if isinstance(x, Csr) else x.cpu().numpy()
