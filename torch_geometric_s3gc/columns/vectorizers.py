"""Converts parsed columns to unscaled matrices.

Each ``transform`` returns a matrix and a mask of its empty rows. In a dense
matrix, a missing value is NaN.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from ..utils.missing_rows import is_imputed_by_fit, mark_zero_rows
from .factorize import FactorizedColumn, to_object_array
from .tokenizer import normalize_text, words

# Empirical. A column with a skewness above MAX_SKEWNESS is transformed by
# arcsinh, if that scales its skewness by less than MAX_SKEWNESS_RATIO.
MAX_SKEWNESS, MAX_SKEWNESS_RATIO = 1.0, 0.9
KURTOSIS_WEIGHT = 0.8  # Multiplies sqrt(excess kurtosis); empirical.

MAX_VOCABULARY_SIZE = 20000  # Terms; bounds the memory.
# Empirical. A term is retained if it occurs in MIN_TERM_COUNT rows. For a
# category, the threshold is one per ROWS_PER_LEVEL_COUNT rows, up to
# MAX_LEVEL_COUNT.
MIN_TERM_COUNT, ROWS_PER_LEVEL_COUNT, MAX_LEVEL_COUNT = 2, 500, 10

MAX_FLOAT32_MAGNITUDE = 1e15  # Its square does not overflow float32.

DECODED_DIGITS = 5  # Below the leading digit of a column's scale.

type Matrix = np.ndarray | scipy.sparse.csr_array
type MaskedMatrix = tuple[Matrix, np.ndarray]


@dataclass(frozen=True)
class NumericVectorizer:
    """Maps a number or date column ``x`` to ``(f(x) - center) / scale``, where
    ``f(x) = arcsinh(x / arcsinh_scale)``, or ``x`` if ``arcsinh_scale`` is 0.
    """

    arcsinh_scale: float
    center: float
    scale: float

    @classmethod
    def fit(
        cls, column: FactorizedColumn, reduce_skew: bool
    ) -> 'NumericVectorizer':
        x = column.to_array()
        x = x[~np.isnan(x)]
        arcsinh_scale = _select_arcsinh_scale(x) if reduce_skew else 0.0
        x = _apply_arcsinh(x, arcsinh_scale)
        center = np.median(x) if len(x) else 0.0
        deviations = abs(x - center)[x != center]
        scale = np.median(deviations) if len(deviations) else 1.0
        return cls(arcsinh_scale, float(center), float(scale))

    def transform(self, columns: list[FactorizedColumn]) -> MaskedMatrix:
        x = _apply_arcsinh(columns[0].to_array(), self.arcsinh_scale)
        x = (x - self.center) / self.scale
        return _clip_to_float32(x)[:, None], np.isnan(x)

    def decode(self, x: np.ndarray) -> np.ndarray:
        """Inverts :meth:`transform`, and rounds off the error of float32."""
        x, unit = x * self.scale + self.center, self.scale
        if scale := self.arcsinh_scale:
            x, unit = np.sinh(x) * scale, unit * scale
        return x.round(DECODED_DIGITS - int(np.floor(np.log10(unit)))) + 0.0


def _select_arcsinh_scale(x: np.ndarray) -> float:
    """Returns the magnitude above which ``x`` is mapped logarithmically, or 0
    if ``x`` is not skewed. The result is proportional to the unit of ``x``."""
    if len(x) == 0:
        return 0.0
    x = x.clip(*np.quantile(x, [0.01, 0.99], method='nearest'))
    if (skewness := _compute_skewness(x)) <= MAX_SKEWNESS:
        return 0.0
    scales = np.quantile(abs(x[x != 0]), [0.5, 0.1, 0.01]) * [1, 1, 0.5]
    skewnesses = [
        _compute_skewness(_apply_arcsinh(x, scale)) for scale in scales
    ]
    if min(skewnesses) >= MAX_SKEWNESS_RATIO * skewness:
        return 0.0
    return float(scales[np.argmin(skewnesses)])


def _compute_skewness(x: np.ndarray) -> float:
    """Returns the absolute skewness or, if it is larger, a function of the
    excess kurtosis, which detects symmetric heavy tails."""
    if (value_range := np.ptp(x)) == 0:
        return 0.0
    z = (x - x.mean()) / value_range
    z /= z.std()
    squares = z * z
    excess_kurtosis = max((squares * squares).mean() - 3, 0)
    return max(
        abs((squares * z).mean()), KURTOSIS_WEIGHT * excess_kurtosis**0.5
    )


def _apply_arcsinh(x: np.ndarray, scale: float) -> np.ndarray:
    return np.arcsinh(x / scale) if scale else x


def _clip_to_float32(x: np.ndarray) -> np.ndarray:
    limit = MAX_FLOAT32_MAGNITUDE
    return x.clip(-limit, limit).astype(np.float32)


@dataclass(frozen=True)
class TermVectorizer:
    """Counts the categories, words or tokens of a column."""

    use: str
    vocabulary: list[str]

    @classmethod
    def fit(cls, column: FactorizedColumn, use: str) -> 'TermVectorizer':
        """Retains the terms that occur in several rows, since a rare term
        contributes to the similarity of few nodes."""
        row_counts: Counter[str] = Counter()
        extract_terms = cls(use, [])._extract_terms
        for value, row_count in zip(
            column.values, column.count_values().tolist()
        ):
            row_counts.update(dict.fromkeys(extract_terms(value), row_count))
        min_count = MIN_TERM_COUNT
        if use == 'category':
            proportional_count = len(column.codes) // ROWS_PER_LEVEL_COUNT
            min_count = min(max(proportional_count, min_count), MAX_LEVEL_COUNT)
        frequent_terms = row_counts.most_common(MAX_VOCABULARY_SIZE)
        return cls(
            use,
            [
                term
                for term, row_count in frequent_terms
                if row_count >= min_count
            ],
        )

    def transform(self, columns: list[FactorizedColumn]) -> MaskedMatrix:
        from sklearn.feature_extraction.text import CountVectorizer

        vectorizer = CountVectorizer(
            analyzer=self._extract_terms,
            vocabulary=self.vocabulary,
            dtype=np.float32,
        )
        # The code -1 of a missing value indexes the last row, which is empty.
        counts = vectorizer.transform([*columns[0].values, None])
        x = scipy.sparse.csr_array(counts)[columns[0].codes]
        return x, np.diff(x.indptr) == 0

    def decode(self, x: scipy.sparse.csr_array) -> np.ndarray:
        """Returns the terms of each row, as a list of tokens or a string."""
        terms = np.array(self.vocabulary, object)[x.indices]
        convert = list if self.use == 'tokens' else ' '.join
        return to_object_array(map(convert, np.split(terms, x.indptr[1:-1])))

    def _extract_terms(self, value: Any) -> Iterable[str]:
        if value is None:
            return ()
        if self.use == 'tokens':
            return value
        return words(value) if self.use == 'text' else [normalize_text(value)]


@dataclass(frozen=True)
class ColumnGroupVectorizer:
    """Stacks numeric columns into one dense or sparse matrix."""

    is_sparse: bool

    def transform(self, columns: list[FactorizedColumn]) -> MaskedMatrix:
        row_count = len(columns[0].codes)
        is_empty = np.ones(row_count, bool)
        if not self.is_sparse:
            x = np.empty((row_count, len(columns)), np.float32)
            for index, column in enumerate(columns):
                x[:, index] = column_values = _clip_to_float32(
                    column.to_array()
                )
                is_empty &= np.isnan(column_values)
            return x, is_empty
        values, row_indices = [], []
        for column in columns:
            x = _clip_to_float32(column.to_array())
            is_empty &= np.isnan(x)
            row_indices.append(np.flatnonzero(abs(x) > 0).astype(np.int32))
            values.append(x[row_indices[-1]])
        colptr = np.cumsum([0, *map(len, values)])
        arrays = np.concatenate(values), np.concatenate(row_indices), colptr
        matrix = scipy.sparse.csc_array(arrays, (row_count, len(columns)))
        return matrix.tocsr(), is_empty


@dataclass(frozen=True)
class ArrayVectorizer:
    """Stacks the values of a column of lists of ``vector_length`` numbers."""

    vector_length: int

    def transform(self, columns: list[FactorizedColumn]) -> MaskedMatrix:
        empty_row = np.full(self.vector_length, np.nan)
        vectors = [*columns[0].values, None]
        x = np.array(
            [empty_row if vector is None else vector for vector in vectors]
        )
        x = _clip_to_float32(np.where(np.isinf(x), np.nan, x))[columns[0].codes]
        return x, np.isnan(x).all(1)


@dataclass(frozen=True)
class PassthroughVectorizer:
    """Returns the ``matrix`` argument, in which a row of NaN is empty."""

    column_count: int
    zero_rows_are_empty: bool = False

    @classmethod
    def fit(cls, x: Matrix) -> 'PassthroughVectorizer':
        zero_fraction = mark_zero_rows(x).sum() / max(x.shape[0], 1)
        return cls(x.shape[1], is_imputed_by_fit(x.shape[1], zero_fraction))

    def transform(self, columns: list[Matrix]) -> MaskedMatrix:
        x = columns[0]
        if x.shape[1] != self.column_count:
            raise ValueError(
                f'The feature matrix has {x.shape[1]} columns, but the encoder '
                f'was fitted with {self.column_count}'
            )
        is_empty = mark_zero_rows(x) & self.zero_rows_are_empty
        if isinstance(x, np.ndarray):
            is_empty |= np.isnan(x[:, 0])
        return x, is_empty


type Vectorizer = (
    NumericVectorizer
    | TermVectorizer
    | ColumnGroupVectorizer
    | ArrayVectorizer
    | PassthroughVectorizer
)
