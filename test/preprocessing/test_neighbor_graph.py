import pytest
import torch

from torch_geometric_s3gc.preprocessing.neighbor_graph import (
    build_feature_graph,
    build_spatial_graph,
    list_neighbor_edges,
)

CPU = torch.device('cpu')


def list_edges(adjacency):
    return adjacency.to_dense().triu().nonzero().tolist()


def test_feature_graph_is_the_union_of_the_neighbors():
    x = torch.tensor([[0.0], [1], [3], [7], [8]])
    adjacency, count = build_feature_graph(x, 1, False, CPU)
    assert (list_edges(adjacency), count) == ([[0, 1], [1, 2], [3, 4]], 1)
    adjacency, count = build_feature_graph(x, 50, False, CPU)
    assert (len(list_edges(adjacency)), count) == (10, 4)


def test_feature_graph_is_independent_of_the_units():
    x = torch.randn(200, 3)
    first, second = (
        build_feature_graph(x * torch.tensor(scales), None, False, CPU)[0]
        for scales in ([1, 2**5, 2**10], [2**-10, 2**20, 1])
    )
    assert list_edges(first) == list_edges(second)


@pytest.mark.parametrize(
    'x',
    [torch.ones(200, 3), torch.eye(3).repeat(70, 1), torch.eye(99)],
    ids=['constant', 'duplicates', 'few'],
)
def test_automatic_graph_is_skipped(x):
    assert build_feature_graph(x, None, False, CPU) is None


def test_spatial_graph_stays_within_sections():
    positions = torch.tensor([[0.0, 0], [0, 0], [1, 0], [1, 0], [3, 0], [0, 0]])
    sections = torch.tensor([0, 1, 0, 1, 0, 2])
    adjacency, _ = build_spatial_graph(positions, sections, 1)
    assert list_edges(adjacency) == [[0, 2], [1, 3], [2, 4]]


def test_non_finite_positions_raise():
    with pytest.raises(ValueError, match='finite'):
        build_spatial_graph(torch.full((3, 2), torch.nan), None, None)


def test_missing_neighbors_have_no_edge():
    edges = list_neighbor_edges(torch.tensor([[2, -1], [0, 1]]), 3)
    assert edges.source.tolist() == [3, 4, 4]
    assert (edges.target.tolist(), edges.num_nodes) == ([2, 0, 1], 5)
