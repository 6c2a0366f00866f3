import pytest
import torch

from torch_geometric_s3gc.cluster.labels import (
    compute_modularity,
    fill_empty_clusters,
    intersect_labels,
    make_labels_consecutive,
    rank_clusters_by_size,
    rank_within_clusters,
)
from torch_geometric_s3gc.cluster.stability import compute_best_jaccard


def test_rank_clusters_by_size():
    ranks = rank_clusters_by_size(torch.tensor([2, 0, 1, 1]), 4)
    assert ranks.tolist() == [2, 0, 1, 3]


def test_relabeling():
    labels, parity = torch.tensor([5, 2, 5, 5, 2]), torch.arange(5) % 2
    assert make_labels_consecutive(labels).tolist() == [1, 0, 1, 1, 0]
    assert rank_within_clusters(labels).tolist() == [0, 0, 1, 2, 1]
    assert intersect_labels(labels, parity).tolist() == [2, 1, 2, 3, 0]


def test_fill_empty_clusters_empties_no_other_cluster():
    labels, cost = torch.tensor([0, 0, 0, 3]), torch.tensor([2.0, 1, 3, 9])
    assert fill_empty_clusters(labels, 4, cost).tolist() == [2, 0, 1, 3]


def test_modularity_of_a_path():
    endpoint_labels = torch.tensor([[0, 0, 1], [0, 1, 1]])
    actual = compute_modularity(endpoint_labels, torch.ones(3))
    assert actual == pytest.approx(2 / 3 - 1 / 2)


def test_best_jaccard():
    labels, other = torch.tensor([[0, 0, 0, 1, 2], [1, 1, 0, 0, 2]])
    actual = compute_best_jaccard(labels, other)
    assert actual.tolist() == pytest.approx([2 / 3, 1 / 2, 1])
