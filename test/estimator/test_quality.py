import pytest
import torch

from torch_geometric_s3gc import CompressFeatures, S3GCClustering
from torch_geometric_s3gc.cluster import kmeans
from torch_geometric_s3gc.data import planted_graph


def drop_attribute(data, key):
    data = data.clone()
    del data[key]
    return data


@pytest.mark.parametrize('rank', [300, 5])
@pytest.mark.parametrize('signal', [0.55, 0.8])
def test_noise_features_match_edges_only_score(compute_nmi, signal, rank):
    data = planted_graph(2000, 6, edge_signal=signal, num_features=0)
    generator = torch.Generator().manual_seed(0)
    baseline = compute_nmi(data)
    data.x = torch.randn(2000, rank, generator=generator) @ torch.randn(
        rank, 300, generator=generator
    )
    model = S3GCClustering(6, random_state=0).fit(data)
    assert model.feature_weight_ < 0.1
    assert baseline > 50
    assert compute_nmi(data, model.labels_) > baseline - 2


@pytest.mark.parametrize(
    ('num_features', 'signal'), [(2, 6), (8, 3), (64, 3), (300, 4)]
)
def test_random_edges_match_features_only_score(
    compute_nmi, num_features, signal
):
    data = planted_graph(
        2000, 6, edge_signal=0, num_features=num_features, feature_signal=signal
    )
    matrices = data.x, CompressFeatures()(data).x
    baseline = max(compute_nmi(data, kmeans(x, 6).labels) for x in matrices)
    model = S3GCClustering(6, random_state=0).fit(data)
    assert model.feature_weight_ == 1
    assert baseline > 50
    assert compute_nmi(data, model.labels_) > baseline - 2


def test_weak_edges_and_weak_features_combine(compute_nmi):
    data = planted_graph(4000, 8, avg_degree=6, edge_signal=0.55)
    baselines = (
        compute_nmi(drop_attribute(data, 'x')),
        compute_nmi(data, kmeans(data.x, 8).labels),
    )
    assert compute_nmi(data) > max(baselines) + 15


def test_feature_weight_selects_between_conflicting_signals(
    separable_graph, compute_nmi
):
    other_graph = planted_graph(600, 4, feature_signal=5, seed=2)
    separable_graph.x, other_graph.edge_index = (
        other_graph.x,
        separable_graph.edge_index,
    )
    assert compute_nmi(separable_graph, feature_weight=0) > 90
    assert compute_nmi(other_graph, feature_weight=1) > 90


def test_coarse_features_preserve_fine_clusters(compute_nmi):
    data = planted_graph(2000, 20, edge_signal=0.8, num_features=0)
    baseline = compute_nmi(data)
    noise = torch.randn(2000, 2, generator=torch.Generator().manual_seed(0))
    data.x = 3 * (data.y % 2)[:, None] + noise
    assert compute_nmi(data) > baseline - 2


def test_offsets_mixed_scales_and_outliers(compute_nmi):
    data = planted_graph(3000, 6, edge_signal=0.35, feature_signal=2.5)
    baseline, generator = compute_nmi(data), torch.Generator().manual_seed(0)
    is_outlier = torch.rand(data.x.shape, generator=generator) < 0.002
    data.x = torch.where(is_outlier, 1000 * data.x, data.x) + torch.linspace(
        -99, 99, 64
    )
    data.x *= torch.logspace(-3, 3, 64)
    assert baseline > 60
    assert compute_nmi(data) > baseline - 6


@pytest.mark.parametrize('signal', [0, 2.5])
def test_mostly_isolated_nodes(compute_nmi, signal):
    data = planted_graph(
        4000, 5, avg_degree=50, edge_signal=0.8, feature_signal=signal
    )
    data.edge_index = data.edge_index[:, (data.edge_index < 800).all(0)]
    model = S3GCClustering(5, random_state=0).fit(data)
    isolated, connected = data.clone(), data.clone()
    isolated.y[:800], connected.y[800:] = -1, -1
    assert compute_nmi(connected, model.labels_) > 80
    baseline = compute_nmi(isolated, kmeans(data.x, 5).labels)
    assert compute_nmi(isolated, model.labels_) > baseline - 2
    assert model.confidence_[800:].mean() < model.confidence_[:800].mean() - 0.1


def test_few_edges_do_not_override_features(separable_graph, compute_nmi):
    separable_graph.edge_index = torch.arange(40).view(2, 20)
    assert compute_nmi(separable_graph) > 95


def test_dominant_cluster_is_not_split(compute_nmi):
    data = planted_graph(3000, 6, imbalance=30, edge_signal=0.7)
    assert compute_nmi(data) > 88 > compute_nmi(data, refine=False)


def test_hundreds_of_clusters(compute_nmi):
    data = planted_graph(
        9000, 600, num_features=0, edge_signal=0.9, imbalance=2
    )
    assert compute_nmi(data) > 95


def test_boundary_node_has_lowest_confidence(make_cliques):
    border_edges = torch.tensor([[30] * 6, [0, 1, 2, 10, 11, 12]])
    edge_index = torch.cat([make_cliques(3, 10), border_edges], 1)
    model = S3GCClustering(3, random_state=0).fit(edge_index=edge_index)
    assert model.confidence_.argmin() == 30
    top_labels = {model.labels_[30], model.second_labels_[30]}
    assert top_labels == set(model.labels_[[0, 10]])
