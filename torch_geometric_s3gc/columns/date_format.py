"""Parses dates and times in common notations."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

# Empirical. If the day-first and month-first values have this correlation, they
# are nearly the same feature, and an ambiguous order is not an error.
MIN_ORDER_CORRELATION = 0.99
# Fraction of the distinct values; empirical. A column mixes the two orders if
# each is the only valid one for more than this fraction.
MAX_MINORITY_ORDER_FRACTION = 0.02
MAX_DATE_LENGTH = 49  # Characters.
# About 10,000 years from the Unix epoch. Larger values are treated as missing:
# databases store an infinite date as the limit of its integer type.
MAX_SECONDS = 3.2e11
MAX_TICKS = 9.2233e18  # Just below the limit of int64, for nanoseconds.

_ISO_PATTERN = re.compile(r'\d{4}-\d\d(?:-\d\d|$)')
_TIME_PATTERN = re.compile(
    r'(?:,?\s+(?:at\s+)?|T)(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\s?[ap]m)?'
    r'\s?(?:Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?)?)$',
    re.IGNORECASE,
)
# Weekdays, ordinal suffixes and separators.
_IGNORED_PATTERN = re.compile(
    r'^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bof\b'
    r'|(?<=sep)t\b|[-/.,年月日]'
)
_VERSION_NUMBER_PATTERN = re.compile(r'\d\.\d+\.\d\d?|\d+\.\d\.\d\d?')
_MONTH_NAME_TEMPLATES = [
    '%d {} %Y',
    '{} %d %Y',
    '%Y {} %d',
    '%d {} %y',
    '{} %d %y',
    '{} %Y',
]
_UNAMBIGUOUS_FORMATS = ['%Y %m %d'] + [
    template.format(month)
    for template in _MONTH_NAME_TEMPLATES
    for month in ('%b', '%B')
]


@dataclass(frozen=True)
class DateFormat:
    """A date parser. With ``day_first``, 03/04/2020 is the 3rd of April."""

    day_first: bool = False

    def parse(self, values: np.ndarray) -> np.ndarray:
        """Returns Unix times in seconds, with NaN for invalid values."""
        if values.dtype.kind == 'M':
            return _convert_to_seconds(values)
        texts = np.array([str(value).strip() for value in values], object)
        is_iso = np.array(
            [bool(_ISO_PATTERN.match(text)) for text in texts], bool
        )
        seconds = np.full(len(texts), np.nan)
        seconds[is_iso] = _parse_with_format(texts[is_iso], 'ISO8601')
        if (is_unparsed := np.isnan(seconds)).any():
            seconds[is_unparsed] = self._parse_non_iso(texts[is_unparsed])
        return seconds

    @classmethod
    def fit(cls, name: str, values: np.ndarray) -> 'DateFormat':
        """Selects the order of day and month that parses more of ``values``.
        Raises ``ValueError`` if the order in column ``name`` is ambiguous."""
        month_first = cls(False).parse(values)
        day_first = cls(True).parse(values)
        only_month_first = values[np.isnan(day_first) & ~np.isnan(month_first)]
        only_day_first = values[np.isnan(month_first) & ~np.isnan(day_first)]
        minority_count = min(len(only_month_first), len(only_day_first))
        if minority_count > MAX_MINORITY_ORDER_FRACTION * len(values):
            examples = f'both {only_month_first[0]!r} and {only_day_first[0]!r}'
            raise _make_ambiguous_order_error(name, examples)
        if len(only_month_first) or len(only_day_first):
            return cls(len(only_day_first) > len(only_month_first))
        ambiguous_values = values[abs(month_first - day_first) > 0]
        if len(ambiguous_values) == 0:
            return cls()
        # Locales that separate dates with periods write the day first.
        if re.match(r'\s*\d+\.', ambiguous_values[0]):
            return cls(True)
        seconds = np.stack([month_first, day_first])[:, ~np.isnan(month_first)]
        if (
            np.ptp(seconds[0]) > 0
            and np.corrcoef(seconds)[0, 1] < MIN_ORDER_CORRELATION
        ):
            raise _make_ambiguous_order_error(name, repr(ambiguous_values[0]))
        return cls()

    def _parse_non_iso(self, texts: np.ndarray) -> np.ndarray:
        """Parses the distinct dates and times of day separately, since there
        are far fewer of those than of their combinations."""
        pairs = [(*_TIME_PATTERN.split(text), '0:00')[:2] for text in texts]
        date_texts, time_texts = np.array(pairs, object).T
        date_codes, dates = pd.factorize(date_texts)
        time_codes, times = pd.factorize(time_texts)
        dates = np.array([_normalize_date(text) for text in dates], object)
        order = '%d %m' if self.day_first else '%m %d'
        seconds = np.full(len(dates), np.nan)
        for date_format in [
            f'{order} %Y',
            f'{order} %y',
            *_UNAMBIGUOUS_FORMATS,
        ]:
            if (mask := np.isnan(seconds) & (dates != '')).any():
                seconds[mask] = _parse_with_format(dates[mask], date_format)
        time_of_day = _parse_with_format('1970-01-01 ' + times, 'mixed')
        return seconds[date_codes] + time_of_day[time_codes]


def is_date_candidate(value: object) -> bool:
    """Returns ``False`` if ``value`` cannot be a date, without parsing it."""
    text = str(value)
    return len(text) <= MAX_DATE_LENGTH and bool(re.search(r'\d\d', text))


def convert_to_datetimes(seconds: np.ndarray) -> np.ndarray:
    """Converts Unix times to ``datetime64``, and NaN to NaT."""
    return np.round(seconds * 1e6).astype('datetime64[us]')


def _normalize_date(text: str) -> str:
    """Returns the day, month and year in ``text``, separated by spaces."""
    if _VERSION_NUMBER_PATTERN.fullmatch(text) or not is_date_candidate(text):
        return ''
    return ' '.join(_IGNORED_PATTERN.sub(' ', text.lower()).split())


def _parse_with_format(texts: np.ndarray, date_format: str) -> np.ndarray:
    times = pd.to_datetime(texts, format=date_format, errors='coerce', utc=True)
    return _convert_to_seconds(times.tz_localize(None).to_numpy())


def _convert_to_seconds(times: np.ndarray) -> np.ndarray:
    # Casting to another datetime64 unit would overflow for an infinite date.
    tick = np.ones((), times.dtype) - np.zeros((), times.dtype)
    max_ticks = min(MAX_SECONDS * (np.timedelta64(1, 's') / tick), MAX_TICKS)
    is_in_range = abs(times.astype(np.int64).astype(float)) < max_ticks
    times = np.where(is_in_range, times, np.array('NaT', times.dtype))
    durations = times.astype('datetime64[us]') - np.datetime64(0, 'us')
    return durations / np.timedelta64(1, 's')


def _make_ambiguous_order_error(name: str, examples: str) -> ValueError:
    return ValueError(
        f'Column {name!r} has {examples}, so the order of day and month is '
        'ambiguous; format its dates as YYYY-MM-DD, or exclude it with '
        "'ignore' (--ignore)"
    )
