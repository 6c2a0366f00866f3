import pytest
import torch

from torch_geometric_s3gc.cluster.edge_association import (
    compute_edge_association,
)


@pytest.mark.parametrize(
    ('pairs', 'weight', 'expected'),
    [
        ([(0, 0), (1, 1)], [1, 1], 1),  # Homophilous.
        ([(0, 1)], [1], 1),  # Bipartite.
        ([(0, 0), (0, 1), (1, 1)], [1, 2, 1], 0),  # Independent.
        ([(0, 0), (0, 1), (1, 1)], [3, 2, 3], 0.25),  # A correlation of 0.5.
        ([(0, 0)], [1], 0),  # One cluster.
    ],
)
def test_two_clusters(pairs, weight, expected):
    labels = torch.tensor(pairs).t()[None]
    actual = compute_edge_association(labels, torch.tensor(weight).float(), 2)
    assert actual.item() == pytest.approx(expected, abs=1e-6)


def test_one_small_isolated_cluster_scores_low():
    labels = torch.tensor([[[0, 0, 1, 2], [0, 1, 1, 2]]])
    weight = torch.tensor([250.0, 500, 250, 1])
    assert compute_edge_association(labels, weight, 3) < 0.01
