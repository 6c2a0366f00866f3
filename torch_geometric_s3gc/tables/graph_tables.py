"""Loads all inputs of a graph into DuckDB, validates them and joins them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..io.database import TemporaryDatabase
from .edge_table import EdgeTable, create_empty_edge_table, load_edge_table
from .id_keys import compute_keys, merge_original_ids
from .node_features import NodeChunk, NodeFeatureReader, load_node_features
from .node_index import (
    assign_node_indices,
    check_id_overlap,
    check_near_duplicate_ids,
)
from .options import ReadOptions
from .readers.dispatch import open_edges, open_nodes
from .readers.table import Table


@dataclass(frozen=True)
class GraphTables:
    """A graph in the database, to be fetched at once or in chunks.

    Attributes:
        database: The database of all queries.
        edges: The edges, by id.
        features: The node tables and matrices.
        all_node_query: The result of :func:`assign_node_indices`.
        known_table: The ``id`` and ``row`` of each known node.
        known_count: The number of known nodes, which have the first indices.
        num_nodes: The number of the other nodes.
        notes: Log messages about the ids.
    """

    database: TemporaryDatabase
    edges: EdgeTable
    features: NodeFeatureReader
    all_node_query: str
    known_table: str
    known_count: int
    num_nodes: int
    notes: list[str]

    @property
    def node_query(self) -> str:
        """The nodes that are not known, in order of ``node_index``."""
        return (
            f'FROM {self.all_node_query} WHERE node_index >= {self.known_count}'
        )

    def build_edge_query(self) -> str:
        """Returns an unordered query of each edge's ``row``, the node indices
        ``source`` and ``target``, and ``weight`` if there are weights."""
        has_weights = self.edges.column_names['weight'] is not None
        index_table = self.database.create_table(f"""
            SELECT raw_id, node_index::INTEGER AS node_index
            FROM {self.edges.endpoint_table}
            JOIN {self.all_node_query} USING (id)
        """)
        # DuckDB underestimates the edge count, and would build its hash tables
        # on the edges instead of on the nodes.
        self.database.execute(
            "SET disabled_optimizers = 'join_order,build_side_probe_side'"
        )
        return f"""
            SELECT
                row, sources.node_index AS source, targets.node_index AS target
                {', weight::FLOAT AS weight' if has_weights else ''}
            FROM {self.edges.query}
            JOIN {index_table} AS sources ON id0 = sources.raw_id
            JOIN {index_table} AS targets ON id1 = targets.raw_id
        """

    def iterate_node_chunks(
        self, chunk_size: int, node_query: str | None = None
    ) -> Iterator[NodeChunk]:
        """``node_query`` selects a subset of the nodes."""
        return self.features.iterate_chunks(
            node_query or self.node_query,
            chunk_size,
            None if self.known_count else self.num_nodes,
        )

    def collect_original_ids(self) -> dict[str, Any]:
        """Maps keys to the Python objects of all in-memory inputs."""
        node_ids = (
            node_table.table.get_original_ids(node_table.id_column)
            for node_table in self.features.tables
        )
        if self.edges.id_prefixes:
            return {}
        original_ids = merge_original_ids([self.edges.original_ids, *node_ids])
        if original_ids:  # Row indices are integers, like the other ids.
            for node_matrix in self.features.matrices:
                for index in node_matrix.index_ids:
                    original_ids.setdefault(str(index), index)
        return original_ids


def load_graph_tables(
    database: TemporaryDatabase,
    edges: Any,
    nodes: Any,
    options: ReadOptions,
    known: Any = None,
    keep_order: bool = False,
) -> GraphTables:
    """The arguments are those of :func:`read_graph`."""
    if not isinstance(nodes, list | tuple):
        nodes = [] if nodes is None else [nodes]
    edge_input = None if edges is None else open_edges(database, edges, options)
    node_inputs = [open_nodes(database, source, options) for source in nodes]
    known_table = _create_known_table(database, known)
    if edge_input is None:
        edge_table = create_empty_edge_table(database)
    else:
        tables = [table for table in node_inputs if isinstance(table, Table)]
        edge_table = load_edge_table(database, edge_input, tables, known_table)
    features = load_node_features(
        database, node_inputs, edge_table, known_table, options
    )

    # The nodes that a graph declares include every endpoint, which must not
    # hide the endpoints that the other node inputs lack.
    row_tables, other_id_tables = features.row_tables, []
    if edge_table.graph_nodes is not None and len(row_tables) > 1:
        other_id_tables = [features.tables[-1].row_table]
        del row_tables[other_id_tables[0]]
    order_table = known_table
    if keep_order and features.tables:
        order_table = features.tables[0].row_table
    node_query = assign_node_indices(
        database,
        edge_table.endpoint_table,
        list(row_tables),
        other_id_tables,
        known_table,
        order_table,
    )
    notes = []
    if not options.exact_ids:
        notes = check_near_duplicate_ids(database, node_query)
    _check_id_overlaps(database, edge_table, row_tables, known_table)

    known_count = database.count_rows(known_table)
    num_nodes = database.count_rows(node_query) - known_count
    if num_nodes == 0:
        raise ValueError(
            "There are no new nodes: every id is in 'known'"
            if known_count
            else f'There are no edges in {edge_table.name}, and no nodes'
        )
    return GraphTables(
        database,
        edge_table,
        features,
        node_query,
        known_table,
        known_count,
        num_nodes,
        notes,
    )


def _create_known_table(database: TemporaryDatabase, known: Any) -> str:
    keys = compute_keys("'known'", pd.Series([] if known is None else known))[0]
    if len(set(keys)) < len(keys):
        raise ValueError("'known' has duplicate ids")
    return database.create_table_from_arrays(
        {'id': keys, 'row': np.arange(len(keys))}
    )


def _check_id_overlaps(
    database: TemporaryDatabase,
    edges: EdgeTable,
    row_tables: dict[str, str],
    known_table: str,
) -> None:
    """If there is a new endpoint, every node input must list some endpoint.
    Without node inputs, the known nodes must."""
    endpoint_table = edges.endpoint_table
    if not database.fetch_one(
        f'FROM {endpoint_table} ANTI JOIN {known_table} USING (id)'
    ):
        return
    if not row_tables and database.count_rows(known_table):
        row_tables = {known_table: 'the known nodes'}
    for row_table, name in row_tables.items():
        check_id_overlap(database, name, row_table, endpoint_table)
