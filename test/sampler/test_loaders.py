import numpy as np
import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader, NodeLoader

from torch_geometric_s3gc import RandomWalkPositiveSampler as Sampler
from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph

from .seeds import SeedsOnly


def make_sampler_loader(data, sampler, **kwargs):
    return sampler.loader(**kwargs)


def make_node_loader(data, sampler, **kwargs):
    return NodeLoader(data, SeedsOnly(), transform=sampler, **kwargs)


def make_neighbor_loader(data, sampler, **kwargs):
    return NeighborLoader(data, [3, 2], transform=sampler, **kwargs)


NEIGHBOR_LOADER_PARAM = pytest.param(
    make_neighbor_loader, marks=pytest.mark.extensions
)
parametrize_loaders = pytest.mark.parametrize(
    'make_loader',
    [make_sampler_loader, make_node_loader, NEIGHBOR_LOADER_PARAM],
)


def check_ring_batch(batch):
    """Checks a batch of the ring, for walks of two steps."""
    n_id, batch_size = batch.n_id, batch.batch_size
    assert batch.validate()
    assert (batch.num_nodes, batch.title) == (len(n_id), 'ring')
    assert torch.equal(batch.x.to_dense()[:, 0], n_id.float())
    assert torch.equal(batch.y, n_id)
    assert torch.equal(batch.edge_attr, n_id[batch.edge_index].t())

    is_positive = batch.positives >= 0
    assert is_positive[:, 0].all() and len(is_positive) == batch_size
    ring_distances = (n_id[batch.positives] - n_id[:batch_size, None]) % 60
    assert set(ring_distances[is_positive].tolist()) <= {1, 2, 58, 59}
    assert (n_id[batch.negatives].sort().values.diff() > 0).all()
    # A negative that is a seed takes that seed's row, so the loss masks it.
    is_seed = torch.isin(n_id[batch.negatives], n_id[:batch_size])
    assert torch.equal(is_seed, batch.negatives < batch_size)


def get_seeds(batches):
    return torch.cat(
        [batch.n_id[: batch.batch_size] for batch in batches]
    ).tolist()


@parametrize_loaders
@pytest.mark.parametrize('shared', [False, True])
@pytest.mark.usefixtures('ops_backend')
def test_epoch_yields_valid_batches(make_loader, shared, ring, backend):
    sampler = Sampler(ring, 2, 5, 9, shared_negatives=shared, backend=backend)
    batches = list(make_loader(ring, sampler, batch_size=7, shuffle=True))
    for batch in batches:
        check_ring_batch(batch)
        assert batch.negatives.shape == (
            (9,) if shared else (len(batch.input_id), 9)
        )
    assert get_seeds(batches) != sorted(get_seeds(batches)) == list(range(60))


@parametrize_loaders
@pytest.mark.parametrize('as_mask', [False, True])
def test_input_nodes(make_loader, as_mask, ring):
    nodes = ring.y % 20 == 5 if as_mask else torch.tensor([5, 25, 45])
    (batch,) = make_loader(ring, Sampler(ring), input_nodes=nodes, batch_size=4)
    check_ring_batch(batch)
    assert get_seeds([batch]) == [5, 25, 45]
    assert batch.input_id.tolist() == ([5, 25, 45] if as_mask else [0, 1, 2])


@parametrize_loaders
@pytest.mark.parametrize('convert_edge_index', [EdgeIndex, torch.Tensor.int])
def test_unusual_attributes(make_loader, convert_edge_index, ring):
    ring.edge_index, ring.x = (
        convert_edge_index(ring.edge_index),
        ring.x.to_sparse(),
    )
    ring.array, ring.n_id = np.arange(60), torch.arange(60)
    ring.cell_index = torch.arange(60).expand(2, 60)
    ring.constant = torch.ones(5)
    batch = next(iter(make_loader(ring, Sampler(ring), batch_size=4)))
    check_ring_batch(batch)
    assert batch.array.tolist() == batch.n_id.tolist()
    assert batch.cell_index.tolist() == [batch.n_id.tolist()] * 2
    assert batch.constant.shape == (5,)


def test_sampler_loader_supports_csr_features_and_lists(ring):
    ring.x, ring.names = ring.x.to_sparse_csr(), [str(i) for i in range(60)]
    batch = next(iter(Sampler(ring).loader(batch_size=4)))
    check_ring_batch(batch)
    assert batch.names == [str(i) for i in batch.n_id.tolist()]


@pytest.mark.extensions
@pytest.mark.parametrize('disjoint', [False, True])
@pytest.mark.parametrize('fan_outs', [[], [0], [3, 2], [-1]])
def test_transform_preserves_the_original_batch(fan_outs, disjoint, ring):
    sampler = Sampler(ring, num_negatives=9)
    for original in NeighborLoader(
        ring, fan_outs, batch_size=7, disjoint=disjoint
    ):
        num_nodes, batch = len(original.n_id), sampler(original)
        check_ring_batch(batch)
        assert original.num_nodes == num_nodes
        assert torch.equal(batch.n_id[:num_nodes], original.n_id)
        assert torch.equal(batch.edge_index, original.edge_index)
        assert sum(batch.num_sampled_nodes) == batch.num_nodes
        if disjoint:
            padding = [-1] * (batch.num_nodes - num_nodes)
            assert batch.batch.tolist() == original.batch.tolist() + padding


@parametrize_loaders
def test_walks_use_the_whole_graph(make_loader, ring):
    sampler = Sampler(ring, 4, 200, seed=0)
    (batch,) = make_loader(ring, sampler, input_nodes=torch.tensor([30]))
    reached = batch.n_id[batch.positives[batch.positives >= 0]]
    assert sorted(reached.tolist()) == [26, 27, 28, 29, 31, 32, 33, 34]


def test_transform_raises_for_unsupported_batches(ring):
    with pytest.raises(ValueError, match="node loader's batch"):
        Sampler(ring)(ring)
    stale_sampler = Sampler(ring.clone())
    ring.ax = ring.x
    with pytest.raises(ValueError, match="The batch has 'ax'"):
        next(iter(make_node_loader(ring, stale_sampler)))
    ring.n_id = ring.y.flip(0)
    with pytest.raises(ValueError, match="its own 'n_id'"):
        next(iter(make_node_loader(ring, Sampler(ring))))


def test_seed_makes_shuffled_epochs_deterministic(ring, backend):
    def run_epochs():
        sampler = Sampler(ring, backend=backend, seed=0)
        loader = sampler.loader(batch_size=9, shuffle=True)
        return [[batch.n_id.tolist() for batch in loader] for _ in range(2)]

    first, second = run_epochs()
    assert run_epochs() == [first, second]
    assert first != second


@pytest.mark.parametrize('fan_outs', [[], [0], [1], [-1, 1], [5, 5]])
@pytest.mark.usefixtures('ops_backend')
def test_neighbor_sampling_yields_valid_batches(fan_outs, ring, device):
    sampler = Sampler(ring.to(device), num_negatives=3)
    for batch in sampler.loader(num_neighbors=fan_outs, batch_size=7):
        check_ring_batch(batch)
        assert torch.equal(ring.edge_attr[batch.e_id], batch.edge_attr)


@pytest.mark.parametrize('edge_format', ['edge_index', 'adj_t'])
@pytest.mark.usefixtures('ops_backend')
def test_full_neighborhoods_match_full_graph_propagation(edge_format, device):
    dense = (torch.rand(80, 80) < 0.03) * torch.rand(80, 80)
    data = Data(torch.randn(80, 1), adj_t=dense.t().to_sparse())
    if edge_format == 'edge_index':
        index = dense.nonzero().t()
        data = Data(data.x, index, edge_weight=dense[tuple(index)])
    expected = (dense.t() @ dense.t() @ data.x).to(device)
    sampler = Sampler(data.to(device), num_negatives=4, seed=0)
    for batch in sampler.loader(num_neighbors=[-1, -1], batch_size=9):
        (source, target), out = batch.edge_index, batch.x
        for _ in range(2):
            messages = batch.edge_weight[:, None] * out[source]
            out = torch.zeros_like(out).index_add_(0, target, messages)
        seeds = torch.arange(batch.batch_size, device=device)
        positives = batch.positives[batch.positives >= 0]
        rows = torch.cat([seeds, positives, batch.negatives])
        torch.testing.assert_close(out[rows], expected[batch.n_id[rows]])


@pytest.mark.usefixtures('ops_backend')
def test_fan_out_samples_distinct_edges_uniformly():
    star = torch.tensor([[1, 2, 3, 4, 5, 6, 7], [0] * 7])
    sampler = Sampler(Data(edge_index=star, num_nodes=8), seed=0)
    (batch,) = sampler.loader([0] * 5000, [3], batch_size=5000)
    sampled_edges = batch.e_id.view(5000, 3)
    assert (sampled_edges.sort().values.diff() > 0).all()
    frequencies = batch.e_id.bincount() / 5000
    assert frequencies.tolist() == pytest.approx([3 / 7] * 7, abs=0.025)


def test_invalid_loader_arguments_raise(ring):
    with pytest.raises(ValueError, match="'input_nodes'.* 60"):
        Sampler(ring).loader([60])
    with pytest.raises(ValueError, match=r'mask of shape \[59\].* 60 nodes'):
        Sampler(ring).loader(torch.ones(59, dtype=torch.bool))
    with pytest.raises(ValueError, match="'num_neighbors'.*got -2"):
        Sampler(ring).loader(num_neighbors=[-2])


def check_workers_and_epochs_differ(make_loader, backend, **options):
    data = planted_graph(200, 3)
    S3GCClustering(n_clusters=3).fit(data)  # Starts the kernel thread pool.
    loader = make_loader(
        data,
        Sampler(data, backend=backend, seed=0),
        input_nodes=torch.arange(8).repeat(4),  # Four equal batches.
        batch_size=8,
        num_workers=2,
        timeout=120,
        **options,
    )
    batches = [*loader, *loader]
    walks = {str(batch.n_id[batch.positives].tolist()) for batch in batches}
    negatives = {str(batch.n_id[batch.negatives].tolist()) for batch in batches}
    assert len(walks) == len(negatives) == 8


@parametrize_loaders
@pytest.mark.filterwarnings('ignore:.*use of fork')
def test_forked_workers(make_loader, backend):
    check_workers_and_epochs_differ(
        make_loader, backend, multiprocessing_context='fork'
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ('make_loader', 'method'),
    [
        (make_sampler_loader, 'forkserver'),
        pytest.param(
            make_neighbor_loader, 'spawn', marks=pytest.mark.extensions
        ),
    ],
)
def test_spawned_workers(make_loader, method):
    check_workers_and_epochs_differ(
        make_loader,
        'auto',
        multiprocessing_context=method,
        persistent_workers=True,
    )
