"""Parses numbers with digit grouping, currency symbols and percent signs."""

import contextlib
import re
from dataclasses import dataclass

import numpy as np

BOOLEAN_TOKENS = {'true': 1.0, 'yes': 1.0, 'false': 0.0, 'no': 0.0}
MAX_MAGNITUDE = 1e100  # Keeps squares and ratios finite in float64.

# Fractions of the distinct strings; empirical. A column mixes the two decimal
# separators if each is the only valid one for more than
# MAX_MINORITY_SEPARATOR_FRACTION, unless more than MAX_NON_NUMERIC_FRACTION is
# not numeric.
MAX_MINORITY_SEPARATOR_FRACTION, MAX_NON_NUMERIC_FRACTION = 0.05, 0.2
# Distinct values; empirical. If this many have exactly three digits after the
# separator and the others are integers, it is a thousands separator: some
# decimals would have had a trailing zero removed.
MIN_GROUPED_VALUES = 20

_UNIT = r'(?:[A-Z]{0,2}[$¢-¥\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|kr|zł|%)'
# The lookbehind keeps the search linear in the length of a run of spaces.
_UNIT_PATTERN = re.compile(rf'^([-+(]?)\s*{_UNIT}\s*|(?<!\s)\s*{_UNIT}(?=\)?$)')
_AMBIGUOUS_PATTERN = re.compile(r'[-+]?(?:[1-9]\d{0,2}[.,]\d{3}|\d+)')
_GROUP_SEPARATOR_PATTERN = re.compile(r"[\s'’.,]")


def _compile_number_pattern(decimal: str, group: str) -> re.Pattern:
    """Returns a pattern for these separators that captures the sign, the
    integer part, the fractional part and the exponent."""
    # The second alternative is Indian digit grouping, as in 12,34,567.
    grouped_digits = (
        rf"[1-9]\d{{0,2}}(?:(?:[\s'’{group}]\d{{3}})+"
        rf'|(?:[{group}]\d\d)+[{group}]\d{{3}})'
    )
    return re.compile(
        rf'([-+]?)(?=[{decimal}]?\d)({grouped_digits}|\d*)'
        rf'(?:[{decimal}](\d*))?([eE][-+]?\d+)?'
    )


_NUMBER_PATTERNS = {
    '.': _compile_number_pattern('.', ','),
    ',': _compile_number_pattern(',', '.'),
}


@dataclass(frozen=True)
class NumberFormat:
    """A number parser.

    Args:
        decimal_separator: ``'.'`` or ``','``.
        percent_factor: The value of ``'1%'``.
        parse_booleans: Whether ``BOOLEAN_TOKENS`` are numbers.
    """

    decimal_separator: str = '.'
    percent_factor: float = 1.0
    parse_booleans: bool = False

    def parse(self, values: np.ndarray) -> np.ndarray:
        """Returns floats, with NaN for invalid and infinite values."""
        numbers = self._cast_to_float(values)
        if numbers is None:
            numbers = np.array(list(map(self._parse_value, values)), float)
        numbers = np.where(np.isfinite(numbers), numbers, np.nan).astype(float)
        is_nonzero = abs(numbers) >= 1 / MAX_MAGNITUDE
        return numbers.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE) * is_nonzero

    @classmethod
    def fit(cls, name: str, values: np.ndarray) -> 'NumberFormat':
        """Selects the decimal separator that parses more of ``values``. Raises
        ``ValueError`` if the separator in column ``name`` is ambiguous."""
        if values.dtype != object:
            return cls()
        texts = values[[isinstance(value, str) for value in values]]
        characters = ''.join(texts)
        if not any(symbol in characters for symbol in '.,%'):
            return cls()
        if cls()._cast_to_float(texts) is not None and not all(
            _AMBIGUOUS_PATTERN.fullmatch(text.strip()) for text in texts
        ):
            return cls()
        with_point, with_comma = cls('.').parse(texts), cls(',').parse(texts)
        separator = _infer_decimal_separator(
            name, texts, with_point, with_comma
        )

        # If the values without a percent sign are fractions, 12% is 0.12.
        numbers = with_comma if separator == ',' else with_point
        unitless = numbers[['%' not in text for text in texts]]
        has_fractions = 0 < np.nanmax(abs(unitless), initial=0) <= 1
        return cls(separator, 0.01 if has_fractions else 1.0)

    def _cast_to_float(self, values: np.ndarray) -> np.ndarray | None:
        """Returns NumPy's cast of ``values``, or ``None`` if it is invalid."""
        if values.dtype != object:
            return values.astype(float) if values.dtype.kind != 'M' else None
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            # float('1_2') would be 12.
            if self.decimal_separator == '.' and '_' not in ''.join(values):
                return values.astype(float)
        return None

    def _parse_value(self, value: object) -> float:
        if isinstance(value, tuple | np.datetime64):
            return np.nan
        separator = self.decimal_separator if isinstance(value, str) else '.'
        pattern, text = _NUMBER_PATTERNS[separator], str(value).strip()
        match = pattern.fullmatch(text) or pattern.fullmatch(_strip_units(text))
        if match is None:
            if self.parse_booleans:
                return BOOLEAN_TOKENS.get(text.lower(), np.nan)
            return np.nan
        sign, integer, fraction, exponent = match.groups('')
        if not integer.isdecimal():
            integer = _GROUP_SEPARATOR_PATTERN.sub('', integer)
        number = float(f'{sign}{integer}.{fraction}{exponent}')
        return number * self.percent_factor if '%' in text else number


def _strip_units(text: str) -> str:
    """Removes a currency or percent sign, and converts ``(5)`` to ``-5``."""
    text = _UNIT_PATTERN.sub(r'\1', text.replace('−', '-'))
    return f'-{text[1:-1]}' if text[:1] + text[-1:] == '()' else text


def _infer_decimal_separator(
    name: str, texts: np.ndarray, with_point: np.ndarray, with_comma: np.ndarray
) -> str:
    """Selects the separator, given the values of ``texts`` under each."""
    only_point = texts[np.isnan(with_comma) & ~np.isnan(with_point)]
    only_comma = texts[np.isnan(with_point) & ~np.isnan(with_comma)]
    minority_count = min(len(only_point), len(only_comma))
    non_numeric_count = np.isnan(np.fmax(with_point, with_comma)).sum()
    if minority_count > MAX_MINORITY_SEPARATOR_FRACTION * len(
        texts
    ) and non_numeric_count <= MAX_NON_NUMERIC_FRACTION * len(texts):
        raise ValueError(
            f'Column {name!r} mixes decimal points and commas '
            f'({only_point[0]!r} and {only_comma[0]!r}); use one separator, or '
            "exclude the column with 'ignore' (--ignore)"
        )
    if len(only_point) or len(only_comma):
        return ',' if len(only_comma) > len(only_point) else '.'

    ambiguous_texts = texts[abs(with_point - with_comma) > 0]
    if len(ambiguous_texts) == 0 or np.isnan(with_point).mean() > 0.5:
        return '.'
    is_integer = (with_point == with_comma) & (with_point != 0)
    integer_count = len(np.unique(with_point[is_integer]))
    has_comma = [',' in text for text in ambiguous_texts]
    if len(set(has_comma)) == 1:
        if integer_count == 0:  # The two results differ by a constant factor.
            return '.'
        if len(ambiguous_texts) >= MIN_GROUPED_VALUES and integer_count > 2:
            return '.' if has_comma[0] else ','
    raise ValueError(
        f'Column {name!r} has {ambiguous_texts[0]!r}, which can have a decimal '
        'or a thousands separator; remove the thousands separators, use '
        "another number of decimal digits, or exclude the column with 'ignore' "
        '(--ignore)'
    )
