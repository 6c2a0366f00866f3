import pytest
import torch
from sklearn.metrics import adjusted_rand_score

from torch_geometric_s3gc.cluster import (
    ClusterAssigner,
    NodeEmbeddings,
    size_limits,
)
from torch_geometric_s3gc.runtime import Workspace


def wrap_points(z):
    mask = torch.ones(len(z), dtype=torch.bool)
    return NodeEmbeddings(Workspace(len(z)), z, z[:, :0], mask, 0)


def rebalance(z, centers, min_size, max_size):
    assigner = ClusterAssigner.from_centers(centers, 1.0)
    labels = torch.cdist(z, centers).argmin(1)
    return labels, size_limits.rebalance_clusters(
        wrap_points(z), assigner, labels, min_size, max_size
    )


@pytest.mark.parametrize('limits', [(3, 8), (1, 3)])
def test_rebalancing_moves_points_nearest_to_the_boundary(limits):
    z = torch.tensor([[2.0], [0], [4], [1], [3], [10]])
    _, actual = rebalance(z, torch.tensor([[2.0], [10]]), *limits)
    assert actual.tolist() == [0, 0, 1, 0, 1, 1]


@pytest.mark.parametrize('spread', [0, 1])
@pytest.mark.parametrize('seed', range(6))
def test_rebalancing_satisfies_limits_with_minimal_moves(seed, spread):
    torch.manual_seed(seed)
    z, centers = spread * torch.randn(400, 3), 2 * torch.randn(40, 3)
    min_size, max_size = 10 - seed, 10 + 2 * seed
    labels, actual = rebalance(z, centers, min_size, max_size)
    sizes = actual.bincount(minlength=40)
    assert min_size <= sizes.min() and sizes.max() <= max_size
    labels, actual = rebalance(z, centers, min_size, 400)
    deficit = (min_size - labels.bincount(minlength=40)).clamp(min=0)
    assert (actual != labels).sum() == deficit.sum()


def test_pass_count_does_not_grow_with_the_cluster_count(monkeypatch):
    calls, propose_moves = [], size_limits._propose_moves
    monkeypatch.setattr(
        size_limits,
        '_propose_moves',
        lambda *args: calls.append(args) or propose_moves(*args),
    )
    rebalance(torch.zeros(2000, 2), torch.randn(200, 2), 10, 10)
    assert len(calls) <= size_limits.MAX_REBALANCING_ROUNDS + 1


def test_splitting_recovers_subclusters_and_skips_small_clusters():
    groups = torch.arange(500) % 5
    z = torch.eye(5)[groups] + 0.02 * torch.randn(500, 5)
    labels = size_limits.split_large_clusters(
        wrap_points(z), (groups > 0).long(), 1, 150, torch.Generator()
    )
    assert adjusted_rand_score(groups, labels) == 1
    assert (labels[groups == 0] == 0).all()
