"""Generated graphs of one size and varied structure, with labels in ``y``."""

import copy
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import to_scipy_sparse_matrix, to_undirected

from torch_geometric_s3gc.data import planted_graph

MEAN_DEGREE, NUM_FEATURES, NUM_CLUSTERS = 10, 128, 20
NUM_HUBS, COMPONENT_SIZE, TOKENS_PER_NODE, MAX_CLUSTERS = 4, 10, 30, 5000
WIDE_FEATURES, NO_FEATURES = 'wide sparse features', 'no features'


class GraphSet:
    """The input graphs by name.

    ``sizes`` contains a small graph and ``base``. ``variants`` changes the
    topology, weights or features of ``base``, and ``cluster_counts`` its number
    of clusters.
    """

    def __init__(self, num_small_nodes: int, num_large_nodes: int) -> None:
        self.base = base = generate_graph(num_large_nodes)
        self.sizes = {'small': generate_graph(num_small_nodes), 'base': base}
        rng = np.random.default_rng(0)
        source, target = base.edge_index
        weight = torch.from_numpy(rng.lognormal(0, 1, num_large_nodes)).float()
        num_components = num_large_nodes // COMPONENT_SIZE
        self.variants = {
            f'{NUM_HUBS} hubs': _make_hub_graph(base),
            'long chains': _make_path_graph(base),
            f'{num_components:,} components': _make_component_graph(base, rng),
            'weights': replace_attributes(
                base, edge_weight=weight[source] + weight[target]
            ),
            WIDE_FEATURES: replace_attributes(
                base, x=_sample_token_counts(base.y.numpy(), rng)
            ),
            NO_FEATURES: replace_attributes(base, x=None),
        }
        max_clusters = min(num_large_nodes // 5, MAX_CLUSTERS)
        self.cluster_counts = {
            f'{k:,} clusters': generate_graph(num_large_nodes, k)
            for k in (2, max_clusters)
        }


def generate_graph(num_nodes: int, num_clusters: int = NUM_CLUSTERS) -> Data:
    return planted_graph(
        num_nodes,
        num_clusters,
        avg_degree=MEAN_DEGREE,
        num_features=NUM_FEATURES,
        feature_signal=3,
    )


def replace_attributes(data: Data, **values: Any) -> Data:
    return copy.copy(data).update(values)


def to_scipy_adjacency(data: Data) -> scipy.sparse.csr_matrix:
    edges = data.edge_index, data.edge_weight, data.num_nodes
    return to_scipy_sparse_matrix(*edges).tocsr()


def get_shuffled_edges(data: Data) -> Tensor:
    """Returns each undirected edge once, in random order."""
    edge_index = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    generator = torch.Generator().manual_seed(0)
    return edge_index[
        :, torch.randperm(edge_index.size(1), generator=generator)
    ]


def _replace_edges(data: Data, source: Tensor, target: Tensor) -> Data:
    edge_index = torch.stack([source, target])[:, source != target]
    return replace_attributes(data, edge_index=to_undirected(edge_index))


def _make_hub_graph(data: Data) -> Data:
    """Redirects half of the edges to ``NUM_HUBS`` nodes."""
    source, target = get_shuffled_edges(data)
    target[::2] %= NUM_HUBS
    return _replace_edges(data, source, target)


def _make_path_graph(data: Data) -> Data:
    """Replaces the edges with one path through the nodes, sorted by label."""
    order = data.y.argsort(stable=True)
    return _replace_edges(data, order[:-1], order[1:])


def _make_component_graph(data: Data, rng: np.random.Generator) -> Data:
    order = data.y.argsort(stable=True)
    source = np.arange(len(order)).repeat(MEAN_DEGREE // 2)
    start = source - source % COMPONENT_SIZE
    target = start + rng.integers(COMPONENT_SIZE, size=len(source))
    return _replace_edges(
        data, order[source], order[target.clip(max=len(order) - 1)]
    )


def _sample_token_counts(y: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Returns a square matrix of token counts, with frequent tokens that differ
    by label."""
    num_nodes = len(y)
    row = np.arange(num_nodes).repeat(TOKENS_PER_NODE)
    rank = (num_nodes ** rng.random(len(row))).astype(np.int64)
    shift = y[row] * (num_nodes // NUM_CLUSTERS) * (rng.random(len(row)) < 0.3)
    index = torch.from_numpy(np.stack([row, (rank + shift) % num_nodes]))
    ones = torch.ones(len(row))
    return torch.sparse_coo_tensor(
        index, ones, (num_nodes, num_nodes), check_invariants=True
    ).coalesce()


def to_scipy_features(data: Data) -> scipy.sparse.csr_matrix:
    entries = data.x.values().numpy(), data.x.indices().numpy()
    return scipy.sparse.csr_matrix(entries, data.x.shape)
