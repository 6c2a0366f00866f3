import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import Graph
from torch_geometric_s3gc.report import describe
from torch_geometric_s3gc.tables import read_graph

LABELS = np.repeat([0, 1, 2], [30, 20, 10])
CITIES = ['Bern', 'Oslo', 'Graz']
EDGE_INDEX = np.argwhere(np.triu(LABELS[:, None] == LABELS, 1)).T
X = np.eye(8)[LABELS]


def fit_model(*args, **kwargs):
    return S3GCClustering(3, steps=2, random_state=0).fit(*args, **kwargs)


def build_tables(ids):
    """Returns the edge table, and the node table in a random order."""
    source, target = ids[EDGE_INDEX]
    nodes = pd.DataFrame({'id': ids, 'city': np.array(CITIES)[LABELS]})
    nodes = nodes.sample(frac=1, random_state=0, ignore_index=True)
    return pd.DataFrame({'source': source, 'target': target}), nodes


@pytest.mark.parametrize(
    'convert_matrix',
    [np.asarray, np.ndarray.tolist, torch.tensor, scipy.sparse.coo_matrix],
)
def test_feature_matrix(convert_matrix):
    x = convert_matrix(X)
    model = fit_model(x, EDGE_INDEX)
    for args in (x,), (x, EDGE_INDEX), (Graph.read(x, edge_index=EDGE_INDEX),):
        names = describe(model, *args).clusters.name
        assert names.to_list() == ['x[0]', 'x[1]', 'x[2]']


def test_adjacency_matrix_without_features():
    adjacency = LABELS[:, None] == LABELS
    description = describe(fit_model(adjacency=adjacency), adjacency=adjacency)
    assert description.clusters['size'].to_list() == [30, 20, 10]


@pytest.mark.parametrize('index', [range(100, 160), [7] * 60])
def test_node_table_with_edge_array(index):
    table = pd.DataFrame({'city': np.array(CITIES)[LABELS]}, index)
    model = fit_model(table, edge_index=EDGE_INDEX)
    assert describe(model, table).clusters.name.to_list() == CITIES


@pytest.mark.parametrize('dtype', [int, str])
@pytest.mark.parametrize('row_count', [60, 57])
def test_node_table_rows_are_matched_by_id(dtype, row_count):
    ids = (
        np.arange(60)
        if dtype is int
        else np.char.add('n', np.arange(60).astype(str))
    )
    edges, nodes = build_tables(ids)
    nodes = nodes[:row_count]
    graph = read_graph(edges, nodes)
    for model in fit_model(graph), fit_model(nodes, edge_index=edges):
        for args in (graph,), (nodes,), (nodes[::-1], edges):
            clusters = describe(model, *args).clusters
            assert clusters.name.to_list() == CITIES
            member_ids = {member['id'] for member in clusters.members[2]}
            assert member_ids < set(map(str, ids[50:]))


def test_node_table_without_fitted_ids_raises():
    edges, nodes = build_tables(np.arange(100, 160))
    model = fit_model(nodes, edge_index=edges)
    with pytest.raises(ValueError, match="Only 0 of the 60.*'edge_index'"):
        describe(model, nodes[['city']])


def test_matrix_without_rows_for_some_nodes():
    edges, _ = build_tables(np.arange(60))
    x = (X + 1)[:58]
    graph = read_graph(edges, [pd.DataFrame({'id': range(58)}), x])
    names = describe(fit_model(graph), graph).clusters.name
    assert names[1].startswith('high x[1]')


def test_networkx_graph():
    graph = nx.Graph(EDGE_INDEX.T.tolist())
    cities = dict(enumerate(np.array(CITIES)[LABELS].tolist()))
    nx.set_node_attributes(graph, cities, 'city')
    assert describe(fit_model(graph), graph).clusters.name.to_list() == CITIES
