"""Builds the name, terms, numbers, members and parts of each cluster."""

import numpy as np
import pandas as pd

from ..columns.validation import get_columns_by_name
from ..estimator import FitResult
from .column_values import (
    TermOccurrences,
    extract_encoded_values,
    extract_matrix_values,
    extract_table_values,
)
from .enrichment import Record, find_enriched_terms, find_shifted_numbers
from .members import list_members
from .naming import ClusterName, ClusterProfile, name_cluster
from .node_data import NodeData, select_rows
from .parts import Parts
from .sampling import StratifiedSample

# These bound the run time. The sample has about NUM_SAMPLE_VALUES values, with
# limits on the total number of nodes and on that from each cluster.
NUM_SAMPLE_VALUES = 2**20
MIN_SAMPLE_NODES, MAX_SAMPLE_NODES = 4000, 14_000
MIN_NODES_PER_CLUSTER, MAX_NODES_PER_CLUSTER = 12, 4000
# Sampled nodes times table columns; bounds the memory, and has precedence over
# MIN_SAMPLE_NODES.
MAX_TABLE_VALUES = 2**25

MAX_LISTED_TERMS = 6  # For each cluster.


def build_cluster_records(
    result: FitResult,
    node_data: NodeData,
    name_column: str | None,
    parts: Parts,
) -> list[Record]:
    """Describes each cluster of ``result``, and its ``parts``."""
    labels = result.partition.labels.cpu().numpy()
    clusters = _build_profiles(result, node_data, name_column, labels)
    part_profiles = []
    if len(parts.table):
        part_profiles = _build_profiles(
            result, node_data, name_column, parts.labels
        )
    part_rows = parts.table.groupby('parent').indices
    part_keys = parts.table[['level', 'cluster']].to_dict('records')
    records = []
    for index, cluster in enumerate(clusters):
        rows = part_rows.get(index, ())
        name, part_names = name_cluster(
            cluster,
            [part_profiles[row] for row in rows],
            any(
                part_keys[row]['level'] > parts.parent_level + 1 for row in rows
            ),
        )
        part_records = [
            part_keys[row]
            | _build_record(part_profiles[row], part_name, f'Part {position}')
            for position, (row, part_name) in enumerate(zip(rows, part_names))
        ]
        record = _build_record(cluster, name, f'Cluster {index}')
        records.append(record | {'parts': part_records})
    return records


def _build_record(
    profile: ClusterProfile, name: ClusterName, default_name: str
) -> Record:
    return {
        'name': name.format_text(default_name),
        'name_source': name.source,
        'name_coverage': name.coverage,
        'size': profile.size,
        'terms': [
            term.to_record() for term in profile.terms[:MAX_LISTED_TERMS]
        ],
        'numbers': profile.numbers,
        'members': profile.members,
    }


def _build_profiles(
    result: FitResult,
    node_data: NodeData,
    name_column: str | None,
    labels: np.ndarray,
) -> list[ClusterProfile]:
    """Compares each cluster of ``labels`` with the other nodes."""
    table, x, sizes = node_data.table, node_data.matrix, np.bincount(labels)
    sample = _sample_nodes(labels, sizes, node_data)
    values: list[tuple[list[TermOccurrences], pd.DataFrame]] = []
    if table is not None and (encoder := result.column_encoder) is not None:
        rows = table.iloc[sample.nodes]
        values.append(extract_table_values(rows, encoder, name_column))
    if x is not None and (encoder := node_data.matrix_encoder) is not None:
        values += extract_encoded_values(select_rows(x, sample.nodes), encoder)
    elif x is not None:
        values.append(extract_matrix_values(x, sample.nodes))
    term_columns = [column for columns, _ in values for column in columns]
    numeric_columns = pd.concat(
        [pd.DataFrame(), *(frame for _, frame in values)], axis=1
    )
    node_names = None
    if name_column is not None:
        node_names = get_columns_by_name(table)[name_column].array
    members = list_members(result, labels, node_data.ids, node_names)
    terms = find_enriched_terms(term_columns, sample)
    numbers = find_shifted_numbers(numeric_columns, sample)
    return list(map(ClusterProfile, sizes.tolist(), terms, numbers, members))


def _sample_nodes(
    labels: np.ndarray, cluster_sizes: np.ndarray, node_data: NodeData
) -> StratifiedSample:
    table_width, matrix_width = (
        0 if array is None else array.shape[1]
        for array in (node_data.table, node_data.matrix)
    )
    node_count = np.clip(
        NUM_SAMPLE_VALUES // (table_width + matrix_width + 1),
        MIN_SAMPLE_NODES,
        MAX_SAMPLE_NODES,
    )
    node_count = min(node_count, MAX_TABLE_VALUES // (table_width + 1))
    fractions = np.maximum(cluster_sizes / len(labels), 1 / len(cluster_sizes))
    sample_sizes = (node_count * fractions).clip(
        MIN_NODES_PER_CLUSTER, MAX_NODES_PER_CLUSTER
    )
    return StratifiedSample.from_labels(labels, cluster_sizes, sample_sizes)
