"""Selects, parses and validates the weight column."""

import re
from collections.abc import Sequence

import numpy as np

from ..utils.text import match_column_name, quote_value
from .options import ENDPOINT_OPTIONS, ReadOptions, format_option
from .readers.column_names import (
    FALLBACK_WEIGHT_NAMES,
    WEIGHT_NAMES,
    find_columns,
    is_number,
    select_column,
)
from .readers.table import Table

MIN_TIMESTAMP = 1e7  # Below the date 19700101, and any recent Unix time.
GROUPED_DIGITS = r'[1-9]\d{0,2}([.,]\d{3})+'  # May have thousands separators.
SMALL_FRACTION = re.compile(r'\d{1,3}[.,]0*[1-9]\d*')
MAX_WEIGHT = float(np.finfo(np.float32).max)


def select_weight_column(
    table: Table, endpoint_columns: Sequence[int], options: ReadOptions
) -> int | None:
    names, selector = table.column_names, options.weight
    if options.ignores_weights and match_column_name(selector, names) is None:
        return None
    if selector is not None:
        column = select_column(names, selector, 'weight', table.name)
        if column in endpoint_columns:
            raise ValueError(
                f'{format_option("weight", selector)} selects an endpoint '
                f'column. Select the endpoints with {ENDPOINT_OPTIONS}'
            )
        return column
    is_size_line = all(is_number(str(label)) for label in table.labels)
    if not table.has_header or is_size_line:
        # A column before the endpoints is a row key or a timestamp.
        first_column = min(endpoint_columns) if options.source is None else 0
        for column in range(first_column, table.column_count):
            if column not in endpoint_columns:
                return column if _has_weight_values(table, column) else None
        return None
    for column in find_columns(names, WEIGHT_NAMES):
        if column not in endpoint_columns:
            return column
    for column in find_columns(names, FALLBACK_WEIGHT_NAMES):
        values = table.sample_values(column).values()
        if column not in endpoint_columns and any(map(is_number, values)):
            return column
    return None


def add_parsed_weights(table: Table, query: str, decimal: str | None) -> str:
    """Adds the validated ``weight`` to a query that has it as ``value``."""
    database, number_sql = table.database, 'value'
    _, sql_type, *_ = database.fetch_one(f'DESCRIBE SELECT value FROM {query}')
    if sql_type == 'VARCHAR' and decimal is None:
        if _infer_decimal_separator(table, query) == ',':
            number_sql = "replace(value, ',', '.')"
    elif sql_type == 'VARCHAR':
        thousands = ',' if decimal == '.' else '.'
        number_sql = rf"""CASE
            WHEN NOT contains(value, '{thousands}') OR regexp_full_match(
                trim(value), '\d{{1,3}}([{thousands}]\d{{3}})+([{decimal}]\d*)?'
            ) THEN replace(replace(value, '{thousands}', ''), ',', '.') END"""
    query = f"""(
        SELECT *, try_cast({number_sql} AS DOUBLE) AS weight FROM {query}
    )"""
    invalid_row = database.fetch_one(f"""
        SELECT row, id0, id1, value FROM {query}
        WHERE NOT coalesce(weight BETWEEN 0 AND {MAX_WEIGHT}, false)
        ORDER BY row LIMIT 1
    """)
    if invalid_row is not None:
        row, *fields = invalid_row
        source, target, weight = (
            quote_value('' if field is None else field) for field in fields
        )
        raise ValueError(
            f'Row {row + 1} of {table.name} ({source} to {target}) has the '
            f'weight {weight}, but weights must be finite, non-negative '
            f'numbers. To ignore them, pass {format_option("weight", "none")}'
        )
    return query


def make_decimal_separator_error(table_name: str, weight: str) -> ValueError:
    return ValueError(
        f'In {table_name}, the weight {quote_value(weight)} may have a decimal '
        f'separator or a thousands separator. Specify the decimal separator: '
        f'{format_option("decimal", "comma", "point")}'
    )


def _has_weight_values(table: Table, column: int) -> bool:
    """Fractional numbers are weights. Strings, timestamps and constants are
    not. Raises a :class:`ValueError` for integers, which may be edge types."""
    values = list(table.sample_values(column).values())
    if 2 * sum(map(is_number, values)) <= len(values):
        return False
    if len(set(values)) > 1 and any(map(SMALL_FRACTION.fullmatch, values)):
        return True  # Saves a scan of the table.
    minimum, maximum, has_fraction = table.database.fetch_one(f"""
        SELECT min(number), max(number), bool_or(number != round(number)) FROM (
            SELECT
                try_cast(replace(value::VARCHAR, ',', '.') AS DOUBLE) AS number
            FROM {table.select([], column)}
        )
    """)
    if minimum is None or minimum >= MIN_TIMESTAMP or minimum == maximum:
        return False
    if has_fraction:
        return True
    is_unnamed = column in table.unnamed_columns
    selector = column + 1 if is_unnamed else table.labels[column]
    raise ValueError(
        f'Column {column + 1} of {table.name} has no name, and its integers '
        f'from {minimum:g} to {maximum:g} may or may not be weights. Pass '
        f'{format_option("weight", selector, "none")}'
    )


def _infer_decimal_separator(table: Table, query: str) -> str:
    """Accepts a comma as the decimal separator only if some weight is
    inconsistent with a thousands separator. The same holds for a point in a
    file delimited by semicolons, which is the convention of locales with
    decimal commas."""
    comma_example, point_example, is_unambiguous = table.database.fetch_one(f"""
        SELECT
            min(value) FILTER (contains(value, ',')),
            min(value) FILTER (contains(value, '.')),
            (SELECT true FROM {query} WHERE regexp_matches(value, '[.,]')
            AND NOT regexp_full_match(trim(value), '{GROUPED_DIGITS}') LIMIT 1)
        FROM {query}
    """)
    has_semicolons = table.dialect and table.dialect.delimiter == ';'
    example = comma_example or (has_semicolons and point_example)
    if (comma_example and point_example) or (example and not is_unambiguous):
        raise make_decimal_separator_error(table.name, str(example))
    return ',' if comma_example else '.'
