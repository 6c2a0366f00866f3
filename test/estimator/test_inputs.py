import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Data
from torch_geometric.utils import to_torch_csr_tensor

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph

pytestmark = pytest.mark.filterwarnings('ignore:Sparse')


def fit_graph(k, *args, **kwargs):
    return S3GCClustering(k, device='cpu', random_state=0).fit(*args, **kwargs)


def assert_valid_fit(model, k):
    assert sorted(set(model.labels_)) == list(range(k))
    for value in model.embedding_, model.confidence_, model.cluster_centers_:
        assert np.isfinite(value).all()


INPUT_FORMS = {
    'float64': lambda x, edges: {'X': x.double(), 'edge_index': edges},
    'float16': lambda x, edges: {'X': x.half(), 'edge_index': edges},
    'integer': lambda x, edges: {'X': x.long(), 'edge_index': edges.int()},
    'numpy': lambda x, edges: {'X': x.numpy(), 'edge_index': edges.numpy()},
    'scipy': lambda x, edges: {
        'X': scipy.sparse.csc_array(x),
        'edge_index': edges,
    },
    'coo': lambda x, edges: {'X': Data(x.to_sparse(), edges)},
    'csr': lambda x, edges: {'X': Data(x.to_sparse_csr(), edges)},
    'EdgeIndex': lambda x, edges: {'X': Data(x, EdgeIndex(edges))},
    'adj_t': lambda x, edges: {
        'X': Data(x, adj_t=to_torch_csr_tensor(edges, size=600))
    },
    'adjacency': lambda x, edges: {
        'X': x,
        'adjacency': scipy.sparse.coo_array(
            (np.ones(edges.size(1)), edges), (600, 600)
        ),
    },
    'one direction': lambda x, edges: {
        'X': x,
        'edge_index': edges[:, edges[0] < edges[1]],
    },
    'self-loops': lambda x, edges: {
        'X': x,
        'edge_index': torch.cat([edges.flip(1), edges[[0, 0], :9]], 1),
    },
    'positional': lambda x, edges: {'X': x, 'y': edges},
    'positional numpy': lambda x, edges: {'X': x, 'y': edges.int().numpy()},
    'positional list': lambda x, edges: {'X': x, 'y': edges.tolist()},
    'ignored y': lambda x, edges: {
        'X': x,
        'y': range(600),
        'edge_index': edges,
    },
}


@pytest.mark.parametrize('form', INPUT_FORMS)
@pytest.mark.parametrize('threshold', [-1, 1.5])
def test_every_form_gives_the_same_result(separable_graph, form, threshold):
    x = (separable_graph.x - threshold).clamp(min=0).round()  # Dense or sparse.
    expected = fit_graph(4, Data(x, separable_graph.edge_index))
    actual = fit_graph(4, **INPUT_FORMS[form](x, separable_graph.edge_index))
    assert np.array_equal(actual.embedding_, expected.embedding_)
    assert np.array_equal(actual.labels_, expected.labels_)


def test_int32_edges_on_many_nodes(compute_nmi):
    data = planted_graph(
        200_000,
        3,
        avg_degree=4,
        num_features=16,
        feature_signal=3,
        edge_signal=0.9,
    )
    int32_model = fit_graph(3, data.x, edge_index=data.edge_index.flip(1).int())
    assert np.array_equal(int32_model.labels_, fit_graph(3, data).labels_)
    assert compute_nmi(data, int32_model.labels_) > 90


@pytest.mark.parametrize('threshold', [-9, 0.5])  # Dense or sparse.
@pytest.mark.parametrize('scale', [2**-80, 2.0**80])
def test_result_is_scale_invariant(separable_graph, scale, threshold):
    x, edge_index = (
        (separable_graph.x - threshold).clamp(min=0),
        separable_graph.edge_index,
    )
    weight = torch.rand(600)[edge_index].sum(0)
    expected, scaled = (
        fit_graph(4, unit * x, edge_index=edge_index, edge_weight=unit * weight)
        for unit in (1, scale)
    )
    assert np.array_equal(scaled.embedding_, expected.embedding_)


@pytest.mark.parametrize('has_noise_features', [False, True])
@pytest.mark.parametrize('k', [2, 'auto'])
def test_clusters_defined_only_by_weights(has_noise_features, k):
    y = torch.arange(40) % 2
    weights = 1 + 2.0 * (y[:, None] == y)
    x = torch.randn(40, 20, generator=torch.Generator().manual_seed(0))
    labels = fit_graph(
        k, x if has_noise_features else None, adjacency=weights
    ).labels_
    assert labels.tolist() == y.tolist()


@pytest.mark.parametrize('clique_size', [3, 5, 20])
@pytest.mark.parametrize('k', [2, 'auto'])
def test_two_cliques_and_an_isolated_node(make_cliques, clique_size, k):
    model = fit_graph(
        k,
        edge_index=make_cliques(2, clique_size),
        num_nodes=2 * clique_size + 1,
    )
    assert_valid_fit(model, 2)
    first, second = model.labels_[:-1].reshape(2, clique_size)
    assert {*first}.isdisjoint(second)
    assert model.confidence_[-1] < model.confidence_[:-1].min()


def test_eight_cliques_in_three_clusters(make_cliques):
    model = fit_graph(3, edge_index=make_cliques(8, 6))
    assert_valid_fit(model, 3)
    assert (np.ptp(model.labels_.reshape(8, 6), axis=1) == 0).all()
    assert model.recut('auto').n_clusters_ == 8


TRIANGLE = [[1, 2, 3], [2, 3, 1]]
DEGENERATE_INPUTS = {
    'one triangle': {'edge_index': TRIANGLE, 'num_nodes': 50},
    'one edge': {'edge_index': [[0], [1]], 'num_nodes': 5},
    'no edges': {'X': torch.eye(6)},
    'no edges or features': {'num_nodes': 6},
    'constant': {'X': torch.ones(6, 3), 'edge_index': TRIANGLE},
    'constant counts': {'X': torch.eye(40)[[0] * 6], 'edge_index': TRIANGLE},
    'zeros': {'X': torch.zeros(6, 30), 'edge_index': TRIANGLE},
    'subnormal': {
        'X': torch.arange(27.0).view(9, 3).sin() * torch.tensor([1e-40, 1, 1])
    },
    'subnormal and sparse': {'X': 1e-40 * torch.eye(20)},
    'zero rows': {'X': torch.eye(40)[:, :20], 'edge_index': TRIANGLE},
    'complete': {'adjacency': torch.ones(20, 20)},
    'star': {'edge_index': [[0] * 99, list(range(1, 100))]},
}


@pytest.mark.filterwarnings('ignore::torch_geometric_s3gc.NoStructureWarning')
@pytest.mark.filterwarnings('ignore:All rows')
@pytest.mark.parametrize('params', [{}, {'preset': 'paper', 'steps': 2}])
@pytest.mark.parametrize('name', DEGENERATE_INPUTS)
def test_degenerate_graphs(name, params):
    model = S3GCClustering(3, random_state=0, **params).fit(
        **DEGENERATE_INPUTS[name]
    )
    assert_valid_fit(model, 3)
    automatic = model.recut('auto')
    assert_valid_fit(automatic, automatic.n_clusters_)


@pytest.mark.parametrize('graph', [{'X': [[1.0, 2.0]]}, {'num_nodes': 1}])
def test_one_node(graph):
    assert fit_graph(1, **graph).labels_.tolist() == [0]


def test_errors_locate_invalid_values(separable_graph):
    separable_graph.x[17, 5] = torch.inf
    with pytest.raises(ValueError, match='inf at row 17, column 5'):
        fit_graph(4, separable_graph)
    with pytest.raises(ValueError, match='node 3'):
        fit_graph(2, torch.eye(3), edge_index=[[0], [3]])
    with pytest.raises(ValueError, match=r'Edge 1 \(1 -> 2\)'):
        fit_graph(2, edge_index=[[0, 1], [1, 2]], edge_weight=[1, -1])


def test_large_wheel_graph_requires_no_dense_matrix():
    ring_size = 300_000
    ring = torch.arange(ring_size)
    edges = torch.stack(
        [ring.repeat(2), torch.cat([ring.roll(1), ring * 0 + ring_size])]
    )
    labels = fit_graph(4, edge_index=edges).labels_[:ring_size]
    assert (
        labels == np.roll(labels, 1)
    ).mean() > 0.8  # Random labels give 0.25.
