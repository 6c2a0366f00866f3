import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Data

from benchmark import graphs

X = np.array([[0, 2], [1, 0], [0, 0], [3, 4]])
CSR = scipy.sparse.csr_array(X)
FEATURES = {
    'none': {},
    'dense': {'x': X},
    'sparse': {
        'x_data': CSR.data,
        'x_indices': CSR.indices,
        'x_indptr': CSR.indptr,
        'x_shape': CSR.shape,
    },
}


@pytest.mark.parametrize('feature_format', FEATURES)
def test_npz_file_loads_as_an_undirected_graph(tmp_path, feature_format):
    edge_index = np.array([[1, 0], [2, 1]], dtype=np.int32)
    np.savez(
        tmp_path / 'path.npz',
        edge_index=edge_index,
        y=[0, 5, 5, -1],
        num_nodes=4,
        **FEATURES[feature_format],
    )
    data = graphs.load_graph('path', tmp_path)
    assert data.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
    assert data.edge_index.dtype == torch.int64
    assert (data.num_nodes, graphs.count_classes(data)) == (4, 2)
    if feature_format == 'none':
        assert data.x is None
    else:
        assert data.x.dtype == torch.float32
        assert data.x.tolist() == X.tolist()


def test_environment_variable_sets_the_default_directory(
    graph_directory, monkeypatch
):
    monkeypatch.setenv('S3GC_GRAPHS', str(graph_directory))
    assert graphs.load_graph('separable').num_nodes == 120


def test_missing_file_falls_back_to_the_pyg_dataset(
    graph_directory, monkeypatch
):
    directed = Data(
        x=torch.eye(2).to_sparse(),
        edge_index=torch.tensor([[1, 1], [0, 1]]),
        y=torch.tensor([0, 1]),
    )
    monkeypatch.setitem(graphs.DATASETS, 'cora', lambda root: [directed])
    data = graphs.load_graph('cora', graph_directory)
    assert data.edge_index.tolist() == [[0, 1], [1, 0]]
    assert data.x.tolist() == [[1, 0], [0, 1]]
