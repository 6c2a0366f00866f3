"""Node features from an array, a scipy matrix, or a .npy or .npz file."""

import zipfile
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from ...utils.missing_rows import clear_rows
from .files import InputFile


class FeatureMatrix:
    """A numeric matrix with one row per node, and no node ids."""

    def __init__(self, name: str, values: Any) -> None:
        self.is_sparse = scipy.sparse.issparse(values)
        if self.is_sparse:
            values = scipy.sparse.csr_array(values)
        else:
            values = np.asarray(values)
            values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or values.dtype.kind not in 'biuf':
            raise ValueError(
                f'{name} must be a numeric matrix with one row per node (got '
                f'{values.dtype} of shape {list(values.shape)})'
            )
        self.name, self.values = name, values
        self.row_count, self.column_count = values.shape

    def gather_rows(self, rows: np.ndarray, fill_zeros: bool) -> Any:
        """Copies ``rows``. The index -1 gives zeros if ``fill_zeros`` or the
        matrix is sparse, and otherwise the mean row."""
        result, is_missing = self.values[np.maximum(rows, 0)], rows < 0
        if not is_missing.any():
            return result
        if fill_zeros or self.is_sparse:
            clear_rows(result, is_missing)
        else:
            if result.dtype.kind != 'f':
                result = result.astype(np.float32)
            result[is_missing] = self._mean_row
        return result

    @cached_property
    def _mean_row(self) -> np.ndarray:
        return self.values.mean(0, dtype=float)


def load_array(file: InputFile, is_sparse: bool) -> Any:
    """Loads a sparse .npz file, or memory-maps a .npy file."""
    try:
        if not is_sparse:
            return np.lib.format.open_memmap(file.path, mode='r')
        matrix = scipy.sparse.load_npz(file.path)
        matrix.tocsr().check_format()
        return matrix
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile):
        writer = 'scipy.sparse.save_npz' if is_sparse else 'numpy.save'
        raise ValueError(
            f'{file.name} is not a complete numeric matrix as {writer} writes '
            f'it. Pickles are never loaded'
        ) from None


def concatenate_columns(matrices: list[Any]) -> Any:
    """Returns a sparse matrix if any input is sparse, and ``None`` for none."""
    if len(matrices) < 2:
        return matrices[0] if matrices else None
    if not any(map(scipy.sparse.issparse, matrices)):
        return np.hstack(matrices)
    blocks = [
        scipy.sparse.csr_array(matrix.astype(np.float32)) for matrix in matrices
    ]
    return scipy.sparse.hstack(blocks, 'csr')
