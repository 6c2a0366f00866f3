import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch_geometric.data import Data, HeteroData

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.estimator import get_fit_result
from torch_geometric_s3gc.report import describe
from torch_geometric_s3gc.tables import NamedGraph, read_graph

VERSION_1 = Path(__file__).parents[1] / 'compatibility' / 'version_1'
DATA = planted_graph(
    800, 5, edge_signal=0.9, feature_signal=6, imbalance=2, seed=1
)
ALL_NODES = torch.arange(DATA.num_nodes)


def select_nodes(n_id, data=DATA, use_features=True, edge_weight=None):
    """Returns the subgraph of ``n_id``, with these indices as its ids."""
    subgraph = data.subgraph(n_id)
    return NamedGraph(
        n_id.numpy(),
        subgraph.edge_index.numpy(),
        edge_weight and np.full(subgraph.num_edges, edge_weight),
        matrix=subgraph.x.numpy() if use_features else None,
    )


def create_model(n_clusters='auto', **params):
    return S3GCClustering(n_clusters, warm_start=True, random_state=0, **params)


def get_clusters(model):
    return model.to_frame().set_index('node').cluster


def compute_kept_fraction(model, previous):
    return (get_clusters(model) - get_clusters(previous)).dropna().eq(0).mean()


def compute_ari(model, data=DATA):
    return adjusted_rand_score(data.y[model.node_ids_], model.labels_)


@pytest.fixture(scope='module')
def previous():
    return create_model().fit(select_nodes(ALL_NODES))


@pytest.mark.parametrize(
    'params, graph_options',
    [
        ({}, {}),
        ({'n_clusters': 5}, {'use_features': False, 'edge_weight': 7.0}),
        ({'n_clusters': 5, 'preset': 'paper', 'steps': 2}, {}),
        ({'n_clusters': 5, 'on_disk': True, 'max_cluster_size': 200}, {}),
    ],
)
def test_small_change_is_an_update(params, graph_options, tmp_path):
    model = create_model(**params, work_dir=tmp_path)
    model.fit(select_nodes(ALL_NODES[8:], **graph_options))
    assert model.cluster_changes_ is None
    previous = copy.copy(model)
    model.fit(select_nodes(ALL_NODES[:-8].flip(0), **graph_options))
    changes = model.cluster_changes_
    assert not (changes.retrained or changes.appeared or changes.vanished)
    assert (
        changes.kept_fraction == compute_kept_fraction(model, previous) > 0.99
    )
    assert compute_ari(model) > compute_ari(previous) - 0.02
    assert np.bincount(model.labels_).max() <= params.get(
        'max_cluster_size', 800
    )
    assert len(model.embedding_) == len(model.model_.table) == 792


def test_unchanged_graph_keeps_every_label(previous):
    model = copy.copy(previous).fit(DATA)  # Matches indices to integer ids.
    assert (model.labels_ == previous.labels_).all()
    assert (model.embedding_ == previous.embedding_).all()


def test_changed_node_is_reassigned(previous):
    other = int((DATA.y != DATA.y[0]).nonzero()[0])
    n_id = ALL_NODES.clone()
    n_id[0], n_id[other] = other, 0
    model = copy.copy(previous).fit(DATA.subgraph(n_id))
    assert not model.cluster_changes_.retrained
    assert (model.labels_[[0, other]] == previous.labels_[[other, 0]]).all()


@pytest.mark.slow
def test_removed_cluster_number_is_not_reused(previous, tmp_path):
    n_id = ALL_NODES[DATA.y != DATA.y[previous.labels_ == 0].mode().values]
    graph = select_nodes(n_id)
    model = copy.copy(previous).fit(graph)
    model.save(tmp_path / 'model')
    model = S3GCClustering.load(tmp_path / 'model')
    assert model.cluster_changes_.vanished == [0]
    assert compute_kept_fraction(model, previous) > 0.98
    assert set(model.labels_) == {1, 2, 3, 4} >= set(model.second_labels_)
    assert np.isnan(model.stability_).tolist() == [True] + 4 * [False]
    center = model.embedding_[model.labels_ == 4].mean(0)
    assert np.allclose(model.cluster_centers_[4], center, atol=1e-5)
    level = model.level_n_clusters_.index(4)
    assert (model.get_labels(level) == model.labels_).all()
    assert (model.predict(graph.matrix) == model.labels_).mean() > 0.9
    assert (model.predict(DATA.subgraph(n_id)) == model.labels_).all()

    description = describe(model, graph)
    sizes = description.clusters['size'].to_dict()
    assert sizes == pd.Series(model.labels_).value_counts().to_dict()
    assert {*description.clusters.nearest, *description.links.a} <= {1, 2, 3, 4}
    page = description.to_html()
    assert '#cluster-4' in page and 'cluster-0' not in page

    assert model.fit(select_nodes(ALL_NODES)).cluster_changes_.appeared == [5]


def test_small_new_cluster_appears():
    data = planted_graph(
        1500, 4, edge_signal=0.95, feature_signal=8, imbalance=5
    )
    is_new = data.y == data.y.bincount().argmin()
    model = create_model().fit(select_nodes((~is_new).nonzero()[:, 0], data))
    model.fit(select_nodes(torch.arange(1500), data))
    assert model.cluster_changes_.appeared == [3]
    assert (model.labels_[is_new] == 3).mean() > 0.95


@pytest.mark.parametrize('change', ['graph', 'features', 'width', 'n_clusters'])
def test_large_change_equals_a_new_fit(previous, change):
    data = {
        'graph': planted_graph(700, 3, seed=2),
        'features': Data(DATA.x.flip(0), DATA.edge_index),
        'width': Data(DATA.x[:, :20], DATA.edge_index),
    }.get(change, DATA)
    n_clusters = 3 if change == 'n_clusters' else 'auto'
    model = copy.copy(previous).set_params(n_clusters=n_clusters).fit(data)
    expected = create_model(n_clusters).fit_predict(data)
    assert model.cluster_changes_.retrained
    assert adjusted_rand_score(expected, model.labels_) == 1
    assert bool(model.cluster_changes_.merged) or change != 'n_clusters'


@pytest.mark.slow
def test_accumulated_changes_cause_training():
    model, retrained = create_model(5).fit(select_nodes(ALL_NODES[:600])), []
    for start in range(20, 120, 20):
        model.fit(select_nodes(ALL_NODES[start : start + 600]))
        retrained.append(model.cluster_changes_.retrained)
        assert model.cluster_changes_.kept_fraction > 0.97
        assert compute_ari(model) > 0.95
    assert any(retrained) and not retrained[0]


def test_column_encoding_is_reused_only_for_an_update():
    table = pd.DataFrame({'city': np.array(list('abcde'))[DATA.y]})
    model = create_model(5).fit(table, edge_index=DATA.edge_index)
    encoder = model.columns_
    assert (
        model.fit(table, edge_index=DATA.edge_index[:, 20:]).columns_ is encoder
    )
    for other in table.assign(city=table.city + 'x'), table.add_prefix('home_'):
        changed = copy.copy(model).fit(other, edge_index=DATA.edge_index)
        assert changed.columns_ is not encoder
        assert changed.cluster_changes_.kept_fraction > 0.98


def test_version_1_model_is_updated():
    previous = S3GCClustering.load(VERSION_1 / 'result' / 'model')
    edges = pd.read_csv(VERSION_1 / 'edges.csv')[3:]
    model = copy.copy(previous).set_params(warm_start=True)
    model.fit(read_graph(edges, VERSION_1 / 'nodes.csv'))
    assert not model.cluster_changes_.retrained
    assert compute_kept_fraction(model, previous) > 0.95


def test_typed_nodes_match_by_type_and_index():
    def create_graph(user_count):
        data = HeteroData()
        data['user'].num_nodes, data['item'].num_nodes = user_count, 30
        is_edge = torch.arange(user_count)[:, None] % 3 == torch.arange(30) % 3
        data['user', 'item'].edge_index = is_edge.nonzero().t()
        return data

    model = create_model(3).fit(create_graph(60))
    labels = model.labels_
    model.fit(create_graph(61))
    assert not model.cluster_changes_.retrained
    assert model.labels_.tolist() == [*labels[:60], labels[0], *labels[60:]]


def test_invalid_input_is_rejected(previous):
    with pytest.raises(ValueError, match='the id 3 is not unique'):
        copy.copy(previous).fit(
            NamedGraph(np.array([3, 3]), np.array([[0], [1]]))
        )
    with pytest.raises(ValueError, match="'warm_start'"):
        S3GCClustering(warm_start='yes').fit(DATA)


@pytest.mark.parametrize('is_communities', [False, True])
def test_loaded_model_keeps_the_selection_that_an_update_reuses(
    is_communities, tmp_path
):
    model = create_model().fit(select_nodes(ALL_NODES[:200]))
    clustering = get_fit_result(model).clustering
    expected = clustering.selection._replace(is_communities=is_communities)
    clustering.selection = expected
    model.save(tmp_path / 'model')
    loaded = S3GCClustering.load(tmp_path / 'model')
    assert get_fit_result(loaded).clustering.selection == expected
