"""Reads a graph into a store, in chunks."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import scipy.sparse

from ..columns import ColumnEncoder
from ..columns.column_encoder import MAX_SAMPLE_ROWS
from ..store import Store
from ..store.chunks import EdgeChunk
from ..store.manifest import StoreMetadata
from ..store.node_writer import select_feature_dtype
from ..store.writer import StoreWriter, create_store
from .graph_tables import GraphTables, load_graph_tables
from .node_features import IncrementalLabelEncoder, NodeChunk
from .options import ReadOptions
from .statistics import (
    EdgeCounter,
    compute_input_statistics,
    count_missing_values,
)

# Of the memory limit: for each field or matrix entry of a node chunk, and for
# each byte of its strings and lists.
BYTES_PER_FIELD, BYTES_PER_CONTENT_BYTE = 1000, 50
MIN_SAMPLE_ROWS = 1000
MIN_FIELDS_PER_ROW = 16  # Encoding widens a table with few columns.
NUM_MEASURED_ROWS, MAX_MEASURED_COLUMNS = 256, 256


def prepare_store(
    path: str | os.PathLike,
    edges: Any,
    nodes: Any = None,
    *,
    columns: Iterable[Any] | None = None,
    ignore: Iterable[Any] = (),
    memory_limit: int | str = '2GB',
    duplicates: str = 'sum',
    **options: Any,
) -> Store:
    r"""Reads a graph that is larger than memory into a new :class:`Store`.

    Args:
        path (str or Path): The directory to create. Temporary files are written
            to its parent directory.
        edges: As for :func:`read_graph`.
        nodes (optional): As for :func:`read_graph`.
        columns (list, optional): The only columns to use as features.
        ignore (list, optional): Columns to exclude from the features.
        memory_limit (int or str, optional): The memory that the build may add
            to the process. (default: :obj:`'2GB'`)
        duplicates (str, optional): As for :func:`build_store`.
            (default: :obj:`'sum'`)
        **options: The keyword arguments of :func:`read_graph`, except
            :obj:`known` and :obj:`keep_order`.
    """
    read_options = ReadOptions(**options)
    with (
        create_store(path, memory_limit, duplicates) as writer,
        writer.open_database() as database,
    ):
        graph = load_graph_tables(database, edges, nodes, read_options)
        edge_counter = _write_edges(writer, graph)
        chunk_size = writer.memory_limit // _estimate_row_bytes(graph) or 1
        encoder = _fit_column_encoder(
            writer, graph, chunk_size, columns, ignore
        )
        encoder, classes, missing_value_count = _write_nodes(
            writer, graph, chunk_size, encoder
        )
        writer.write_ids(
            database, f'SELECT id FROM ({graph.node_query}) ORDER BY node_index'
        )
        edge_count = len(writer.read_array('col')) // 2
        statistics = compute_input_statistics(
            graph, edge_counter, edge_count, missing_value_count
        )
        writer.metadata = StoreMetadata(
            counts=statistics.counts,
            notes=statistics.notes,
            classes=classes,
            columns=None if encoder is None else encoder.to_json(),
            read_options=options,
        )
    return Store(path)


def _write_edges(writer: StoreWriter, graph: GraphTables) -> EdgeCounter:
    database, num_nodes = graph.database, graph.num_nodes
    edge_counter = EdgeCounter(num_nodes)

    def iterate_edge_chunks() -> Iterator[EdgeChunk]:
        query = f'SELECT * EXCLUDE (row) FROM ({graph.build_edge_query()})'
        for arrays in database.iterate_arrays(query):
            edge_index = np.stack([arrays['source'], arrays['target']])
            if edge_index.size:
                edge_counter.add_edges(edge_index, arrays.get('weight'))
                yield edge_index, arrays.get('weight')

    feature_bytes = 0
    if matrices := [matrix for matrix, *_ in graph.features.matrices]:
        column_count = sum(
            matrix.column_count for matrix in matrices if not matrix.is_sparse
        )
        dtype = select_feature_dtype(matrices[0].values.dtype)
        feature_bytes = num_nodes * column_count * dtype.itemsize
    row_count = database.count_rows(graph.edges.query)
    writer.check_capacity(num_nodes, row_count, feature_bytes)
    writer.write_edges(database, iterate_edge_chunks(), num_nodes)
    writer.finish_edges(num_nodes)
    return edge_counter


def _estimate_row_bytes(graph: GraphTables) -> int:
    """Returns the memory that one node requires while it is encoded, from the
    number of its fields or from their measured size."""
    rng = np.random.default_rng(0)
    count = min(graph.num_nodes, NUM_MEASURED_ROWS)
    nodes = np.sort(rng.choice(graph.num_nodes, count, replace=False))
    table, matrix, _ = _read_nodes(graph, nodes)
    # The size of a sparse matrix is its number of entries.
    field_count = sum(x.size for x in (table, matrix) if x is not None) // count
    content_bytes = 0
    if table is not None and table.shape[1] <= MAX_MEASURED_COLUMNS:
        content_bytes = int(table.memory_usage(deep=True).sum()) // count
    return max(
        BYTES_PER_FIELD * max(field_count, MIN_FIELDS_PER_ROW),
        BYTES_PER_CONTENT_BYTE * content_bytes,
    )


def _read_nodes(graph: GraphTables, nodes: np.ndarray) -> NodeChunk:
    """Returns the rows of the ascending node indices ``nodes``."""
    node_table = graph.database.create_table_from_arrays({'node_index': nodes})
    chunks = graph.iterate_node_chunks(
        len(nodes),
        f'FROM ({graph.node_query}) SEMI JOIN {node_table} USING (node_index)',
    )
    return next(chunks, NodeChunk())


def _fit_column_encoder(
    writer: StoreWriter,
    graph: GraphTables,
    chunk_size: int,
    columns: Iterable[Any] | None,
    ignore: Iterable[Any],
) -> ColumnEncoder | None:
    """Returns ``None`` if the features are only a dense matrix."""
    nodes, edge_index = _sample_subgraph(
        writer, min(max(chunk_size, MIN_SAMPLE_ROWS), MAX_SAMPLE_ROWS)
    )
    table, matrix, _ = _read_nodes(graph, nodes)
    needs_encoding = table is not None or scipy.sparse.issparse(matrix)
    if not needs_encoding and columns is None and not ignore:
        return None
    return ColumnEncoder.fit(
        table, matrix, columns=columns, ignore=ignore, edge_index=edge_index
    )


def _sample_subgraph(
    writer: StoreWriter, sample_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Samples nodes and edges. Returns the sorted nodes, including all sampled
    endpoints, and the edges as indices into them."""
    rowptr, col = map(writer.read_array, ('rowptr', 'col'))
    rng = np.random.default_rng(0)
    nodes, edges = (
        np.sort(rng.choice(total, min(total, sample_size), replace=False))
        for total in (len(rowptr) - 1, len(col))
    )
    edge_index = np.stack([rowptr.searchsorted(edges, 'right') - 1, col[edges]])
    nodes = np.union1d(nodes, edge_index)
    return nodes, nodes.searchsorted(edge_index)


def _write_nodes(
    writer: StoreWriter,
    graph: GraphTables,
    chunk_size: int,
    encoder: ColumnEncoder | None,
) -> tuple[ColumnEncoder | None, list[str], int]:
    """Writes the features and the labels. Returns the encoder with the invalid
    tokens of all rows, the classes and the number of missing values."""
    label_encoder, missing_value_count = IncrementalLabelEncoder(), 0
    for chunk in graph.iterate_node_chunks(chunk_size):
        missing_value_count += count_missing_values(chunk)
        if chunk.labels is not None:
            writer.append_labels(label_encoder.encode_labels(chunk.labels))
        x = chunk.matrix
        if encoder is not None:
            try:
                x = encoder.transform(chunk.table, x)
            except ValueError:  # The sample may have missed a rare token.
                encoder = encoder.with_invalid_tokens(chunk.table)
                x = encoder.transform(chunk.table, x)
        if scipy.sparse.issparse(x):
            writer.append_sparse_features(x)
        elif x is not None:
            writer.append_features(x)
    return encoder, label_encoder.classes, missing_value_count
