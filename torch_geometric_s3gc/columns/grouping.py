"""Groups columns into blocks, such as a bag of words or an embedding that has
one column per dimension."""

from collections.abc import Iterator

import numpy as np

from ..preprocessing.scalers import MAX_SAME_UNIT_RATIO, MIN_BAG_COLUMNS
from .column_spec import ColumnSpec
from .factorize import FactorizedColumn
from .vectorizers import (
    ArrayVectorizer,
    ColumnGroupVectorizer,
    NumericVectorizer,
    TermVectorizer,
    Vectorizer,
)

# The values in this module are empirical.
MIN_EMBEDDING_COLUMNS = 32
MIN_ZERO_FRACTION = 0.3  # Of the values in a sparse column.
# The range of the central 96% of a column, divided by its interquartile range.
# It is 3 for a Gaussian.
MAX_TAIL_RATIO = 6.0


def fit_vectorizers(
    specs: dict[str, ColumnSpec], columns: dict[str, FactorizedColumn]
) -> Iterator[tuple[list[str], Vectorizer]]:
    """Yields the column names and the vectorizer of each block, in an order
    that does not depend on the order of ``columns``."""
    names = sorted(columns)
    numeric_names = [name for name in names if specs[name].use == 'number']
    bag_names = [name for name in numeric_names if _is_sparse(columns[name])]
    if len(bag_names) >= MIN_BAG_COLUMNS:
        yield bag_names, ColumnGroupVectorizer(is_sparse=True)
    else:
        bag_names = []
    dense_names = sorted(set(numeric_names).difference(bag_names))
    if embedding_names := _find_embedding_columns(dense_names, columns):
        yield embedding_names, ColumnGroupVectorizer(is_sparse=False)

    for name in sorted(set(names).difference(bag_names, embedding_names)):
        use, column = specs[name].use, columns[name]
        if use in ('number', 'date'):
            yield [name], NumericVectorizer.fit(column, use == 'number')
        elif use == 'vector':
            yield [name], ArrayVectorizer(specs[name].vector_length)
        elif (vectorizer := TermVectorizer.fit(column, use)).vocabulary:
            yield [name], vectorizer


def _is_sparse(column: FactorizedColumn) -> bool:
    """Returns whether ``column`` is binary or has many zeros."""
    is_valid = ~np.isnan(column.values)
    values, counts = column.values[is_valid], column.count_values()[is_valid]
    is_binary = ((values == 0) | (values == 1)).all()
    zero_count = counts[values == 0].sum()
    return is_binary or zero_count >= MIN_ZERO_FRACTION * counts.sum()


def _find_embedding_columns(
    names: list[str], columns: dict[str, FactorizedColumn]
) -> list[str]:
    """Returns the columns in ``names`` with similar ranges, if there are at
    least ``MIN_EMBEDDING_COLUMNS``."""
    if len(names) < MIN_EMBEDDING_COLUMNS:
        return []
    ranges = np.array(
        [_compute_central_range(columns[name].to_array()) for name in names]
    )
    if np.isnan(ranges).all():
        return []
    log_ratios = abs(np.log(ranges / np.nanmedian(ranges)))
    column_indices = np.flatnonzero(log_ratios <= np.log(MAX_SAME_UNIT_RATIO))
    if len(column_indices) < MIN_EMBEDDING_COLUMNS:
        return []
    return [names[column_index] for column_index in column_indices]


def _compute_central_range(x: np.ndarray) -> float:
    """Returns the range of the central 96% of ``x``, or NaN if ``x`` is
    heavy-tailed and so requires its own transformation."""
    lower_bound, lower_quartile, upper_quartile, upper_bound = np.nanquantile(
        x, [0.02, 0.25, 0.75, 0.98]
    )
    max_range = MAX_TAIL_RATIO * (upper_quartile - lower_quartile)
    return (
        upper_bound - lower_bound
        if 0 < upper_bound - lower_bound <= max_range
        else np.nan
    )
