import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Data

from torch_geometric_s3gc.data import Graph

INDEX, WEIGHT = torch.tensor([[2, 0], [1, 1]]), torch.tensor([3.0, 2])
X = torch.arange(1.0, 9).view(4, 2)
DENSE = torch.zeros(4, 4).index_put_(tuple(INDEX), WEIGHT)


@pytest.mark.parametrize(
    'arguments',
    [
        {'X': Data(X, INDEX, edge_weight=WEIGHT)},
        {'X': Data(X, EdgeIndex(INDEX), edge_weight=WEIGHT), 'num_nodes': 4},
        {'X': Data(X, adj_t=DENSE.t().to_sparse())},
        {'X': X, 'edge_index': INDEX.tolist(), 'edge_weight': [3, 2]},
        {'X': X, 'edge_index': INDEX.byte().numpy(), 'edge_weight': WEIGHT},
        {'X': X.numpy(), 'adjacency': DENSE.numpy()},
        {'X': X, 'adjacency': scipy.sparse.csr_matrix(DENSE + DENSE.t())},
    ],
)
def test_all_input_formats_give_the_same_graph(arguments, device):
    graph = Graph.read(**arguments).to(device)
    assert graph.num_nodes == 4
    assert graph.adjacency.device == device
    assert torch.equal(graph.x.cpu(), X)
    assert torch.equal(graph.adjacency.to_dense().cpu(), DENSE + DENSE.t())


def test_features_or_edges_may_be_missing():
    assert Graph.read(edge_index=INDEX).num_nodes == 3
    assert Graph.read(edge_index=INDEX, num_nodes=9).num_nodes == 9
    assert Graph.read(np.ones((3, 0)), edge_index=INDEX).x is None
    assert Graph.read(X).adjacency.rowptr.tolist() == [0] * 5


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ({}, 'no nodes'),
        ({'X': Data()}, 'no nodes'),
        ({'X': np.ones((0, 3))}, 'no nodes'),
        ({'X': Data(X), 'edge_index': INDEX}, 'Pass the edges once'),
        ({'adjacency': DENSE, 'edge_weight': WEIGHT}, "requires 'edge_index'"),
        ({'X': Data(X, INDEX), 'edge_weight': WEIGHT}, 'name of an attribute'),
        ({'X': Data(X, INDEX), 'edge_weight': 'cost'}, 'cost.*edge_index'),
        ({'adjacency': X}, 'must be square'),
        ({'adjacency': DENSE, 'num_nodes': 5}, "'num_nodes' is 5"),
        ({'X': X[:3], 'adjacency': DENSE}, "'x' has 3 rows"),
        ({'X': X[:2], 'edge_index': INDEX}, 'references node 2'),
    ],
)
@pytest.mark.filterwarnings('ignore:Unable to accurately infer')
def test_invalid_graph_raises(arguments, message):
    with pytest.raises(ValueError, match=message):
        Graph.read(**arguments)
