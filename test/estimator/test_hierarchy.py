import itertools

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from torch_geometric_s3gc import NoStructureWarning, S3GCClustering
from torch_geometric_s3gc.data import planted_graph

NODES = np.arange(1200)


def sample_block_edges(nodes, block_size, count, seed=0):
    """Connects each node to ``count`` random nodes of its block."""
    source = np.repeat(nodes, count)
    offset = np.random.default_rng(seed).integers(block_size, size=len(source))
    return np.stack([source, source // block_size * block_size + offset])


def get_levels(model):
    levels = range(len(model.level_n_clusters_))
    return [model.get_labels(level) for level in levels]


def assert_is_hierarchy(model):
    levels, counts = get_levels(model), model.level_n_clusters_
    assert counts == sorted(set(counts))
    assert (levels[counts.index(model.n_clusters_)] == model.labels_).all()
    for labels, count in zip(levels, counts):
        sizes = np.bincount(labels)
        assert len(sizes) == count and sizes.min() > 0
        assert (np.diff(sizes) <= 0).all()
    for coarse, fine in itertools.pairwise(levels):
        assert len(set(zip(coarse, fine))) == fine.max() + 1
    assert model.stability_.shape == (model.n_clusters_,)
    assert 0 < model.stability_.min() <= model.stability_.max() <= 1


@pytest.fixture(scope='module')
def model():
    """A fit of 4 groups of 300 nodes, which each contain 6 groups of 50."""
    scales = (50, 6), (300, 2), (1200, 1)
    edges = [sample_block_edges(NODES, *scale, scale[0]) for scale in scales]
    estimator = S3GCClustering(random_state=0, duplicates='max')
    return estimator.fit(edge_index=np.hstack(edges))


@pytest.mark.parametrize('n_clusters', ['auto', 4, 24])
def test_both_planted_scales_are_levels(model, n_clusters):
    model = model.recut(n_clusters)
    assert_is_hierarchy(model)
    for size in 300, 50:
        level = model.level_n_clusters_.index(1200 // size)
        labels = model.get_labels(level)
        assert adjusted_rand_score(NODES // size, labels) > 0.9


@pytest.mark.filterwarnings('ignore::torch_geometric_s3gc.NoStructureWarning')
@pytest.mark.parametrize('seed', range(9))
def test_levels_and_size_limits_on_random_inputs(seed):
    rng = np.random.default_rng(seed)
    num_nodes = int(rng.integers(20, 300))
    data = planted_graph(
        num_nodes,
        int(rng.integers(1, 8)),
        avg_degree=rng.choice([0.5, 3, 10]),
        edge_signal=rng.choice([0, 0.9]),
        num_features=int(rng.choice([0, 3, 32])),
        seed=seed,
    )
    min_size, max_size = 1 + seed % 4, num_nodes // 3 + 1
    model = S3GCClustering(
        ['auto', 'auto', 4][seed % 3],
        min_cluster_size=min_size,
        max_cluster_size=max_size,
        random_state=seed,
    ).fit(data)
    sizes = np.bincount(model.labels_)
    assert min_size <= sizes.min() and sizes.max() <= max_size
    assert (model.second_labels_ != model.labels_).all()
    assert_is_hierarchy(model)


def test_max_cluster_size_splits_only_large_clusters():
    data = planted_graph(1000, 5, imbalance=8, edge_signal=0.9)
    model = S3GCClustering(random_state=0).fit(data)
    limited = model.recut('auto', max_cluster_size=250)
    assert np.bincount(limited.labels_).max() <= 250
    assert next(iter(limited.n_clusters_scores_)) == limited.n_clusters_
    is_small = np.bincount(model.labels_)[model.labels_] <= 250
    assert 0 < is_small.mean() < 1
    original_labels, limited_labels = (
        model.labels_[is_small],
        limited.labels_[is_small],
    )
    assert adjusted_rand_score(original_labels, limited_labels) == 1


def test_max_cluster_size_without_structure_warns():
    model = S3GCClustering(max_cluster_size=100, random_state=0)
    with pytest.warns(NoStructureWarning, match='max_cluster_size'):
        model.fit(planted_graph(300, 1, num_features=0))
    assert np.bincount(model.labels_).max() <= 100


@pytest.mark.parametrize(
    'n_clusters, limits, message',
    [
        (4, {'max_cluster_size': 299}, 'n_clusters=4 with max_cluster_size'),
        (4, {'max_cluster_size': 0}, 'max_cluster_size'),
        (
            'auto',
            {'min_cluster_size': 700, 'max_cluster_size': 800},
            'cannot partition 1200 nodes',
        ),
    ],
)
def test_infeasible_size_limits(model, n_clusters, limits, message):
    with pytest.raises(ValueError, match=message):
        model.recut(n_clusters, **limits)


def test_level_index(model):
    level_count = len(model.level_n_clusters_)
    assert (model.get_labels(-1) == model.get_labels(level_count - 1)).all()
    for level in level_count, -level_count - 1, 0.5:
        with pytest.raises(ValueError, match='level'):
            model.get_labels(level)


def test_stability_separates_real_clusters_from_forced_splits():
    blocks = (np.arange(600), 600), (np.arange(600, 800), 100)
    edges = np.hstack([sample_block_edges(*block, 6) for block in blocks])
    model = S3GCClustering(6, random_state=0).fit(edge_index=edges)
    is_real = np.isin(np.arange(6), model.labels_[600:])
    assert is_real.sum() == 2 and model.stability_[is_real].min() > 0.95
    assert model.stability_[~is_real].mean() < 0.5


def test_save_keeps_levels_and_stability(model, tmp_path):
    model.save(tmp_path / 'model')
    loaded = S3GCClustering.load(tmp_path / 'model')
    for other in loaded, loaded.recut('auto'):
        assert np.array_equal(get_levels(other), get_levels(model))
        assert np.array_equal(other.stability_, model.stability_)


@pytest.mark.slow
def test_600_clusters_are_recovered():
    nodes = np.arange(12_000)
    noise = sample_block_edges(nodes[::3], 12_000, 1)
    edges = np.hstack([sample_block_edges(nodes, 20, 6), noise])
    model = S3GCClustering(random_state=0).fit(edge_index=edges)
    assert model.n_clusters_ == pytest.approx(600, rel=0.02)
    assert adjusted_rand_score(nodes // 20, model.labels_) > 0.97


@pytest.mark.slow
def test_1500_components_are_clusters():
    nodes = np.arange(7500)
    edges = np.stack([nodes, nodes // 5 * 5 + (nodes + 1) % 5])
    model = S3GCClustering(random_state=0).fit(edge_index=edges)
    assert adjusted_rand_score(nodes // 5, model.labels_) == 1
    assert (model.second_labels_ != model.labels_).all()
    assert model.confidence_.min() > 0.5 and model.stability_.mean() > 0.99
    assert model.level_n_clusters_[0] < 20
    predicted = model.predict(edge_index=[[7500, 7501], [7, 7000]])
    assert (predicted == model.labels_[[7, 7000]]).all()


@pytest.mark.slow
def test_large_component_is_clustered_despite_small_components():
    giant = planted_graph(1200, 6, num_features=0, edge_signal=0.85)
    nodes = np.arange(1200, 6000).reshape(-1, 4)
    paths = np.stack([nodes[:, :-1].ravel(), nodes[:, 1:].ravel()])
    model = S3GCClustering(random_state=0)
    model.fit(edge_index=np.hstack([giant.edge_index.numpy(), paths]))
    assert adjusted_rand_score(giant.y, model.labels_[:1200]) > 0.95


@pytest.mark.parametrize('is_star', [True, False])
@pytest.mark.parametrize('count, size', [(8, 17), (8, 40), (5, 400)])
def test_disjoint_trees_are_clusters(count, size, is_star):
    nodes = np.arange(count * size)
    child = nodes[nodes % size > 0]
    offset = np.random.default_rng(0).integers(child % size) * (not is_star)
    edges = np.stack([child, child // size * size + offset])
    labels = S3GCClustering(random_state=0).fit_predict(edge_index=edges)
    assert adjusted_rand_score(nodes // size, labels) == 1
