"""Reads a graph into memory."""

from typing import Any

import numpy as np

from ..io.database import open_memory_database
from .annotated_data import is_annotated_data, read_annotated_data
from .graph_tables import GraphTables, load_graph_tables
from .id_keys import restore_ids
from .named_graph import NamedGraph
from .node_features import IncrementalLabelEncoder, NodeChunk
from .node_types import infer_node_types
from .options import ColumnSelector, ReadOptions
from .statistics import (
    EdgeCounter,
    compute_input_statistics,
    count_distinct_edges,
    count_missing_values,
)


def read_graph(
    edges: Any,
    nodes: Any = None,
    *,
    source: ColumnSelector = None,
    target: ColumnSelector = None,
    weight: ColumnSelector = None,
    id: ColumnSelector = None,
    label: ColumnSelector = None,
    header: bool | None = None,
    nodes_header: bool | None = None,
    delimiter: str | None = None,
    nodes_delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = 'utf-8',
    exact_ids: bool = False,
    known: Any = None,
    keep_order: bool = False,
    format: str | None = None,
    bipartite: bool | None = None,
    sheet: str | None = None,
    nodes_sheet: str | None = None,
) -> NamedGraph:
    r"""Reads a graph from files, DataFrames, matrices or graph objects.

    Nodes are sorted by id. A column is selected by its name, or by its position
    from 1, or from -1 at the end. A parameter that is :obj:`None` is inferred.
    If the input is ambiguous, a :class:`ValueError` names the parameter.

    Args:
        edges: The path of a file or of a directory of Parquet parts; a
            DataFrame or array with an edge list or an adjacency matrix; a scipy
            sparse matrix; a NetworkX or igraph graph; an ``AnnData`` or an
            ``.h5ad`` file; or :obj:`None` for nodes without edges.
        nodes (optional): A table, a feature matrix, a JSON file that maps ids
            to lists of tokens, or a list of those, which are joined on the id.
        source (str or int, optional): The column of the source ids.
        target (str or int, optional): The column of the target ids.
        weight (str or int, optional): The column of the edge weights, or
            :obj:`'none'`.
        id (str or int, optional): The column of the node ids, or the node
            attribute of a graph to use as the id.
        label (str or int, optional): A column of class labels for scoring,
            which is excluded from the features.
        header (bool, optional): Whether the edge file has a header row.
        nodes_header (bool, optional): Whether the node files have one.
        delimiter (str, optional): The delimiter of the edge file:
            :obj:`'comma'`, :obj:`'tab'`, :obj:`'semicolon'`, :obj:`'pipe'` or
            :obj:`'space'`.
        nodes_delimiter (str, optional): The delimiter of the node files.
        decimal (str, optional): The decimal separator of the weights:
            :obj:`'point'` or :obj:`'comma'`.
        encoding (str, optional): The encoding of text files.
            (default: :obj:`'utf-8'`)
        exact_ids (bool, optional): If :obj:`True`, every distinct string is a
            node: ``Ann`` and ``ann``, ``7`` and ``7.0``, and ``NULL``.
            (default: :obj:`False`)
        known (optional): The ids of a fitted graph. The result then has only
            the other nodes, whose indices in ``edge_index`` start at
            ``len(known)``.
        keep_order (bool, optional): If :obj:`True`, the nodes are in the order
            of the first node table, or of the graph. (default: :obj:`False`)
        format (str, optional): The layout of a table (:obj:`'edgelist'`,
            :obj:`'adjacency'`, :obj:`'incidence'`, :obj:`'edge-index'`,
            :obj:`'adjlist'`) or the file format (:obj:`'csv'`,
            :obj:`'parquet'`, :obj:`'xlsx'`, :obj:`'konect'`, :obj:`'sif'`,
            :obj:`'mtx'`, :obj:`'pajek'`, :obj:`'graphml'`, :obj:`'gml'`,
            :obj:`'gexf'`, :obj:`'json'`) of :obj:`edges`.
        bipartite (bool, optional): Whether the sources and the targets are two
            id spaces, in which equal ids are different nodes.
        sheet (str, optional): The worksheet of an Excel edge file.
        nodes_sheet (str, optional): The worksheet of Excel node files.
    """
    options = ReadOptions(
        source=source,
        target=target,
        weight=weight,
        id=id,
        label=label,
        header=header,
        nodes_header=nodes_header,
        delimiter=delimiter,
        nodes_delimiter=nodes_delimiter,
        decimal=decimal,
        encoding=encoding,
        exact_ids=exact_ids,
        format=format,
        bipartite=bipartite,
        sheet=sheet,
        nodes_sheet=nodes_sheet,
    )
    if is_annotated_data(edges):
        if nodes is not None or known is not None:
            raise ValueError(
                'An AnnData is a self-contained graph, so it cannot be '
                'combined with node inputs or attached to a fitted graph'
            )
        return read_annotated_data(edges, options)
    with open_memory_database() as database:
        graph = load_graph_tables(
            database, edges, nodes, options, known, keep_order
        )
        keys = database.fetch_column(f'SELECT id FROM ({graph.node_query})')
        edge_index, edge_weight = _fetch_edges(graph)
        edge_counter = EdgeCounter(graph.known_count + graph.num_nodes)
        is_kept = edge_counter.add_edges(edge_index, edge_weight)
        chunk = next(graph.iterate_node_chunks(graph.num_nodes), NodeChunk())
        statistics = compute_input_statistics(
            graph,
            edge_counter,
            count_distinct_edges(edge_index, is_kept),
            count_missing_values(chunk),
        )
    label_encoder, y = IncrementalLabelEncoder(), None
    if chunk.labels is not None:
        y = label_encoder.encode_labels(chunk.labels)
    ids, node_types = restore_ids(keys, graph.collect_original_ids()), None
    if known is None:
        node_types = infer_node_types(graph.edges, ids, edge_index)
    return NamedGraph(
        ids=ids,
        edge_index=edge_index,
        edge_weight=edge_weight,
        table=chunk.table,
        matrix=chunk.matrix,
        y=y,
        counts=statistics.counts,
        notes=statistics.notes,
        classes=label_encoder.classes,
        node_types=node_types,
    )


def _fetch_edges(graph: GraphTables) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns ``edge_index`` and ``edge_weight`` in the order of the input."""
    arrays = graph.database.fetch_arrays(graph.build_edge_query())
    rows = arrays['row']
    if rows.max(initial=0) >= len(rows):  # Repeated headers were removed.
        rows = rows.argsort().argsort()
    edge_index = np.empty((2, len(rows)), np.int64)
    edge_index[0, rows] = arrays['source']
    edge_index[1, rows] = arrays['target']
    if 'weight' not in arrays:
        return edge_index, None
    edge_weight = np.empty(len(rows), np.float32)
    edge_weight[rows] = arrays['weight']
    return edge_index, edge_weight
