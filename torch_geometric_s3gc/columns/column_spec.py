"""The inferred type and format of one column."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from ..utils.text import ALL_MISSING_TOKENS, NUMERIC_MISSING_TOKENS, quote_value
from .date_format import DateFormat, convert_to_datetimes
from .factorize import (
    FactorizedColumn,
    format_value,
    parse_list,
    to_object_array,
)
from .number_format import NumberFormat
from .tokenizer import normalize_text


class Reason(StrEnum):
    """Why a column has its ``use``. Saved encodings contain these values."""

    IGNORED = 'ignored'
    NOT_SELECTED = 'not chosen'
    EMPTY = 'empty'
    CONSTANT = 'constant'
    IDENTIFIER = 'looks like an id'
    NO_VARIANCE = 'too few values repeat or vary'
    BOOLEAN = 'yes or no'
    INTEGER_CODES = 'codes, not magnitudes'


@dataclass(frozen=True)
class ColumnSpec:
    """The type and format of a column.

    Args:
        name: The name of the column in the table.
        use: ``'number'``, ``'date'``, ``'category'``, ``'text'``,
            ``'tokens'``, ``'vector'`` or ``'left out'``.
        reason: A :class:`Reason`, or a message about the missing values.
        format: The parser of a number or date column.
        invalid_tokens: The normalized strings that ``format`` could not parse
            during fitting. They are treated as missing values.
        vector_length: The length of the values of a vector column.
        sentinels: The parsed numbers that are treated as missing values.
    """

    name: str
    use: str
    reason: str = ''
    format: NumberFormat | DateFormat | None = None
    invalid_tokens: list[str] = field(default_factory=list)
    vector_length: int = 0
    sentinels: list[float] = field(default_factory=list)

    @property
    def is_used(self) -> bool:
        return self.use != 'left out'

    @property
    def is_excluded_by_user(self) -> bool:
        return self.reason in (Reason.IGNORED, Reason.NOT_SELECTED)

    def parse(self, column: pd.Series) -> FactorizedColumn:
        """Parses ``column`` to floats, strings, lists of strings or vectors.
        A missing value is NaN among floats, and :obj:`None` otherwise."""
        factorized = FactorizedColumn.from_series(column)
        if self.format is not None:
            return factorized.with_values(
                self._parse_numbers(factorized.values)
            )
        parsers = {'tokens': _parse_tokens, 'vector': self._parse_vector}
        values = map(parsers.get(self.use, format_value), factorized.values)
        return factorized.with_values(to_object_array(values))

    def convert_to_array(self, column: pd.Series) -> np.ndarray:
        """Returns the parsed value of each row of ``column``, with dates as
        ``datetime64`` and categories normalized."""
        parsed = self.parse(column)
        if self.use == 'date':
            return convert_to_datetimes(parsed.to_array())
        if self.use == 'category':
            levels = (
                value and normalize_text(value) for value in parsed.values
            )
            parsed = parsed.with_values(to_object_array(levels))
        return parsed.to_array(None)

    def with_invalid_tokens(self, column: pd.Series) -> 'ColumnSpec':
        """Adds the strings in ``column`` that ``format`` cannot parse."""
        if self.format is None:
            return self
        _, tokens = self._apply_format(
            FactorizedColumn.from_series(column).values
        )
        return replace(self, invalid_tokens=self.invalid_tokens + tokens)

    def _apply_format(self, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Returns the numbers, and the sorted strings that are neither numbers,
        missing values nor ``invalid_tokens``."""
        assert self.format is not None
        numbers = self.format.parse(values)
        is_unparsed = np.isnan(numbers)
        if self.use == 'date' and values.dtype.kind == 'M':
            is_unparsed[:] = False  # An infinite timestamp is a missing value.
        tokens = normalize_unparsed_values(values[is_unparsed])
        new_tokens = set(tokens).difference(self.invalid_tokens, [None])
        return numbers, sorted(new_tokens)

    def _parse_numbers(self, values: np.ndarray) -> np.ndarray:
        numbers, new_tokens = self._apply_format(values)
        if new_tokens:
            expected = f'a {self.use} in the fitted format'
            raise self._make_parse_error(new_tokens[0], expected)
        if self.sentinels:
            numbers[np.isin(numbers, self.sentinels)] = np.nan
        return numbers

    def _parse_vector(self, value: Any) -> np.ndarray | None:
        if format_value(value) is None or (elements := parse_list(value)) == []:
            return None
        vector = parse_vector(elements or [])
        if vector is None or len(vector) != self.vector_length:
            expected = f'a list of {self.vector_length} numbers'
            raise self._make_parse_error(value, expected)
        return vector

    def _make_parse_error(self, value: Any, expected: str) -> ValueError:
        return ValueError(
            f'Column {self.name!r} has {quote_value(value)}, which is not '
            f'{expected}; correct the value or replace it with a missing value'
        )


def normalize_unparsed_values(values: np.ndarray) -> list[Any]:
    """Returns each of ``values`` as a normalized string, or as :obj:`None` if
    it denotes a missing number."""
    tokens = (normalize_text(format_value(value) or 'na') for value in values)
    return [
        None if token in NUMERIC_MISSING_TOKENS else token for token in tokens
    ]


def parse_vector(elements: list[str]) -> np.ndarray | None:
    """Returns ``elements`` as floats, with NaN for a missing one, or
    :obj:`None` if one is not a number."""
    numbers = [
        'nan' if element.lower() in ALL_MISSING_TOKENS else element
        for element in elements
    ]
    try:
        return np.array(numbers, float)
    except ValueError:
        return None


def _parse_tokens(value: Any) -> list[str] | None:
    tokens = parse_list(value)
    if tokens is None:
        tokens = [format_value(value) or '']
    return [token for token in tokens if token] or None
