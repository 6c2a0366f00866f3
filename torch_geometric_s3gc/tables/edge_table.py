"""Turns the parsed edge input into a validated query of edges."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from ..io.database import TemporaryDatabase
from ..utils.text import format_names, quote_value
from .edge_weights import add_parsed_weights, select_weight_column
from .endpoint_columns import ColumnPair, select_endpoint_columns
from .endpoint_ids import (
    check_missing_value_ids,
    check_rounded_ids,
    collect_endpoint_ids,
)
from .endpoint_names import NameRelation, relate_names
from .id_keys import build_trim_sql, merge_original_ids
from .id_spaces import has_shared_ids, infer_two_id_spaces
from .options import ReadOptions, format_option
from .readers.adjacency import describe_id_prefixes
from .readers.dispatch import EdgeInput
from .readers.graph_objects import relabel_by_attribute
from .readers.table import DataFrameTable, GraphFrames, IndexedTable, Table
from .table_layout import resolve_layout


class EdgeTable(NamedTuple):
    """The edges in the database.

    Attributes:
        name: The name of the input in messages.
        query: Has ``row``, the endpoints ``id0`` and ``id1``, and ``weight`` if
            ``column_names['weight']`` is not ``None``.
        endpoint_table: The result of :func:`collect_endpoint_ids`.
        column_names: The input columns for ``source``, ``target``, ``weight``.
        id_prefixes: Maps the name of each endpoint column to the prefix of its
            ids, if the columns are two id spaces.
        original_ids: Maps keys to the caller's Python objects.
        graph_nodes: The nodes that the edge input declares, if any.
        notes: Log messages.
        type_names: The types of the sources and of the targets, if they differ.
    """

    name: str
    query: str
    endpoint_table: str
    column_names: dict[str, str | None]
    id_prefixes: dict[str, str]
    original_ids: dict[str, Any]
    graph_nodes: IndexedTable | None
    notes: list[str]
    type_names: tuple[str, ...] = ()


def create_empty_edge_table(database: TemporaryDatabase) -> EdgeTable:
    name = 'the edges'
    query = "(SELECT 0 AS row, '' AS id0, '' AS id1 WHERE false)"
    endpoint_table = collect_endpoint_ids(database, name, query)
    column_names = dict.fromkeys(['source', 'target', 'weight'])
    return EdgeTable(
        name, query, endpoint_table, column_names, {}, {}, None, []
    )


def load_edge_table(
    database: TemporaryDatabase,
    edge_input: EdgeInput,
    node_tables: Sequence[Table],
    known_table: str,
) -> EdgeTable:
    """``known_table`` lists the ``id`` of each node of a fitted graph."""
    name, content, options, restores_ids = edge_input
    notes: list[str] = []
    resolved: Table | pd.DataFrame | GraphFrames = content
    if isinstance(content, Table):
        notes = content.notes
        resolved = resolve_layout(content, options, node_tables)
    if isinstance(resolved, GraphFrames):
        edge_table = _load_graph(database, edge_input, resolved, node_tables)
    else:
        if isinstance(resolved, pd.DataFrame):
            resolved = DataFrameTable(database, name, resolved, restores_ids)
        edge_table = _load_edge_list(resolved, options, known_table)
    return edge_table._replace(notes=[*notes, *edge_table.notes])


def _load_graph(
    database: TemporaryDatabase,
    edge_input: EdgeInput,
    frames: GraphFrames,
    node_tables: Sequence[Table],
) -> EdgeTable:
    """Loads a graph whose format declares its nodes and endpoints."""
    name, _, options, restores_ids = edge_input
    if options.id is not None:
        relabeled = relabel_by_attribute(name, frames, options.id)
        if relabeled is None and not node_tables and options.id != 'id':
            attributes = format_names(list(frames.nodes.columns)) or 'none'
            raise ValueError(
                f'{format_option("id", options.id)} is not a node attribute of '
                f'{name}; its node attributes: {attributes}'
            )
        frames = relabeled or frames
    table = DataFrameTable(database, name, frames.edges, restores_ids)
    edge_table = _select_edges(table, (0, 1), options)
    if options.bipartite and has_shared_ids(
        database, edge_table.endpoint_table
    ):
        raise ValueError(
            f'{format_option("bipartite", True)} does not apply to {name}, '
            f'whose format declares one id space'
        )
    nodes = None
    if len(frames.nodes):
        nodes = IndexedTable(database, name, frames.nodes, restores_ids)
    return edge_table._replace(
        graph_nodes=nodes,
        notes=[*frames.notes, *edge_table.notes],
        type_names=frames.type_names,
    )


def _load_edge_list(
    table: Table, options: ReadOptions, known_table: str
) -> EdgeTable:
    database = table.database
    columns = select_endpoint_columns(table, options)
    edge_table = _select_edges(table, columns, options)
    if not options.exact_ids:
        check_rounded_ids(database, table.name, edge_table.endpoint_table)
        check_missing_value_ids(
            database,
            table.name,
            f"""(FROM {edge_table.endpoint_table}
            ANTI JOIN {known_table} USING (id))""",
        )

    names = ['source', 'target']
    if table.has_header:
        names = [table.column_names[column] for column in columns]
    prefixes = [f'{name}:' for name in names]
    relation = (
        relate_names(*names) if table.has_header else NameRelation.UNKNOWN
    )
    if database.count_rows(known_table) and not options.bipartite:
        needs_prefixes = _has_prefixes(database, known_table, prefixes)
    elif options.bipartite is not None:
        needs_prefixes = options.bipartite and (
            has_shared_ids(database, edge_table.endpoint_table)
            or _has_prefixes(database, known_table, prefixes)
        )
    else:
        source, target = (table.column_names[column] for column in columns)
        needs_prefixes = infer_two_id_spaces(
            database,
            f'The columns {quote_value(source)} and {quote_value(target)} of '
            f'{table.name}',
            relation,
            edge_table.query,
            edge_table.endpoint_table,
        )
    has_type_names = relation is NameRelation.DIFFERENT_TYPES
    if needs_prefixes or (
        has_type_names if options.bipartite is None else options.bipartite
    ):
        edge_table = edge_table._replace(type_names=tuple(names))
    if not needs_prefixes:
        return edge_table
    query = f"""(
        SELECT * REPLACE (
            {build_trim_sql('id0', prefixes[0])} AS id0,
            {build_trim_sql('id1', prefixes[1])} AS id1
        ) FROM {edge_table.query}
    )"""
    return edge_table._replace(
        query=query,
        endpoint_table=collect_endpoint_ids(database, table.name, query),
        id_prefixes=dict(zip(names, prefixes)),
        original_ids={},
        notes=[*edge_table.notes, describe_id_prefixes(prefixes)],
    )


def _select_edges(
    table: Table, columns: ColumnPair, options: ReadOptions
) -> EdgeTable:
    weight_column = select_weight_column(table, columns, options)
    query = table.select(columns, weight_column)
    if table.dialect is not None:
        query = _remove_repeated_headers(table, query, columns)
    if weight_column is not None:
        query = add_parsed_weights(table, query, options.decimal)

    names = table.column_names
    source, target = (names[column] for column in columns)
    weight = None if weight_column is None else names[weight_column]
    note = (
        f'Edges: source {quote_value(source)}, target {quote_value(target)}, '
    )
    note += f'weighted by {quote_value(weight)}.' if weight else 'unweighted.'
    unused_names = [
        name for name in names if name not in (source, target, weight)
    ]
    if unused_names:
        note += f' Not used: {format_names(unused_names)} (see --weight).'
    return EdgeTable(
        name=table.name,
        query=query,
        endpoint_table=collect_endpoint_ids(table.database, table.name, query),
        column_names={'source': source, 'target': target, 'weight': weight},
        id_prefixes={},
        original_ids=merge_original_ids(map(table.get_original_ids, columns)),
        graph_nodes=None,
        notes=[note],
    )


def _remove_repeated_headers(
    table: Table, query: str, columns: ColumnPair
) -> str:
    """Concatenated files have one header per part."""
    names = [table.column_names[column] for column in columns]
    if not table.has_header or relate_names(*names) is NameRelation.UNKNOWN:
        return query
    header_rows = table.database.create_table(
        f'SELECT row FROM {query} WHERE id0 = ? AND id1 = ?', *names
    )
    if table.database.count_rows(header_rows):
        return f'(FROM {query} ANTI JOIN {header_rows} USING (row))'
    return query


def _has_prefixes(
    database: TemporaryDatabase, known_table: str, prefixes: Sequence[str]
) -> bool:
    return all(
        database.fetch_one(
            f'FROM {known_table} WHERE starts_with(id, ?)', prefix
        )
        for prefix in prefixes
    )
