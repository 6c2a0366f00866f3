"""End-to-end fits in every device placement."""

import gc
import statistics
import sys

import numpy as np
import pytest
import torch
from sklearn.metrics import normalized_mutual_info_score as nmi

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import Graph, edge_list, planted_graph
from torch_geometric_s3gc.estimator import device_selection
from torch_geometric_s3gc.estimator.params import parse_training_options
from torch_geometric_s3gc.training.memory_estimate import (
    GPU_RESERVE_BYTES,
    estimate_gpu_memory,
    estimate_step_memory,
)
from torch_geometric_s3gc.training.trainer import Trainer
from torch_geometric_s3gc.utils import transfer

PAPER_OPTIONS = {
    'preset': 'paper',
    'steps': 10,
    'out_channels': 16,
    'table_lr': 0.3,
}
TRITON_OPTIONS = pytest.param({'backend': 'triton'}, marks=pytest.mark.triton)


def make_model(k=4, **options):
    return S3GCClustering(
        k, **{'device': 'cuda', 'random_state': 0, 'steps': 6, **options}
    )


def estimate_bytes(data, model, gpu):
    """Returns the estimates for a training step and for the entire fit."""
    graph = Graph.read(data)
    options = parse_training_options(model.get_params())
    fit_bytes = estimate_gpu_memory(graph, options, gpu)
    return estimate_step_memory(graph, options), fit_bytes


@pytest.fixture
def set_free_gpu_memory(monkeypatch):
    def set_bytes(free_bytes):
        monkeypatch.setattr(
            device_selection, 'get_free_gpu_memory', lambda _: free_bytes
        )

    return set_bytes


@pytest.fixture
def step_devices(monkeypatch):
    """Lists the devices of the weights, the table and `ax` at each step."""
    devices, step = [], Trainer.step

    def record_step(trainer, batch):
        tensors = trainer.model.weight, trainer.model.table, trainer.ax
        devices.append(tuple(tensor.device.type for tensor in tensors))
        step(trainer, batch)

    monkeypatch.setattr(Trainer, 'step', record_step)
    return devices


@pytest.fixture
def options(request):
    if request.param.get('backend') == 'triton':
        pytest.importorskip('triton')
        if not request.node.get_closest_marker('cuda'):
            pytest.skip("the simulated GPU cannot run Triton's kernels")
    return request.param


@pytest.mark.slow
def test_communities_levels_and_stability(gpu):
    nodes = torch.arange(900)
    edge_index = torch.stack([nodes, nodes // 3 * 3 + (nodes + 1) % 3])
    model = make_model('auto').fit(edge_index=edge_index)
    assert nmi(nodes // 3, model.labels_) == pytest.approx(1)
    assert model.level_n_clusters_[0] < 10 and model.stability_.min() > 0.99
    limited = model.recut('auto', min_cluster_size=30, max_cluster_size=70)
    sizes = np.bincount(limited.labels_)
    assert sizes.min() >= 30 and sizes.max() <= 70
    assert len(limited.get_labels(-1)) == 900


@pytest.mark.parametrize('storage', ['gpu', 'cpu', 'disk'])
@pytest.mark.parametrize('options', [{}, TRITON_OPTIONS], indirect=True)
def test_each_placement_finds_the_clusters(
    storage, options, gpu, set_free_gpu_memory, step_devices
):
    data = planted_graph(4200, 4, edge_signal=0.8, num_features=16)
    model = make_model(on_disk=storage == 'disk' or 'auto', **options)
    step_bytes, fit_bytes = estimate_bytes(data, model, gpu)
    set_free_gpu_memory(step_bytes if storage == 'cpu' else fit_bytes)
    baseline_bytes = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    model.fit(data)

    storage_device = 'cuda' if storage == 'gpu' else 'cpu'
    assert step_devices == [('cuda', storage_device, storage_device)] * 6
    assert nmi(data.y, model.labels_) > 0.95
    peak_bytes = torch.cuda.max_memory_allocated() - baseline_bytes
    assert (
        peak_bytes
        < (fit_bytes if storage == 'gpu' else step_bytes)
        - GPU_RESERVE_BYTES / 2
    )
    assert {p.device.type for p in model.model_.parameters()} == {
        storage_device
    }
    x = torch.ones(4200, model.model_.in_channels, device=storage_device)
    assert model.model_(x, x).isfinite().all()
    assert model.model_.table.cpu()[data.edge_index[0]].any(1).all()
    assert len(np.unique(model.recut(3).labels_)) == 3


@pytest.mark.parametrize('settings', [{}, PAPER_OPTIONS])
def test_split_placement_matches_the_cpu(graph, settings, gpu):
    split, cpu_only = (
        make_model(device=device, on_disk=True, **settings).fit(graph)
        for device in (gpu, 'cpu')
    )
    assert (split.embedding_ * cpu_only.embedding_).sum(1).mean() > 0.99
    tables = (model.model_.table.flatten() for model in (split, cpu_only))
    assert torch.cosine_similarity(*tables, 0) > 0.95


@pytest.mark.parametrize(
    'modify, settings',
    [
        (lambda data: data.update({'x': None}), {}),
        (lambda data: data.update({'x': (data.x > 1).float()}), {}),
        (lambda data: data.update({'x': data.x[:, :3]}), {'refine': False}),
        (lambda data: data, {'feature_weight': 0.3, 'min_cluster_size': 110}),
        (lambda data: data, {'n_clusters': 'auto'}),
        (lambda data: data, {**PAPER_OPTIONS, 'steps': 20}),
        (
            lambda data: data.update(
                {'edge_weight': 1 + torch.rand(data.num_edges)}
            ),
            {},
        ),
    ],
    ids=['no_x', 'sparse', 'narrow', 'mixed', 'auto', 'paper', 'weighted'],
)
def test_every_stage_runs_on_the_gpu(graph, modify, settings, gpu):
    y, data = graph.y, modify(graph).to(gpu)
    model = make_model().set_params(**settings).fit(data)
    assert model.model_.table.device == gpu
    assert nmi(y, model.labels_) > 0.8


@pytest.mark.parametrize(('k', 'is_sparse'), [(4, False), ('auto', True)])
def test_deterministic_mode_gives_identical_fits(
    graph, k, is_sparse, gpu, deterministic_mode
):
    if is_sparse:
        graph.x = (graph.x > 1).float()
    first, second = (make_model(k).fit(graph) for _ in range(2))
    assert nmi(graph.y, first.labels_) > 0.8
    assert np.array_equal(first.embedding_, second.embedding_)
    assert np.array_equal(first.labels_, second.labels_)


def test_automatic_k_without_edges(gpu):
    data = planted_graph(300, 3, avg_degree=0, feature_signal=8)
    assert nmi(data.y, make_model('auto').fit_predict(data.x.to(gpu))) > 0.95


@pytest.mark.parametrize('num_nodes', [300, 4200])
@pytest.mark.parametrize(
    'options', [{}, PAPER_OPTIONS, TRITON_OPTIONS], indirect=True
)
def test_training_steps_do_not_synchronize(
    num_nodes, options, gpu, monkeypatch
):
    results, step = [], Trainer.step

    def run_without_sync(*args):
        # The mode stays set between steps, so it covers batch sampling too.
        torch.cuda.set_sync_debug_mode('error')
        results.append(step(*args))
        if len(results) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, 'step', run_without_sync)
    with pytest.raises(KeyboardInterrupt):
        make_model(**options).fit(planted_graph(num_nodes, 4, num_features=16))


@pytest.mark.parametrize('on_disk', [False, True])
def test_fit_resumes_from_checkpoint(
    graph, on_disk, gpu, tmp_path, monkeypatch, step_devices
):
    model = make_model(checkpoint=tmp_path, checkpoint_every=0, on_disk=on_disk)
    expected, step = model.fit_transform(graph), Trainer.step

    def interrupt_once(*args):
        step(*args)
        if len(step_devices) == 6 + 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, 'step', interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        model.fit(graph)
    assert (model.fit_transform(graph) * expected).sum(1).mean() > 0.999
    assert len(step_devices) == 6 + 4 + 3


def test_insufficient_memory_for_a_step(
    graph, gpu, set_free_gpu_memory, step_devices
):
    set_free_gpu_memory(10**7)
    make_model(device='auto').fit(graph)
    assert set(step_devices) == {('cpu', 'cpu', 'cpu')}
    with pytest.raises(MemoryError, match='the GPU has 0.01 GB free'):
        make_model(device='cuda').fit(graph)


@pytest.mark.parametrize(
    ('num_nodes', 'input_device', 'expected'),
    [(600, 'cpu', 'cpu'), (600, 'cuda', 'cuda'), (9000, 'cpu', 'cuda')],
)
def test_auto_selects_the_cpu_for_small_graphs(
    num_nodes, input_device, expected, gpu
):
    data = planted_graph(num_nodes, 4, num_features=16).to(input_device)
    model = S3GCClustering(4, random_state=0).fit(data)
    assert model.model_.weight.device.type == expected


def test_out_of_memory_selects_the_next_placement(graph, gpu, monkeypatch):
    def raise_on_gpu(trainer, batch):
        if trainer.ax.is_cuda:
            raise torch.OutOfMemoryError('CUDA out of memory. Tried to')
        step(trainer, batch)

    step = Trainer.step
    monkeypatch.setattr(Trainer, 'step', raise_on_gpu)
    model = make_model().fit(graph)
    assert model.model_.table.is_cpu
    assert nmi(graph.y, model.labels_) > 0.8


def test_out_of_memory_in_every_gpu_placement(gpu, monkeypatch):
    """Free memory exceeds the estimates, but every GPU allocation fails."""
    monkeypatch.setattr(edge_list, 'MIN_UPLOAD_EDGES', 0)
    data = planted_graph(600, 4, edge_signal=0.8)
    gc.collect()
    torch.cuda.empty_cache()
    if torch.cuda.memory_reserved():
        pytest.skip('earlier tests hold GPU memory that a fit could reuse')
    torch.cuda.set_per_process_memory_fraction(0.0)
    try:
        assert nmi(data.y, make_model(device='auto').fit_predict(data)) > 0.8
        with pytest.raises(MemoryError, match="on cuda:0.*device='cpu'"):
            make_model().fit(data)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_input_is_uploaded_in_chunks(gpu, monkeypatch):
    monkeypatch.setattr(edge_list, 'MIN_UPLOAD_EDGES', 0)
    monkeypatch.setattr(transfer, 'MIN_STAGED_BYTES', 1)
    monkeypatch.setattr(transfer, 'STAGING_BYTES', 1000)
    data = planted_graph(600, 4, edge_signal=0.8)
    assert torch.equal(transfer.transfer_tensor(data.x, gpu).cpu(), data.x)
    model = make_model().fit(data)
    assert torch.equal(model.adjacency_.col.cpu().long(), data.edge_index[1])
    assert nmi(data.y, model.labels_) > 0.8


def test_free_memory_excludes_allocated_tensors(gpu):
    initial_free_bytes = device_selection.get_free_gpu_memory(gpu)
    tensor = torch.empty(2**26, dtype=torch.uint8, device=gpu)
    difference = initial_free_bytes - device_selection.get_free_gpu_memory(gpu)
    assert difference == pytest.approx(tensor.nbytes, rel=0.25)


@pytest.mark.parametrize(
    'settings, message',
    [
        ({'device': 'cuda:99'}, "no 'cuda:99'"),
        ({'device': 'cuda:x'}, "'device' must be.*cuda:x"),
        ({'backend': 'numba'}, "'backend' must be.*numba"),
    ],
)
def test_invalid_settings_raise(graph, settings, message, gpu):
    with pytest.raises(ValueError, match=message):
        make_model(**settings).fit(graph)


def test_only_triton_backend_requires_triton(graph, gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, 'triton', None)
    assert nmi(graph.y, make_model().fit_predict(graph)) > 0.8
    with pytest.raises(ImportError, match='triton'):
        make_model(backend='triton').fit(graph)


@pytest.mark.cuda
@pytest.mark.parametrize('options', [{}, TRITON_OPTIONS], indirect=True)
@pytest.mark.parametrize('name', ['cora', 'pubmed', 'photo', 'debian', 'arxiv'])
def test_gpu_nmi_matches_cpu_nmi(real_graph, name, options):
    data = real_graph(name)

    def compute_mean_nmi(**options):
        k = int(data.y.max()) + 1
        models = (
            S3GCClustering(k, random_state=s, **options) for s in range(5)
        )
        return statistics.mean(nmi(data.y, m.fit_predict(data)) for m in models)

    expected = pytest.approx(compute_mean_nmi(device='cpu'), abs=0.01)
    assert compute_mean_nmi(device='cuda', **options) == expected
