"""Tests fits of graphs with several node types."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
import torch_geometric.transforms as T
from sklearn.metrics import normalized_mutual_info_score as compute_nmi
from torch_geometric.data import HeteroData

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.estimator import EdgeArguments, read_input
from torch_geometric_s3gc.report import describe
from torch_geometric_s3gc.tables import read_graph

SIZES = {'user': 240, 'item': 150}
EXPECTED_LABELS = np.arange(390) % 3
EXPECTED_TYPES = ['user'] * 240 + ['item'] * 150


def make_data(**widths):
    """Users and items in three clusters, with ``widths`` feature columns."""
    data = HeteroData()
    for name, size in SIZES.items():
        data[name].num_nodes = size
        if width := widths.get(name):
            centers = 10 + 3 * torch.eye(3).repeat(size // 3, width)[:, :width]
            data[name].x = centers + torch.randn(size, width)
    users = torch.arange(240).repeat(6)
    items = 3 * torch.randint(50, users.shape) + users % 3
    items[::7] = torch.randint(150, items[::7].shape)
    data['user', 'buys', 'item'].edge_index = torch.stack([users, items])
    return data


@pytest.mark.parametrize(
    'widths',
    [{}, {'item': 32}, {'user': 3}, {'user': 20, 'item': 5}],
    ids=str,
)
def test_clusters_span_the_types(widths, device):
    model = S3GCClustering(device=device, random_state=0)
    frame = model.fit(make_data(**widths)).to_frame()
    assert compute_nmi(EXPECTED_LABELS, model.labels_) > 0.9
    assert frame['node_type'].tolist() == EXPECTED_TYPES
    assert frame['node'][[0, 240]].tolist() == ['user:0', 'item:0']
    assert model.n_features_in_ == sum(widths.values())


def test_edge_clusters_are_recovered_despite_noise_features():
    data = make_data()
    data['user'].x, data['item'].x = torch.randn(240, 40), torch.randn(150, 30)
    labels = S3GCClustering(3, random_state=0).fit_predict(data)
    assert compute_nmi(EXPECTED_LABELS, labels) > 0.8


@pytest.mark.parametrize('widths', [{'item': 32}, {'user': 20, 'item': 5}])
def test_loaded_model_predicts_and_describes(widths, tmp_path):
    data = make_data(**widths)
    fitted = S3GCClustering(3, random_state=0).fit(data)
    fitted.save(tmp_path / 'model')
    model = S3GCClustering.load(tmp_path / 'model')
    pd.testing.assert_frame_equal(model.to_frame(), fitted.to_frame())
    assert (model.predict(data) == model.labels_).all()
    new_user_edges = [[390] * 3, [241, 244, 247]]
    assert model.predict(edge_index=new_user_edges) == model.labels_[241]
    assert describe(model, data).verdict.level == 'strong'


def test_other_graph_with_features_on_two_types_raises():
    model = S3GCClustering(3, random_state=0).fit(make_data(user=20, item=5))
    with pytest.raises(ValueError, match='cannot predict a different graph'):
        model.predict(make_data(user=20, item=5))


def test_edge_types_are_offset_and_merged():
    data = HeteroData(a={'num_nodes': 2}, b={'num_nodes': 1})
    data['a', 'likes', 'b'].edge_index = torch.tensor([[0, 1], [0, 0]])
    data['a', 'likes', 'b'].rating = torch.tensor([2.0, 3.0])
    data['a', 'buys', 'b'].edge_index = torch.tensor([[1], [0]])
    data['b', 'in', 'c'].edge_index = torch.tensor([[0], [1]])
    source = read_input(data, EdgeArguments(edge_weight='rating'))
    assert source.node_ids.tolist() == ['a:0', 'a:1', 'b:0', 'c:0', 'c:1']
    assert source.graph.adjacency.to_dense()[2].tolist() == [2, 4, 0, 0, 1]
    assert data.node_types == ['a', 'b']


def test_reverse_edge_types_change_nothing():
    data = make_data()
    first, second = (
        read_input(value, EdgeArguments()).graph.adjacency.to_dense()
        for value in (data, T.ToUndirected()(data))
    )
    assert first.equal(second)


def test_invalid_hetero_data_raises():
    with pytest.raises(ValueError, match='has no nodes'):
        S3GCClustering().fit(HeteroData())
    data = make_data()
    with pytest.raises(ValueError, match="edge attributes.*got 'rating'"):
        S3GCClustering().fit(data, edge_weight='rating')
    data['item'].x = torch.ones(7, 2)
    with pytest.raises(ValueError, match="'item' have 7 rows"):
        S3GCClustering().fit(data)
    data['buys'].edge_index[1, 0] = 150
    with pytest.raises(ValueError, match='buys.*references node 150'):
        S3GCClustering().fit(data)


@pytest.mark.parametrize('form', ['sparse', 'features', 'frame'])
def test_rectangular_adjacency_is_bipartite(form):
    data, X = make_data(user=20, item=5), None
    row, col = data['buys'].edge_index.numpy()
    matrix = scipy.sparse.coo_array((np.ones(len(row)), (row, col)), (240, 150))
    if form == 'features':
        matrix, X = matrix.toarray(), (data['user'].x, data['item'].x)
    elif form == 'frame':
        matrix = pd.DataFrame(matrix.toarray()).add_prefix('item_')
    model = S3GCClustering(3, random_state=0).fit(X, adjacency=matrix)
    assert compute_nmi(EXPECTED_LABELS, model.labels_) > 0.9
    node_types = model.to_frame()['node_type']
    assert node_types.tolist() == ['row'] * 240 + ['column'] * 150


def test_edge_index_as_adjacency_raises():
    with pytest.raises(ValueError, match="Pass edges as 'edge_index'"):
        S3GCClustering().fit(adjacency=np.array([[0, 1, 2], [1, 2, 3]]))


@pytest.mark.parametrize('table_names', [(), ['item'], ['user', 'item']])
def test_bipartite_files_have_node_types(table_names, tmp_path):
    data = make_data(user=6, item=4)
    edges = pd.DataFrame(data['buys'].edge_index.t().numpy())
    edges.to_csv(tmp_path / 'edges.csv', header=list(SIZES), index=False)
    paths = [tmp_path / f'{name}.csv' for name in table_names]
    for path in paths:
        table = pd.DataFrame(data[path.stem].x.numpy())
        table.add_prefix(f'{path.stem}_score_').to_csv(
            path, index_label=path.stem
        )
    graph = read_graph(tmp_path / 'edges.csv', paths, bipartite=True)
    frame = S3GCClustering(random_state=0).fit(graph).to_frame()
    parts = frame['node'].str.partition(':')
    assert frame['node_type'].tolist() == parts[0].tolist()
    assert compute_nmi(parts[2].astype(int) % 3, frame['cluster']) > 0.9


@pytest.mark.xfail(reason='NMI is 54')
def test_dblp_authors_are_clustered_without_features(real_graph):
    graph, paper_count = real_graph('dblp_bipartite', dense=True), 14_376
    data = HeteroData(paper={'x': graph.x[:paper_count]})
    data['author'].num_nodes = graph.num_nodes - paper_count
    paper, author = graph.edge_index[:, graph.edge_index[0] < paper_count]
    data['paper', 'author'].edge_index = torch.stack(
        [paper, author - paper_count]
    )
    labels, y = S3GCClustering(4, random_state=0).fit_predict(data), graph.y
    assert compute_nmi(y[y >= 0], labels[y >= 0]) >= 0.55
