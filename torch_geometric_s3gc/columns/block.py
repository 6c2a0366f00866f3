"""Scales a vectorizer's matrix and imputes its missing values."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import scipy.sparse
import torch

from ..data.csr import Csr
from ..data.features import read_features
from ..preprocessing.scalers import (
    ClippedStandardScaler,
    TfidfScaler,
    fit_scaler,
)
from ..utils.chunking import split_range
from .vectorizers import (
    MaskedMatrix,
    Matrix,
    NumericVectorizer,
    TermVectorizer,
    Vectorizer,
)

# An empty row of a sparse block is imputed with this many of the largest
# entries of the mean, which keeps the block sparse.
MAX_IMPUTED_NONZEROS = 32


@dataclass(frozen=True)
class Block:
    """Columns that have one scaler and one weight.

    Args:
        column_names: The table's columns; empty for the ``matrix`` argument.
        vectorizer: Converts those columns to a matrix.
        scaler: Scales that matrix.
        fill_value: Replaces missing values. It is the mean of the scaled rows,
            so that empty rows do not form a cluster.
        weight: The factor that balances this block against the others.
    """

    column_names: list[str]
    vectorizer: Vectorizer
    scaler: TfidfScaler | ClippedStandardScaler
    fill_value: torch.Tensor
    weight: float = 1.0

    @classmethod
    def fit_transform(
        cls,
        column_names: list[str],
        vectorizer: Vectorizer,
        columns: list[Any],
        seed: int,
    ) -> tuple['Block', Matrix, np.ndarray] | None:
        """Returns the block and its :meth:`transform` of ``columns``, or
        ``None`` if every row is empty."""
        unscaled, is_empty = vectorizer.transform(columns)
        if is_empty.all():
            return None
        x = unscaled[np.flatnonzero(~is_empty)]
        if isinstance(x, np.ndarray) and (is_missing := np.isnan(x)).any():
            median = np.ma.median(np.ma.array(x, mask=is_missing), 0).filled(0)
            x = np.where(is_missing, median, x)
        if isinstance(vectorizer, TermVectorizer):
            scaler: Any = TfidfScaler.fit(Csr.from_scipy(x))
        else:
            generator = torch.Generator().manual_seed(seed)
            scaler = fit_scaler(read_features(x), generator)
        mean = _apply_scaler(scaler, x).mean(0, dtype=np.float64)
        mean = mean.astype(np.float32)
        if isinstance(scaler, TfidfScaler):
            order = np.argsort(-abs(mean), kind='stable')
            mean[order[MAX_IMPUTED_NONZEROS:]] = 0
        block = cls(column_names, vectorizer, scaler, torch.from_numpy(mean))
        return block, block._scale_and_impute(unscaled, is_empty), is_empty

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.scaler, TfidfScaler)

    def transform(self, columns: list[Any]) -> MaskedMatrix:
        """Returns the weighted features of the parsed ``columns``, and a mask
        of the rows that were empty."""
        unscaled, is_empty = self.vectorizer.transform(columns)
        return self._scale_and_impute(unscaled, is_empty), is_empty

    def decode(self, x: Matrix) -> np.ndarray | None:
        """Returns the values that :meth:`transform` maps to ``x``, with imputed
        rows as missing values, or ``None`` for a block of several numbers."""
        imputed_row = self.fill_value.numpy() * np.float32(self.weight)
        x = scipy.sparse.csr_array(x)
        is_imputed = _mark_equal_rows(x, imputed_row)
        match self.vectorizer, self.scaler:
            case TermVectorizer() as vectorizer, _:
                return np.where(
                    is_imputed, np.array(None), vectorizer.decode(x)
                )
            case (
                NumericVectorizer() as vectorizer,
                ClippedStandardScaler(center, weight),
            ):
                scaled = x.toarray()[:, 0].astype(float) / self.weight
                values = scaled / float(weight) + float(center)
                return np.where(is_imputed, np.nan, vectorizer.decode(values))
        return None

    def _scale_and_impute(
        self, unscaled: Matrix, is_empty: np.ndarray
    ) -> Matrix:
        fill_value, weight = self.fill_value.numpy(), np.float32(self.weight)
        if self.is_sparse:
            x = _apply_scaler(self.scaler, unscaled)
            if is_empty.any():
                indicator = scipy.sparse.csr_array(
                    is_empty[:, None], dtype=x.dtype
                )
                x = x + indicator @ scipy.sparse.csr_array(fill_value[None])
            return x * weight
        # Chunks keep the temporaries of a wide block smaller than the result.
        x = np.empty(unscaled.shape, np.float32)
        for rows in split_range(len(x), x.shape[1], torch.device('cpu')):
            chunk = _apply_scaler(self.scaler, unscaled[rows])
            is_missing = np.isnan(chunk) | is_empty[rows, None]
            x[rows] = np.where(is_missing, fill_value, chunk) * weight
        return x


def _mark_equal_rows(x: scipy.sparse.csr_array, row: np.ndarray) -> np.ndarray:
    """Marks the rows of ``x`` that equal the dense ``row``."""
    is_equal = scipy.sparse.csr_array(
        (x.data == row[x.indices], x.indices, x.indptr), x.shape
    )
    count = np.count_nonzero(row)
    return (np.diff(x.indptr) == count) & (is_equal.sum(1) == count)


def _apply_scaler(
    scaler: TfidfScaler | ClippedStandardScaler, x: Matrix
) -> Matrix:
    if isinstance(scaler, ClippedStandardScaler):
        dense = x if isinstance(x, np.ndarray) else x.toarray()
        return scaler(torch.from_numpy(dense)).numpy()
    if isinstance(x, np.ndarray):
        x = scipy.sparse.csr_array(np.nan_to_num(x))
    if x.nnz == 0:
        return x
    return cast(Csr, scaler(Csr.from_scipy(x))).to_scipy()
