"""Times the sampler, its loaders and a custom training loop."""

import dataclasses
import math
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader

from torch_geometric_s3gc import DiffusionTransform, RandomWalkPositiveSampler
from torch_geometric_s3gc.data import Graph
from torch_geometric_s3gc.runtime import Workspace
from torch_geometric_s3gc.training.config import (
    Hyperparameters,
    get_default_hyperparameters,
)
from torch_geometric_s3gc.training.trainer import (
    Trainer,
    make_model,
    make_sampler,
)
from torch_geometric_s3gc.utils.precision import get_matmul_dtype

from .graphs import (
    NO_FEATURES,
    NUM_FEATURES,
    WIDE_FEATURES,
    GraphSet,
    replace_attributes,
    to_scipy_adjacency,
)
from .rows import (
    BASE_GRAPH_LABEL,
    Row,
    Rows,
    build_comparison_rows,
    measure_cpu_time,
)

HAS_PYG_LIB = find_spec('pyg_lib') is not None
FAN_OUTS, GNN_BATCH_SIZE = [5, 5], 256


def measure_rows(graphs: GraphSet, work_directory: Path) -> Rows:
    yield from _measure_sampling(graphs)
    yield from _measure_neighbor_sampling(graphs.base)
    for name, data in graphs.sizes.items():
        data = DiffusionTransform(2)(data)
        yield from _measure_epochs(name, data, torch.float32)
    if (dtype := get_matmul_dtype(data.x.device)) != torch.float32:
        yield from _measure_epochs(f'{name}, autocast', data, dtype)


def _measure_sampling(graphs: GraphSet) -> Rows:
    def measure_sample(
        data: Data, backend: str = 'builtin', **options: Any
    ) -> float:
        sampler = RandomWalkPositiveSampler(data, backend=backend, **options)
        return measure_cpu_time(sampler.sample, torch.arange(data.num_nodes))

    base, weighted = graphs.base, graphs.variants['weights']
    for name, data in {'base': base, 'weights': weighted}.items():
        seconds = measure_cpu_time(RandomWalkPositiveSampler, data)
        baseline_seconds = measure_cpu_time(to_scipy_adjacency, data)
        call = '`RandomWalkPositiveSampler`'
        yield Row(call, name, seconds, "scipy's `tocsr`", baseline_seconds)

    call = '`sampler.sample`, all nodes'
    for name, data in graphs.sizes.items():
        seconds, baseline_seconds = measure_sample(data), None
        if find_spec('torch_cluster'):
            baseline_seconds = measure_sample(data, 'torch_cluster')
        yield Row(
            call, name, seconds, 'its torch-cluster backend', baseline_seconds
        )
    times = {
        name: measure_sample(data)
        for name, data in graphs.variants.items()
        if name not in (WIDE_FEATURES, NO_FEATURES)
    }
    times['p = 0.5, q = 2'] = measure_sample(base, p=0.5, q=2)
    times['20 negatives for each node'] = measure_sample(
        base, shared_negatives=False
    )
    yield from build_comparison_rows(call, times, BASE_GRAPH_LABEL, seconds)


def _measure_neighbor_sampling(data: Data) -> Rows:
    """Compares with ``NeighborLoader`` on the same sampled nodes per batch."""
    sampler = RandomWalkPositiveSampler(data, seed=0)
    seeds = torch.arange(max(data.num_nodes // 20, 1))
    loader = sampler.loader(seeds, FAN_OUTS, batch_size=GNN_BATCH_SIZE)
    seconds, baseline_seconds = (
        measure_cpu_time(lambda: [len(batch) for batch in loader]),
        None,
    )
    if HAS_PYG_LIB:
        sampled_nodes = [
            batch.n_id
            for batch in sampler.loader(seeds, batch_size=GNN_BATCH_SIZE)
        ]
        neighbor_loader = NeighborLoader(data, FAN_OUTS)
        baseline_seconds = measure_cpu_time(
            lambda: [len(neighbor_loader(n_id)) for n_id in sampled_nodes]
        )
    call = f'`sampler.loader(num_neighbors={FAN_OUTS})`'
    yield Row(
        call, 'base', seconds, '`NeighborLoader`, same nodes', baseline_seconds
    )


def _measure_epochs(name: str, data: Data, dtype: torch.dtype) -> Rows:
    """Each loop has the same model, inputs, walks and number of batches."""
    data = replace_attributes(data, ax=data.ax.to(dtype), sx=data.sx.to(dtype))
    hyperparameters = get_default_hyperparameters(
        data.num_nodes, 2, NUM_FEATURES, 0.5
    )
    steps = math.ceil(data.num_nodes / hyperparameters.batch_size)
    hyperparameters = dataclasses.replace(
        hyperparameters, steps=steps, dropout=0
    )
    workspace = Workspace(data.num_nodes)
    model = make_model(NUM_FEATURES, hyperparameters, workspace, seed=0)
    trainer = Trainer(model, data.ax, data.sx, hyperparameters, workspace)
    sampler = make_sampler(Graph.read(data), hyperparameters)
    baseline_seconds = measure_cpu_time(trainer.run, sampler, 0)

    def run_epoch(loader: Iterable[Data]) -> None:
        for batch in loader:
            optimizer.zero_grad()
            with torch.autocast('cpu', enabled=dtype != torch.float32):
                z = model(batch.ax, batch.sx, batch.n_id)
                loss = model.loss(z, batch.positives, batch.negatives)
            loss.backward()
            optimizer.step()

    optimizer = model.optimizer(hyperparameters.lr, hyperparameters.table_lr)
    for title, loader in _make_loaders(data, hyperparameters).items():
        seconds = (
            None if loader is None else measure_cpu_time(run_epoch, loader)
        )
        call = f'An epoch of `S3GC` with `{title}`'
        yield Row(
            call, name, seconds, "the estimator's `Trainer`", baseline_seconds
        )


def _make_loaders(
    data: Data, hyperparameters: Hyperparameters
) -> dict[str, Iterable[Data] | None]:
    sampler = RandomWalkPositiveSampler(
        data,
        hyperparameters.walk_length,
        hyperparameters.walks_per_node,
        hyperparameters.num_negatives,
    )
    batch_size = math.ceil(data.num_nodes / hyperparameters.steps)
    options = {'batch_size': batch_size, 'shuffle': True}
    neighbor_loader = None
    if HAS_PYG_LIB:
        neighbor_loader = NeighborLoader(
            data, [0], transform=sampler, **options
        )
    return {
        'sampler.loader': sampler.loader(**options),
        'NeighborLoader': neighbor_loader,
    }
