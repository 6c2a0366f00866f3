"""Custom training loops."""

import runpy
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.loader import NeighborLoader, NodeLoader
from torch_geometric.utils import to_dense_adj

from torch_geometric_s3gc import (
    S3GC,
    CompressFeatures,
    DiffusionTransform,
    RandomWalkPositiveSampler,
    S3GCTransform,
)
from torch_geometric_s3gc.cluster import cluster_embeddings, kmeans
from torch_geometric_s3gc.metrics import label_scores

from ..examples.raw_layouts import write_reddit
from ..sampler.seeds import SeedsOnly

LOADER_OPTIONS = {'batch_size': 300, 'shuffle': True}


def make_sampler_loader(data, sampler):
    return sampler.loader(**LOADER_OPTIONS)


def make_subgraph_loader(data, sampler):
    return sampler.loader(num_neighbors=[2], **LOADER_OPTIONS)


def make_node_loader(data, sampler):
    return NodeLoader(data, SeedsOnly(), transform=sampler, **LOADER_OPTIONS)


def make_neighbor_loader(data, sampler):
    return NeighborLoader(data, [0], transform=sampler, **LOADER_OPTIONS)


@pytest.mark.parametrize(
    'make_loader, gpu_attributes',
    [
        (make_sampler_loader, ['x', 'y', 'edge_index']),
        (make_sampler_loader, ['x']),
        (make_subgraph_loader, ['x', 'y', 'edge_index']),
        (make_node_loader, ['x', 'y', 'edge_index']),
        (make_node_loader, ['x']),
        pytest.param(make_neighbor_loader, ['x'], marks=pytest.mark.extensions),
    ],
)
def test_training_loop_recovers_clusters(
    graph, make_loader, gpu_attributes, gpu
):
    data = DiffusionTransform(k=2)(graph.to(gpu, *gpu_attributes))
    assert data.ax.device == data.sx.device == gpu
    sampler = RandomWalkPositiveSampler(data, seed=0)
    loader = make_loader(data, sampler)
    model = S3GC(data.ax.size(1), 32, num_nodes=data.num_nodes).to(gpu)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)

    def compute_nmi():
        labels = kmeans(model(data.ax, data.sx).detach(), 4, n_init=3).labels
        assert labels.device == gpu
        return label_scores(data.y, labels)['nmi']

    assert compute_nmi() < 0.7
    for _ in range(9):
        for batch in loader:
            batch = batch.to(gpu)
            optimizer.zero_grad()
            z = model(batch.ax, batch.sx, batch.n_id)
            model.loss(z, batch.positives, batch.negatives).backward()
            optimizer.step()
    assert compute_nmi() > 0.85


@pytest.mark.parametrize(
    ('make_loader', 'gpu_attributes', 'feature_weight', 'n_clusters'),
    [
        (make_sampler_loader, ['x', 'y', 'edge_index'], 'auto', 'auto'),
        (make_node_loader, ['edge_index'], 0, 4),
        (make_node_loader, ['x'], 0.55, 4),
        (make_sampler_loader, [], 'auto', 4),
    ],
)
def test_the_documented_loop_runs_on_the_gpu(
    graph, make_loader, gpu_attributes, feature_weight, n_clusters, gpu
):
    transform = S3GCTransform(feature_weight).fit(graph)  # On the CPU.
    data = transform(graph.to(gpu, *gpu_attributes or ['y']))
    assert data.ax.is_cuda == data.s3gc_views.is_cuda == bool(gpu_attributes)
    model = S3GC.from_data(data, LOADER_OPTIONS['batch_size']).to(gpu)
    loader = make_loader(data, RandomWalkPositiveSampler(data))
    optimizer = model.optimizer()
    for _ in range(3):
        for batch in loader:
            batch = batch.to(gpu)
            optimizer.zero_grad()
            z = model(batch.ax, batch.sx, batch.n_id)
            model.loss(z, batch.positives, batch.negatives).backward()
            optimizer.step()
    result = cluster_embeddings(model.embed(data), data, n_clusters)
    assert result.labels.device == result.confidence.device == gpu
    assert label_scores(data.y, result.labels)['nmi'] > 0.85


def test_other_embeddings_are_clustered_on_the_gpu(graph, gpu):
    z = torch.eye(4)[graph.y] + 0.1 * torch.randn(graph.num_nodes, 4)
    labels = cluster_embeddings(z.to(gpu), graph, 4).labels
    assert labels.device == gpu
    assert label_scores(graph.y, labels)['nmi'] > 0.95


@pytest.mark.parametrize('features', ['dense', 'sparse', None])
def test_transforms_match_the_cpu(graph, features, gpu):
    if features != 'dense':
        graph.x = features and (graph.x > 1).float().to_sparse()
    results = []
    for data in graph.clone(), graph.to(gpu):
        sx = DiffusionTransform()(CompressFeatures(16)(data)).sx
        assert sx.device == data.edge_index.device
        # Components may rotate, which preserves the rows' dot products.
        results.append((sx @ sx.t()).cpu())
    assert torch.cosine_similarity(*(x.flatten() for x in results), 0) > 0.97


@pytest.mark.parametrize('sparse', [False, True])
def test_cpu_embedding_table_trains_identically(sparse, gpu):
    x, n_id = torch.randn(5, 3), torch.tensor([4, 0, -1, 4, 2])
    samples = torch.tensor([[1, 2], [3, -1]]), torch.tensor([4, 0])

    def run_training_step(device):
        torch.manual_seed(1)
        model = S3GC(3, 4, sparse=sparse, table_std=1).to(device)
        model.attach_table(torch.empty(6, 4))
        z = model(x.to(device), x.to(device), n_id)
        model.loss(z, *(index.to(device) for index in samples)).backward()
        model.optimizer().step()
        assert model.table.is_cpu and model.table.grad.is_sparse == sparse
        return z.cpu(), model.table, model.table.grad.to_dense()

    assert_close(run_training_step(gpu), run_training_step('cpu'))


def test_reddit_example_recovers_clusters(graph, gpu, tmp_path, monkeypatch):
    write_reddit(graph, tmp_path)
    script = str(Path(__file__).parents[2] / 'examples' / 'reddit.py')
    monkeypatch.setattr(sys, 'argv', [script, f'--root={tmp_path}'])
    result = runpy.run_path(script, run_name='__main__')
    assert result['data'].sx.device == result['result'].labels.device == gpu
    assert result['model'].table.device == gpu
    assert result['model'].table.any(dim=1).all()
    assert result['scores']['nmi'] > 0.85


@pytest.mark.cuda
def test_torch_cluster_walks_on_the_gpu(graph):
    pytest.importorskip('torch_cluster')
    data = graph.to('cuda')

    def sample_neighbors():
        sampler = RandomWalkPositiveSampler(data, walk_length=1, seed=0)
        assert sampler.backend == 'torch_cluster'
        return sampler.sample(range(data.num_nodes))[0]

    neighbors = sample_neighbors()
    assert neighbors.is_cuda and torch.equal(neighbors, sample_neighbors())
    source, slot = (neighbors >= 0).nonzero().t()
    assert len(source) > 2 * data.num_nodes
    adjacency = to_dense_adj(data.edge_index, max_num_nodes=data.num_nodes)[0]
    assert adjacency[source, neighbors[source, slot]].all()
