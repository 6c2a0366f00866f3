"""Scores for a clustering, with and without true labels."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_matrix, hstack, identity
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from sklearn import metrics
from torch import Tensor
from torch_geometric.data import Data

from .data.conversion import as_tensor
from .data.csr import Csr
from .data.edge_list import EdgeList
from .utils.reductions import sum_by_index

__all__ = ['conductance', 'label_scores', 'modularity']


def label_scores(y: Any, labels: Any) -> dict[str, float]:
    """Returns the paper's five scores for the true labels ``y``.

    The keys are ``accuracy``, ``nmi``, ``completeness``, ``f1`` and ``ari``,
    and 1 is best. Accuracy and macro F1 use the best one-to-one matching of
    clusters to classes. Nodes whose ``y`` is negative or NaN are skipped.
    """
    y, labels = (
        as_tensor(name, value).flatten().cpu().numpy()
        for name, value in (('y', y), ('labels', labels))
    )
    if len(y) != len(labels):
        raise ValueError(
            f"'y' has {len(y)} values, but 'labels' has {len(labels)}"
        )
    if not (is_labeled := y >= 0).any():
        raise ValueError(
            "'y' has no labeled node: all values are negative or NaN"
        )
    y, labels = (
        np.unique(array[is_labeled], return_inverse=True)[1]
        for array in (y, labels)
    )

    accuracy, f1 = _compute_matched_scores(y, labels)
    _, completeness, nmi = metrics.homogeneity_completeness_v_measure(y, labels)
    return {
        'accuracy': accuracy,
        'nmi': float(nmi),  # With the arithmetic mean, NMI is the V-measure.
        'completeness': float(completeness),
        'f1': f1,
        'ari': float(metrics.adjusted_rand_score(y, labels)),
    }


def _compute_matched_scores(
    y: np.ndarray, labels: np.ndarray
) -> tuple[float, float]:
    """Returns accuracy and macro F1, using a sparse contingency matrix."""
    table = metrics.cluster.contingency_matrix(y, labels, sparse=True).tocoo()
    row, col, counts = table.row, table.col, table.data
    num_classes = table.shape[0]
    f1 = 2 * counts / (np.bincount(y)[row] + np.bincount(labels)[col])
    # F1 breaks ties, which makes the result invariant to relabeling.
    # Integer weights keep the solver's sums exact.
    scale = 2**50 // len(y)
    weight = 1 + scale * counts + np.floor(f1 * scale / (num_classes + 1))
    dummy_clusters = identity(num_classes)  # For unmatched classes.
    biadjacency = hstack(
        [csr_matrix((weight, (row, col))), dummy_clusters], 'csr'
    )
    _, matching = min_weight_full_bipartite_matching(biadjacency, maximize=True)
    is_matched = matching[row] == col
    accuracy = counts[is_matched].sum() / len(y)
    return float(accuracy), float(f1[is_matched].sum() / num_classes)


def modularity(data: Data, labels: Any) -> float:
    """Returns the intra-cluster fraction of the edge weight, minus its
    expectation in a random graph with the same degrees.

    The graph is treated as undirected. Without edges, the result is 0.
    """
    adjacency = EdgeList.from_data(data).to_adjacency()
    return PartitionWeights.from_labels(adjacency, labels).compute_modularity()


def conductance(data: Data, labels: Any) -> float:
    """Returns the clusters' mean conductance, from 0 (best) to 1.

    A cluster's conductance is the weight of the edges that leave it, divided by
    the smaller of its volume and that of its complement. Clusters for which
    the divisor is 0 are skipped.
    """
    adjacency = EdgeList.from_data(data).to_adjacency()
    weights = PartitionWeights.from_labels(adjacency, labels)
    return float(weights.compute_conductances().nanmean().nan_to_num())


class PartitionWeights(NamedTuple):
    """The edge weight of each cluster, in ascending order of labels.

    Args:
        internal_weight: Twice the weight of the intra-cluster edges.
        volume: The sum of the weighted degrees.
    """

    internal_weight: Tensor
    volume: Tensor

    @classmethod
    def from_labels(cls, adjacency: Csr, labels: Any) -> 'PartitionWeights':
        labels = as_tensor('labels', labels).flatten().to(adjacency.device)
        if len(labels) != adjacency.num_cols:
            raise ValueError(
                f"'labels' has {len(labels)} values, but the graph has "
                f'{adjacency.num_cols} nodes'
            )
        labels = labels.unique(return_inverse=True)[1].int()
        degrees = (
            adjacency.sum_intra_cluster(labels, labels),
            adjacency.sum_rows(),
        )
        return cls(
            *(sum_by_index(labels, degree.double()) for degree in degrees)
        )

    def compute_modularity(self) -> float:
        if (total := float(self.volume.sum())) == 0:
            return 0.0
        return float(
            (self.internal_weight / total - (self.volume / total) ** 2).sum()
        )

    def compute_conductances(self) -> Tensor:
        """Returns NaN where a cluster, or its complement, has no edges."""
        min_volume = self.volume.minimum(self.volume.sum() - self.volume)
        scores = ((self.volume - self.internal_weight) / min_volume).clamp(0, 1)
        return scores.where(min_volume > 0, torch.nan)
