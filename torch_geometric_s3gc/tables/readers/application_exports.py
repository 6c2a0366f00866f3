"""Converts the CSV exports of Neo4j and Cytoscape, which are not edge lists."""

import re

import pandas as pd

from .column_names import find_columns, has_source_and_target
from .table import GraphFrames, Table, build_object_index

NEO4J_COLUMNS = ('_id', '_start', '_end')
CYTOSCAPE_EDGE_NAME = re.compile(r'(.+?) \(([^()]+)\) (.+)')  # 'a (pp) b'


def convert_application_export(
    table: Table,
) -> GraphFrames | pd.DataFrame | None:
    """Returns a graph, an edge list, or ``None`` for any other table."""
    names = table.column_names
    if set(NEO4J_COLUMNS) <= set(names):
        return _split_neo4j_rows(table.to_frame())
    if has_source_and_target(names) or not find_columns(names, ['interaction']):
        return None
    for column in find_columns(names, ['name', 'sharedname']):
        values = table.sample_values(column).values()
        if values and all(map(CYTOSCAPE_EDGE_NAME.fullmatch, values)):
            return _split_cytoscape_names(table.to_frame(), names[column])
    return None


def _split_neo4j_rows(frame: pd.DataFrame) -> GraphFrames:
    """``apoc.export.csv`` writes node rows and edge rows into one table."""
    is_node = frame['_id'].notna() & frame['_start'].isna()
    attributes = frame.drop(columns=list(NEO4J_COLUMNS))
    nodes = attributes[is_node].dropna(axis=1, how='all')
    edges = attributes[~is_node].dropna(axis=1, how='all')
    edges = edges.drop(columns=['source', 'target'], errors='ignore')
    edges.insert(0, 'source', frame['_start'])
    edges.insert(1, 'target', frame['_end'])
    ids = build_object_index(frame['_id'][is_node])
    return GraphFrames(edges, nodes.set_axis(ids))


def _split_cytoscape_names(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """The row's own interaction type separates ids that have parentheses."""
    (column,) = find_columns(list(frame.columns), ['interaction'])[:1]
    endpoints = [
        str(edge_name).partition(f' ({interaction}) ')[::2]
        for edge_name, interaction in zip(frame[name], frame.iloc[:, column])
    ]
    edges = pd.DataFrame(endpoints, columns=['source', 'target'], dtype=object)
    attributes = frame.drop(columns=['source', 'target'], errors='ignore')
    return pd.concat([edges, attributes], axis=1)
