"""``fit`` uses each argument that it is given, or raises."""

import itertools
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch_geometric.data import Data
from torch_geometric.datasets import KarateClub
from torch_geometric.utils import from_networkx

from torch_geometric_s3gc import NoStructureWarning, S3GCClustering

pytestmark = pytest.mark.filterwarnings('error::UserWarning')

PARITY = np.arange(40) % 2
PAIRS = np.array(list(itertools.combinations(range(40), 2)))
WEIGHTS = np.where(PAIRS.sum(1) % 2, 1, 9)


def make_complete_graph(attribute='weight'):
    """Returns K40, in which only the weights separate the two parities."""
    graph = nx.Graph()
    weighted_edges = zip(*PAIRS.T.tolist(), WEIGHTS.astype(float).tolist())
    graph.add_weighted_edges_from(weighted_edges, attribute)
    return graph


def fit_graph(*args, n_clusters=2, duplicates='sum', **kwargs):
    model = S3GCClustering(n_clusters, duplicates=duplicates, random_state=0)
    return model.fit(*args, **kwargs)


def assert_parity_clusters(model):
    assert adjusted_rand_score(PARITY, model.labels_) == 1


def test_positional_edges_on_cora(real_graph):
    data = real_graph('cora')
    actual = fit_graph(data.x, data.edge_index, n_clusters=7)
    assert np.array_equal(actual.labels_, fit_graph(data, n_clusters=7).labels_)


def test_misplaced_edges_are_reported(separable_graph):
    x, edge_index = separable_graph.x, separable_graph.edge_index
    with pytest.raises(ValueError, match="position of 'y'"):
        fit_graph(x, edge_index, edge_index=edge_index)
    with pytest.raises(ValueError, match='Pass the edges once'):
        fit_graph(separable_graph, edge_index)
    with pytest.raises(ValueError, match="Pass edges as 'edge_index'"):
        fit_graph(edge_index)
    with pytest.warns(UserWarning, match="'y' of shape .* is ignored"):
        fit_graph(x, edge_index.t())


def test_weight_attribute_of_data():
    data = from_networkx(make_complete_graph())
    assert_parity_clusters(fit_graph(data))
    assert fit_graph(data, edge_weight='none').adjacency_.value is None


@pytest.mark.parametrize('convert_graph', [from_networkx, nx.Graph])
def test_named_weight_attribute(convert_graph):
    graph = convert_graph(make_complete_graph('capacity'))
    assert_parity_clusters(fit_graph(graph, edge_weight='capacity'))


def test_edge_attr_is_used_only_by_name():
    data = from_networkx(make_complete_graph(), group_edge_attrs=['weight'])
    assert_parity_clusters(fit_graph(data, edge_weight='edge_attr'))
    with pytest.warns(UserWarning, match="edge_weight='edge_attr'") as record:
        assert fit_graph(data).adjacency_.value is None
    assert record[0].filename == __file__


def test_duplicate_edges_are_summed():
    edge_index = np.repeat(PAIRS, WEIGHTS, 0).T
    model = fit_graph(edge_index=edge_index)
    assert_parity_clusters(model)
    expected = fit_graph(edge_index=PAIRS.T, edge_weight=WEIGHTS)
    assert np.array_equal(model.embedding_, expected.embedding_)
    model = fit_graph(edge_index=edge_index, duplicates='max')
    assert model.adjacency_.value is None


def test_interaction_log_equals_counted_table():
    log = pd.DataFrame(
        np.repeat(PAIRS, WEIGHTS, 0), columns=['source', 'target']
    )
    model = fit_graph(edge_index=log, n_clusters='auto')
    assert_parity_clusters(model)
    counted = log.value_counts().reset_index()
    expected = fit_graph(edge_index=counted, n_clusters='auto')
    assert np.array_equal(model.embedding_, expected.embedding_)


@pytest.mark.parametrize(('duplicates', 'neighbor'), [('sum', 0), ('max', 10)])
def test_predict_merges_duplicates_as_fit_did(
    make_cliques, duplicates, neighbor
):
    model = fit_graph(edge_index=make_cliques(2, 10), duplicates=duplicates)
    labels = model.predict(
        edge_index=[[20] * 10, [0] * 9 + [10]], edge_weight=[1] * 9 + [3]
    )
    assert labels == model.labels_[neighbor]


@pytest.mark.parametrize('features', [None, 'matrix', 'table'])
def test_labeled_adjacency_frame(features):
    graph = nx.relabel_nodes(make_complete_graph(), 'gene{}'.format)
    frame = nx.to_pandas_adjacency(graph)
    x = {
        'matrix': np.random.default_rng(0).normal(size=(40, 3)),
        'table': pd.DataFrame({'value': np.sin(range(40))}, frame.index),
    }.get(features)
    model = fit_graph(x, adjacency=frame[frame.columns[::-1]])
    assert list(model.node_ids_) == list(graph)
    assert model.n_features_in_ == (0 if x is None else x.shape[1])
    assert_parity_clusters(model)


def test_reader_error_explains_how_to_set_its_keyword():
    edges = pd.DataFrame(PAIRS, columns=['source', 'target'])
    with pytest.raises(ValueError, match="'tables.read_graph'"):
        fit_graph(edge_index=edges, edge_weight='missing')


def test_igraph_object():
    igraph = pytest.importorskip('igraph')
    graph = igraph.Graph(40, PAIRS.tolist(), edge_attrs={'weight': WEIGHTS})
    assert_parity_clusters(fit_graph(graph))
    graph.vs['name'] = [f'gene{index}' for index in range(40)]
    assert list(fit_graph(graph).node_ids_) == graph.vs['name']


@pytest.mark.parametrize(
    ('name', 'value', 'supported_type'),
    [
        ('X', {0: [1]}, 'igraph'),
        ('X', iter([[1.0]]), 'Store'),
        ('X', KarateClub(), r'dataset\[0\]'),
        ('edge_index', {(0, 1)}, 'DataFrame'),
        ('adjacency', nx.path_graph(3), 'scipy'),
    ],
)
def test_type_error_lists_supported_types(name, value, supported_type):
    with pytest.raises(TypeError, match=f"'{name}'.*{supported_type}") as error:
        fit_graph(**{name: value})
    assert type(value).__name__ in str(error.value)


def test_constant_features_warn(make_cliques):
    for x in np.ones((200, 8)), pd.DataFrame({'value': [3] * 200}):
        with pytest.warns(NoStructureWarning, match='rows are identical'):
            fit_graph(x, n_clusters=4)
    with pytest.warns(UserWarning, match="All rows of 'X' are identical"):
        fit_graph(Data(torch.ones(20, 8), make_cliques(2, 10)))


@pytest.mark.slow
def test_data_input_does_not_import_table_readers():
    script = """
import sys
from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph

data = planted_graph(100, 2)
S3GCClustering(2, steps=0).fit(data).predict(data.x)
print(*sys.modules)
"""
    command = [sys.executable, '-c', script]
    modules = subprocess.check_output(command, text=True).split()
    assert 'torch_geometric_s3gc.estimator' in modules
    for name in 'tables', 'columns', 'store':
        assert f'torch_geometric_s3gc.{name}' not in modules
