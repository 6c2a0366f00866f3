import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch_geometric.data import Data

from torch_geometric_s3gc.cluster import cluster_embeddings
from torch_geometric_s3gc.data import planted_graph


@pytest.fixture
def graph():
    data = planted_graph(400, 4, edge_signal=0.9, imbalance=2)
    return Data(edge_index=data.edge_index, y=data.y, num_nodes=400)


def make_embeddings(y, column_count):
    """Returns well-separated Gaussian clusters."""
    centers = torch.eye(4, column_count)
    if column_count < 4:  # They differ only in their norms.
        centers = torch.arange(4.0)[:, None].expand(4, column_count)
    return centers[y] + 0.05 * torch.randn(len(y), column_count)


@pytest.mark.parametrize('n_clusters', [4, 'auto'])
@pytest.mark.parametrize(
    ('column_count', 'scale'), [(2, 1), (32, 1e-20), (200, 1e20)]
)
def test_any_embeddings_are_clustered(graph, n_clusters, column_count, scale):
    z = scale * (make_embeddings(graph.y, column_count) + 5)
    result = cluster_embeddings(z.requires_grad_(), graph, n_clusters)
    assert result.n_clusters == 4
    assert adjusted_rand_score(graph.y, result.labels) > 0.98
    assert ((result.confidence >= 0) & (result.confidence <= 1)).all()
    assert (result.second_labels != result.labels).all()


@pytest.mark.parametrize('has_edges', [True, False])
def test_unrelated_edges_are_ignored(graph, has_edges):
    y = graph.y[torch.randperm(400)]
    data = graph if has_edges else Data(num_nodes=400)
    result = cluster_embeddings(make_embeddings(y, 32).numpy(), data)
    assert adjusted_rand_score(y, result.labels) == 1


@pytest.mark.parametrize('noise_std', [0, 1])
def test_embeddings_without_structure_give_one_cluster(graph, noise_std):
    result = cluster_embeddings(1 + noise_std * torch.randn(400, 32), graph)
    assert result.n_clusters == 1 and not result.labels.any()


@pytest.mark.parametrize('mean_degree', [4, 10])
def test_memorized_random_edges_give_one_cluster(mean_degree):
    data = planted_graph(1500, 1, avg_degree=mean_degree, num_features=0)
    adjacency = torch.eye(1500).index_put_(
        tuple(data.edge_index), torch.ones(1)
    )
    z = adjacency @ torch.randn(1500, 64)
    assert cluster_embeddings(z, data).n_clusters == 1


def test_labels_are_a_level_of_the_hierarchy(graph):
    result = cluster_embeddings(make_embeddings(graph.y, 32), graph, 4)
    level = result.level_n_clusters.index(4)
    assert torch.equal(result.get_labels(level), result.labels)
    assert result.stability.shape == (4,) and result.stability.min() > 0.9


def test_size_limits_hold(graph):
    z = make_embeddings(graph.y, 32)
    limits = {'min_cluster_size': 95, 'max_cluster_size': 105}
    sizes = cluster_embeddings(z, graph, 4, **limits).labels.bincount()
    assert 95 <= sizes.min() <= sizes.max() <= 105


@pytest.mark.parametrize(
    ('z', 'n_clusters', 'message'),
    [
        (torch.ones(399, 4), 2, r'num_nodes=400.*\[399, 4\]'),
        (torch.ones(400), 2, 'matrix'),
        (torch.ones(400, 0), 2, 'non-empty'),
        (torch.full((400, 4), torch.nan), 2, 'finite'),
        (torch.ones(400, 4), 401, 'n_clusters'),
        (torch.ones(400, 4), 'best', 'n_clusters'),
    ],
)
def test_invalid_arguments_raise(graph, z, n_clusters, message):
    with pytest.raises(ValueError, match=message):
        cluster_embeddings(z, graph, n_clusters)


def test_small_components_do_not_become_clusters(graph):
    """Each of 150 isolated edges joins two nodes of one cluster."""
    pair_labels = torch.arange(150) % 4
    pairs = 400 + torch.arange(300).view(150, 2).t()
    data = Data(
        edge_index=torch.cat([graph.edge_index, pairs], 1), num_nodes=700
    )
    y = torch.cat([graph.y, pair_labels.repeat_interleave(2)])
    result = cluster_embeddings(make_embeddings(y, 32), data)
    assert adjusted_rand_score(y, result.labels) > 0.98
