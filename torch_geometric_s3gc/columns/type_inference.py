"""Infers the type of a column from its name and its distinct values."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .column_spec import (
    ColumnSpec,
    Reason,
    normalize_unparsed_values,
    parse_vector,
)
from .date_format import DateFormat, is_date_candidate
from .factorize import (
    FactorizedColumn,
    format_value,
    parse_list,
    to_object_array,
)
from .integer_columns import has_identifier_values, is_code_column
from .number_format import BOOLEAN_TOKENS, NumberFormat
from .sentinels import (
    SECONDS_PER_DAY,
    find_date_sentinels,
    find_number_sentinels,
)
from .tokenizer import UNSPACED_SCRIPT_PATTERN, normalize_text

# Sample sizes, in distinct values; they bound the run time. A parser runs on
# the column only if it accepts part of the sample.
SAMPLE_SIZE, LIST_LENGTH_SAMPLE_SIZE = 200, 10_000

# The remaining values are empirical.
MIN_PARSED_SAMPLE_FRACTION = 0.25
# A number or date column can have invalid values in MAX_INVALID_ROW_FRACTION of
# its rows, or else up to MAX_INVALID_TOKENS distinct invalid values, with at
# least MIN_VALUES_PER_INVALID_TOKEN distinct valid values for each.
MAX_INVALID_ROW_FRACTION = 0.2
MAX_INVALID_TOKENS, MIN_VALUES_PER_INVALID_TOKEN = 20, 10
# Codes and strings are ids if more than this fraction of the rows is distinct.
MAX_CATEGORY_UNIQUE_FRACTION = 0.9
# Phrases are text if more than MAX_PHRASE_UNIQUE_FRACTION of the rows are
# unique, or if there are more than MAX_PHRASE_LEVELS distinct phrases.
MAX_PHRASE_UNIQUE_FRACTION, MAX_PHRASE_LEVELS = 0.2, 50

_WORD_SEPARATOR_PATTERN = re.compile(r'[\s,;|]+')


class ColumnValues(NamedTuple):
    """A column's name, its distinct values and their row counts, and a sample
    of the values that are not missing."""

    name: str
    values: np.ndarray
    counts: np.ndarray
    sample: np.ndarray


def infer_column_type(
    name: str, series: pd.Series, is_selected: bool
) -> ColumnSpec:
    """Returns the type and format of ``series``. A column of ids is excluded
    unless ``is_selected`` is ``True``."""
    factorized = FactorizedColumn.from_series(series)
    values = factorized.values
    counts = factorized.count_values()
    if values.dtype.kind == 'M':
        column = ColumnValues(name, values, counts, values[:0])
        return _build_timestamp_spec(column)
    sample = to_object_array(
        value
        for value in _sample_values(values)
        if format_value(value) is not None
    )
    if len(sample) and all(parse_list(value) is not None for value in sample):
        return _infer_list_type(name, values)
    if any(isinstance(value, tuple) for value in sample):
        return ColumnSpec(name, 'tokens')
    column = ColumnValues(name, values, counts, sample)
    return (
        _infer_number_type(column, is_selected)
        or _infer_date_type(column)
        or _infer_string_type(column, is_selected)
    )


def _sample_values(values: np.ndarray) -> np.ndarray:
    return values[:: len(values) // SAMPLE_SIZE + 1]


def _infer_list_type(name: str, values: np.ndarray) -> ColumnSpec:
    """Numeric lists of equal length are vectors if they have non-integers or
    mostly have duplicates, which lists of token ids do not."""
    lengths = {
        len(parse_list(value) or [])
        for value in values[:LIST_LENGTH_SAMPLE_SIZE]
    } - {0}
    lists = list(filter(None, map(parse_list, values[:SAMPLE_SIZE])))
    vectors = [
        vector for vector in map(parse_vector, lists) if vector is not None
    ]
    if len(lengths) == 1 and 0 < len(vectors) == len(lists):
        valid_values = [vector[~np.isnan(vector)] for vector in vectors]
        has_duplicates = [len(set(row)) < len(row) for row in valid_values]
        has_non_integers = np.modf(np.concatenate(valid_values))[0].any()
        if has_non_integers or np.mean(has_duplicates) > 0.5:
            return ColumnSpec(name, 'vector', vector_length=lengths.pop())
    return ColumnSpec(name, 'tokens')


def _infer_number_type(
    column: ColumnValues, is_selected: bool
) -> ColumnSpec | None:
    name, values, counts, sample = column
    if values.dtype == object:
        with_point = NumberFormat('.').parse(sample)
        if np.isnan(with_point).any() and not _is_partly_parsed(
            np.fmax(with_point, NumberFormat(',').parse(sample))
        ):
            return None
    number_format = NumberFormat.fit(name, values)
    numbers = number_format.parse(values)
    spec = _build_parsed_spec(column, 'number', number_format, numbers)
    if spec is None or not spec.is_used:
        return spec
    is_valid = ~np.isnan(numbers) & ~np.isin(numbers, spec.sentinels)
    numbers, counts = numbers[is_valid], counts[is_valid]
    if len(numbers) <= 2 or (numbers % 1).any() or numbers.min() < -1:
        return spec
    is_code = is_code_column(name, sample, numbers, counts)
    if is_code and len(numbers) <= MAX_CATEGORY_UNIQUE_FRACTION * counts.sum():
        return ColumnSpec(name, 'category', Reason.INTEGER_CODES)
    if not is_selected and (is_code or has_identifier_values(numbers, counts)):
        return ColumnSpec(name, 'left out', Reason.IDENTIFIER)
    return spec


def _infer_date_type(column: ColumnValues) -> ColumnSpec | None:
    name, values, _, sample = column
    if 2 * sum(map(is_date_candidate, sample)) < len(sample):
        return None
    if not _is_partly_parsed(
        np.fmax(DateFormat(False).parse(sample), DateFormat(True).parse(sample))
    ):
        return None
    date_format = DateFormat.fit(name, values)
    seconds = date_format.parse(values)
    return _build_parsed_spec(column, 'date', date_format, seconds)


def _build_timestamp_spec(column: ColumnValues) -> ColumnSpec:
    seconds = DateFormat().parse(column.values)
    is_finite = ~np.isnan(seconds)
    spec = ColumnSpec(column.name, 'date', format=DateFormat())
    return _add_sentinels(spec, seconds[is_finite], column.counts[is_finite])


def _add_sentinels(
    spec: ColumnSpec, numbers: np.ndarray, counts: np.ndarray
) -> ColumnSpec:
    """Returns ``spec`` with the sentinels among its finite ``numbers``."""
    is_date = spec.use == 'date'
    sentinels = (find_date_sentinels if is_date else find_number_sentinels)(
        numbers
    )
    if not sentinels:
        return _exclude_if_constant(spec, numbers)
    example = f'{sentinels[0]:.12g}'
    if is_date:
        example = str(np.datetime64(int(sentinels[0] // SECONDS_PER_DAY), 'D'))
    row_count = counts[np.isin(numbers, sentinels)].sum()
    message = (
        f'{row_count:,} sentinel values treated as missing, such as {example}'
    )
    reason = '; '.join(filter(None, [spec.reason, message]))
    return replace(spec, reason=reason, sentinels=sentinels)


def _is_partly_parsed(numbers: np.ndarray) -> bool:
    min_count = MIN_PARSED_SAMPLE_FRACTION * max(len(numbers), 1)
    return np.isfinite(numbers).sum() >= min_count


def _build_parsed_spec(
    column: ColumnValues,
    use: str,
    parser: NumberFormat | DateFormat,
    numbers: np.ndarray,
) -> ColumnSpec | None:
    """Returns the spec for ``numbers``, the result of ``parser`` on the values
    of ``column``, or ``None`` if too many of those are invalid."""
    is_valid = ~np.isnan(numbers)
    tokens = normalize_unparsed_values(column.values[~is_valid])
    invalid_tokens = sorted(set(tokens) - {None})
    is_invalid = [token is not None for token in tokens]
    invalid_count = column.counts[~is_valid][is_invalid].sum()
    row_count = invalid_count + column.counts[is_valid].sum()
    max_rows = max(MAX_INVALID_ROW_FRACTION * row_count, 1)
    max_tokens = min(
        is_valid.sum() / MIN_VALUES_PER_INVALID_TOKEN, MAX_INVALID_TOKENS
    )
    if invalid_tokens and not is_valid.any():
        return None
    if invalid_count > max_rows and len(invalid_tokens) > max_tokens:
        return None
    reason = ''
    if invalid_count:
        example = invalid_tokens[0][:30]
        reason = f'{invalid_count:,} unparsable, such as {example!r}'
    spec = ColumnSpec(column.name, use, reason, parser, invalid_tokens)
    return _add_sentinels(spec, numbers[is_valid], column.counts[is_valid])


def _infer_string_type(column: ColumnValues, is_selected: bool) -> ColumnSpec:
    name, values, counts, _ = column
    texts = to_object_array(
        text and normalize_text(text) for text in map(format_value, values)
    )
    codes, levels = pd.factorize(texts)
    if len(levels) < 2:
        return _exclude_if_constant(ColumnSpec(name, 'category'), levels)
    if all(level in BOOLEAN_TOKENS for level in levels):
        return ColumnSpec(name, 'category', Reason.BOOLEAN)
    level_counts = np.bincount(codes + 1, counts)[1:]
    unique_fraction = (level_counts == 1).sum() / level_counts.sum()
    has_phrases = np.mean(list(map(_is_phrase, _sample_values(levels)))) > 0.5
    if has_phrases and (
        unique_fraction > MAX_PHRASE_UNIQUE_FRACTION
        or len(levels) > MAX_PHRASE_LEVELS
    ):
        return ColumnSpec(name, 'text')
    if unique_fraction <= MAX_CATEGORY_UNIQUE_FRACTION:
        return ColumnSpec(name, 'category')
    if is_selected:
        return ColumnSpec(name, 'text')
    return ColumnSpec(name, 'left out', Reason.IDENTIFIER)


def _is_phrase(text: str) -> bool:
    """Returns whether ``text`` has several words or list elements, unlike a
    phone number or a postal code."""
    tokens = _WORD_SEPARATOR_PATTERN.split(text)
    if len(tokens) > 1 and any(separator in text for separator in ',;|'):
        return True
    alphabetic_count = sum(token[:1].isalpha() for token in tokens)
    has_words = alphabetic_count > 2 or bool(re.search(r'[^\W\d]{3}', text))
    unspaced_length = sum(map(len, UNSPACED_SCRIPT_PATTERN.findall(text)))
    return (len(tokens) > 1 and has_words) or unspaced_length > 3


def _exclude_if_constant(spec: ColumnSpec, values: np.ndarray) -> ColumnSpec:
    if len(values) and (values != values[0]).any():
        return spec
    reason = Reason.CONSTANT if len(values) else Reason.EMPTY
    return ColumnSpec(spec.name, 'left out', reason)
