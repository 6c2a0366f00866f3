"""Operations on a vector of cluster labels."""

import torch
from torch import Tensor

from ..utils.reductions import sum_by_index


def count_clusters(labels: Tensor) -> int:
    return int(labels.max()) + 1


def make_labels_consecutive(labels: Tensor) -> Tensor:
    """Removes the unused labels, and keeps the order and the dtype."""
    is_used = torch.bincount(labels) > 0
    return (is_used.cumsum(0) - 1).to(labels.dtype)[labels]


def narrow_labels(labels: Tensor, n_clusters: int) -> Tensor:
    """Returns ``labels`` in a dtype that speeds up random access to them."""
    return labels.to(torch.uint8 if n_clusters <= 256 else torch.int32)


def intersect_labels(first: Tensor, second: Tensor) -> Tensor:
    """Returns consecutive int32 labels for the pairs of two labels."""
    key = first.long() * count_clusters(second) + second
    return key.unique(return_inverse=True)[1].int()


def fill_empty_clusters(
    labels: Tensor, n_clusters: int, cost: Tensor
) -> Tensor:
    """Gives each empty cluster one of the rows with the highest ``cost``."""
    is_empty = torch.bincount(labels, minlength=n_clusters) == 0
    order = cost.argsort(stable=True)
    movable = order[rank_within_clusters(labels[order]) > 0]
    empty_clusters = is_empty.nonzero().squeeze(1)
    rows = movable.flip(0)[: len(empty_clusters)]
    return labels.index_put((rows,), empty_clusters)


def compute_entropy(labels: Tensor, weight: Tensor | None = None) -> float:
    """Returns the entropy of the cluster sizes, in nats."""
    sizes = (
        labels.bincount() if weight is None else sum_by_index(labels, weight)
    ).double()
    fractions = sizes / sizes.sum()
    return -float(fractions.xlogy(fractions).sum())


def rank_clusters_by_size(labels: Tensor, n_clusters: int) -> Tensor:
    """Returns each cluster's rank by descending size. Ties are ordered by the
    index of the first row."""
    index = torch.arange(len(labels), device=labels.device)
    first_index = index.new_full((n_clusters,), len(labels))
    first_index.scatter_reduce_(0, labels.long(), index, 'amin')
    sizes = torch.bincount(labels, minlength=n_clusters)
    return (first_index - sizes * len(labels)).argsort(stable=True).argsort()


def rank_within_clusters(labels: Tensor) -> Tensor:
    """Returns, for each row, the number of earlier rows with its label."""
    sorted_labels, order = labels.sort(stable=True)
    sizes = torch.bincount(labels)
    index = torch.arange(len(labels), device=labels.device)
    rank = torch.empty_like(index)
    rank[order] = index - (sizes.cumsum(0) - sizes)[sorted_labels]
    return rank


def compute_modularity(endpoint_labels: Tensor, weight: Tensor) -> float:
    """Returns the modularity from the ``[2, num_edges]`` labels of the
    endpoints of undirected edges."""
    weight = weight.double() / weight.sum().clamp(min=1e-30)
    source, target = endpoint_labels
    volume = sum_by_index(endpoint_labels.flatten(), weight.repeat(2)) / 2
    return float(weight[source == target].sum() - volume.square().sum())
