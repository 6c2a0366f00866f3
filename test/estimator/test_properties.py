"""Clusters are invariant under equivalent representations of a graph."""

import itertools

import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph

NUM_NODES, SEEDS = 500, range(3)
GRAPH_OPTIONS = {
    'edges and features': {'edge_signal': 0.55, 'feature_signal': 1.8},
    'edges only': {'edge_signal': 0.6, 'num_features': 0},
    'few columns': {'edge_signal': 0.55, 'num_features': 4},
}


def compute_labels(seed, x, edge_index, weight, **params):
    model = S3GCClustering(4, device='cpu', random_state=seed, **params)
    edges = {'edge_index': edge_index, 'edge_weight': weight}
    return model.fit_predict(x, **edges, num_nodes=NUM_NODES)


def compute_mean_ari_distance(pairs):
    return np.mean([1 - adjusted_rand_score(*pair) for pair in pairs])


@pytest.fixture(scope='module', params=GRAPH_OPTIONS)
def reference_fits(request):
    """A weighted graph whose labels depend on the seed, the labels of each
    seed, and their mean distance."""
    data = planted_graph(
        NUM_NODES, 4, imbalance=1.5, **GRAPH_OPTIONS[request.param]
    )
    weight = 1 + data.edge_index.sum(0) % 3 / 2
    graph = data.x, data.edge_index, weight
    labels = [compute_labels(seed, *graph) for seed in SEEDS]
    seed_distance = compute_mean_ari_distance(itertools.combinations(labels, 2))
    assert 0 < seed_distance < 0.3
    return graph, labels, seed_distance


def test_node_permutation(reference_fits):
    (x, edge_index, weight), labels, seed_distance = reference_fits
    actual = []
    for seed in SEEDS:
        permutation = torch.randperm(NUM_NODES)
        rows = None if x is None else x[permutation.argsort()]
        actual.append(
            compute_labels(seed, rows, permutation[edge_index], weight)[
                permutation
            ]
        )
    # A permutation changes the random samples, as another seed does. Both
    # distances are means over three pairs.
    assert compute_mean_ari_distance(zip(labels, actual)) < 1.5 * seed_distance


def test_edge_order_direction_and_duplicates(reference_fits):
    (x, edge_index, weight), labels, _ = reference_fits
    order = torch.randperm(len(weight))
    order = order[edge_index[0, order] < edge_index[1, order]]
    edges = edge_index[:, order]
    edges = torch.where(torch.rand(len(order)) < 0.5, edges, edges.flip(0))
    assert np.array_equal(compute_labels(0, x, edges, weight[order]), labels[0])

    # Some edges are split into two duplicates of half the weight.
    is_split = torch.rand(len(order)) < 0.5
    edges = torch.cat([edges, edges[:, is_split]], 1)
    repeated_weight = torch.cat([weight[order], weight[order][is_split]])
    divisor = torch.cat([1 + is_split, 1 + is_split[is_split]])
    actual = compute_labels(0, x, edges, repeated_weight / divisor)
    assert np.array_equal(actual, labels[0])
    actual = compute_labels(0, x, edges, repeated_weight, duplicates='max')
    assert np.array_equal(actual, labels[0])


def test_rescaling_weights_and_features(reference_fits):
    (x, edge_index, weight), labels, seed_distance = reference_fits
    actual = [
        compute_labels(
            seed, None if x is None else unit * x, edge_index, weight / unit
        )
        for seed, unit in zip(SEEDS, (1e-7, 0.3, 12345.6))
    ]
    assert compute_mean_ari_distance(zip(labels, actual)) < seed_distance
