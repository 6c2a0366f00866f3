import math

import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Data

from torch_geometric_s3gc.data.edge_list import EdgeList


def test_adjacency_known_values(device):
    index = torch.tensor([[0, 1, 0, 2, 2, 1], [1, 0, 1, 2, 0, 2]]).to(device)
    edges = EdgeList.from_index(index, [2, 3, 1, 9, 5, 0], None)
    directed = edges.to_adjacency(directed=True, duplicates='max')
    assert directed.to_dense().tolist() == [[0, 2, 0], [3, 0, 0], [5, 0, 0]]
    assert len(directed.col) == 3
    symmetric = edges.to_adjacency(duplicates='max').to_dense()
    assert symmetric.tolist() == [[0, 3, 5], [3, 0, 0], [5, 0, 0]]


def test_duplicates_are_summed_before_the_directions_merge(device):
    index = torch.tensor([[0, 1, 0, 0, 2], [1, 0, 1, 1, 1]], device=device)
    for weight, expected in (
        (None, 3),
        ([1, 9, 2, 3, 1], 9),
        ([4] * 4 + [1], 12),
    ):
        dense = EdgeList.from_index(index, weight, 3).to_adjacency().to_dense()
        assert dense.tolist() == [[0, expected, 0], [expected, 0, 1], [0, 1, 0]]


def test_weights_are_read_from_conventional_attributes():
    def read_weights(weight_name=None, **attributes):
        data = Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2)
        weight = EdgeList.from_data(data.update(attributes), weight_name).weight
        return None if weight is None else weight.tolist()

    assert read_weights(weight=torch.tensor([2])) == [2]
    assert read_weights(weight=[2], edge_weight=torch.tensor([3])) == [3]
    assert read_weights('edge_attr', edge_attr=torch.tensor([[4]])) == [4]
    assert read_weights(weight=torch.tensor([70, 80])) is None  # Node weights.
    with pytest.raises(ValueError, match="'edge_weight' is 'count'"):
        read_weights('count')


def test_weights_of_one_are_not_stored():
    assert (
        EdgeList.from_index([[0], [1]], [[1]], 2).to_adjacency().value is None
    )


@pytest.mark.parametrize('dtype', [np.int32, np.uint32, np.int64])
def test_adjacency_matches_scipy_for_200_000_nodes(dtype, device):
    num_nodes = 200_000
    index = np.random.default_rng(0).integers(num_nodes, size=(2, num_nodes))
    expected = scipy.sparse.csr_array(
        (np.ones(num_nodes), index), (num_nodes, num_nodes)
    )
    expected = scipy.sparse.triu(expected + expected.T, 1)
    expected = (expected + expected.T).tocsr().sorted_indices()
    index = torch.from_numpy(index.astype(dtype)).to(device)
    out = EdgeList.from_index(index, None, num_nodes).to_adjacency()
    assert np.array_equal(out.rowptr.cpu(), expected.indptr)
    assert np.array_equal(out.col.cpu(), expected.indices)


@pytest.mark.parametrize('weight', [-1, math.nan, math.inf])
def test_error_names_the_edge_with_an_invalid_weight(weight, device):
    index = torch.tensor([[0, 2], [1, 0]], device=device)
    with pytest.raises(ValueError, match=rf'Edge 1 \(2 -> 0\).* {weight},'):
        EdgeList.from_index(index, [1, weight], 3).to_adjacency()


@pytest.mark.parametrize(
    ('index', 'weight', 'num_nodes', 'message'),
    [
        ([[0], [3]], None, 3, 'references node 3'),
        ([[-1], [0]], None, 3, 'references node -1'),
        ([[-1], [-1]], None, None, 'references node -1'),
        ([[0.5], [1]], None, 3, 'must contain integers'),
        ([[0, 1]] * 3, None, 3, r'got \[3, 2\]'),
        ([[0], [1]], [1, 2], 3, r'shape \[2\], but there are 1 edges'),
        ([[0], [2**31]], None, None, 'At most 2147483647 nodes'),
    ],
)
def test_invalid_edges_raise(index, weight, num_nodes, message):
    with pytest.raises(ValueError, match=message):
        EdgeList.from_index(index, weight, num_nodes).to_adjacency()
