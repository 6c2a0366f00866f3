"""Evidence, from names and values, of which columns hold node ids."""

import re
from enum import StrEnum
from functools import cache

from .readers.column_names import (
    EXPLICIT_WEIGHT_NAMES,
    PARQUET_INDEX_NAME,
    is_number,
    normalize_name,
    split_name,
)
from .readers.table import Table

MIN_PROFILED_ROWS = 8  # Fewer values can be constant or consecutive by chance.
MIN_ZERO_FRACTION = 0.25  # No id occurs that often in both endpoint columns.
SKETCH_ROW_COUNT = 50_000  # Longer tables are compared on a sample of values.
NON_ENDPOINT_NAMES = (
    *EXPLICIT_WEIGHT_NAMES,
    *('id', 'edgeid', 'rowid', 'suid', 'index', 'key'),
    normalize_name(PARQUET_INDEX_NAME),
)
# The last word of a name such as 'created_at' or 'edge type'.
NON_ENDPOINT_WORDS = (
    *('time', 'timestamp', 'date', 'datetime', 'at', 'ts'),
    *('interaction', 'relation', 'relationship', 'predicate'),
)
# These usually describe an edge, but can be a node type of a bipartite graph.
ATTRIBUTE_WORDS = ('type', 'port', 'year', 'month', 'week', 'day')
MAX_EDGE_TYPE_COUNT = 8
MIN_ID_COUNT_RATIO = 3  # Of the distinct ids to the distinct edge types.
DATE_PATTERN = re.compile(
    r'(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4})([ T]\d\d?:.*)?'
    r'|[0-2]?\d:[0-5]\d(:[0-5]\d(\.\d+)?)?'
)
ZERO_PATTERN = re.compile(r'0([.,]0*)?')
# Unix time from 2001 to 2033, in seconds to nanoseconds.
UNIX_TIME_PATTERN = re.compile(r'1\d{9}(\d{3}){0,3}(\.\d+)?')


class ColumnRole(StrEnum):
    """The inferred role of a column whose values are not node ids."""

    EMPTY = 'empty'
    CONSTANT = 'a constant'
    ROW_KEY = 'a row key'
    ATTRIBUTE = 'an edge attribute'
    DATE = 'a date or time'
    UNIX_TIME = 'a timestamp'
    MEASUREMENT = 'a column of fractional numbers'


class ColumnProfiler:
    """Samples the columns of ``table`` on demand, each once."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.infer_role = cache(self._infer_role)
        self.get_distinct_keys = cache(self._sample_distinct_keys)

    def has_non_endpoint_name(self, column: int) -> bool:
        if not self.table.has_header:
            return False
        name = self.table.column_names[column]
        return (
            column in self.table.unnamed_columns
            or normalize_name(name) in NON_ENDPOINT_NAMES
            or _get_last_word(name) in NON_ENDPOINT_WORDS
        )

    def has_many_zeros(self, column: int) -> bool:
        values = self.table.sample_values(column).values()
        zero_count = sum(map(bool, map(ZERO_PATTERN.fullmatch, values)))
        min_count = max(MIN_ZERO_FRACTION * len(values), MIN_PROFILED_ROWS / 2)
        return zero_count >= min_count

    def compute_overlap(self, first: int, second: int) -> float:
        """Returns the Jaccard similarity of the values of two columns."""
        return compute_jaccard(*map(self.get_distinct_keys, (first, second)))

    def _infer_role(self, column: int) -> ColumnRole | None:
        sample = self.table.sample_values(column)
        values = list(sample.values())
        if not values:
            return ColumnRole.EMPTY if self.table.row_count else None
        if all(map(DATE_PATTERN.fullmatch, values)):
            return ColumnRole.DATE
        if len(values) < MIN_PROFILED_ROWS:
            return None
        if len(set(values)) == 1:
            return ColumnRole.CONSTANT
        if all(map(UNIX_TIME_PATTERN.fullmatch, values)):
            return ColumnRole.UNIX_TIME
        if all(map(is_number, values)) and any(map(_is_fractional, values)):
            return ColumnRole.MEASUREMENT
        if all(map(str.isdecimal, values)):
            offsets = {int(value[:30]) - row for row, value in sample.items()}
            if len(offsets) == 1:
                return ColumnRole.ROW_KEY
        last_word = _get_last_word(self.table.column_names[column])
        if last_word in ATTRIBUTE_WORDS or self._is_edge_type(column, values):
            return ColumnRole.ATTRIBUTE
        return None

    def _is_edge_type(self, column: int, values: list[str]) -> bool:
        """Recognizes the middle of a triple such as ``a, binds, b``."""
        type_count = len(set(values))
        if (
            column != 1
            or self.table.column_count < 3
            or type_count > MAX_EDGE_TYPE_COUNT
            or any(character.isdigit() for character in ''.join(values))
        ):
            return False
        next_values = set(self.table.sample_values(2).values())
        return (
            len(next_values) >= MIN_ID_COUNT_RATIO * type_count
            and self.infer_role(2) is None
            and not self.has_non_endpoint_name(2)
            and next_values.isdisjoint(values)
        )

    def _sample_distinct_keys(self, column: int) -> set[str]:
        """Samples by hash, which selects the same keys in every column."""
        try:
            query = self.table.select([column])
        except ValueError:  # Lists, or inexact floats.
            return set()
        modulus = self.table.row_count // SKETCH_ROW_COUNT + 1
        keys = self.table.database.fetch_column(f"""
            SELECT DISTINCT trim(id0) FROM {query}
            WHERE hash(id0) % {modulus} = 0 AND id0 != ''
        """)
        return set(keys.tolist())


def compute_jaccard(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(len(first | second), 1)


def _get_last_word(name: str) -> str:
    return ''.join(split_name(name)[-1:])


def _is_fractional(number: str) -> bool:
    try:
        return float(number.replace(',', '.')) % 1 != 0
    except ValueError:  # Such as an IP address.
        return False
