"""Compares a graph with the graph of a previous fit."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..data import Graph
from ..data.csr import Csr
from ..runtime import Workspace
from ..training.encoder_input import compute_feature_block
from ..training.feature_regressor import gather_sample_rows
from ..utils.reductions import sum_by_index
from .inputs import InputGraph
from .new_graph import compress_graph_features
from .result import FitResult

# Adjacency rows are compared by this many random projections; cost. They are
# exact for rows that differ in at most one entry.
SKETCH_COLUMNS = 8
# A node is embedded again from this change on; empirical.
MIN_NODE_CHANGE = 0.14
MIN_VARIANCE = 1e-6
# A new node is cohesive if this many neighbors, and this fraction of them, are
# new as well; empirical.
MIN_NEW_NEIGHBORS, MIN_NEW_NEIGHBOR_FRACTION = 2, 1 / 3


class GraphChange(NamedTuple):
    """The difference between a graph and the previous one.

    Args:
        previous_index: The previous index of each node, or -1 if it is new.
        node_change: For each node, from 0 if its edges and features are equal
            to 1 if they are unrelated or the node is new.
        cohesive_count: The number of new nodes that are connected to one
            another as the nodes of a new cluster would be.
    """

    previous_index: Tensor
    node_change: Tensor
    cohesive_count: int

    @property
    def is_changed(self) -> Tensor:
        """Marks the nodes whose previous embedding and label are obsolete."""
        return self.node_change >= MIN_NODE_CHANGE

    def compute_cluster_change(self, previous_labels: Tensor) -> np.ndarray:
        """Returns the mean change of each previous cluster's nodes. A removed
        node counts as 1, and new nodes are spread over all clusters."""
        is_surviving = self.previous_index >= 0
        change = torch.ones_like(previous_labels, dtype=torch.float32)
        change[self.previous_index[is_surviving]] = self.node_change[
            is_surviving
        ]
        sums = sum_by_index(previous_labels, change.double())
        means = sums / torch.bincount(previous_labels)
        return (means + (~is_surviving).sum() / len(change)).cpu().numpy()


def match_nodes(previous: FitResult, source: InputGraph) -> np.ndarray:
    """Returns the previous index of each node of ``source``, or -1.

    Nodes match by id, or by index without ids. Between two graphs with node
    types, the type must match as well.
    """
    previous_ids, node_ids = previous.get_node_ids(), source.node_ids
    if node_ids is None:
        node_ids = np.arange(source.graph.num_nodes)
    keys = [
        pd.Index(ids, tupleize_cols=False) for ids in (previous_ids, node_ids)
    ]
    # A column of integer ids is read as strings once it has another value.
    if keys[0].inferred_type != keys[1].inferred_type:
        keys = [index.map(str) for index in keys]
    node_types = previous.node_types, source.node_types
    if all(types is not None for types in node_types):
        keys = list(map(pd.MultiIndex.from_arrays, zip(node_types, keys)))
    if keys[0].equals(keys[1]):
        return np.arange(len(node_ids))
    for index in keys:
        if not index.is_unique:
            raise ValueError(
                'warm_start=True matches nodes by id, but the id '
                f'{index[index.duplicated()].tolist()[0]!r} is not unique'
            )
    return keys[0].get_indexer(keys[1])


def measure_change(
    previous: FitResult,
    graph: Graph,
    previous_index: Tensor,
    workspace: Workspace,
) -> GraphChange:
    """Compares the edges of each node, and its features if ``previous`` has a
    projection for them."""
    change = _compare_edges(previous.adjacency, graph.adjacency, previous_index)
    if previous.regressor is not None:
        change += _compare_features(previous, graph, previous_index, workspace)
    is_new = previous_index < 0
    new_rows = graph.adjacency.select_rows(is_new.nonzero().squeeze(1))
    neighbor_counts = new_rows.with_values(None) @ is_new.float()[:, None]
    min_counts = MIN_NEW_NEIGHBOR_FRACTION * new_rows.rowptr.diff()
    is_cohesive = neighbor_counts[:, 0] >= min_counts.clamp(
        min=MIN_NEW_NEIGHBORS
    )
    change = change.clamp_(max=1).masked_fill_(is_new, 1)
    return GraphChange(previous_index, change, int(is_cohesive.sum()))


def _compare_edges(
    previous: Csr, adjacency: Csr, previous_index: Tensor
) -> Tensor:
    """Estimates ``|a - b|² / (|a|² + |b|²)`` for each node's two adjacency
    rows. Without weights, it is the fraction of its edges that changed."""

    def sample_signs(row_count: int) -> Tensor:
        shape = row_count, SKETCH_COLUMNS
        bits = torch.randint(2, shape, generator=generator, dtype=torch.int8)
        return bits.to(adjacency.device).float().sub_(0.5).mul_(2)

    def sum_squares(matrix: Csr) -> Tensor:
        value = None if matrix.value is None else matrix.value.square()
        return matrix.with_values(value).sum_rows()

    generator = torch.Generator().manual_seed(0)
    previous_signs = sample_signs(previous.num_cols)
    signs, is_new = previous_signs[previous_index], previous_index < 0
    signs[is_new] = sample_signs(int(is_new.sum()))
    difference = (previous @ previous_signs)[previous_index].sub_(
        adjacency @ signs
    )
    total = sum_squares(previous)[previous_index] + sum_squares(adjacency)
    return difference.square_().mean(1) / total.clamp(min=1e-30)


def _compare_features(
    previous: FitResult,
    graph: Graph,
    previous_index: Tensor,
    workspace: Workspace,
) -> Tensor:
    """Returns the squared distance between each node's two feature blocks,
    relative to that between two random nodes."""
    embeddings, blend = previous.embeddings, previous.blend
    previous_block = embeddings.x[:, : embeddings.num_feature_columns]
    compressed = compress_graph_features(previous, graph)
    distances = [
        compute_feature_block(compressed[rows], blend)
        .sub_(previous_block.index_select(0, previous_index[rows].clamp(min=0)))
        .square_()
        .sum(1)
        for rows in workspace.split_rows(compressed.size(1))
    ]
    sample = gather_sample_rows(
        previous_block, embeddings.workspace, previous.seed
    )
    return torch.cat(distances) / (2 * sample.var(0).sum()).clamp(
        min=MIN_VARIANCE
    )
