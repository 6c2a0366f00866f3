import numpy as np
import pytest
import torch
from torch_geometric.datasets import KarateClub

from torch_geometric_s3gc import NoStructureWarning, S3GCClustering
from torch_geometric_s3gc.data import planted_graph

SIGNALS = {
    'both': {'edge_signal': 0.8, 'feature_signal': 4},
    'edges': {'edge_signal': 0.8, 'num_features': 0},
    'features': {'edge_signal': 0, 'feature_signal': 7},
}


@pytest.mark.parametrize('signal', SIGNALS)
@pytest.mark.parametrize('k', [2, 3, 10, 37, 100])
def test_selects_exact_count_of_separable_clusters(k, signal):
    data = planted_graph(max(800, 50 * k), k, avg_degree=16, **SIGNALS[signal])
    model = S3GCClustering(random_state=0).fit(data)
    assert model.n_clusters_ == k == model.labels_.max() + 1
    counts, scores = zip(*model.n_clusters_scores_.items())
    assert (counts[0], scores[0]) == (k, 1)
    assert len(scores) > 3
    assert list(scores) == sorted(scores, reverse=True)


def test_leaves_and_isolated_nodes_form_no_clusters():
    data = planted_graph(150, 3, num_features=0, edge_signal=0.9, imbalance=1)
    leaves = torch.stack([torch.arange(150, 170), torch.arange(20)])
    edge_index = torch.cat([data.edge_index, leaves], 1)
    model = S3GCClustering(random_state=0).fit(
        edge_index=edge_index, num_nodes=190
    )
    assert model.n_clusters_ == 3


@pytest.mark.parametrize('num_features', [0, 2, 8, 64])
@pytest.mark.parametrize(
    ('num_nodes', 'degree'), [(150, 8), (3000, 3), (3000, 20)]
)
def test_no_structure(num_nodes, degree, num_features):
    data = planted_graph(
        num_nodes, 1, avg_degree=degree, num_features=num_features
    )
    with pytest.warns(NoStructureWarning):
        model = S3GCClustering(random_state=0).fit(data)
    assert not model.labels_.any()
    assert (model.n_clusters_, model.n_clusters_scores_) == (1, {})


@pytest.mark.parametrize('seed', range(3))
def test_karate_club_has_structure(seed):
    model = S3GCClustering(random_state=seed).fit(KarateClub()[0])
    assert 2 <= model.n_clusters_ <= 5
    assert model.labels_[0] != model.labels_[33]  # The two leaders.


def test_min_cluster_size():
    data = planted_graph(2000, 10, imbalance=10, **SIGNALS['both'])
    model = S3GCClustering(random_state=0).fit(data)
    assert model.n_clusters_ == 10
    coarse = model.recut('auto', min_cluster_size=150)
    assert 4 <= coarse.n_clusters_ < 10
    assert np.bincount(coarse.labels_).min() >= 150


@pytest.mark.filterwarnings('ignore::torch_geometric_s3gc.NoStructureWarning')
def test_min_cluster_size_counts_isolated_nodes_once(make_cliques):
    model = S3GCClustering(min_cluster_size=5, random_state=0)
    model.fit(edge_index=make_cliques(3, 3), num_nodes=14)
    assert np.bincount(model.labels_).min() >= 5
