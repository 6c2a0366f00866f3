import pytest
import torch

from torch_geometric_s3gc.cluster.block_model import BlockModel, score_neighbors
from torch_geometric_s3gc.data import Graph, planted_graph


def fit_block_model(data, labels):
    adjacency = Graph.read(data).adjacency
    n_clusters = int(labels.max()) + 1
    counts = adjacency.sum_by_cluster(labels.int(), n_clusters)
    return BlockModel.fit(data.x, counts, labels)


def test_neighbor_counts_sum_the_weights():
    graph = Graph.read(
        edge_index=[[0, 0, 0], [1, 2, 3]], edge_weight=[1.0, 2, 4], num_nodes=5
    )
    labels = torch.tensor([2, 0, 0, 1, 1], dtype=torch.int32)
    counts = graph.adjacency.sum_by_cluster(labels, 3)
    expected = [[3, 4, 0], [0, 0, 1], [0, 0, 2], [0, 0, 4], [0, 0, 0]]
    assert counts.tolist() == expected


def test_fit_recovers_the_generating_parameters():
    data = planted_graph(
        4000, 4, edge_signal=0.6, imbalance=1, num_features=8, feature_signal=6
    )
    model = fit_block_model(data, data.y)
    expected = 0.6 * torch.eye(4) + 0.4 / 4
    assert torch.allclose(model.log_affinity.exp(), expected, atol=0.03)
    assert model.dispersion == pytest.approx(1, abs=0.1)
    predicted = model.features.decision_function(data.x).argmax(1)
    assert (predicted == data.y).float().mean() > 0.97


def test_unexplained_structure_raises_the_dispersion():
    data = planted_graph(3000, 4, avg_degree=30, edge_signal=0.8, imbalance=1)
    labels = torch.randint(
        2, (3000,), generator=torch.Generator().manual_seed(0)
    )
    labels[data.y == 0] = 2
    labels[data.y == 1] = 0
    assert fit_block_model(data, labels).dispersion > 2


@pytest.mark.parametrize('n_clusters', [3, 300], ids=['dense', 'sparse'])
def test_neighbor_scores_match_dense_product(n_clusters):
    adjacency = Graph.read(planted_graph(200, 2)).adjacency
    adjacency = adjacency.with_values(torch.rand(len(adjacency.col)))
    labels = torch.randint(n_clusters, (200,), dtype=torch.int32)
    log_affinity = torch.randn(n_clusters, n_clusters)
    torch.testing.assert_close(
        score_neighbors(adjacency, labels, log_affinity),
        log_affinity[:, labels] @ adjacency.to_dense().t(),
    )
