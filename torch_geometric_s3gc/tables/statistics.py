"""Input statistics, for ``summary.json`` and as log messages."""

from typing import Any, NamedTuple

import numpy as np

from ..utils.text import quote_value
from .graph_tables import GraphTables
from .node_features import NodeChunk

# The keys are those of ``counts``.
COUNT_DESCRIPTIONS = {
    'duplicates': 'Repeated edges, in either direction, merged',
    'self_loops': 'Self-loops, dropped',
    'zero_weights': 'Edges of weight 0, dropped',
    'unknown_ids': 'Ids in the edges that a node file lacks, kept',
    'isolated_nodes': 'Nodes without edges, kept',
    'repeated_rows': 'Duplicate node rows, merged',
    'known_rows': 'Rows of known nodes, skipped',
    'empty_cells': 'Missing values',
}


class InputStatistics(NamedTuple):
    """The attributes ``counts`` and ``notes`` of a graph or store."""

    counts: dict[str, Any]
    notes: list[str]


class EdgeCounter:
    """Accumulates statistics over chunks of edge rows.

    Attributes:
        has_edges: Whether each node has an edge that a fit keeps.
    """

    def __init__(self, num_nodes: int) -> None:
        self.row_count = self.self_loop_count = self.zero_weight_count = 0
        self.has_edges = np.zeros(num_nodes, bool)

    def add_edges(
        self, edge_index: np.ndarray, edge_weight: np.ndarray | None
    ) -> np.ndarray:
        """Returns the mask of the edges that a fit keeps."""
        is_kept = edge_index[0] != edge_index[1]
        self.row_count += len(is_kept)
        self.self_loop_count += int((~is_kept).sum())
        if edge_weight is not None:
            self.zero_weight_count += int((is_kept & (edge_weight == 0)).sum())
            is_kept &= edge_weight > 0
        for nodes in edge_index:
            self.has_edges[nodes if is_kept.all() else nodes[is_kept]] = True
        return is_kept


def count_distinct_edges(edge_index: np.ndarray, mask: np.ndarray) -> int:
    """Counts the undirected edges in ``mask``, which excludes self-loops."""
    keys = np.minimum(*edge_index)
    keys <<= 32
    keys |= np.maximum(*edge_index, dtype=np.int32)
    keys[~mask] = 0  # The key of a self-loop, so it sorts before all others.
    keys.sort()
    keys = keys[np.count_nonzero(~mask) :]
    return int(np.count_nonzero(keys[1:] != keys[:-1])) + min(len(keys), 1)


def count_missing_values(chunk: NodeChunk) -> int:
    if chunk.table is None:
        return 0
    return int(chunk.table.isna().to_numpy().sum())


def compute_input_statistics(
    graph: GraphTables,
    edge_counter: EdgeCounter,
    distinct_edge_count: int,
    missing_value_count: int,
) -> InputStatistics:
    """``edge_counter`` must have counted all edges of ``graph``."""
    database, features = graph.database, graph.features
    is_isolated = ~edge_counter.has_edges[graph.known_count :]
    first_isolated_index = graph.known_count + is_isolated.argmax()
    unknown_count, unknown_id, isolated_id = database.fetch_one(f"""
        SELECT
            count(*) FILTER (is_endpoint AND lacks_row),
            arg_min(id, node_index) FILTER (is_endpoint AND lacks_row),
            min(id) FILTER (node_index = {first_isolated_index})
        FROM ({graph.node_query})
    """)
    if not features.row_tables:
        unknown_count = 0
    known_row_count = sum(
        database.count_rows(f'{table} SEMI JOIN {graph.known_table} USING (id)')
        for table in features.row_tables
    )
    id_names = [table.id_name for table in features.tables if table.id_name]
    dropped_count = (
        edge_counter.self_loop_count + edge_counter.zero_weight_count
    )
    counts = {
        'nodes': graph.num_nodes,
        'edge_rows': edge_counter.row_count,
        'edges': distinct_edge_count,
        'duplicates': (
            edge_counter.row_count - dropped_count - distinct_edge_count
        ),
        'self_loops': edge_counter.self_loop_count,
        'zero_weights': edge_counter.zero_weight_count,
        'empty_cells': missing_value_count,
        'unknown_ids': unknown_count,
        'isolated_nodes': int(is_isolated.sum()),
        'repeated_rows': sum(
            table.duplicate_count for table in features.tables
        ),
        'known_rows': known_row_count,
        'examples': {
            'unknown_ids': unknown_id if unknown_count else None,
            'isolated_nodes': isolated_id if is_isolated.any() else None,
        },
        'columns': {
            **graph.edges.column_names,
            'id': id_names[0] if id_names else None,
            'label': None if features.label is None else features.label.name,
        },
    }
    notes = [*graph.edges.notes, *features.notes, *graph.notes]
    return InputStatistics(counts, _describe_counts(counts) + notes)


def _describe_counts(counts: dict[str, Any]) -> list[str]:
    notes = [f'Read {counts["nodes"]:,} nodes and {counts["edges"]:,} edges.']
    for key, description in COUNT_DESCRIPTIONS.items():
        if counts[key]:
            note = f'{description}: {counts[key]:,}'
            if (example := counts['examples'].get(key)) is not None:
                note += f', such as {quote_value(example)}'
            notes.append(f'{note}.')
    return notes
