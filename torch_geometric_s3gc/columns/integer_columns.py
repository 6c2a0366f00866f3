"""Distinguishes categorical codes and ids from integer measurements.

Both functions take a column's distinct ``numbers`` and their row ``counts``.
All thresholds are empirical.
"""

import re

import numpy as np

# Leading zeros indicate codes from this value; months and hours are smaller.
MIN_ZERO_PADDED_CODE = 100
# Otherwise, codes have 5 or 6 digits, as postal codes do. Per distinct code,
# the column has more than MIN_ROWS_PER_CODE rows, and its range has more than
# MIN_RANGE_PER_CODE integers.
MIN_CODE, MAX_CODE = 10**4, 10**6 - 1
MIN_ROWS_PER_CODE, MIN_RANGE_PER_CODE = 5, 20

MIN_ID_COUNT, MIN_ID_UNIQUE_FRACTION = 5, 0.99
# Uniform measurements would have about count**2 / (2 * range) duplicates. Ids
# have fewer by at least this factor.
MIN_DUPLICATE_DEFICIT = 10
# Unix times from 1979 to 2049, which are not ids, in seconds or milliseconds.
MIN_UNIX_TIME, MAX_UNIX_TIME = 3e8, 2.5e9
# Values are also ids if there are at least MIN_FIXED_LENGTH_ID_COUNT, all with
# the same number of digits, at least MIN_FIXED_LENGTH_ID_DIGITS; or if their
# median is at least MIN_LONG_ID.
MIN_FIXED_LENGTH_ID_COUNT, MIN_FIXED_LENGTH_ID_DIGITS = 20, 8
MIN_LONG_ID = 1e12

_CODE_NAME_PATTERN = re.compile(
    r'(?:^| )(?:(?:zip|post|postal|area)?code|zip|postal|plz|fips|sku|isbn'
    r'|(?:user|node|uu|gu)?id|phone|telephone|serial)(?: (?:no|number))?$'
)
_WORD_BOUNDARY_PATTERN = re.compile(r'(?<=[a-z])(?=[A-Z])|[\W_]+')
_ZERO_PADDED_PATTERN = re.compile(r'\s*0\d+\s*')


def is_code_column(
    name: str, sample: np.ndarray, numbers: np.ndarray, counts: np.ndarray
) -> bool:
    """Returns whether ``name`` denotes codes, an unparsed value in ``sample``
    has leading zeros, or ``numbers`` have equal length and many duplicates."""
    name_words = _WORD_BOUNDARY_PATTERN.sub(' ', name).lower().strip()
    if _CODE_NAME_PATTERN.search(name_words):
        return True
    minimum, maximum = numbers.min(), numbers.max()
    if maximum >= MIN_ZERO_PADDED_CODE and any(
        _ZERO_PADDED_PATTERN.fullmatch(str(value)) for value in sample
    ):
        return True
    # Prices and salary bands also have few distinct values.
    is_rounded = (numbers % 5 == 0).mean() > 0.5 or (
        numbers % 10 == 9
    ).mean() > 0.5
    return (
        MIN_CODE <= minimum < maximum <= MAX_CODE
        and _count_digits(minimum) == _count_digits(maximum)
        and MIN_ROWS_PER_CODE * len(numbers) < counts.sum()
        and MIN_RANGE_PER_CODE * len(numbers) < maximum - minimum
        and not is_rounded
    )


def has_identifier_values(numbers: np.ndarray, counts: np.ndarray) -> bool:
    """Returns whether the values are nearly unique, and either too dense to be
    unique by coincidence or too long to be measurements."""
    unique_count, row_count = len(numbers), counts.sum()
    if unique_count < max(MIN_ID_UNIQUE_FRACTION * row_count, MIN_ID_COUNT):
        return False
    minimum, maximum = numbers.min(), numbers.max()
    range_size = maximum - minimum + 1
    duplicate_count = row_count - unique_count
    expected_duplicates = unique_count**2 / (2 * range_size)
    if range_size == unique_count or (
        expected_duplicates > MIN_DUPLICATE_DEFICIT * (1 + duplicate_count)
    ):
        return True
    if any(
        minimum / unit > MIN_UNIX_TIME and maximum / unit < MAX_UNIX_TIME
        for unit in (1, 1e3)
    ):
        return False
    has_fixed_length = (
        _count_digits(minimum)
        == _count_digits(maximum)
        >= MIN_FIXED_LENGTH_ID_DIGITS
        and unique_count >= MIN_FIXED_LENGTH_ID_COUNT
    )
    return has_fixed_length or np.median(numbers) >= MIN_LONG_ID


def _count_digits(number: float) -> int:
    return len(f'{number:.0f}')
