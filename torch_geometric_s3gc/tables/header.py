"""Determines whether the first row of a text table is a header."""

import re
from collections.abc import Iterable, Sequence

from ..utils.text import ALL_MISSING_TOKENS, match_column_name, quote_value
from .endpoint_names import NameRelation, relate_names
from .options import ColumnSelector, ReadOptions, format_option
from .readers.column_names import (
    EXPLICIT_ID_NAMES,
    ID_NAMES,
    WEIGHT_NAMES,
    find_columns,
    find_id_columns,
    find_paired_columns,
    has_source_and_target,
    is_number,
    is_unnamed,
    parse_position,
    resolve_position,
)
from .readers.dialect import CsvDialect
from .readers.table import Table

MIN_DECLARED_EDGE_COUNT = 8  # A smaller count can match by coincidence.


def resolve_edge_header(
    table: Table, options: ReadOptions, node_tables: Sequence[Table]
) -> Table:
    """Returns ``table`` with its header, if it has one. Raises a
    :class:`ValueError` if the first row may be a header or an edge."""
    if table.dialect is None:
        return table
    has_header = options.header
    if has_header is None:
        has_header = _detect_edge_header(
            table, table.dialect, options, node_tables
        )
    return table.with_header(has_header)


def resolve_node_header(
    table: Table, options: ReadOptions, endpoint_table: str
) -> Table:
    """Like :func:`resolve_edge_header`. ``endpoint_table`` lists the ``id`` of
    each endpoint."""
    if table.dialect is None:
        return table
    has_header = options.nodes_header
    if has_header is None:
        has_header = _detect_node_header(
            table, table.dialect, options, endpoint_table
        )
    return table.with_header(has_header)


def _detect_edge_header(
    table: Table,
    dialect: CsvDialect,
    options: ReadOptions,
    node_tables: Sequence[Table],
) -> bool:
    first_row, *rows = dialect.head_rows
    selectors = options.source, options.target, options.weight
    if (
        has_source_and_target(first_row)
        or _has_selected_name(first_row, selectors)
        or (len(first_row) > 2 and _has_unnamed_index(first_row))
    ):
        return True
    if dialect.comment_header or len(first_row) < 2:
        return False

    columns = [
        _get_column(options.source, first_row, default=0),
        _get_column(options.target, first_row, default=1),
    ]
    fields = [first_row[column] for column in columns]
    edge_query = f'(FROM {table.select(columns)} WHERE row > 0)'
    if _is_size_line(table, first_row, edge_query):
        raise _make_ambiguous_header_error(table, first_row, 'header')
    patterns = {_get_pattern(row[column]) for row in rows for column in columns}
    if any(_resembles_id(field, patterns) for field in fields):
        return False
    id_queries = [edge_query]
    for node_table in node_tables:
        node_query = node_table.select(node_table.get_id_candidates()[:1])
        # The first row may be a header that names an endpoint column.
        id_queries.append(
            f'(SELECT id0, id0 AS id1 FROM {node_query} WHERE row > 0)'
        )
    if any(_contains_id(table, query, fields) for query in id_queries):
        return False

    has_conventional_names = (
        find_paired_columns(first_row)
        or find_columns(first_row, WEIGHT_NAMES)
        or len(find_id_columns(fields)) == len(fields)
        or relate_names(*fields)
        in (NameRelation.SAME_TYPE, NameRelation.DIFFERENT_TYPES)
    )
    if has_conventional_names or _has_header_type_mismatch(dialect):
        return True
    raise _make_ambiguous_header_error(table, first_row, 'header')


def _detect_node_header(
    table: Table, dialect: CsvDialect, options: ReadOptions, endpoint_table: str
) -> bool:
    first_row, *rows = dialect.head_rows
    if _has_selected_name(first_row, [options.id]):
        return True
    if _has_unnamed_index(first_row):
        return True
    if dialect.comment_header:
        return False

    column = _get_column(options.id, first_row, default=0)
    field = first_row[column]
    if find_columns([field], EXPLICIT_ID_NAMES):
        return True
    patterns = {_get_pattern(row[column]) for row in rows}
    endpoint_query = f'(SELECT id AS id0, id AS id1 FROM {endpoint_table})'
    if _resembles_id(field, patterns) or _contains_id(
        table, endpoint_query, [field, field]
    ):
        return False

    has_type_mismatch = _has_header_type_mismatch(dialect)
    has_recurring_field = any(
        first_field and first_field in fields_below
        for first_field, *fields_below in zip(*dialect.head_rows)
    )
    if has_recurring_field:
        return has_type_mismatch or bool(find_columns([field], ID_NAMES))
    if (
        has_type_mismatch
        or find_id_columns(first_row)
        or _has_selected_name(first_row, [options.label])
    ):
        return True
    raise _make_ambiguous_header_error(table, first_row, 'nodes_header')


def _has_selected_name(
    fields: list[str], selectors: Iterable[ColumnSelector]
) -> bool:
    return any(
        isinstance(selector, str)
        and parse_position(selector) is None
        and match_column_name(selector, fields) is not None
        for selector in selectors
    )


def _has_unnamed_index(fields: list[str]) -> bool:
    """Recognizes a header that pandas or R wrote with the row index."""
    index_name, *names = fields
    are_positions = len(names) > 1 and names == [*map(str, range(len(names)))]
    are_words = bool(names) and all(
        name and not is_number(name) for name in names
    )
    return is_unnamed(index_name) and (are_positions or are_words)


def _is_size_line(table: Table, fields: list[str], edge_query: str) -> bool:
    """Recognizes a first row with the node count and the edge count."""
    edge_count = table.row_count - 1
    if edge_count < MIN_DECLARED_EDGE_COUNT or fields[-1] != str(edge_count):
        return False
    (max_id,) = table.database.fetch_one(f"""
        SELECT max(greatest(try_cast(id0 AS BIGINT), try_cast(id1 AS BIGINT)))
        FROM {edge_query}
    """)
    return (
        max_id is not None
        and fields[0] in (str(max_id), str(max_id + 1))
        and edge_count > max_id + 1
    )


def _get_column(
    selector: ColumnSelector, fields: list[str], default: int
) -> int:
    column = resolve_position(selector, len(fields))
    return default if column is None else column


def _get_pattern(field: str) -> str:
    """Replaces each number by 0, so that ``u7`` and ``u12`` are equal."""
    return '0' if is_number(field) else re.sub(r'\d+', '0', field)


def _resembles_id(field: str, id_patterns: set[str]) -> bool:
    pattern = _get_pattern(field)
    return is_number(field) or ('0' in pattern and pattern in id_patterns)


def _contains_id(table: Table, query: str, ids: list[str]) -> bool:
    """Returns whether ``id0`` or ``id1`` of ``query`` is one of two ``ids``."""
    return bool(
        table.database.fetch_one(
            f"""SELECT 1 FROM {query}
            WHERE trim(id0) IN ($1, $2) OR trim(id1) IN ($1, $2) LIMIT 1""",
            *ids,
        )
    )


def _has_header_type_mismatch(dialect: CsvDialect) -> bool:
    """Finds a word above a column of numbers, dates or numbered codes."""
    for first_field, *fields in zip(*dialect.head_rows):
        patterns = {
            _get_pattern(field)
            for field in fields
            if field.casefold() not in ALL_MISSING_TOKENS
        }
        is_numbered = len(patterns) == 1 and '0' in min(patterns)
        if (
            is_numbered
            and _get_pattern(first_field) not in patterns
            and first_field.casefold() not in ALL_MISSING_TOKENS
        ):
            return True
    return False


def _make_ambiguous_header_error(
    table: Table, fields: list[str], option: str
) -> ValueError:
    return ValueError(
        f'The first row of {table.name}, {quote_value(", ".join(fields))}, may '
        f'be a header or {"an edge" if option == "header" else "a node"}. Pass '
        f'{format_option(option, "yes", "no")}'
    )
