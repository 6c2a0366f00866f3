import itertools
import math
import tracemalloc

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn import metrics
from torch_geometric.data import Data

from torch_geometric_s3gc.metrics import conductance, label_scores, modularity


@pytest.mark.parametrize(
    ('y', 'labels', 'accuracy', 'f1'),
    [
        ([0, 0, 1, 2], [7, 7, -1, 3], 1, 1),
        ([0, 0, 0, 1, 1], [1, 1, 0, 0, 0], 4 / 5, 4 / 5),
        ([0, 0, 0, 1], [0, 0, 1, 2], 3 / 4, (4 / 5 + 1) / 2),
        ([0, 0, 1, 2], [5, 5, 5, 5], 1 / 2, 2 / 9),
        ([0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0, 0], 4 / 7, 4 / 7),
    ],
)
def test_matched_scores_equal_known_values(y, labels, accuracy, f1):
    scores = label_scores(y, labels)
    assert (scores['accuracy'], scores['f1']) == pytest.approx((accuracy, f1))


@pytest.mark.parametrize('sizes', [(4, 4), (3, 6), (6, 2), (1, 3), (1, 1)])
def test_label_scores_match_scikit_learn(sizes):
    rng = np.random.default_rng(0)
    for _ in range(5):
        y, labels = (rng.integers(size, size=12) for size in sizes)
        scores = label_scores(y, labels)
        expected = {
            'nmi': metrics.normalized_mutual_info_score(y, labels),
            'completeness': metrics.completeness_score(y, labels),
            'ari': metrics.adjusted_rand_score(y, labels),
        }
        assert scores == pytest.approx(scores | expected)
        renumbered = rng.permutation(6)[labels]
        assert label_scores(y, renumbered) == pytest.approx(scores)


@pytest.mark.parametrize('unknown', [-1, math.nan])
def test_unlabeled_nodes_are_skipped(unknown, device):
    y = torch.tensor([[0], [unknown], [1], [1], [unknown]], device=device)
    keys = 'accuracy', 'nmi', 'completeness', 'f1', 'ari'
    scores = label_scores(y, [1, 1, 0, 0, 2])
    assert scores == pytest.approx(dict.fromkeys(keys, 1))


def test_barbell_graph_scores_equal_known_values(device):
    edges = [[0, 1, 2, 3, 4, 5, 2], [1, 2, 0, 4, 5, 3, 3]]
    data = Data(edge_index=torch.tensor(edges), num_nodes=7).to(device)
    labels = [4, 4, 4, -1, -1, -1, 9]
    assert modularity(data, labels) == pytest.approx(6 / 7 - 1 / 2)
    assert conductance(data, labels) == pytest.approx(1 / 7)
    assert modularity(data, [0] * 7) == conductance(data, [0] * 7) == 0


@pytest.mark.parametrize('weight', [None, 'weight'])
def test_graph_scores_match_networkx(weight, device):
    graph = nx.karate_club_graph()
    edges = torch.tensor(list(graph.edges(data='weight')), device=device).t()
    data = Data(edge_index=edges[:2], num_nodes=34)
    data.edge_weight = edges[2] if weight else None
    labels = np.random.default_rng(0).choice(3, 34, p=[0.7, 0.15, 0.15])
    clusters = [set(np.flatnonzero(labels == label)) for label in range(3)]
    expected = nx.community.modularity(graph, clusters, weight)
    assert modularity(data, labels) == pytest.approx(expected)
    conductances = [
        nx.conductance(graph, cluster, weight=weight) for cluster in clusters
    ]
    assert conductance(data, labels) == pytest.approx(np.mean(conductances))


def test_scores_are_zero_without_edges():
    data = Data(num_nodes=2)
    assert modularity(data, [0, 1]) == conductance(data, [0, 1]) == 0


def test_invalid_labels_raise():
    with pytest.raises(
        ValueError, match="'y' has 2 values, but 'labels' has 1"
    ):
        label_scores([0, 1], [0])
    with pytest.raises(ValueError, match='no labeled node'):
        label_scores([-1, -1], [0, 1])
    with pytest.raises(ValueError, match='1 values, but the graph has 2'):
        modularity(Data(num_nodes=2), [0])


@pytest.mark.parametrize('seed', range(20))
def test_accuracy_is_the_maximum_over_matchings(seed):
    y, labels = np.random.default_rng(seed).integers([[4], [5]], size=(2, 15))
    expected = max(
        (np.array(permutation)[labels] == y).mean()
        for permutation in itertools.permutations(range(5))
    )
    assert label_scores(y, labels)['accuracy'] == pytest.approx(expected)


def test_many_clusters_need_no_dense_contingency_matrix():
    y = np.arange(10_000)
    tracemalloc.start()
    scores = label_scores(y, y // 2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores['accuracy'] == 0.5 and peak_bytes < 10**7
