"""Factorizes a column, so that each distinct value is parsed once."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..utils.text import MISSING_TOKENS

LIST_TYPES = list, tuple, set, frozenset, np.ndarray
_LIST_ELEMENT_PATTERN = re.compile(r""""([^"]*)"|'([^']*)'|([^\s,\[\]]+)""")


@dataclass(frozen=True)
class FactorizedColumn:
    """A column whose row ``i`` is ``values[codes[i]]``, or missing if
    ``codes[i]`` is -1."""

    codes: np.ndarray
    values: np.ndarray

    @classmethod
    def from_series(cls, column: pd.Series) -> 'FactorizedColumn':
        """Factorizes ``column``. ``values`` has a numeric dtype, a
        ``datetime64`` dtype in UTC, or strings, numbers and tuples as objects.
        """
        if column.dtype.kind == 'M':
            column = pd.to_datetime(column, utc=True).dt.tz_localize(None)
        is_numeric = column.dtype.kind in 'iufM'
        array = column.array if is_numeric else np.asarray(column, object)
        try:
            codes, unique_values = pd.factorize(array)
        except TypeError:  # Lists are not hashable.
            array = to_object_array(map(_normalize_value, array))
            codes, unique_values = pd.factorize(array)
        values = np.asarray(unique_values)
        if values.dtype == object and infer_dtype(values) != 'string':
            values = to_object_array(map(_normalize_value, values))
        # The smallest signed dtype, since a table can have 20,000 columns.
        return cls(codes.astype(np.min_scalar_type(-len(values) - 1)), values)

    def count_values(self) -> np.ndarray:
        """Returns the number of rows that have each of ``values``."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def to_array(self, missing_value: Any = np.nan) -> np.ndarray:
        """Returns the value of each row."""
        last_value = np.array([missing_value], self.values.dtype)
        return np.concatenate([self.values, last_value])[self.codes]

    def with_values(self, values: np.ndarray) -> 'FactorizedColumn':
        """Returns a column with the same codes and these ``values``."""
        return FactorizedColumn(self.codes, values)


def to_object_array(values: Iterable[Any]) -> np.ndarray:
    """Returns a 1-D array of ``values``, even if they are sequences."""
    return np.fromiter(values, object)


def format_value(value: Any) -> str | None:
    """Formats ``value`` as in a text file; returns :obj:`None` if missing."""
    text = str(value).strip()
    if text.endswith('.0') and text[:-2].lstrip('-').isdecimal():
        return text[:-2]  # pandas casts integers with missing values to floats.
    return None if text.lower() in MISSING_TOKENS else text


def parse_list(value: Any) -> list[str] | None:
    """Returns the elements of a tuple, or of a string such as ``['a', 'b']``,
    with ``''`` for a missing one. Returns :obj:`None` for any other value."""
    if isinstance(value, tuple):
        return [format_value(element) or '' for element in value]
    text = str(value).strip()
    if text.startswith('[') and text.endswith(']'):
        matches = _LIST_ELEMENT_PATTERN.findall(text)
        return [format_value(''.join(groups)) or '' for groups in matches]
    return None


def _normalize_value(value: Any) -> Any:
    """Converts ``value`` to a tuple, a number, a string or :obj:`None`."""
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, LIST_TYPES):
        return tuple(map(_normalize_element, value))
    if pd.isna(value):
        return None
    if isinstance(value, bytes):
        return value.decode(errors='replace')
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        return value
    return str(value)


def _normalize_element(element: Any) -> Any:
    """Converts a list element to a hashable scalar, and ``None`` to ``''``."""
    if element is None:
        return ''
    return element if np.isscalar(element) else str(element)
