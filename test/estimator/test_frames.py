import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.estimator import get_fit_result
from torch_geometric_s3gc.tables import read_graph


@pytest.fixture
def frames():
    """Three cliques of 30 nodes, connected by two edges."""
    rng = np.random.default_rng(0)
    classes = np.repeat([0, 1, 2], 30)
    nodes = pd.DataFrame(
        {
            'id': [f'p{i}' for i in range(90)],
            'city': np.array(['Oslo', 'Lima', 'Pune'])[classes],
            'age': 20 + 15 * classes + rng.normal(size=90),
            'mail': [f'p{i}@example.com' for i in range(90)],
        }
    )
    pairs = [
        (i, j) for i in range(90) for j in range(i) if classes[i] == classes[j]
    ]
    id_pairs = [(f'p{i}', f'p{j}') for i, j in [*pairs, (0, 30), (30, 60)]]
    return nodes, pd.DataFrame(id_pairs, columns=['source', 'target'])


def compute_ari(frame):
    classes = [int(node[1:]) // 30 for node in frame['node']]
    return adjusted_rand_score(classes, frame['cluster'])


def test_fit_from_dataframes(frames):
    nodes, edges = frames
    copies = nodes.copy(), edges.copy()
    model = S3GCClustering(random_state=0).fit(nodes, edge_index=edges)
    assert compute_ari(model.to_frame()) == 1
    assert model.columns_.uses == {
        'city': 'category',
        'age': 'number',
        'mail': 'left out',
    }
    assert nodes.equals(copies[0]) and edges.equals(copies[1])


def test_labels_follow_the_rows_of_the_node_table(frames):
    nodes, edges = frames
    nodes = nodes.sample(frac=1, random_state=0)
    model = S3GCClustering(3, random_state=0)
    labels = model.fit_predict(nodes, edge_index=edges)
    assert compute_ari({'node': nodes['id'], 'cluster': labels}) == 1


def test_node_table_with_index_edges(frames):
    nodes = frames[0].set_index('id')
    model = S3GCClustering(3, ignore=['age'], random_state=0)
    model.fit(nodes, edge_index=[[0, 30], [1, 31]])
    assert compute_ari(model.to_frame()) == 1
    assert model.columns_.uses['age'] == 'left out'


def test_networkx_graph(frames):
    nodes, edges = frames
    graph = nx.from_pandas_edgelist(edges)
    nx.set_node_attributes(graph, nodes.set_index('id').to_dict('index'))
    model = S3GCClustering(random_state=0).fit(graph)
    assert compute_ari({'node': list(graph), 'cluster': model.labels_}) == 1
    assert model.columns_.uses['city'] == 'category'


def test_new_nodes_by_id(frames, tmp_path):
    nodes, edges = frames
    S3GCClustering(3, random_state=0).fit(nodes, edge_index=edges).save(
        tmp_path
    )
    model = S3GCClustering.load(tmp_path)
    new_nodes = pd.DataFrame(
        {'id': ['zoe', 'al'], 'city': ['Pune', 'Rome'], 'age': [51, None]}
    )
    new_edges = pd.DataFrame({'source': ['al', 'p41'], 'target': ['p40', 'al']})
    fitted_labels = model.to_frame().set_index('node')['cluster']
    prediction = model.predict_frame(new_nodes, edge_index=new_edges)
    assert list(prediction['node']) == ['zoe', 'al']
    assert list(prediction['cluster']) == [
        fitted_labels['p70'],
        fitted_labels['p40'],
    ]


def test_edge_table_as_x_raises(frames):
    with pytest.raises(ValueError, match='edge_index'):
        S3GCClustering().fit(frames[1])


def test_column_selection_requires_a_table():
    with pytest.raises(ValueError, match='require a node table'):
        S3GCClustering(2, ignore=['a']).fit(np.eye(4))


@pytest.mark.parametrize('as_table', [False, True])
def test_nodes_without_a_row_are_imputed_from_their_neighbors(as_table):
    data = planted_graph(400, 3, num_features=32)
    edges = pd.DataFrame(data.edge_index.t(), columns=['source', 'target'])
    ids, x = pd.DataFrame({'id': range(0, 400, 2)}), data.x[::2].numpy()
    nodes = ids.join(pd.DataFrame(x).add_prefix('x')) if as_table else [ids, x]
    model = S3GCClustering(3, random_state=0).fit(read_graph(edges, nodes))
    assert get_fit_result(model).inference_config.impute_features
