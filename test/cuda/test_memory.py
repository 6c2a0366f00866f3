"""A graph of the size of ogbn-papers100M fits on one 80 GB GPU."""

import os

import numpy as np
import pytest
import torch

from benchmark.gpu.generator import generate_graph
from benchmark.gpu.tasks import SPECS
from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import Graph, planted_graph
from torch_geometric_s3gc.data.csr import Csr
from torch_geometric_s3gc.metrics import label_scores
from torch_geometric_s3gc.training import config, memory_estimate
from torch_geometric_s3gc.training.memory_estimate import estimate_gpu_memory
from torch_geometric_s3gc.utils import chunking

from .simulated import CPU, GPU, simulate_gpu

PAPERS100M_SPEC = SPECS['papers100m']


def test_papers100m_estimate_is_below_80_gb():
    num_nodes = PAPERS100M_SPEC.num_nodes
    with torch.device('meta'):
        rowptr = torch.empty(num_nodes + 1, dtype=torch.int64)
        col = torch.empty(round(num_nodes * PAPERS100M_SPEC.avg_degree)).int()
        x = torch.empty(num_nodes, PAPERS100M_SPEC.num_features)
    graph = Graph(Csr(rowptr, col, None, num_nodes), x)
    with simulate_gpu():
        estimate = estimate_gpu_memory(graph, config.TrainingOptions(), GPU)
    assert 60e9 < estimate < 80e9


def measure_scaled_fit(fraction, monkeypatch):
    """Returns the peak bytes of a scaled graph on the simulated GPU, and the
    estimate without its training step. The chunk sizes are scaled too."""
    for module, name in [
        (config, 'MIN_COMPACT_NODES'),
        (chunking, 'GPU_CHUNK_ELEMENTS'),
        (chunking, 'MAX_CHUNK_ENTRIES'),
        (memory_estimate, 'GPU_CHUNK_ELEMENTS'),
        (memory_estimate, 'MAX_CHUNK_ENTRIES'),
        (memory_estimate, 'MAX_GPU_COLUMN_CHUNK_BYTES'),
    ]:
        monkeypatch.setattr(module, name, int(getattr(module, name) * fraction))
    spec = PAPERS100M_SPEC.scale_nodes(fraction)
    graph, _ = generate_graph(spec, CPU, CPU, torch.float16)
    training = config.TrainingOptions()
    with simulate_gpu() as gpu:
        estimate = estimate_gpu_memory(graph, training, GPU)
        model = S3GCClustering(spec.num_clusters, device=GPU, random_state=0)
        model.fit(graph)
    step_bytes = memory_estimate.estimate_step_memory(graph, training)
    return gpu.peak_bytes, estimate - step_bytes


@pytest.mark.skipif(
    not os.environ.get('S3GC_LONG_TESTS'), reason='takes minutes'
)
def test_estimate_bounds_peak_memory_at_one_percent_scale(monkeypatch):
    peak, estimate = measure_scaled_fit(0.01, monkeypatch)
    print(f'Peak: {peak:,} bytes. Estimate: {estimate:,} bytes.')
    assert 0.6 * estimate < peak <= estimate


@pytest.mark.slow
@pytest.mark.parametrize(
    ('num_features', 'options'),
    [
        (128, {}),
        (128, {'on_disk': True}),
        (128, {'feature_weight': 0.8}),
        (128, {'feature_weight': 0.3, 'n_clusters': 'auto'}),
        (0, {}),
    ],
)
def test_compact_fit_saves_recuts_and_predicts(
    num_features, options, gpu, tmp_path, monkeypatch
):
    monkeypatch.setattr(config, 'MIN_COMPACT_NODES', 1)
    data = planted_graph(
        900, 4, num_features=num_features, edge_signal=0.8, feature_signal=4
    )
    model = S3GCClustering(4, device=gpu, random_state=0).set_params(**options)
    model.fit(data).save(tmp_path / 'model')
    assert label_scores(data.y, model.labels_)['nmi'] > 0.9
    assert model.model_.in_channels <= 64 and model.model_.table is None

    loaded = S3GCClustering.load(tmp_path / 'model')
    assert loaded.embedding_.dtype == loaded.confidence_.dtype == np.float32
    assert np.array_equal(loaded.embedding_, model.embedding_)
    assert label_scores(data.y, loaded.recut(4).labels_)['nmi'] > 0.9
    x = data.x[:1] if num_features else None
    neighbors = data.edge_index[1, data.edge_index[0] == 0]
    edge_index = torch.stack([torch.full_like(neighbors, 900), neighbors])
    assert loaded.predict(x, edge_index=edge_index) == model.labels_[0]
