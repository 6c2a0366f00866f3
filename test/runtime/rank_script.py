"""One rank of ``test_ranks.py``: ``rank_script.py SCENARIO DIRECTORY``."""

import os
import runpy
import signal
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from torch_geometric_s3gc import S3GC, S3GCClustering
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.estimator import device_selection
from torch_geometric_s3gc.runtime import Communicator, Workspace, memory_plan
from torch_geometric_s3gc.store import Store
from torch_geometric_s3gc.training.config import get_default_hyperparameters
from torch_geometric_s3gc.training.trainer import Batch, Trainer

PARAMS = {'device': 'cpu', 'distributed': True, 'random_state': 0}
CPU = torch.device('cpu')


def run_training_steps(communicator):
    """Runs two steps on seven nodes, which both ranks' anchors reference."""
    workspace = Workspace(7, communicator)
    ax, sx = torch.randn(2, 7, 4, generator=torch.Generator().manual_seed(0))
    model = S3GC(4, 4, len(workspace), sparse=True, init='identity')
    rows = workspace.local_slice
    hyperparameters = get_default_hyperparameters(7, 2, 4, 0.5)
    trainer = Trainer(model, ax[rows], sx[rows], hyperparameters, workspace)
    shard = communicator.get_shard_slice(3)
    anchors = torch.tensor([6, 0, 3])[shard]
    n_id = torch.cat([anchors, torch.arange(7)])
    positives = torch.tensor([[0, 1], [6, 5], [0, 5]])[shard] + len(anchors)
    negatives = torch.tensor([2, 4]) + len(anchors)
    for _ in range(2):
        trainer.step(Batch(n_id, positives, negatives, len(anchors) / 3))
    return {
        'table': workspace.all_gather(model.table.detach()),
        'weight': model.weight.detach(),
        'grad': model.weight.grad,
    }


def fit_and_save(directory):
    model = S3GCClustering(checkpoint_every=0, **PARAMS)
    model.fit(Store(directory / 'store')).save(directory / 'model')
    return {
        'local_world_size': Communicator.from_environment(CPU).local_world_size,
        'labels': model.labels_,
        'confidence': model.confidence_,
        'embedding': model.embedding_,
        'table_rows': len(model.model_.table),
        'min_size_labels': model.recut(5, min_cluster_size=900).labels_,
    }


def run_all_fits(directory):
    results = run_training_steps(Communicator.from_environment(CPU))
    results |= fit_and_save(directory)
    results['uninterrupted'] = fit_resumably(directory, checkpoint=None)[
        'labels'
    ]

    store = Store(directory / 'store')
    memory_plan.COLUMN_CHUNK_SIZES = (16,)
    params = {'on_disk': True, 'feature_weight': 0.4, **PARAMS}
    results['on_disk_labels'] = S3GCClustering(5, **params).fit_predict(store)

    data = planted_graph(301, 3, edge_signal=0.9)
    data.x = (data.x > 1).float()
    model = S3GCClustering(3, **{**PARAMS, 'random_state': None}).fit(data)
    results['unseeded_labels'] = model.labels_
    results['same_graph_labels'] = model.predict(data)
    results['subgraph_labels'] = model.predict(data.subgraph(torch.arange(300)))
    try:
        S3GCClustering(2 + int(os.environ['RANK']), **PARAMS).fit(store)
    except ValueError as error:
        results['mismatch_error'] = str(error)
    return results | fit_on_simulated_gpus(data)


def fit_on_simulated_gpus(data):
    """Fits in a process group that reports NCCL as its only backend."""
    path = Path(__file__).parents[1] / 'cuda' / 'simulated.py'
    results, params = {}, {**PARAMS, 'device': 'cuda'}
    with (
        runpy.run_path(path)['simulate_gpu'](),
        patch('torch.distributed.get_backend_config', lambda: 'cuda:nccl'),
    ):
        for name, min_bytes in ('large_gpu', 10**10), ('small_gpu', 32 * 10**7):
            free_bytes = min_bytes if os.environ['RANK'] == '1' else 10**10
            with patch.object(
                device_selection, 'get_free_gpu_memory', return_value=free_bytes
            ):
                model = S3GCClustering(3, **params).fit(data)
            results[f'{name}_labels'] = model.labels_
            results[f'{name}_table_device'] = model.model_.table.device.type
    return results


def fit_resumably(directory, kill_step=None, **params):
    step_count, run_step = 0, Trainer.step

    def count_step(*args):
        nonlocal step_count
        if step_count == kill_step:
            os.kill(os.getpid(), signal.SIGKILL)
        run_step(*args)
        step_count += 1

    model = S3GCClustering(5, checkpoint_every=0, **PARAMS, **params)
    with patch.object(Trainer, 'step', count_step):
        labels = model.fit_predict(Store(directory / 'store'))
    return {'labels': labels, 'step_count': step_count}


def kill_rank_1(directory):
    return fit_resumably(directory, 10 if os.environ['RANK'] == '1' else None)


if __name__ == '__main__':
    scenario, directory = sys.argv[1], Path(sys.argv[2])
    results = globals()[scenario](directory)
    np.savez(directory / f'{scenario}-{os.environ["RANK"]}', **results)
