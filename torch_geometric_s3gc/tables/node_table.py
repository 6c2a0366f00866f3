"""Selects the id column of a node table, and maps each id to its row."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from ..utils.text import quote_value
from .edge_table import EdgeTable
from .id_keys import build_trim_sql
from .options import ColumnSelector, format_option
from .readers.column_names import normalize_name, select_column
from .readers.table import CHUNK_FIELD_COUNT, INDEX_COLUMN, Table


class NodeTable(NamedTuple):
    """A table with one row per node.

    Attributes:
        table: The input.
        id_column: The column of the ids, or ``INDEX_COLUMN``.
        row_table: Lists each distinct ``id`` with its first ``row``.
        duplicate_count: The number of rows that repeat an id.
    """

    table: Table
    id_column: int
    row_table: str
    duplicate_count: int

    @property
    def id_name(self) -> str | None:
        if self.id_column == INDEX_COLUMN:
            return None
        return self.table.column_names[self.id_column]

    def iterate_rows(
        self, order_query: str, chunk_size: int
    ) -> Iterator[pd.DataFrame]:
        """Like :meth:`Table.iterate_rows`, without the id column."""
        for frame in self.table.iterate_rows(order_query, chunk_size):
            if self.id_name is not None:
                del frame[self.id_name]
            yield frame


def build_order_query(node_query: str, row_table: str) -> str:
    """Returns the ``order_query`` of :meth:`Table.iterate_rows` for nodes."""
    return f"""
        SELECT node_index AS output_index, row
        FROM ({node_query}) LEFT JOIN {row_table} USING (id)
    """


def load_node_table(
    table: Table, id_selector: ColumnSelector, edges: EdgeTable
) -> NodeTable:
    database = table.database
    if id_selector is None:
        id_column = _infer_id_column(table, edges)
    elif id_selector == table.index_name:
        id_column = INDEX_COLUMN
    else:
        names = table.column_names
        id_column = select_column(names, id_selector, 'id', table.name)
    id_table = database.create_table(_build_id_query(table, id_column, edges))
    row_table = database.create_table(
        f'SELECT id, min(row) AS row FROM {id_table} GROUP BY id'
    )
    duplicate_count = table.row_count - database.count_rows(row_table)
    node_table = NodeTable(table, id_column, row_table, duplicate_count)
    if empty_row := database.fetch_one(f"FROM {row_table} WHERE id = ''"):
        raise ValueError(
            f'Row {empty_row[1] + 1} of {table.name} has no id'
            f'{_format_id_hint(node_table)}'
        )
    if duplicate_count:
        _check_duplicate_rows(node_table, id_table)
    database.execute(f'DROP TABLE {id_table}')
    return node_table


def _build_id_query(table: Table, column: int, edges: EdgeTable) -> str:
    """In a bipartite graph, a column with the name of an endpoint column gets
    the prefix of that column's ids."""
    name = table.index_name
    if column != INDEX_COLUMN:
        name = table.column_names[column]
    prefixes = {
        normalize_name(endpoint_name): prefix
        for endpoint_name, prefix in edges.id_prefixes.items()
    }
    prefix = prefixes.get(normalize_name(str(name)), '')
    id_sql = build_trim_sql('id0', prefix)
    return f'SELECT row, {id_sql} AS id FROM {table.select([column])}'


def _infer_id_column(table: Table, edges: EdgeTable) -> int:
    """Returns the first candidate that has at least half as many endpoint ids
    as any other."""
    columns = table.get_id_candidates()
    if len(columns) == 1:
        return columns[0]
    match_counts = [
        _count_endpoint_ids(table, column, edges) for column in columns
    ]
    return next(
        column
        for column, match_count in zip(columns, match_counts)
        if 2 * match_count >= max(match_counts)
    )


def _count_endpoint_ids(table: Table, column: int, edges: EdgeTable) -> int:
    try:
        id_query = _build_id_query(table, column, edges)
    except ValueError:  # Lists, or inexact floats.
        return 0
    return table.database.count_rows(
        f'{edges.endpoint_table} SEMI JOIN ({id_query}) USING (id)'
    )


def _check_duplicate_rows(node_table: NodeTable, id_table: str) -> None:
    """Raises a :class:`ValueError` if rows with equal ids differ."""
    table = node_table.table
    pair_table = table.database.create_table(f"""
        SELECT id, original.row AS first_row, duplicate.row AS duplicate_row
        FROM {node_table.row_table} AS original
        JOIN {id_table} AS duplicate USING (id)
        WHERE first_row != duplicate_row ORDER BY duplicate_row
    """)
    chunk_size = max(CHUNK_FIELD_COUNT // max(table.column_count, 1), 1)
    first_chunks, duplicate_chunks = (
        node_table.iterate_rows(
            f'SELECT rowid AS output_index, {column} AS row FROM {pair_table}',
            chunk_size,
        )
        for column in ('first_row', 'duplicate_row')
    )
    for chunk_index, (first, duplicate) in enumerate(
        zip(first_chunks, duplicate_chunks)
    ):
        are_missing = first.isna() & duplicate.isna()
        is_different = (
            first.astype(str) != duplicate.astype(str)
        ) & ~are_missing
        if (is_different_row := is_different.any(axis=1).to_numpy()).any():
            pair_index = chunk_index * chunk_size + is_different_row.argmax()
            node_id, first_row, duplicate_row = table.database.fetch_one(
                f'FROM {pair_table} WHERE rowid = {pair_index}'
            )
            raise ValueError(
                f'The id {quote_value(node_id)} has different values in rows '
                f'{first_row + 1} and {duplicate_row + 1} of {table.name}'
                f'{_format_id_hint(node_table)}'
            )


def _format_id_hint(node_table: NodeTable) -> str:
    if node_table.id_name is None:
        return ''
    return (
        f'. If {quote_value(node_table.id_name)} is not the id column, pass '
        f'{format_option("id")}'
    )
