"""Detects sentinels: numbers such as -999 that denote a missing value.

A sentinel has a conventional value, and is isolated from the other values of
its column. Both are required: 99 is a valid age, and a rare large value or a
frequent 0 is data.
"""

import numpy as np

SECONDS_PER_DAY = 86400

_MAGNITUDES = [
    # Repeated nines, as in 99, 9999, 999.9 and 99.99.
    *(
        float(f'{"9" * digit_count}.{"9" * decimal_count}')
        for digit_count in range(1, 13)
        for decimal_count in range(4)
    ),
    # Survey codes for other kinds of non-response, as in 998, 997 and 888.
    *(
        float(prefix * (digit_count - 1) + last_digit)
        for digit_count in range(2, 8)
        for prefix, last_digit in ('98', '97', '88', '77')
    ),
    # The limits of 16-bit and 32-bit integers.
    *(2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1),
    # The fill values of well logs, CMIP, netCDF and GDAL.
    *(999.25, 1e20, 1e30, 9.96921e36, 3.4028235e38),
]
_NUMBERS = np.array([*_MAGNITUDES, *np.negative(_MAGNITUDES), -1])
# A float32 column has the fractional and the large values rounded. Rounding
# 999,999,999 would add 1e9, which is not a sentinel.
_IS_ROUNDED = (_NUMBERS % 1 != 0) & (abs(_NUMBERS) < 1e5) | (
    abs(_NUMBERS) >= 1e20
)
SENTINEL_NUMBERS = np.union1d(
    _NUMBERS, _NUMBERS[_IS_ROUNDED].astype(np.float32)
)

# The minimum, zero and maximum dates of databases, spreadsheets and pandas.
SENTINEL_DAYS = np.array(
    ['0001-01-01', '1677-09-21', '1753-01-01', '1899-12-30', '1900-01-01']
    + ['1970-01-01', '2099-12-31', '2262-04-11', '2999-12-31', '9999-12-31'],
    'datetime64[D]',
).astype(np.int64)


def find_number_sentinels(numbers: np.ndarray) -> list[float]:
    """Returns the sentinels among the distinct, finite ``numbers``."""
    is_candidate = np.isin(numbers, SENTINEL_NUMBERS)
    candidates, valid_values = numbers[is_candidate], numbers[~is_candidate]
    if len(candidates) == 0 or len(valid_values) < 2:
        return []
    is_sentinel = _is_isolated(candidates, valid_values)
    if (
        valid_values.min() >= 0
    ):  # Except for -1 next to 0, as in a rating scale.
        is_sentinel |= candidates < min(valid_values.min() - 1, 0)
    if (np.floor(valid_values) % 10 == 9).mean() > 0.5:  # Prices: 19, 49, 999.
        is_sentinel &= candidates < 0
    return np.unique(candidates[is_sentinel]).tolist()


def find_date_sentinels(seconds: np.ndarray) -> list[float]:
    """Returns the sentinels among the distinct, finite Unix times."""
    is_candidate = np.isin(seconds // SECONDS_PER_DAY, SENTINEL_DAYS)
    candidates, valid_values = seconds[is_candidate], seconds[~is_candidate]
    if len(candidates) == 0 or len(valid_values) < 2:
        return []
    return np.unique(
        candidates[_is_isolated(candidates, valid_values)]
    ).tolist()


def _is_isolated(
    candidates: np.ndarray, valid_values: np.ndarray
) -> np.ndarray:
    """Returns whether the distance of each of ``candidates`` from the range of
    ``valid_values`` exceeds the length of that range."""
    minimum, maximum = valid_values.min(), valid_values.max()
    return (
        np.maximum(minimum - candidates, candidates - maximum)
        > maximum - minimum
    )
