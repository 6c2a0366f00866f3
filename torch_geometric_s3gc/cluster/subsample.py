import copy
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from .. import ops
from ..data.csr import Csr
from ..data.edge_sample import EdgeSample
from ..preprocessing.lloyd import compute_cluster_sums, run_lloyd
from ..utils.sampling import sample_rows
from ._kmeans import init_kmeans_plusplus
from .agglomerative import ClusterStatistics
from .config import ReadoutConfig
from .embeddings import NodeEmbeddings

# These bound the run time of an over-clustering, which need not converge.
MIN_KMEANS_ROWS, KMEANS_ROWS_PER_CLUSTER = 4096, 12
KMEANS_MAX_ITERATIONS, KMEANS_TOLERANCE = 10, 2e-3


class GraphSubsample:
    """A sample of nodes and edges that suffices to find ``n_clusters``.

    It makes the cost of a read-out nearly independent of the graph size.

    Attributes:
        rows: The centered rows ``[z, x]`` of the sampled nodes.
        mean: The vector that was subtracted to center them.
        all_rows: ``rows``, then those of the other sampled edges' endpoints.
        n_id: The global index of each of ``all_rows``.
        z: The embedding columns of ``all_rows``.
        columns: The index in ``[z, x]`` of each column of ``rows``.
        feature_columns: The columns of ``rows`` that hold the feature block.
        edge_index: The sampled edges, as indices into ``all_rows``.
        edge_weight: The weights of those edges.
        edge_confidence: The weight of the edges in a read-out, in ``[0, 1]``.
        mean_degree: The mean degree of the entire graph.
        min_cluster_fraction: ``min_cluster_size`` as a fraction of all nodes.
    """

    def __init__(
        self,
        embeddings: NodeEmbeddings,
        adjacency: Csr,
        n_clusters: int,
        config: ReadoutConfig,
        seed: int,
        edge_confidence: float = 1.0,
    ) -> None:
        self.generator = torch.Generator().manual_seed(seed)
        self.edge_confidence = edge_confidence
        self.mean_degree = len(adjacency.col) / len(embeddings)
        self.min_cluster_fraction = config.min_cluster_size / len(embeddings)
        proportional_size = config.sample_nodes_per_cluster * n_clusters
        sample_size = max(
            config.min_sample_nodes,
            min(proportional_size, config.max_sample_nodes),
            config.min_sample_nodes_per_cluster * n_clusters,
        )
        candidates = embeddings.informative_mask.nonzero().squeeze(1)
        max_size = int(config.resampling_fraction * len(candidates))
        sample_size = min(sample_size, max(max_size, 4 * n_clusters))
        nodes = sample_rows(candidates, sample_size, self.generator)
        edges = EdgeSample.sample(
            adjacency, config.num_sample_edges, self.generator
        )
        is_kept = embeddings.informative_mask[edges.edge_index[0]]
        edges = EdgeSample(edges.edge_index[:, is_kept], edges.weight[is_kept])
        n_id, endpoints = ops.relabel_nodes(nodes, edges.edge_index.flatten())
        self.n_id = n_id
        self.edge_index, self.edge_weight = endpoints.view(2, -1), edges.weight

        self.all_rows = embeddings.gather_rows(n_id)
        self.rows = self.all_rows[: len(nodes)]
        self.mean = self.rows.mean(0)
        self.all_rows -= self.mean
        self.z = self.all_rows[:, : embeddings.z.size(1)].contiguous()
        self.columns = torch.arange(self.rows.size(1), device=n_id.device)
        self.feature_columns = embeddings.feature_columns
        self._view_columns = embeddings.view_columns

    def __len__(self) -> int:
        return len(self.rows)

    def mask_feature_block(self) -> 'GraphSubsample':
        """Returns a copy with zeros in the feature block."""
        sample = copy.copy(self)
        sample.all_rows = self.all_rows.clone()
        sample.all_rows[:, self.feature_columns] = 0
        sample.rows = sample.all_rows[: len(self)]
        return sample

    def iterate_views(self) -> Iterator['GraphSubsample']:
        """Yields this sample without the views, and then with each view in
        place of ``z``."""
        if not self._view_columns:
            yield self
            return
        width = self.z.size(1)
        shared = slice(width, self._view_columns[0].start)
        for columns in slice(width), *self._view_columns:
            view = copy.copy(self)
            view.columns, view.all_rows = (
                torch.cat([x[..., columns], x[..., shared]], -1)
                for x in (self.columns, self.all_rows)
            )
            view.rows, view.mean = (
                view.all_rows[: len(self)],
                self.mean[view.columns],
            )
            view.z = self.all_rows[:, columns].contiguous()
            offset = view.z.size(1) - width
            view.feature_columns = slice(
                view.z.size(1), self.feature_columns.stop + offset
            )
            view._view_columns = []
            yield view

    def compute_kmeans_labels(
        self, max_clusters: int, use_all_columns: bool = False
    ) -> Tensor:
        """Labels all rows by approximate k-means, by default on ``z``. The
        labels are consecutive, and each has at least one sampled node."""
        points = self.all_rows if use_all_columns else self.z
        row_count = max(MIN_KMEANS_ROWS, KMEANS_ROWS_PER_CLUSTER * max_clusters)
        z = sample_rows(points[: len(self)], row_count, self.generator)
        centers = init_kmeans_plusplus(
            z, min(max_clusters, len(z)), self.generator
        )
        result = run_lloyd(z, centers, KMEANS_MAX_ITERATIONS, KMEANS_TOLERANCE)
        labels = run_lloyd(points, result.centers, max_iter=1).labels
        nonempty = labels[: len(self)].unique()
        return torch.searchsorted(nonempty, labels).clamp(max=len(nonempty) - 1)

    def compute_statistics(self, labels: Tensor) -> ClusterStatistics:
        """Returns the statistics for ``labels``, one for each of all_rows."""
        node_labels = labels[: len(self)]
        sizes = torch.bincount(node_labels)
        sums = compute_cluster_sums(self.rows, node_labels, len(sizes))
        return self.build_statistics(labels, sizes, sums)

    def build_statistics(
        self, labels: Tensor, sizes: Tensor, sums: Tensor
    ) -> ClusterStatistics:
        """Combines ``sizes`` and centered ``sums`` with the sampled edges."""
        n_clusters, node_count = len(sizes), sizes.sum()
        node_fractions = sizes.double() / node_count
        sums = sums.double() / node_count
        source, target = labels[self.edge_index].clamp(max=n_clusters - 1)
        weight = node_fractions.new_zeros(n_clusters**2).index_add_(
            0, source * n_clusters + target, self.edge_weight.double()
        )
        total_degree = (2 * weight.sum()).clamp(min=1e-30)
        weight = weight.view(n_clusters, n_clusters) / total_degree
        return ClusterStatistics(
            node_fractions=node_fractions.cpu().numpy(),
            gram=(sums @ sums.t()).cpu().numpy(),
            edge_fractions=(weight + weight.t()).cpu().numpy(),
            merged_labels=np.arange(n_clusters),
        )
