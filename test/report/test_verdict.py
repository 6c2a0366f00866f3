import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.neighbors import kneighbors_graph
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import Graph, planted_graph
from torch_geometric_s3gc.report import describe
from torch_geometric_s3gc.report.baselines import compute_explained_variance
from torch_geometric_s3gc.report.null_graphs import (
    estimate_knn_modularity,
    estimate_null_modularity,
)

NO_EDGES = torch.zeros(2, 0).long()


@pytest.mark.parametrize(
    'degree, weighted', [(3, False), (6, False), (20, False), (10, True)]
)
def test_null_modularity_matches_louvain_on_random_graphs(degree, weighted):
    graph = nx.gnm_random_graph(500, 250 * degree, seed=0)
    rng = np.random.default_rng(0)
    for edge in graph.edges.values():
        edge['weight'] = rng.exponential() if weighted else 1
    communities = nx.community.louvain_communities(graph, seed=0)
    adjacency = Graph.read(adjacency=nx.adjacency_matrix(graph)).adjacency
    expected = nx.community.modularity(graph, communities)
    assert estimate_null_modularity(
        adjacency, len(communities)
    ) == pytest.approx(expected, abs=0.04)


def build_forest(tree_count=8, size=40):
    rng, forest = np.random.default_rng(0), nx.Graph()
    for root in range(0, tree_count * size, size):
        for node in range(root + 1, root + size):
            forest.add_edge(int(rng.integers(root, node)), node)
    return forest


def test_forest_exceeds_the_null_modularity():
    forest, scores = build_forest(), []
    for seed in range(4):
        rewired = nx.double_edge_swap(forest.copy(), 3000, 10**5, seed=seed)
        communities = nx.community.louvain_communities(rewired, seed=0)
        scores.append(nx.community.modularity(rewired, communities))
    verdict = describe(S3GCClustering(random_state=0).fit(forest)).verdict
    assert verdict.modularity == pytest.approx(7 / 8)
    assert verdict.chance_modularity == pytest.approx(np.mean(scores), abs=0.02)
    assert verdict.level == 'strong'


@pytest.mark.parametrize('dimensions', [2, 4, 10])
def test_knn_graph_of_one_gaussian_is_not_trustworthy(dimensions):
    points = np.random.default_rng(0).normal(size=(1200, dimensions))
    model = S3GCClustering(8, random_state=0)
    verdict = describe(
        model.fit(adjacency=kneighbors_graph(points, 12))
    ).verdict
    assert not verdict.trustworthy and 'nearest-neighbor' in verdict.reasons[0]
    assert verdict.chance_modularity == pytest.approx(
        verdict.modularity, abs=0.06
    )


def test_knn_graph_of_separate_gaussians_is_trustworthy():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1200, 10)) + 5 * np.eye(10)[np.arange(1200) % 6]
    model = S3GCClustering(random_state=0)
    model.fit(adjacency=kneighbors_graph(points, 12))
    assert model.n_clusters_ == 6 and describe(model).verdict.trustworthy


def test_knn_null_model_does_not_apply_to_a_graph_with_hubs():
    graph = nx.powerlaw_cluster_graph(500, 2, 0.9, seed=0)
    graph.add_edges_from((node, node + 500) for node in range(200))
    adjacency = Graph.read(adjacency=nx.adjacency_matrix(graph)).adjacency
    assert estimate_knn_modularity(adjacency, torch.arange(700) % 4) == 0


def test_arbitrary_unions_of_cliques_are_reported_as_unstable():
    model = S3GCClustering(20, random_state=0).fit(nx.caveman_graph(100, 6))
    description = describe(model)
    verdict, clusters = description.verdict, description.clusters
    assert verdict.modularity > verdict.chance_modularity + 0.2
    assert verdict.level == 'weak' and 'another seed' in verdict.reasons[-1]
    assert verdict.stability == pytest.approx(
        clusters.stability @ clusters.share
    )
    assert description.to_json()['verdict']['stability'] < 0.75
    assert 'Stability' in description.to_html()


def test_explained_variance():
    x = torch.tensor([[-3.0], [-1], [1], [3]])
    assert compute_explained_variance(x, torch.tensor([5, 5, 2, 2])) == 16 / 20


@pytest.mark.parametrize('weight', ['auto', 0, 0.5])
@pytest.mark.parametrize('degree, n_clusters', [(2, 20), (4, 6), (12, 3)])
def test_random_graph_is_not_trustworthy(
    fit_and_describe, degree, n_clusters, weight
):
    data = planted_graph(
        600, 4, avg_degree=degree, edge_signal=0, feature_signal=0
    )
    verdict = fit_and_describe(
        data, n_clusters, steps=None, feature_weight=weight
    ).verdict
    assert verdict.level == 'none' and not verdict.trustworthy
    if weight == 0:  # A permutation test would have accepted this.
        assert verdict.modularity > 0.05


@pytest.mark.parametrize('n_clusters', [2, 8, 40])
@pytest.mark.parametrize('noise', ['uniform', 'skewed', 'words'])
def test_noise_features_are_not_trustworthy(
    fit_and_describe, noise, n_clusters
):
    x = {
        'uniform': torch.rand(800, 5),
        'skewed': torch.randn(800, 4).exp(),
        'words': (torch.rand(800, 200) < 0.5 / torch.arange(1, 201)).float(),
    }[noise]
    assert not fit_and_describe(
        Data(x, NO_EDGES), n_clusters
    ).verdict.trustworthy


@pytest.mark.parametrize(
    'edge_signal, feature_signal, level, keyword',
    [
        (0.7, 0, 'strong', 'Modularity'),
        (0, 6, 'strong', 'variance'),
        (0.25, 2.5, 'weak', 'not random'),
    ],
)
def test_verdict_uses_the_informative_input(
    fit_and_describe, edge_signal, feature_signal, level, keyword
):
    data = planted_graph(
        1500, 5, edge_signal=edge_signal, feature_signal=feature_signal
    )
    verdict = fit_and_describe(data, 5, steps=None).verdict
    assert verdict.level == level and keyword in verdict.reasons[0]
