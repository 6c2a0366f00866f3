import pytest
import torch

from torch_geometric_s3gc.preprocessing import neighbor_search
from torch_geometric_s3gc.preprocessing.neighbor_search import (
    search_neighbors,
    search_other_points,
)


def compute_exact_neighbors(points, queries, count):
    return torch.cdist(queries.double(), points.double()).argsort()[:, :count]


@pytest.mark.parametrize('width', [1, 2, 20])
@pytest.mark.parametrize('count', [1, 5])
def test_small_search_is_exact(width, count, device):
    points, queries = torch.randn(2, 700, width, device=device)
    actual = search_neighbors(points, queries, count)
    assert actual.equal(compute_exact_neighbors(points, queries, count))


def test_dense_points_far_from_the_origin_are_ordered():
    points = 1e5 + torch.arange(100.0)[:, None].expand(-1, 2)
    neighbors = search_other_points(points, 2)[1:-1].sort().values
    assert neighbors.tolist() == [[i - 1, i + 1] for i in range(1, 99)]


@pytest.mark.parametrize('width', [2, 20])
def test_duplicates_are_not_their_own_neighbors(width):
    points = torch.randn(2, width).repeat(20, 1)
    neighbors, n_id = search_other_points(points, 3), torch.arange(40)[:, None]
    assert (neighbors != n_id).all() and (neighbors % 2 == n_id % 2).all()


def test_approximate_search_is_accurate_and_deterministic(monkeypatch):
    monkeypatch.setattr(neighbor_search, 'MAX_EXACT_CPU_PAIRS', 0)
    points = torch.randn(12_000, 8) @ torch.randn(8, 16)
    actual = search_neighbors(points, points[:300], 10)
    expected = compute_exact_neighbors(points, points[:300], 10)
    is_found = (actual[:, :, None] == expected[:, None]).any(1)
    assert is_found.float().mean() > 0.95
    assert actual.equal(search_neighbors(points, points[:300], 10))
