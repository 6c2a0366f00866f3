"""Generated graphs with the shapes of real data, at the true k."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.cluster import kmeans
from torch_geometric_s3gc.data import planted_graph

NUM_NODES, NUM_CLUSTERS = 2000, 12


def append_columns(data, columns):
    data.x = columns if data.x is None else torch.cat([data.x, columns], 1)


def add_noise_columns(data, generator):
    append_columns(data, torch.randn(NUM_NODES, 40, generator=generator))


def add_coarse_columns(data, generator):
    """A two-level column that agrees with the edges, and a random one."""
    category = torch.randint(20, (NUM_NODES,), generator=generator)
    columns = torch.cat([F.one_hot(data.y % 2), F.one_hot(category)], 1)
    append_columns(data, columns.float())


def add_small_components(data, generator):
    """Paths of three nodes, which outnumber the original nodes."""
    start = NUM_NODES + 3 * torch.arange(1000)
    paths = [torch.stack([start + 1, start + offset]) for offset in (0, 2)]
    data.edge_index = torch.cat([data.edge_index, *paths], 1)
    data.y = F.pad(data.y, (0, 3000), value=-1)
    data.num_nodes = len(data.y)
    if data.x is not None:
        data.x = F.pad(data.x, (0, 0, 0, 3000))


def add_outlying_weights(data, generator):
    data.edge_weight = torch.ones(data.num_edges)
    data.edge_weight[
        torch.randint(data.num_edges, (20,), generator=generator)
    ] = 1e6


@pytest.mark.slow
@pytest.mark.parametrize('seed', [0, 1])
@pytest.mark.parametrize('num_features', [0, 32])
def test_perturbations_reduce_score_by_at_most_three_points(
    compute_nmi, num_features, seed
):
    original = planted_graph(
        NUM_NODES,
        NUM_CLUSTERS,
        edge_signal=0.7,
        num_features=num_features,
        seed=seed,
    )
    baseline = compute_nmi(original, seed=seed)
    assert baseline > 85
    for add in (
        add_noise_columns,
        add_coarse_columns,
        add_small_components,
        add_outlying_weights,
    ):
        data = original.clone()
        add(data, torch.Generator().manual_seed(seed))
        assert compute_nmi(data, seed=seed) > baseline - 3, add.__name__


def test_heavy_tailed_weights_match_unweighted_score(compute_nmi):
    data = planted_graph(
        2000, 6, avg_degree=14, edge_signal=0.8, num_features=0
    )
    baseline, generator = compute_nmi(data), torch.Generator().manual_seed(0)
    data.edge_index = data.edge_index[
        :, data.edge_index[0] < data.edge_index[1]
    ]
    data.edge_weight = (
        3 * torch.randn(data.num_edges, generator=generator)
    ).exp()
    assert compute_nmi(data) > baseline - 5


def test_clusters_defined_only_by_weights_are_recovered(compute_nmi):
    data = planted_graph(
        1000, 5, avg_degree=60, edge_signal=0, num_features=0, imbalance=1
    )
    source, target = data.y[data.edge_index]
    data.edge_weight = torch.where(source == target, 100.0, 1.0)
    assert compute_nmi(data) > 95


def test_heterophilous_cluster_pairs_are_recovered(compute_nmi):
    data = planted_graph(
        1800, 6, edge_signal=1, feature_signal=3.5, imbalance=1
    )
    members = data.y.argsort(stable=True).view(6, -1)
    partner = torch.empty_like(data.y)
    partner[members] = members[[1, 0, 3, 2, 5, 4]]
    source, target = data.edge_index
    data.edge_index = torch.stack([source, partner[target]])
    assert compute_nmi(data) >= compute_nmi(data, kmeans(data.x, 6).labels) > 80


def test_features_on_one_side_of_a_bipartite_graph(compute_nmi):
    data = planted_graph(
        4000, 4, avg_degree=8, edge_signal=0.6, feature_signal=3
    )
    is_missing = torch.arange(4000) % 2 == 0
    source, target = is_missing[data.edge_index]
    data.edge_index = data.edge_index[:, source != target]
    data.x = (data.x + 5) * ~is_missing[:, None]
    model = S3GCClustering(4, random_state=0).fit(data)
    assert compute_nmi(data, model.labels_) > 55

    # A new node without features takes the cluster of its neighbors.
    neighbors = torch.as_tensor(model.labels_ == 3).nonzero()[:9, 0]
    edge_index = torch.stack([torch.full_like(neighbors, 4000), neighbors])
    assert model.predict(torch.zeros(1, 64), edge_index=edge_index) == 3


def test_layers_shared_by_disconnected_sections(compute_nmi):
    generator = torch.Generator().manual_seed(0)
    position = torch.rand(2400, 2, generator=generator)
    y = (4 * position[:, 0]).long()
    position[:, 1] += 10 * (torch.arange(2400) % 3)
    neighbors = kneighbors_graph(position, 6).nonzero()
    x = torch.randn(2400, 100, generator=generator) + 1.2 * F.one_hot(y, 100)
    edge_index = torch.stack([torch.as_tensor(index) for index in neighbors])
    assert compute_nmi(Data(x=x, edge_index=edge_index, y=y)) > 65


@pytest.mark.slow
def test_block_model_recovers_weak_signals(compute_nmi):
    data = planted_graph(
        8000, 20, avg_degree=50, edge_signal=0.2, feature_signal=3, imbalance=10
    )
    assert compute_nmi(data) > 95


def test_clusters_without_any_features(compute_nmi):
    data = planted_graph(2000, 8, edge_signal=0.9, feature_signal=3)
    baseline = compute_nmi(data, feature_weight=0)
    data.x = data.x * (data.y % 2)[:, None]
    assert compute_nmi(data) > baseline - 3


def test_noise_features_on_half_of_the_nodes(compute_nmi):
    data = planted_graph(2000, 12, edge_signal=0.75, feature_signal=0)
    baseline = compute_nmi(data, feature_weight=0)
    data.x[::2] = 0
    assert compute_nmi(data) > baseline - 3


@pytest.mark.parametrize('inputs', ['edges', 'points', 'both'])
@pytest.mark.parametrize(
    'make_points', [make_moons, partial(make_circles, factor=0.5)]
)
def test_elongated_components_are_the_clusters(make_points, inputs, tmp_path):
    x, y = make_points(1000, noise=0.04, random_state=0)
    model = S3GCClustering(2, random_state=0).fit(
        None if inputs == 'edges' else x,
        adjacency=None if inputs == 'points' else kneighbors_graph(x, 10),
    )
    assert adjusted_rand_score(y, model.labels_) == 1
    model.save(tmp_path / 'model')
    loaded = S3GCClustering.load(tmp_path / 'model')
    assert (loaded.recut(2).labels_ == model.labels_).all()


def test_new_points_join_their_elongated_cluster():
    x, y = make_moons(1200, noise=0.04, random_state=0)
    model = S3GCClustering(2, random_state=0).fit(x[:1000])
    assert adjusted_rand_score(y[1000:], model.predict(x[1000:])) == 1


def test_clusters_in_the_minor_components_are_found():
    """Each node has 22 words of Zipf's law, and 2 of its cluster's 10."""
    data = planted_graph(
        10_000, 20, avg_degree=8, edge_signal=0.3, num_features=0, imbalance=1
    )
    words = (9000 ** torch.rand(10_000, 24)).long()
    words[:, :2] = 9000 + 10 * data.y[:, None] + torch.randint(10, (10_000, 2))
    index = torch.stack([torch.arange(words.numel()) // 24, words.flatten()])
    data.x = torch.sparse_coo_tensor(
        index, torch.ones(words.numel()), check_invariants=True
    )
    labels = S3GCClustering(20, random_state=0).fit_predict(data)
    assert adjusted_rand_score(data.y, labels) > 0.25
