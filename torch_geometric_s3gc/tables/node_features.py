"""Joins the node tables and the feature matrices on the node id."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..io.database import TemporaryDatabase
from ..utils.missing_rows import is_imputed_by_fit
from ..utils.text import match_column_name, quote_value
from .edge_table import EdgeTable
from .header import resolve_node_header
from .node_table import NodeTable, build_order_query, load_node_table
from .options import ColumnSelector, ReadOptions, format_option
from .readers.column_names import (
    build_column_names,
    parse_position,
    select_column,
)
from .readers.matrix import FeatureMatrix, concatenate_columns
from .readers.table import IndexedTable, Table, iterate_row_indices


class NodeChunk(NamedTuple):
    """The attributes, matrix features and labels of some nodes, by row."""

    table: pd.DataFrame | None = None
    matrix: Any = None
    labels: pd.Series | None = None


class NodeMatrix(NamedTuple):
    """``row_table`` lists the ``id`` of each ``row`` of ``matrix``. If the ids
    are row indices, ``index_ids`` is their range."""

    matrix: FeatureMatrix
    row_table: str
    note: str
    index_ids: range = range(0)


class LabelColumn(NamedTuple):
    table: Table
    name: str


@dataclass(frozen=True)
class NodeFeatureReader:
    """Reads the rows of all node inputs for a query of nodes."""

    database: TemporaryDatabase
    tables: list[NodeTable]
    matrices: list[NodeMatrix]
    label: LabelColumn | None

    @property
    def row_tables(self) -> dict[str, str]:
        """Maps each table of ids and rows to the name of its input."""
        return {
            node_matrix.row_table: node_matrix.matrix.name
            for node_matrix in self.matrices
        } | {
            node_table.row_table: node_table.table.name
            for node_table in self.tables
        }

    @property
    def column_count(self) -> int:
        return sum(
            node_table.table.column_count for node_table in self.tables
        ) + sum(
            node_matrix.matrix.column_count for node_matrix in self.matrices
        )

    @property
    def notes(self) -> list[str]:
        notes = []
        for node_table in self.tables:
            table, id_name = node_table.table, node_table.id_name
            if not isinstance(table, IndexedTable):
                ids = 'its index' if id_name is None else quote_value(id_name)
                notes += [*table.notes, f'The ids of {table.name} are {ids}.']
        notes += [node_matrix.note for node_matrix in self.matrices]
        if self.label is not None:
            notes.append(f'The labels are {quote_value(self.label.name)}.')
        return notes

    def iterate_chunks(
        self, node_query: str, chunk_size: int, fit_node_count: int | None
    ) -> Iterator[NodeChunk]:
        """Yields the nodes of ``node_query`` in order of ``node_index``.
        ``fit_node_count`` is the size of the graph, unless these are new nodes
        for a model that may not impute rows of zeros."""
        iterators: list[Iterator[Any]] = [
            node_table.iterate_rows(
                build_order_query(node_query, node_table.row_table), chunk_size
            )
            for node_table in self.tables
        ]
        for matrix, row_table, *_ in self.matrices:
            order_query = build_order_query(node_query, row_table)
            rows = iterate_row_indices(self.database, order_query, chunk_size)
            fill_zeros = fit_node_count is not None and is_imputed_by_fit(
                matrix.column_count, 1 - matrix.row_count / fit_node_count
            )
            iterators.append(map(matrix.gather_rows, rows, repeat(fill_zeros)))
        for parts in zip(*iterators):
            frames = list(parts[: len(self.tables)])
            labels = self._pop_labels(frames)
            matrices = list(parts[len(self.tables) :])
            yield NodeChunk(
                _concatenate_frames(frames),
                concatenate_columns(matrices),
                labels,
            )

    def _pop_labels(self, frames: list[pd.DataFrame]) -> pd.Series | None:
        """Removes every copy of the label column, so that none is a feature."""
        if self.label is None:
            return None
        labels = None
        for node_table, frame in zip(self.tables, frames):
            table = node_table.table
            has_same_column = table.has_header or table is self.label.table
            if self.label.name in frame and has_same_column:
                column = frame.pop(self.label.name)
                labels = column if labels is None else labels.fillna(column)
        return labels


class IncrementalLabelEncoder:
    """Assigns class indices to labels in order of first occurrence."""

    def __init__(self) -> None:
        self._class_indices: dict[str, int] = {}

    @property
    def classes(self) -> list[str]:
        return list(self._class_indices)

    def encode_labels(self, labels: pd.Series) -> np.ndarray:
        """Returns -1 for a missing label."""
        codes, unique_labels = pd.factorize(labels.map(str, na_action='ignore'))
        class_indices = self._class_indices
        indices = [
            class_indices.setdefault(label.strip(), len(class_indices))
            for label in unique_labels
        ]
        return np.array([*indices, -1], np.int64)[codes]


def load_node_features(
    database: TemporaryDatabase,
    node_inputs: Sequence[Table | FeatureMatrix],
    edges: EdgeTable,
    known_table: str,
    options: ReadOptions,
) -> NodeFeatureReader:
    tables = [
        resolve_node_header(node_input, options, edges.endpoint_table)
        for node_input in (*node_inputs, edges.graph_nodes)
        if isinstance(node_input, Table)
    ]
    node_tables = [
        load_node_table(table, selector, edges)
        for table, selector in zip(
            tables, _assign_id_selectors(tables, options)
        )
    ]
    matrices = [
        _align_matrix(database, node_input, node_tables, edges, known_table)
        for node_input in node_inputs
        if isinstance(node_input, FeatureMatrix)
    ]
    label = _select_label_column(node_tables, options.label)
    return NodeFeatureReader(database, node_tables, matrices, label)


def _assign_id_selectors(
    tables: list[Table], options: ReadOptions
) -> list[ColumnSelector]:
    """A column name applies only to the tables that have it, if any does."""
    selector = options.id
    has_column = [
        match_column_name(selector, table.column_names) is not None
        or table.index_name == selector
        for table in tables
    ]
    applies_to_all = parse_position(selector) is not None or not any(has_column)
    return [
        selector
        if (applies_to_all or has_name) and not isinstance(table, IndexedTable)
        else None
        for table, has_name in zip(tables, has_column)
    ]


def _select_label_column(
    node_tables: list[NodeTable], selector: ColumnSelector
) -> LabelColumn | None:
    if selector is None:
        return None
    if not node_tables:
        raise ValueError(
            f'{format_option("label")} selects a column of a node table, so it '
            f'requires {format_option("nodes")}'
        )
    table, id_column, *_ = min(
        node_tables,
        key=lambda node_table: (
            match_column_name(selector, node_table.table.column_names) is None,
            isinstance(node_table.table, IndexedTable),
        ),
    )
    column = select_column(table.column_names, selector, 'label', table.name)
    if column == id_column:
        raise ValueError(
            f'{format_option("label", selector)} selects the id column of '
            f'{table.name}. If the ids are in another column, pass '
            f'{format_option("id")}'
        )
    return LabelColumn(table, table.column_names[column])


def _align_matrix(
    database: TemporaryDatabase,
    matrix: FeatureMatrix,
    node_tables: list[NodeTable],
    edges: EdgeTable,
    known_table: str,
) -> NodeMatrix:
    """The rows follow the first node table. Without one, the ids are the row
    indices, or else the rows follow the nodes that the edge input declares."""
    candidates = [
        node_table
        for node_table in node_tables
        if not isinstance(node_table.table, IndexedTable)
    ]
    if not candidates:
        id_tables = [edges.endpoint_table, known_table]
        id_tables += [node_table.row_table for node_table in node_tables]
        known_count = database.count_rows(known_table)
        index_ids, unmatched_id = _match_row_indices(
            database, matrix.row_count, id_tables, known_count
        )
        if unmatched_id is None:
            row_table = database.create_table(f"""
                SELECT (range + {index_ids.start})::VARCHAR AS id, range AS row
                FROM range({matrix.row_count})
            """)
            note = f'The ids are row indices of {matrix.name}.'
            return NodeMatrix(matrix, row_table, note, index_ids)
        if edges.graph_nodes is None:
            raise ValueError(
                f'The id {quote_value(unmatched_id)} is not one of the '
                f'{matrix.row_count:,} row indices of {matrix.name}, which '
                f'start at 0. Add a table with the id of each row to '
                f'{format_option("nodes")}'
            )
        candidates = node_tables[-1:]

    table, _, row_table, duplicate_count = candidates[0]
    if table.row_count != matrix.row_count:
        raise ValueError(
            f'{matrix.name} has {matrix.row_count:,} rows, but they must '
            f'correspond to the {table.row_count:,} rows of {table.name}'
        )
    if duplicate_count:
        raise ValueError(
            f'{table.name} has duplicate ids, so it cannot identify the rows '
            f'of {matrix.name}'
        )
    note = f'The rows of {matrix.name} follow {table.name}.'
    return NodeMatrix(matrix, row_table, note)


def _match_row_indices(
    database: TemporaryDatabase,
    row_count: int,
    id_tables: list[str],
    known_count: int,
) -> tuple[range, str | None]:
    """Returns the ids of ``row_count`` rows, and an id in ``id_tables`` that is
    out of range, if any. With known nodes, the rows are those of all nodes, or
    else those of the new nodes."""
    ids = ' UNION ALL '.join(f'SELECT id FROM {table}' for table in id_tables)
    starts = [0, known_count] if 0 < known_count < row_count else [known_count]
    for start in starts:
        (unmatched_id,) = database.fetch_one(f"""
            SELECT min(id) FROM ({ids}) WHERE id NOT IN
            (SELECT range::VARCHAR FROM range({start + row_count}))
        """)
        if unmatched_id is None:
            break
    return range(start, start + row_count), unmatched_id


def _concatenate_frames(frames: list[pd.DataFrame]) -> pd.DataFrame | None:
    frames = [frame for frame in frames if frame.shape[1]]
    if not frames:
        return None
    table = frames[0] if len(frames) == 1 else pd.concat(frames, axis=1)
    table.columns = build_column_names(table.columns)
    return table
