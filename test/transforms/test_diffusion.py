import copy
import math
import multiprocessing
import pickle
import sys
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import networkx as nx
import pytest
import torch
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.data import Data, HeteroData, InMemoryDataset
from torch_geometric.transforms import SIGN, Compose, GCNNorm, ToSparseTensor
from torch_geometric.utils import from_networkx, to_undirected

from torch_geometric_s3gc import DiffusionTransform, RandomWalkPositiveSampler
from torch_geometric_s3gc.runtime import system_resources

PPR = [0.2, 0.16, 0.128]


def make_path_graph():
    edge_index = torch.tensor([[0, 1], [1, 2]])
    return Data(torch.tensor([[1.0], [10], [100]]), edge_index)


def make_random_digraph(weighted=True):
    """Returns a graph whose last node is isolated, and its dense matrix."""
    dense = (torch.rand(12, 12) < 0.25) * (0.5 + torch.rand(12, 12))
    dense.fill_diagonal_(0)
    dense[-1] = dense[:, -1] = 0
    edge_index = dense.nonzero().t()
    edge_index = edge_index[:, torch.randperm(edge_index.size(1))]
    data = Data(torch.randn(12, 5) * (torch.rand(12, 5) < 0.2), edge_index)
    if weighted:
        data.edge_weight = dense[tuple(edge_index)]
    return data, dense if weighted else dense.sign()


def compute_dense_diffusion(
    matrix, x, normalization='sym', self_loops=True, weights=PPR
):
    matrix = matrix + self_loops * torch.eye(len(x))
    inverse = (1 / matrix.sum(1)).nan_to_num(posinf=0).diag()
    if normalization == 'sym':
        matrix = inverse.sqrt() @ matrix @ inverse.sqrt()
    elif normalization == 'row':
        matrix = inverse @ matrix
    total = sum(
        weight * matrix.matrix_power(i) for i, weight in enumerate(weights)
    )
    return matrix @ x, total @ x


def apply_diffusion(data, *args, **kwargs):
    out = DiffusionTransform(*args, **kwargs)(data)
    return out.ax.cpu(), out.sx.cpu()


def test_published_sum_matches_known_values(device):
    ax, sx = apply_diffusion(
        make_path_graph().to(device),
        k=2,
        weights=[1, 1, 1],
        normalization=None,
        add_self_loops=False,
    )
    assert ax.tolist() == [[10], [101], [10]]
    assert sx.tolist() == [[112], [131], [211]]


def test_directed_propagation_is_from_source_to_target():
    ax, _ = apply_diffusion(
        make_path_graph(), normalization='row', directed=True
    )
    assert ax.tolist() == [[1], [5.5], [55]]


@pytest.mark.parametrize('weighted', [False, True])
@pytest.mark.parametrize('directed', [False, True])
@pytest.mark.parametrize('self_loops', [False, True])
@pytest.mark.parametrize('normalization', ['sym', 'row', None])
def test_output_matches_the_dense_formula(
    normalization, self_loops, directed, weighted, device
):
    data, dense = make_random_digraph(weighted)
    matrix = dense.t() if directed else dense.maximum(dense.t())
    expected = compute_dense_diffusion(
        matrix, data.x, normalization, self_loops
    )
    options = {'add_self_loops': self_loops, 'directed': directed}
    out = apply_diffusion(
        data.to(device), normalization=normalization, **options
    )
    assert_close(out, expected)


@pytest.mark.parametrize(
    ('options', 'weights'),
    [
        ({'k': 1}, [0.2, 0.16]),
        ({'k': 3, 'alpha': 0.5}, [1 / 2, 1 / 4, 1 / 8, 1 / 16]),
        (
            {'k': 3, 'weights': 'heat', 't': 2},
            [weight / math.e**2 for weight in (1, 2, 2, 4 / 3)],
        ),
        ({'weights': torch.tensor([0, -1, 2])}, [0, -1, 2]),
    ],
)
def test_hop_weights(options, weights):
    data, dense = make_random_digraph()
    matrix = dense.maximum(dense.t())
    expected = compute_dense_diffusion(matrix, data.x, weights=weights)
    assert_close(apply_diffusion(data, **options), expected)


def test_hops_match_sign():
    data, _ = make_random_digraph(weighted=False)
    data.edge_index = to_undirected(data.edge_index)
    sign = SIGN(2)(data)
    out = apply_diffusion(data, weights=[0, 0, 1], add_self_loops=False)
    assert_close(out, (sign.x1, sign.x2))


def test_shuffled_ring_with_an_isolated_node():
    ring = torch.tensor([0, 1, 2, 4, 5, 6])
    edge_index = torch.stack([ring, ring.roll(1)])[:, torch.randperm(6)]
    dense, x = torch.zeros(7, 7), torch.randn(7, 2)
    dense[tuple(edge_index)] = 1
    expected = compute_dense_diffusion(dense + dense.t(), x)
    assert_close(apply_diffusion(Data(x, edge_index)), expected)


def test_duplicates_max_ignores_redundant_edges(device):
    data = make_random_digraph()[0].to(device)
    index, weight = data.edge_index, data.edge_weight
    redundant = Data(
        data.x,
        torch.cat([index.flip(0), index, index, index[[0, 0]]], 1),
        edge_weight=torch.cat([weight, weight, weight / 2, weight]),
    )
    assert_close(
        apply_diffusion(redundant, duplicates='max'), apply_diffusion(data)
    )


@pytest.mark.parametrize(('duplicates', 'weight'), [('sum', 3), ('max', 1)])
def test_duplicates_merge_before_the_two_directions(duplicates, weight):
    edge_index = torch.tensor([[0, 0, 0, 1, 1], [1, 1, 1, 0, 0]])
    ax, _ = apply_diffusion(
        Data(torch.eye(2), edge_index),
        normalization=None,
        duplicates=duplicates,
    )
    assert ax.tolist() == [[1, weight], [weight, 1]]


def test_weights_from_networkx_are_used():
    data = from_networkx(nx.Graph([(0, 1, {'weight': 5.0})]))
    data.x = torch.eye(2)
    ax, _ = apply_diffusion(data, normalization=None)
    assert ax.tolist() == [[1, 5], [5, 1]]


@pytest.mark.parametrize('directed', [False, True])
@pytest.mark.parametrize('weighted', [False, True])
def test_edge_formats_are_equivalent(weighted, directed, device):
    data, dense = (value.to(device) for value in make_random_digraph(weighted))
    x, index, weight = data.x, data.edge_index, data.edge_weight
    for variant in [
        Data(x, EdgeIndex(index), edge_weight=weight),
        Data(x, index.int(), edge_weight=weight),
        ToSparseTensor()(data),
        Data(x, adj_t=dense.t().to_sparse_coo()),
        Data(x, adj_t=dense.t().to_sparse_csc()),
        Data(x, adj=dense),
    ]:
        expected = apply_diffusion(data, directed=directed)
        assert_close(apply_diffusion(variant, directed=directed), expected)


def test_feature_formats_are_equivalent(device):
    data = make_random_digraph()[0].to(device)
    data.x = x = (3 * data.x).round()
    expected = apply_diffusion(data)
    sparse = x.to_sparse_coo(), x.to_sparse_csr(), x.long().to_sparse_csc()
    for data.x in (x.double(), x.half(), x.bfloat16(), x.long(), *sparse):
        assert_close(apply_diffusion(data), expected)


@pytest.mark.parametrize('num_nodes', [1, 3])
def test_no_edges(num_nodes, device):
    x = torch.randn(num_nodes, 2)
    assert_close(apply_diffusion(Data(x).to(device)), (x, sum(PPR) * x))


def test_hub_of_300_000_nodes():
    num_leaves = 300_000  # A² would hold 9e10 entries.
    ring = torch.arange(1, num_leaves + 1)
    edges = [torch.stack([ring, other]) for other in (ring.roll(1), 0 * ring)]
    data = Data(torch.zeros(num_leaves + 1, 1), torch.cat(edges, 1))
    data.x[0] = 1
    ax, sx = apply_diffusion(data, weights=[0, 0, 1], normalization=None)
    assert (ax == 1).all()
    assert sx[0] == num_leaves + 1
    assert (sx[1:] == 4).all()


def test_input_data_is_not_modified():
    data = make_path_graph()
    out = DiffusionTransform(normalization=None, names=('x', 'diffused'))(data)
    assert out.x.tolist() == [[11], [111], [110]]
    assert set(out.keys()) == {'x', 'diffused', 'edge_index'}
    assert_close(data.to_dict(), make_path_graph().to_dict())


def test_compose_uses_weights_from_an_earlier_transform():
    data = make_path_graph()
    data.edge_index = to_undirected(data.edge_index)
    unnormalized = DiffusionTransform(normalization=None, add_self_loops=False)
    out = Compose([GCNNorm(add_self_loops=False), unnormalized])(data)
    assert_close((out.ax, out.sx), apply_diffusion(data, add_self_loops=False))


def test_repr():
    assert repr(DiffusionTransform(1, [1, 2])) == (
        "DiffusionTransform(k=1, weights=[1.0, 2.0], normalization='sym', "
        "add_self_loops=True, directed=False, names=('ax', 'sx'), "
        'out_dir=None, memory_limit=None)'
    )
    assert "duplicates='max'" in repr(DiffusionTransform(duplicates='max'))


class PathDataset(InMemoryDataset):
    processed_file_names = ['data.pt']

    def __init__(self, root, pre_transform):
        super().__init__(root, pre_transform=pre_transform, log=False)
        self.load(self.processed_paths[0])

    def process(self):
        self.save(
            [self.pre_transform(make_path_graph())], self.processed_paths[0]
        )


def test_pre_transform_warns_when_parameters_change(tmp_path):
    data = PathDataset(tmp_path, DiffusionTransform())[0]
    assert_close((data.ax, data.sx), apply_diffusion(make_path_graph()))
    with pytest.warns(UserWarning, match='pre_transform'):
        PathDataset(tmp_path, DiffusionTransform(alpha=0.1))


@pytest.fixture
def mapped_data(tmp_path):
    return DiffusionTransform(out_dir=tmp_path)(make_path_graph())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != 'linux', reason='reads /proc')
def test_out_dir_matrices_stay_mapped_in_workers(mapped_data, tmp_path):
    address = mapped_data.ax.data_ptr()
    loader = RandomWalkPositiveSampler(mapped_data).loader(
        batch_size=3,
        num_workers=1,
        multiprocessing_context='spawn',
        persistent_workers=True,
    )
    (batch,) = loader
    assert_close((batch.ax, batch.sx), apply_diffusion(make_path_graph()))
    assert mapped_data.ax.data_ptr() == address
    assert not mapped_data.ax.is_shared()
    assert any(
        str(tmp_path / 'ax.npy') in Path(f'/proc/{worker.pid}/maps').read_text()
        for worker in multiprocessing.active_children()
    )


def test_mapped_matrix_is_sent_by_path_while_the_file_exists(
    mapped_data, tmp_path
):
    received = pickle.loads(ForkingPickler.dumps(mapped_data))
    received.ax[0] = 7
    assert mapped_data.ax[0] == 7
    (tmp_path / 'ax.npy').unlink()
    received = pickle.loads(ForkingPickler.dumps(mapped_data))
    assert_close(received.ax, mapped_data.ax)


def test_mapped_matrix_copies_are_ordinary_tensors(mapped_data, tmp_path):
    ax = mapped_data.ax
    torch.save(ax, tmp_path / 'ax.pt')
    copies = [torch.load(tmp_path / 'ax.pt'), copy.deepcopy(ax), ax + 0]
    expected = ax.tolist()
    ax.zero_()
    for tensor in copies:
        assert type(tensor) is torch.Tensor
        assert tensor.tolist() == expected


def test_features_over_the_memory_limit_raise():
    num_nodes = 10**6
    x = torch.sparse_coo_tensor(
        [[0], [0]], [1.0], (num_nodes, 10**9), check_invariants=True
    )
    with pytest.raises(MemoryError, match="GB; apply 'CompressFeatures'"):
        apply_diffusion(Data(x, num_nodes=num_nodes))


@pytest.mark.parametrize('use_out_dir', [False, True])
@pytest.mark.parametrize(
    ('membership', 'limit_file'),
    [
        ('4:memory:/job/step', 'memory/job/memory.limit_in_bytes'),
        ('0::/job/step', 'job/memory.max'),
    ],
)
def test_cgroup_memory_limit_is_respected(
    membership, limit_file, use_out_dir, tmp_path, monkeypatch
):
    membership_path, limit_path = tmp_path / 'cgroup', tmp_path / limit_file
    membership_path.write_text(membership)
    limit_path.parent.mkdir(parents=True)
    limit_path.write_text('1000000')
    monkeypatch.setattr(system_resources, 'CGROUP_ROOT', tmp_path)
    monkeypatch.setattr(
        system_resources, 'CGROUP_MEMBERSHIP_FILE', membership_path
    )
    out_dir = tmp_path / 'out' if use_out_dir else None
    with pytest.raises(MemoryError):
        apply_diffusion(Data(torch.ones(1000, 100)), out_dir=out_dir)


def test_invalid_graphs_raise():
    index = make_path_graph().edge_index
    with pytest.raises(ValueError, match="no 'x'; 'CompressFeatures'"):
        apply_diffusion(Data(edge_index=index, num_nodes=3))
    with pytest.raises(ValueError, match="'x' has 2 rows, but the graph has 3"):
        apply_diffusion(Data(torch.ones(2, 1), index, num_nodes=3))
    with pytest.raises(ValueError, match="'ax' overflows"):
        apply_diffusion(
            Data(torch.full((3, 1), 2e38), index), normalization=None
        )
    with pytest.raises(TypeError, match='HeteroData'):
        apply_diffusion(HeteroData())


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'k': 0}, "'k'.*got 0"),
        ({'weights': 'flat'}, "got 'flat'"),
        ({'weights': [1, 1]}, 'requires 3 values'),
        ({'weights': [1, math.nan, 1]}, 'got nan'),
        ({'alpha': 1.5}, "'alpha'.*got 1.5"),
        ({'weights': 'heat', 't': 0}, "'t'.*got 0"),
        ({'normalization': 'col'}, "got 'col'"),
        ({'duplicates': 'min'}, "'duplicates'.*got 'min'"),
        ({'names': 'ax'}, 'two names'),
        ({'names': ('a', 'a')}, 'two names'),
    ],
)
def test_invalid_parameters_raise(options, message):
    with pytest.raises(ValueError, match=message):
        DiffusionTransform(**options)
