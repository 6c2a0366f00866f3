"""The label-free score by which clusterings of any size are compared."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..preprocessing.lloyd import compute_cluster_sums, run_lloyd
from ..utils.sampling import sample_indices
from .agglomerative import ClusterStatistics
from .context import ClusteringContext
from .labels import compute_modularity

# The sizes of the samples; cost.
SAMPLE_NODES, SAMPLE_EDGES, SILHOUETTE_NODES = 2**13, 2**14, 2**12

# Iterations that refine merged clusters before scoring; cost.
LLOYD_ITERATIONS = 3

MIN_EXPLAINED_VARIANCE = 0.01
MIN_DISTANCE = 1e-2  # Exceeds the rounding error of a distance of unit rows.


class Exponents(NamedTuple):
    """The powers of the factors that multiply silhouette times modularity;
    empirical.

    Args:
        modularity: The additional exponent of the modularity, if the edges are
            significant.
        variance: The exponent of the between-cluster fraction of the feature
            variance.
        cluster_count: The exponent of the effective number of clusters, the
            exponential of the entropy. With features, it offsets the growth of
            that fraction with the count. Without, it breaks near ties toward
            finer clusters.
    """

    modularity: float
    variance: float
    cluster_count: float


EXPONENTS_WITH_FEATURES = Exponents(
    modularity=1, variance=0.25, cluster_count=-0.3
)
EXPONENTS_WITHOUT_FEATURES = Exponents(
    modularity=0, variance=0, cluster_count=0.05
)


class ClusteringScorer:
    """Scores a clustering by its silhouette and its modularity, on a sample.

    Modularity alone ignores the features, and has a resolution limit. The
    silhouette alone prefers two clusters. To the extent that the edges are not
    significant, the modularity is replaced by its upper bound for the cluster
    sizes. The silhouette is that of the best view.
    """

    def __init__(self, context: ClusteringContext) -> None:
        self.embeddings = context.embeddings
        self.modularity_weight = context.modularity_weight
        self.sample = sample = context.draw_subsample(
            1, min_sample_nodes=SAMPLE_NODES, num_sample_edges=SAMPLE_EDGES
        )
        self.index = sample_indices(
            len(sample), SILHOUETTE_NODES, sample.generator, sample.rows.device
        )
        self.rows = sample.rows[self.index]
        views = self.embeddings.view_columns
        width = self.embeddings.z.size(1)
        self.view_columns = [slice(width), *views]
        self.shared_columns = slice(width, views[0].start if views else None)

    def score_labels(self, labels: Tensor, min_size: int = 1) -> float:
        """Scores the ``labels`` of all nodes; all ranks must call it.

        Singletons and clusters below ``min_size`` have a silhouette of 0.
        """
        sample, sizes = self.sample, torch.bincount(labels)
        sample_labels = labels[sample.n_id]
        row_labels = sample_labels[self.index]
        is_valid = sizes[row_labels] >= max(min_size, 2)
        clusters, row_labels = row_labels[is_valid].unique(return_inverse=True)
        # Clusters that are not in the sample share the last index.
        index = torch.full_like(sizes, len(clusters))
        index[clusters] = torch.arange(len(clusters), device=labels.device)
        means = self.embeddings.compute_means(index[labels], len(clusters) + 1)
        modularity = compute_modularity(
            sample_labels[sample.edge_index], sample.edge_weight
        )
        return float(is_valid.float().mean()) * self._score_rows(
            self.rows[is_valid],
            row_labels,
            means[:-1] - sample.mean,
            sizes[clusters],
            modularity,
            sizes / len(labels),
        )

    def score_merge(
        self, statistics: ClusterStatistics, initial_labels: Tensor
    ) -> float:
        """Scores a merge of ``initial_labels``, one per sampled node,
        after a few iterations of k-means."""
        labels = initial_labels.new_tensor(statistics.merged_labels)[
            initial_labels[self.index]
        ]
        n_clusters = len(statistics)
        sizes = torch.bincount(labels, minlength=n_clusters).clamp_(min=1)
        sums = compute_cluster_sums(self.rows, labels, n_clusters)
        centers = (sums / sizes[:, None]).float()
        labels, centers, _ = run_lloyd(self.rows, centers, LLOYD_ITERATIONS)
        sizes = torch.bincount(labels, minlength=n_clusters)
        modularity = statistics.partner_modularity
        return self._score_rows(
            self.rows, labels, centers, sizes, modularity, sizes / len(labels)
        )

    def _score_rows(
        self,
        rows: Tensor,
        labels: Tensor,
        centers: Tensor,
        sizes: Tensor,
        modularity: float,
        node_fractions: Tensor,
    ) -> float:
        """``centers`` and ``sizes`` describe the clusters of ``labels``, and
        ``node_fractions`` all clusters of the graph."""
        if len(centers) < 2:
            return 0.0
        upper_bound = 1 - float(node_fractions.square().sum())
        modularity = upper_bound + self.modularity_weight * (
            max(modularity, 0) - upper_bound
        )
        exponents, explained = EXPONENTS_WITHOUT_FEATURES, 1.0
        if self.embeddings.num_feature_columns:
            columns, exponents = (
                self.sample.feature_columns,
                EXPONENTS_WITH_FEATURES,
            )
            explained = _compute_explained_variance(
                rows[:, columns], centers[labels, columns], sizes[labels]
            )
        entropy = -float(node_fractions.xlogy(node_fractions).sum())
        shared_distances = _compute_squared_distances(
            rows, centers, self.shared_columns
        )
        silhouette = max(
            compute_silhouette(
                _compute_squared_distances(rows, centers, view).add_(
                    shared_distances
                ),
                labels,
                sizes,
            )
            for view in self.view_columns
        )
        return (
            silhouette
            * modularity ** (1 + self.modularity_weight * exponents.modularity)
            * explained**exponents.variance
            * math.exp(entropy * exponents.cluster_count)
        )


def compute_silhouette(
    squared_distances: Tensor, labels: Tensor, sizes: Tensor
) -> float:
    """Returns the mean simplified silhouette, which compares each row's
    distance to its own center, without that row, and to the nearest other
    center. It is 0 for a singleton. Overwrites ``squared_distances``."""
    index, size = labels[:, None], sizes[labels]
    intra = squared_distances.gather(1, index)[:, 0].clamp_(min=0).sqrt_()
    intra *= size / (size - 1).clamp(min=1)
    nearest = squared_distances.scatter_(1, index, torch.inf).amin(1)
    nearest = nearest.clamp_(min=0).sqrt_()
    silhouette = (nearest - intra) / nearest.maximum(intra).clamp(
        min=MIN_DISTANCE
    )
    return float((silhouette * (size > 1)).mean())


def _compute_squared_distances(
    rows: Tensor, centers: Tensor, columns: slice
) -> Tensor:
    rows, centers = rows[:, columns], centers[:, columns]
    result = torch.addmm(centers.square().sum(1), rows, centers.t(), alpha=-2)
    return result.add_(torch.linalg.vector_norm(rows, dim=1)[:, None] ** 2)


def _compute_explained_variance(
    x: Tensor, centers: Tensor, sizes: Tensor
) -> float:
    """Returns the between-cluster fraction of the variance of the centered
    ``x``, given the center and the size of each row's cluster."""
    error = (x - centers).square().sum(1) * sizes / (sizes - 1).clamp(min=1)
    explained = 1 - float(error.sum() / x.square().sum().clamp(min=1e-12))
    return max(explained, MIN_EXPLAINED_VARIANCE)
