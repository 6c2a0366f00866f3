"""Detects mixed devices and synchronizations without a GPU.

Fake tensors on the ``meta`` device replace GPU tensors. They have no values, so
any operation that would synchronize raises. ``cuda/`` has tests with values.
"""

import dataclasses

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch_geometric.data import Data

from torch_geometric_s3gc import (
    S3GC,
    DiffusionTransform,
    RandomWalkPositiveSampler,
    ops,
)
from torch_geometric_s3gc.data import Graph
from torch_geometric_s3gc.data.csr import Csr
from torch_geometric_s3gc.preprocessing.propagation import Propagator
from torch_geometric_s3gc.runtime import Workspace
from torch_geometric_s3gc.training.config import (
    get_default_hyperparameters,
    get_paper_hyperparameters,
)
from torch_geometric_s3gc.training.trainer import Batch, Trainer, make_sampler

GPU = torch.device('meta')


class RejectCpuTensors(TorchDispatchMode):
    """Raises for CPU tensors, which fake tensors accept as indices."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        for value in tree_leaves((args, kwargs)):
            if isinstance(value, torch.Tensor) and value.dim() and value.is_cpu:
                raise RuntimeError(f'{function} got a CPU tensor')
        return function(*args, **(kwargs or {}))


class AssumeValidInput(TorchDispatchMode):
    """Returns the values that validating a graph without duplicates needs."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function is torch.ops.aten._local_scalar_dense.default:
            return True if args[0].dtype == torch.bool else 0
        if function is torch.ops.aten._unique2.default:
            return tuple(torch.empty_like(args[0]) for _ in range(3))
        return function(*args, **(kwargs or {}))


@pytest.fixture
def fake_gpu():
    with FakeTensorMode(), RejectCpuTensors():
        yield


def make_tensor(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device=GPU)


def make_adjacency(weighted):
    rowptr = make_tensor(11, dtype=torch.int64)
    col = make_tensor(30, dtype=torch.int32)
    return Csr(rowptr, col, make_tensor(30) if weighted else None, 10)


@pytest.mark.parametrize(
    'operation',
    [
        lambda x: x + torch.ones(3),
        lambda x: x[torch.arange(2)],
        lambda x: torch.ones(3)[x.long()],
        lambda x: x.sum().item(),
        lambda x: bool(x.any()),
        lambda x: x.nonzero(),
        lambda x: x.unique(),
        lambda x: x[x > 0],
    ],
)
def test_fake_gpu_rejects_invalid_operations(operation, fake_gpu):
    with pytest.raises(RuntimeError):
        operation(make_tensor(3))


@pytest.mark.parametrize('weighted', [False, True])
@pytest.mark.parametrize('normalization', ['sym', 'row', None])
def test_diffusion(normalization, weighted, fake_gpu):
    propagator = Propagator(make_adjacency(weighted), normalization)
    propagator.diffuse([1, 0.5, 0.25], *(make_tensor(10, 3) for _ in range(3)))
    out = propagator(make_tensor(10, 3))
    assert (out.device, out.shape) == (GPU, (10, 3))


@pytest.mark.parametrize('sparse', [False, True])
@pytest.mark.parametrize('shared', [False, True])
@pytest.mark.parametrize('weighted', [False, True])
def test_training_step(weighted, shared, sparse, fake_gpu):
    sampler = RandomWalkPositiveSampler(
        Graph(make_adjacency(weighted)),
        shared_negatives=shared,
        seed=0,
        backend='builtin',
    )
    with GPU:
        model = S3GC(3, 4, 10, sparse=sparse, reduce='mean')
    optimizer, x = model.optimizer(), make_tensor(10, 3)

    n_id, *samples = sampler.draw_rows(make_tensor(6, dtype=torch.int64), 6)
    z = model(x[n_id], x[n_id], n_id, column_weight=make_tensor(3))
    model.loss(z, *samples).backward()
    optimizer.step()

    assert model.table.grad.is_sparse == sparse
    assert len(optimizer.state) == 3
    state = tree_leaves(list(optimizer.state.values()))
    assert {value.device for value in [*state, model(x, x)]} == {GPU}


def test_transform_sampler_and_model_accept_gpu_data(fake_gpu, monkeypatch):
    monkeypatch.setattr(ops, 'inspect_coo', lambda *_: (True, False, True))
    data = Data(make_tensor(10, 3), make_tensor(2, 30, dtype=torch.int64))
    with AssumeValidInput():
        data = DiffusionTransform()(data)
        sampler = RandomWalkPositiveSampler(data, backend='builtin')
        batch = sampler(
            Data(ax=data.ax[:4], sx=data.sx[:4], **make_seed_attributes(4))
        )
    with GPU:
        model = S3GC(3, 4, 10)
    z = model(batch.ax, batch.sx, batch.n_id)
    model.loss(z, batch.positives, batch.negatives).backward()
    assert (z.device, z.shape) == (GPU, (4 + 4 * 10 + 10, 4))
    assert {p.grad.device for p in model.parameters()} == {GPU}


def make_seed_attributes(batch_size):
    return {
        'n_id': make_tensor(batch_size, dtype=torch.int64),
        'batch_size': batch_size,
    }


@pytest.mark.parametrize('is_full_batch', [False, True])
@pytest.mark.parametrize(
    'hyperparameters',
    [get_default_hyperparameters(10, 3, 4, 0.5), get_paper_hyperparameters(10)],
)
def test_trainer_step_uses_only_gpu_tensors(
    hyperparameters, is_full_batch, fake_gpu
):
    hyperparameters = dataclasses.replace(hyperparameters, out_channels=4)
    with GPU:
        model = S3GC(
            3,
            4,
            10,
            sparse=hyperparameters.rowwise,
            reduce=hyperparameters.reduce,
        )
    x, workspace = make_tensor(10, 3), Workspace.on_device(10, GPU)
    trainer = Trainer(model, x, x, hyperparameters, workspace)
    sampler = make_sampler(Graph(make_adjacency(False)), hyperparameters)
    anchors = make_tensor(10 if is_full_batch else 6, dtype=torch.int64)
    if is_full_batch:
        rows = None, *sampler.draw(anchors)
    else:
        rows = sampler.draw_rows(anchors, 6)
    trainer.step(Batch(*rows, 1.0, make_tensor(3)))

    assert len(trainer.optimizer.state) == 3
    z = trainer.embed(slice(2, 7))
    assert (z.device, z.shape) == (GPU, (5, 4))


@pytest.mark.parametrize('layout', [torch.strided, torch.sparse_coo])
def test_result_is_independent_of_default_dtype(layout):
    x = torch.eye(6) if layout == torch.strided else torch.eye(6).to_sparse()
    edge_index = torch.tensor([[3, 0, 1], [0, 1, 2]])
    data = Data(x, edge_index, edge_weight=torch.tensor([1.0, 2, 3]))
    expected = DiffusionTransform()(data).sx, Graph.read(data).adjacency.value
    torch.set_default_dtype(torch.float64)
    try:
        out = DiffusionTransform()(data).sx, Graph.read(data).adjacency.value
    finally:
        torch.set_default_dtype(torch.float32)
    assert_close(out, expected)


def test_result_is_independent_of_default_device():
    data = Data(torch.randn(4, 3), torch.tensor([[3, 0, 1], [0, 1, 2]]))
    model, seeds = S3GC(3, 4, 4), torch.arange(4)

    def compute_gradients():
        out = DiffusionTransform()(data)
        sampler = RandomWalkPositiveSampler(out, backend='builtin', seed=0)
        loss = model.loss(model(out.ax, out.sx), *sampler.sample(seeds))
        return torch.autograd.grad(loss, list(model.parameters()))

    expected = compute_gradients()
    with GPU:
        assert_close(compute_gradients(), expected)
