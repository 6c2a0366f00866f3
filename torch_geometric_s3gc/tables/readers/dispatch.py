"""Selects the reader for each input."""

import os
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from ...io.database import TemporaryDatabase
from ..options import FILE_FORMATS, TABLE_LAYOUTS, ReadOptions
from .adjacency import convert_unlabeled_matrix, read_matrix_market
from .column_names import has_source_and_target
from .delimited import load_delimited_file
from .excel import load_worksheet
from .files import InputFile, check_column_count
from .format_detection import detect_format
from .gml import read_gml
from .graph_objects import (
    GraphRecords,
    convert_graph,
    is_graph_object,
    prefer_attribute_as_id,
    relabel_by_attribute,
)
from .json_graphs import read_json_graph
from .json_tokens import read_token_lists
from .konect import apply_konect_header
from .matrix import FeatureMatrix, load_array
from .neighbor_lists import (
    read_adjacency_list,
    read_networkx_edgelist,
    read_sif,
)
from .pajek import read_pajek
from .parquet import load_parquet
from .table import DataFrameTable, GraphFrames, IndexedTable, Table
from .xml_formats import read_gexf, read_graphml

# The readers that return an argument of convert_graph.
GRAPH_READERS = {
    'graphml': read_graphml,
    'gexf': read_gexf,
    'gml': read_gml,
    'pajek': read_pajek,
    'networkx-edgelist': read_networkx_edgelist,
}
# In these formats, node ids are serial numbers, and 'label' is the name.
LABELED_FORMATS = ('gml', 'pajek')


class EdgeInput(NamedTuple):
    """The argument ``edges`` of ``read_graph``, after parsing.

    Attributes:
        name: The name of the input in messages.
        content: A table whose layout is not yet detected, or a graph.
        options: The options, with the defaults that the format declares.
        restores_ids: Whether the ids are the caller's Python objects.
    """

    name: str
    content: Table | GraphFrames
    options: ReadOptions
    restores_ids: bool


def open_edges(
    database: TemporaryDatabase, edges: Any, options: ReadOptions
) -> EdgeInput:
    name, restores_ids, id_attribute = 'the graph', True, None
    if isinstance(edges, str | os.PathLike):
        file = InputFile.from_path(edges, options.encoding, database.directory)
        file_format = _resolve_format(file, options.format)
        edges = _read_edge_file(database, file, file_format, options)
        name, restores_ids = file.name, False
        if file_format == 'konect':
            options = apply_konect_header(file, edges.column_count, options)
        if file_format in LABELED_FORMATS:
            id_attribute = 'label'
    elif hasattr(edges, 'get_edgelist'):  # The convention of igraph.
        id_attribute = 'name'
    elif isinstance(edges, pd.DataFrame | np.ndarray):
        name = 'the edge table'

    if isinstance(edges, np.ndarray) and edges.ndim == 2:
        edges = pd.DataFrame(edges)
    if isinstance(edges, pd.DataFrame):
        frame = _move_endpoints_to_columns(edges)
        edges = DataFrameTable(database, name, frame, restores_ids)
    elif scipy.sparse.issparse(edges):
        edges = convert_unlabeled_matrix(name, edges, options)
    elif isinstance(edges, GraphRecords) or is_graph_object(edges):
        edges = _convert_graph(edges, options, id_attribute)
    elif not isinstance(edges, Table | GraphFrames):
        raise ValueError(
            f"'edges' must be a path, a DataFrame, a two-dimensional array, a "
            f'scipy sparse matrix, or a NetworkX or igraph graph (got '
            f"'{type(edges).__name__}')"
        )
    return EdgeInput(name, edges, options, restores_ids)


def open_nodes(
    database: TemporaryDatabase, nodes: Any, options: ReadOptions
) -> Table | FeatureMatrix:
    if isinstance(nodes, pd.DataFrame | pd.Series):
        return DataFrameTable(database, 'the node table', pd.DataFrame(nodes))
    if hasattr(nodes, 'shape'):
        return FeatureMatrix('the matrix', nodes)
    if not isinstance(nodes, str | os.PathLike):
        raise ValueError(
            f"'nodes' must be a path, a DataFrame, a matrix or a list of those "
            f"(got '{type(nodes).__name__}')"
        )

    file = InputFile.from_path(nodes, options.encoding, database.directory)
    match file_format := detect_format(file):
        case 'npy' | 'npz':
            values = load_array(file, is_sparse=file_format == 'npz')
            return FeatureMatrix(file.name, values)
        case 'json':
            frame = read_token_lists(file)
            return IndexedTable(database, file.name, frame, restores_ids=False)
        case 'graphml' | 'gexf' | 'gml' | 'pajek':
            frames = _convert_graph(
                GRAPH_READERS[file_format](file),
                options,
                'label' if file_format in LABELED_FORMATS else None,
            )
            if options.id is not None:
                relabeled = relabel_by_attribute(file.name, frames, options.id)
                frames = relabeled or frames
            return IndexedTable(
                database, file.name, frames.nodes, restores_ids=False
            )
        case 'mtx':
            raise ValueError(
                f'{file.name} is a Matrix Market file, which is supported only '
                f'for the edges. Save features with scipy.sparse.save_npz'
            )
        case 'parquet':
            return load_parquet(database, file)
        case 'xlsx':
            sheet_name = options.nodes_sheet
            table = load_worksheet(database, file, sheet_name, 'nodes_sheet')
        case _:
            table = load_delimited_file(database, file, options.nodes_delimiter)
    check_column_count(table.name, table.column_count)
    return table


def _move_endpoints_to_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Resets an index that has endpoints, as after ``groupby``."""
    index_names = [str(name) for name in frame.index.names]
    names = [str(label) for label in frame.columns]
    if has_source_and_target(names) or None in frame.index.names:
        return frame
    if len(index_names) > 1 or has_source_and_target(index_names + names):
        return frame.reset_index(allow_duplicates=True)
    return frame


def _resolve_format(file: InputFile, user_format: str | None) -> str:
    """Detects the file format unless ``user_format`` specifies one."""
    if user_format in FILE_FORMATS:
        return str(user_format)
    file_format = detect_format(file, is_table=user_format in TABLE_LAYOUTS)
    if user_format == 'adjlist' and file_format == 'csv':
        return 'adjlist'
    return file_format


def _read_edge_file(
    database: TemporaryDatabase,
    file: InputFile,
    file_format: str,
    options: ReadOptions,
) -> Any:
    """Returns a :class:`Table`, :class:`GraphFrames`, or one of the in-memory
    types that :func:`open_edges` accepts."""
    match file_format:
        case 'csv' | 'konect':
            return load_delimited_file(database, file, options.delimiter)
        case 'parquet':
            return load_parquet(database, file)
        case 'xlsx':
            return load_worksheet(database, file, options.sheet, 'sheet')
        case 'npy' | 'npz':
            return load_array(file, is_sparse=file_format == 'npz')
        case 'json':
            return read_json_graph(file)
        case 'mtx':
            return read_matrix_market(file, options)
        case 'adjlist':
            return read_adjacency_list(file, options)
        case 'sif':
            return read_sif(file, options)
    return GRAPH_READERS[file_format](file)


def _convert_graph(
    graph: Any, options: ReadOptions, id_attribute: str | None
) -> GraphFrames:
    """``id_attribute`` is the node attribute that the format uses as the id,
    unless ``options.id`` selects another one."""
    frames = convert_graph(graph, options.weight)
    has_selected_id = options.id is not None and options.id in frames.nodes
    if id_attribute is None or has_selected_id:
        return frames
    return prefer_attribute_as_id(frames, id_attribute)
