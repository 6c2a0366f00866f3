"""Agglomerative merging of an over-clustering.

k-means splits a dominant cluster, since that reduces the inertia most. The
fragments are densely connected, so a merge criterion that includes the edges
rejoins them. All matrices have one row per cluster, and stay on the CPU.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

EPSILON = 1e-12

# These bound the number of merge steps. A step merges several pairs: a fraction
# of the remaining merges, or of the clusters while there are many.
REMAINING_MERGES_DIVISOR = 4
MAX_SINGLE_MERGE_CLUSTERS, PATH_MERGES_DIVISOR = 128, 16


@dataclass(frozen=True)
class ClusterStatistics:
    """The sufficient statistics of a clustering for merging.

    Args:
        node_fractions: The fraction of the nodes in each cluster.
        gram: The Gram matrix of the clusters' sums of centered rows, where each
            sum is divided by the number of nodes.
        edge_fractions: The symmetric matrix of the fractions of the edge weight
            between two clusters.
        merged_labels: The current label of each initial cluster.
    """

    node_fractions: np.ndarray
    gram: np.ndarray
    edge_fractions: np.ndarray
    merged_labels: np.ndarray

    def __len__(self) -> int:
        return len(self.node_fractions)

    @property
    def explained_variance(self) -> float:
        """The between-cluster variance."""
        return float((self.gram.diagonal() / self.node_fractions).sum())

    @property
    def modularity(self) -> float:
        volume = self.edge_fractions.sum(0)
        return float(self.edge_fractions.trace() - volume @ volume)

    @property
    def partner_modularity(self) -> float:
        """The modularity if each cluster's edges count toward the cluster to
        which they most exceed the null model. That is the cluster itself,
        unless the graph is heterophilous."""
        volume = self.edge_fractions.sum(0)
        excess = self.edge_fractions - np.outer(volume, volume)
        return float(excess.max(1).sum())

    def compute_merge_gains(self, assortativity_weight: float) -> np.ndarray:
        """Returns the first-order change, from merging each pair, of
        ``log(explained_variance) + assortativity_weight * log(assortativity)``.
        """
        fractions = self.node_fractions
        explained = self.gram.diagonal() / fractions
        gain = self.gram - np.outer(explained / 2, fractions)
        gain -= np.outer(fractions, explained / 2)
        divisor = fractions * (max(explained.sum(), EPSILON) / 2)
        gain /= divisor[:, None] + divisor
        if assortativity_weight and (modularity := self.modularity) > EPSILON:
            volume = self.edge_fractions.sum(0)
            assortativity = modularity / (1 - volume @ volume)
            excess = np.outer((assortativity - 1) * volume, volume)
            excess += self.edge_fractions
            excess *= 2 * assortativity_weight / modularity
            gain += excess
        np.fill_diagonal(gain, -np.inf)
        return gain

    def merge_pairs(self, pairs: list[tuple[int, int]]) -> 'ClusterStatistics':
        """Returns the statistics after merging the disjoint ``pairs``."""
        targets, sources = np.array(pairs).T
        remaining = np.delete(np.arange(len(self)), sources)

        def merge_rows(values: np.ndarray) -> np.ndarray:
            result = values[remaining]
            result[np.searchsorted(remaining, targets)] += values[sources]
            return result

        parent = np.arange(len(self))
        parent[sources] = targets
        return ClusterStatistics(
            merge_rows(self.node_fractions),
            merge_rows(merge_rows(self.gram).T),
            merge_rows(merge_rows(self.edge_fractions).T),
            np.searchsorted(remaining, parent)[self.merged_labels],
        )


def merge_clusters(
    statistics: ClusterStatistics,
    n_clusters: int,
    assortativity_weight: float,
    min_fraction: float = 0,
) -> ClusterStatistics:
    """Merges until ``n_clusters`` remain. Clusters with less than
    ``min_fraction`` of the nodes are merged first."""
    while (num_merges := len(statistics) - n_clusters) > 0:
        max_pairs = num_merges // REMAINING_MERGES_DIVISOR + 1
        statistics = statistics.merge_pairs(
            _select_pairs(
                statistics, max_pairs, assortativity_weight, min_fraction
            )
        )
    return statistics


def generate_merge_path(
    statistics: ClusterStatistics,
    min_fraction: float = 0,
    assortativity_weight: float = 0,
) -> Iterator[ClusterStatistics]:
    """Yields each step of Ward's linkage, from ``statistics`` to 1 cluster."""
    yield statistics
    while len(statistics) > 1:
        max_pairs = 1
        if len(statistics) > MAX_SINGLE_MERGE_CLUSTERS:
            max_pairs = len(statistics) // PATH_MERGES_DIVISOR
        pairs = _select_pairs(
            statistics, max_pairs, assortativity_weight, min_fraction
        )
        statistics = statistics.merge_pairs(pairs)
        yield statistics


def _select_pairs(
    statistics: ClusterStatistics,
    max_pairs: int,
    assortativity_weight: float,
    min_fraction: float,
) -> list[tuple[int, int]]:
    """Selects up to ``max_pairs`` disjoint pairs by descending gain, starting
    with the clusters that have less than ``min_fraction`` of the nodes."""
    gain = statistics.compute_merge_gains(assortativity_weight)
    partners = gain.argmax(1)
    has_min_size = statistics.node_fractions >= min_fraction
    order = np.lexsort((-gain[np.arange(len(gain)), partners], has_min_size))[
        : 2 * max_pairs
    ]
    pairs: list[tuple[int, int]] = []
    selected_clusters: set[int] = set()
    for pair in zip(order.tolist(), partners[order].tolist()):
        if selected_clusters.isdisjoint(pair) and len(pairs) < max_pairs:
            pairs.append(pair)
            selected_clusters.update(pair)
    return pairs
