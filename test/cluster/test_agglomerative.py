import networkx as nx
import numpy as np
import pytest
from scipy.cluster.hierarchy import cut_tree, ward
from sklearn.metrics import adjusted_rand_score

from torch_geometric_s3gc.cluster.agglomerative import (
    ClusterStatistics,
    generate_merge_path,
    merge_clusters,
)


def build_singleton_statistics(x, adjacency=None):
    num_nodes = len(x)
    sums = (x - x.mean(0)) / num_nodes
    edge_fractions = np.zeros((num_nodes, num_nodes))
    if adjacency is not None:
        edge_fractions = adjacency / adjacency.sum()
    node_fractions = np.full(num_nodes, 1 / num_nodes)
    return ClusterStatistics(
        node_fractions, sums @ sums.T, edge_fractions, np.arange(num_nodes)
    )


def test_merge_path_matches_ward_linkage():
    x = np.random.default_rng(0).normal(size=(30, 3))
    path = generate_merge_path(build_singleton_statistics(x))
    for step, expected in zip(path, cut_tree(ward(x)).T, strict=True):
        assert adjusted_rand_score(step.merged_labels, expected) == 1


@pytest.mark.parametrize('n_clusters', [2, 5, 20])
def test_merged_statistics_match_direct_computation(n_clusters):
    graph = nx.karate_club_graph()
    x = np.random.default_rng(0).normal(size=(34, 3))
    statistics = build_singleton_statistics(x, nx.to_numpy_array(graph))
    merged = merge_clusters(statistics, n_clusters, assortativity_weight=2)
    clusters = [
        np.flatnonzero(merged.merged_labels == label)
        for label in range(n_clusters)
    ]
    inertia = sum(x[index].var(0).sum() * len(index) for index in clusters)
    expected_variance = x.var(0).sum() - inertia / 34
    assert merged.explained_variance == pytest.approx(expected_variance)
    assert merged.modularity == pytest.approx(
        nx.community.modularity(graph, clusters)
    )


@pytest.mark.parametrize(
    ('weight', 'expected'), [(0, [0, 1, 1]), (2, [0, 0, 1])]
)
def test_assortativity_weight_merges_connected_clusters(weight, expected):
    statistics = build_singleton_statistics(
        np.array([[0.0], [1.1], [2.1]]),
        np.array([[5, 3, 0], [3, 5, 0], [0, 0, 8]]),
    )
    merged = merge_clusters(statistics, 2, weight)
    assert merged.merged_labels.tolist() == expected


@pytest.mark.parametrize(('min_fraction', 'expected'), [(0, 1), (0.3, 2)])
def test_undersized_clusters_merge_first(min_fraction, expected):
    x = np.array([[0.0], [0], [1], [1], [9]])
    merged = merge_clusters(build_singleton_statistics(x), 2, 0, min_fraction)
    assert np.bincount(merged.merged_labels).min() == expected
