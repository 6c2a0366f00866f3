from collections.abc import Iterator

import numpy as np
import torch
from torch_geometric.data import Data

from ..utils.validation import check_integer, check_number
from .edge_list import EdgeList

CHUNK_SIZE = 2**20


def planted_graph(
    num_nodes: int,
    num_clusters: int,
    *,
    avg_degree: float = 10.0,
    num_features: int = 64,
    edge_signal: float = 0.6,
    feature_signal: float = 2.0,
    imbalance: float = 4.0,
    degree_tail: float = 2.5,
    seed: int = 0,
) -> Data:
    r"""Generates an undirected graph with known clusters in :obj:`y`.

    It is a degree-corrected block model with Gaussian features. Node ids are
    independent of the clusters, and time and memory are linear in the size.

    Args:
        num_nodes (int): The number of nodes.
        num_clusters (int): The number of clusters.
        avg_degree (float, optional): The mean degree, before duplicate edges
            and self-loops are dropped. (default: :obj:`10.0`)
        num_features (int, optional): The columns of :obj:`x`; :obj:`0` omits
            it. (default: :obj:`64`)
        edge_signal (float, optional): The fraction of edges that are sampled
            within a cluster; the rest ignore the clusters.
            (default: :obj:`0.6`)
        feature_signal (float, optional): The distance of each cluster's mean
            from the origin, against noise of 1 per column.
            (default: :obj:`2.0`)
        imbalance (float, optional): The size of the largest cluster over that
            of the smallest. (default: :obj:`4.0`)
        degree_tail (float, optional): The Pareto shape of the expected
            degrees; smaller gives larger hubs. (default: :obj:`2.5`)
        seed (int, optional): The random seed. (default: :obj:`0`)
    """
    generator = BlockModelGenerator(
        num_nodes,
        num_clusters,
        avg_degree=avg_degree,
        num_features=num_features,
        edge_signal=edge_signal,
        feature_signal=feature_signal,
        imbalance=imbalance,
        degree_tail=degree_tail,
        seed=seed,
    )
    endpoints = torch.empty(2, generator.num_edges, dtype=torch.int32)
    _fill_rows(
        endpoints.numpy().T, (chunk.T for chunk in generator.generate_edges())
    )
    adjacency = EdgeList(
        endpoints[0], endpoints[1], None, num_nodes
    ).to_adjacency(duplicates='max')
    edge_index = torch.empty(2, len(adjacency.col), dtype=torch.int64)
    edge_index[0], edge_index[1] = adjacency.get_row_indices(), adjacency.col
    y = torch.as_tensor(generator.y)
    data = Data(edge_index=edge_index, y=y, num_nodes=num_nodes)
    if num_features:
        data.x = torch.empty(num_nodes, num_features, dtype=torch.float32)
        _fill_rows(data.x.numpy(), generator.generate_features())
    return data


class BlockModelGenerator:
    """Generates the graph of :func:`planted_graph` in chunks.

    All random numbers come from one stream, so iterate over the edges and then
    the features, once each.
    """

    def __init__(
        self,
        num_nodes: int,
        num_clusters: int,
        *,
        avg_degree: float,
        num_features: int,
        edge_signal: float,
        feature_signal: float,
        imbalance: float,
        degree_tail: float,
        seed: int,
    ) -> None:
        check_integer('num_clusters', num_clusters)
        check_integer('num_nodes', num_nodes, low=num_clusters)
        check_integer('num_features', num_features, low=0)
        check_number('avg_degree', avg_degree, high=1e6)
        check_number('edge_signal', edge_signal, high=1)
        check_number('feature_signal', feature_signal, high=1e6)
        check_number('imbalance', imbalance, low=1, high=1e6)
        check_number('degree_tail', degree_tail, low=1)
        self.num_clusters, self.num_features = num_clusters, num_features
        self.num_edges = round(num_nodes * avg_degree / 2)
        self.edge_signal, self.feature_signal = edge_signal, feature_signal
        self.degree_tail = degree_tail
        self._rng = np.random.default_rng(seed)

        fractions = np.geomspace(imbalance, 1, num_clusters).cumsum()
        extra = np.rint(fractions / fractions[-1] * (num_nodes - num_clusters))
        sizes = 1 + np.diff(extra, prepend=0).astype(np.int64)
        self.y = self._rng.permutation(np.arange(num_clusters).repeat(sizes))

    def generate_edges(self) -> Iterator[np.ndarray]:
        """Yields ``[2, n]`` endpoints, with duplicates and self-loops."""
        rng = self._rng
        node_pool, pool_sizes = self._build_node_pool()
        offset = pool_sizes.cumsum() - pool_sizes
        for start in range(0, self.num_edges, CHUNK_SIZE):
            size = min(CHUNK_SIZE, self.num_edges - start)
            source = node_pool[rng.integers(len(node_pool), size=size)]
            labels, uniform = self.y[source], rng.random(size)
            internal_index = offset[labels] + uniform * pool_sizes[labels]
            is_internal = rng.random(size) < self.edge_signal
            index = np.where(
                is_internal, internal_index, uniform * len(node_pool)
            )
            yield np.stack([source, node_pool[index.astype(np.int64)]])

    def generate_features(self) -> Iterator[np.ndarray]:
        rng, width = self._rng, self.num_features
        means = rng.standard_normal((self.num_clusters, width), np.float32)
        norms = np.linalg.norm(means, axis=1, keepdims=True)
        means *= self.feature_signal / norms
        chunk_rows = CHUNK_SIZE // width + 1
        for start in range(0, len(self.y), chunk_rows):
            y = self.y[start : start + chunk_rows]
            yield rng.standard_normal((len(y), width), np.float32) + means[y]

    def _build_node_pool(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the nodes sorted by cluster, each repeated in proportion to
        its expected degree, and the number of these entries per cluster."""
        y = self.y
        expected_degree = 1 + self._rng.pareto(self.degree_tail, len(y))
        copies = np.rint(4 * np.minimum(expected_degree, len(y) ** 0.5)).astype(
            np.int64
        )
        order = np.argsort(y, kind='stable').astype(np.int32)
        pool_sizes = np.bincount(y, copies).astype(np.int64)
        return np.repeat(order, copies[order]), pool_sizes


def _fill_rows(out: np.ndarray, chunks: Iterator[np.ndarray]) -> None:
    start = 0
    for chunk in chunks:
        out[start : start + len(chunk)] = chunk
        start += len(chunk)
