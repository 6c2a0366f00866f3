"""The training loop of ``docs/pyg.md``, and one on raw features."""

import statistics

import pytest
import torch
from sklearn.cluster import KMeans
from torch_geometric import seed_everything
from torch_geometric.loader import NeighborLoader

from benchmark import loop
from torch_geometric_s3gc import (
    S3GC,
    DiffusionTransform,
    RandomWalkPositiveSampler,
    S3GCClustering,
    S3GCTransform,
)
from torch_geometric_s3gc.cluster import cluster_embeddings
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.metrics import label_scores


def make_sampler_loader(data, sampler):
    return sampler.loader(batch_size=1024, shuffle=True)


def make_neighbor_loader(data, sampler):
    return NeighborLoader(
        data,
        num_neighbors=[0],
        batch_size=1024,
        shuffle=True,
        transform=sampler,
    )


parametrize_loaders = pytest.mark.parametrize(
    'make_loader',
    [
        make_sampler_loader,
        pytest.param(make_neighbor_loader, marks=pytest.mark.extensions),
    ],
)


def train_and_score(epochs, data, make_loader, device, seed):
    torch.manual_seed(seed)
    data = DiffusionTransform(k=2)(data)
    sampler = RandomWalkPositiveSampler(
        data, walk_length=2, walks_per_node=5, seed=seed
    )
    loader = make_loader(data, sampler)
    model = S3GC(data.ax.size(1), 64, num_nodes=data.num_nodes).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    for _ in range(epochs):
        for batch in loader:
            batch = batch.to(device)
            optimizer.zero_grad()
            z = model(batch.ax, batch.sx, batch.n_id)
            model.loss(z, batch.positives, batch.negatives).backward()
            optimizer.step()

    z = model(data.ax.to(device), data.sx.to(device)).detach().cpu()
    kmeans = KMeans(int(data.y.max()) + 1, n_init=10, random_state=seed)
    return 100 * label_scores(data.y, kmeans.fit_predict(z.numpy()))['nmi']


@parametrize_loaders
def test_loop_clusters_cora(real_graph, make_loader, device):
    data = real_graph('cora', dense=True)
    scores = [
        train_and_score(10, data, make_loader, device, seed)
        for seed in range(3)
    ]
    assert statistics.mean(scores) >= 52


@parametrize_loaders
def test_training_improves_the_clusters(make_loader, device):
    data = planted_graph(1000, 4, edge_signal=0.8, feature_signal=0.3)
    assert train_and_score(0, data, make_loader, device, seed=0) < 40
    assert train_and_score(60, data, make_loader, device, seed=0) > 75


@pytest.mark.parametrize(
    'make_loader',
    [
        loop.make_sampler_loader,
        pytest.param(loop.make_neighbor_loader, marks=pytest.mark.extensions),
    ],
)
@pytest.mark.slow
def test_documented_loop_matches_the_estimator(real_graph, make_loader):
    differences = []
    for name in 'cora', 'citeseer', 'lastfm':
        data = real_graph(name)
        k = int(data.y.max()) + 1
        for seed in range(2):
            labels = loop.run_loop(data, k, seed, make_loader)
            expected = S3GCClustering(k, random_state=seed).fit_predict(data)
            differences.append(
                label_scores(data.y, labels)['nmi']
                - label_scores(data.y, expected)['nmi']
            )
    assert statistics.mean(differences) > -0.015


def run_parts(graph):
    data = S3GCTransform()(graph)
    model = S3GC.from_data(data)
    optimizer = model.optimizer()
    for batch in RandomWalkPositiveSampler(data).loader(batch_size=100):
        optimizer.zero_grad()
        z = model(batch.ax, batch.sx, batch.n_id)
        model.loss(z, batch.positives, batch.negatives).backward()
        optimizer.step()
    return cluster_embeddings(model.embed(data), data, 5).confidence


def run_estimator(graph):
    estimator = S3GCClustering(5, steps=3, device='cpu').fit(graph)
    return torch.from_numpy(estimator.confidence_)


def run_sampler(graph):
    return RandomWalkPositiveSampler(graph).sample(range(100))[0]


@pytest.mark.parametrize('run', [run_parts, run_estimator, run_sampler])
def test_seed_everything_makes_a_run_deterministic(run):
    graph = planted_graph(300, 3, edge_signal=0.8)
    seed_everything(1)
    first, second = run(graph), run(graph)
    seed_everything(1)
    assert torch.equal(run(graph), first)
    assert not torch.equal(second, first)
