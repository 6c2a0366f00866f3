import copy

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.exceptions import NotFittedError
from sklearn.metrics import normalized_mutual_info_score as nmi
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph


def hold_out_nodes(data, seed=0):
    """Returns the permuted graph, the subgraph of its first 90%, and the
    arguments of ``predict`` for the other nodes."""
    generator = torch.Generator().manual_seed(seed)
    order = torch.randperm(data.num_nodes, generator=generator)
    edges, fitted_count = order.argsort()[data.edge_index], len(order) * 9 // 10
    x, is_fitted = data.x[order], (edges < fitted_count).all(0)
    return (
        Data(x, edges, y=data.y[order]),
        Data(x[:fitted_count], edges[:, is_fitted]),
        {'X': x[fitted_count:], 'edge_index': edges[:, ~is_fitted]},
    )


@pytest.fixture(scope='module')
def held_out_fit():
    data = planted_graph(800, 4, edge_signal=0.85, feature_signal=5, seed=1)
    full_graph, fitted_graph, new_nodes = hold_out_nodes(data)
    return (
        S3GCClustering(4, random_state=0).fit(fitted_graph),
        new_nodes,
        full_graph.y.numpy(),
    )


@pytest.mark.parametrize(
    'params',
    [
        {},
        {'feature_weight': 0},
        {'feature_weight': 0.2},
        {'feature_weight': 1},
        {'preset': 'paper', 'steps': 60},
        {'on_disk': True},
    ],
    ids=str,
)
def test_held_out_nodes_are_assigned_to_their_clusters(params):
    data = planted_graph(600, 4, edge_signal=0.9, feature_signal=7, seed=2)
    full_graph, fitted_graph, new_nodes = hold_out_nodes(data)
    model = S3GCClustering(4, random_state=0, **params).fit(fitted_graph)
    expected = copy.deepcopy((model.labels_, model.embedding_))
    labels = model.predict(**new_nodes)
    assert nmi(full_graph.y, np.r_[model.labels_, labels]) > 0.95
    assert nmi(full_graph.y[540:], labels) > 0.9
    assert np.array_equal(model.labels_, expected[0])
    assert np.array_equal(model.embedding_, expected[1])


def test_prediction_from_only_edges_or_only_features():
    # One node's effect on a score is much smaller than the tolerance.
    data = planted_graph(4000, 4, edge_signal=0.85, feature_signal=5, seed=1)
    full_graph, fitted_graph, new_nodes = hold_out_nodes(data)
    model = S3GCClustering(4, random_state=0).fit(fitted_graph)
    y = full_graph.y.numpy()
    combined = model.predict_frame(**new_nodes)
    by_edges = model.predict_frame(
        edge_index=new_nodes['edge_index'], num_nodes=400
    )
    by_features = model.predict_frame(new_nodes['X'])
    assert list(combined['node']) == list(range(3600, 4000))
    source, target = new_nodes['edge_index'].numpy()
    votes = np.zeros((4000, 4))
    np.add.at(votes, (source, y[target]), 1)  # By the neighbors' classes.
    oracle = nmi(y[3600:], votes[3600:].argmax(1))
    assert nmi(y[3600:], by_edges['cluster']) > oracle - 0.03
    assert nmi(y[3600:], by_features['cluster']) > 0.9
    assert by_features['confidence'].mean() < combined['confidence'].mean()
    assert (combined['cluster'] != combined['second_choice']).all()


def test_transform_is_nearest_to_the_predicted_center(held_out_fit):
    model, new_nodes, _ = held_out_fit
    z = model.transform(**new_nodes)
    assert np.allclose(np.linalg.norm(z, axis=1), 1, atol=1e-5)
    nearest = (z @ model.cluster_centers_.T).argmax(1)
    assert np.mean(nearest == model.predict(**new_nodes)) > 0.95


def test_label_propagates_along_a_path_of_new_nodes(make_cliques):
    model = S3GCClustering(2, random_state=0).fit(
        edge_index=make_cliques(2, 10)
    )
    nodes = model.predict_frame(
        edge_index=[[15, 20, 21], [20, 21, 22]], num_nodes=4
    )
    assert list(nodes['cluster']) == [1, 1, 1, 0]
    assert nodes['confidence'][3] == 0.5  # It has no edges or features.


@pytest.mark.parametrize('unit', [1, 1e-4])
def test_edge_weights_determine_the_label(make_cliques, unit):
    edges = make_cliques(2, 10)
    model = S3GCClustering(2, random_state=0)
    model.fit(edge_index=edges, edge_weight=torch.full((90,), 2.0 * unit))
    nodes = model.predict_frame(
        edge_index=[[0, 10, 0, 10], [20, 20, 21, 21]],
        edge_weight=np.array([2, 18, 18, 2]) * unit,
    )
    unweighted = S3GCClustering(2, random_state=0).fit(edge_index=edges)
    expected = unweighted.predict_frame(
        edge_index=[[0, 10, 0, 10], [20, 20, 21, 21]], edge_weight=[1, 9, 9, 1]
    )
    assert list(nodes['cluster']) == [1, 0]
    assert np.allclose(nodes['confidence'], expected['confidence'], atol=0.01)


def test_predict_after_recut(held_out_fit):
    model, new_nodes, _ = held_out_fit
    assert model.recut(2).predict(**new_nodes).max() == 1
    prediction = model.recut(1).predict_frame(**new_nodes)
    assert set(prediction['cluster']) == {0}
    assert set(prediction['second_choice']) == {-1}


def test_no_new_nodes(held_out_fit):
    assert held_out_fit[0].predict(np.empty((0, 64))).shape == (0,)


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ({'X': np.ones((2, 5))}, '5 features.*64'),
        ({'X': np.ones((2, 64)), 'edge_index': [[0], [722]]}, 'node 722'),
        ({'X': np.ones((2, 64)), 'edge_index': [[0], [1]]}, '>= 720'),
        ({'X': np.ones((2, 64)), 'num_nodes': 3}, '2 rows.*3 new'),
        ({'edge_index': [[3], [720]], 'edge_weight': [-1]}, '3 -> 720'),
        ({'X': np.full((1, 64), np.nan)}, 'row 0, column 0'),
    ],
)
def test_invalid_input_raises(held_out_fit, arguments, message):
    with pytest.raises(ValueError, match=message):
        held_out_fit[0].predict(**arguments)


def test_predict_requires_fit():
    with pytest.raises(NotFittedError):
        S3GCClustering().predict(pd.DataFrame({'a': [1]}))


@pytest.mark.parametrize('name', ['cora', 'pubmed', 'photo'])
def test_real_graphs_within_3_points_of_a_full_fit(real_graph, name):
    data, nmi_gaps = real_graph(name, dense=True), []
    for seed in range(3):
        full_graph, fitted_graph, new_nodes = hold_out_nodes(data, seed)
        model = S3GCClustering(int(data.y.max()) + 1, random_state=seed)
        y = full_graph.y[fitted_graph.num_nodes :]
        full_fit_nmi = nmi(
            y, model.fit_predict(full_graph)[fitted_graph.num_nodes :]
        )
        nmi_gaps.append(
            full_fit_nmi - nmi(y, model.fit(fitted_graph).predict(**new_nodes))
        )
    assert np.mean(nmi_gaps) < 0.03


def test_new_edge_weights_use_the_fitted_unit(separable_graph):
    def embed_new_node(unit):
        weight = torch.full((separable_graph.num_edges,), unit)
        model = S3GCClustering(4, random_state=0)
        model.fit(
            separable_graph.x,
            edge_index=separable_graph.edge_index,
            edge_weight=weight,
        )
        neighbor = int((separable_graph.y != separable_graph.y[0]).nonzero()[0])
        edges = {'edge_index': [[600], [neighbor]], 'edge_weight': [unit]}
        return model.transform(separable_graph.x[:1], **edges)

    assert np.allclose(embed_new_node(1024.0), embed_new_node(1.0), atol=1e-4)
