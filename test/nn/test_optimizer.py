import copy
import math
import tracemalloc

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GC, RandomWalkPositiveSampler


def run_training_steps(model, optimizer, steps=3):
    """Trains rows 1, 4 and 6 of the table on one fixed batch."""
    ax, sx = torch.arange(24.0).sin().view(2, 4, 3).to(model.slope)
    indices = [4, 1, 6, 4], [[1], [2]], [2, 3]
    n_id, *samples = (torch.tensor(i, device=ax.device) for i in indices)

    def closure():
        optimizer.zero_grad()
        loss = model.loss(model(ax, sx, n_id), *samples)
        loss.backward()
        return loss.item()

    return [optimizer.step(closure) for _ in range(steps)]


@pytest.mark.parametrize('num_nodes', [None, 8])
def test_dense_steps_match_adam(num_nodes, device):
    model = S3GC(3, 4, num_nodes).to(device)
    model_copy = copy.deepcopy(model)
    run_training_steps(model, model.optimizer(0.05))
    run_training_steps(
        model_copy, torch.optim.Adam(model_copy.parameters(), lr=0.05)
    )
    assert_close(model.state_dict(), model_copy.state_dict())


@pytest.mark.parametrize('dtype', [torch.float32, torch.float64])
def test_first_row_step_has_the_size_of_table_lr(dtype, device):
    model = S3GC(3, 4, 8, sparse=True).to(device, dtype)
    run_training_steps(model, model.optimizer(0.01, table_lr=0.5), steps=1)
    expected = model.table.new_tensor([0, 0.5, 0, 0, 0.5, 0, 0.5, 0])
    assert_close(model.table.square().mean(1).sqrt(), expected)


@pytest.mark.parametrize(
    'dtype', [torch.float32, torch.float64, torch.bfloat16]
)
def test_state_dict_resumes_training(dtype, device, tmp_path):
    model = S3GC(3, 4, 8, sparse=True).to(device, dtype)
    optimizer = model.optimizer(0.05, 0.02)
    losses = run_training_steps(model, optimizer)
    assert losses == sorted(losses, reverse=True)
    optimizer.zero_grad()
    torch.save(optimizer.state_dict(), tmp_path / 'state.pt')
    model_copy = copy.deepcopy(model)
    resumed_optimizer = model_copy.optimizer()
    resumed_optimizer.load_state_dict(torch.load(tmp_path / 'state.pt', 'cpu'))
    assert_close(
        resumed_optimizer.state_dict()['state'], optimizer.state_dict()['state']
    )
    assert_close(
        run_training_steps(model_copy, resumed_optimizer),
        run_training_steps(model, optimizer),
    )
    assert_close(model_copy.state_dict(), model.state_dict())


def test_scheduler_sets_both_learning_rates():
    model = S3GC(3, 4, 8, sparse=True)
    optimizer = model.optimizer(0.05, 0.02)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, gamma=0)
    run_training_steps(model, optimizer, steps=1)
    scheduler.step()
    initial_state = copy.deepcopy(model.state_dict())
    run_training_steps(model, optimizer)
    assert_close(model.state_dict(), initial_state, rtol=0, atol=0)


@pytest.mark.parametrize('sparse', [False, True])
def test_one_cycle_schedule_matches_adam(sparse):
    model = S3GC(3, 4, 8, sparse=sparse)
    reference = copy.deepcopy(model)
    dense_optimizer = torch.optim.Adam([reference.weight, reference.slope])
    optimizer = model.optimizer()
    schedulers = [
        torch.optim.lr_scheduler.OneCycleLR(optimizer, [0.1, 0.0], 10),
        torch.optim.lr_scheduler.OneCycleLR(dense_optimizer, 0.1, 10),
    ]
    for _ in range(6):
        run_training_steps(model, optimizer, steps=1)
        run_training_steps(reference, dense_optimizer, steps=1)
        for scheduler in schedulers:
            scheduler.step()
    assert_close(model.state_dict(), reference.state_dict())


def test_grad_scaler_unscales_sparse_gradients_and_skips_overflow():
    model = S3GC(3, 4, 8, sparse=True)
    optimizer, scaler = model.optimizer(), torch.amp.GradScaler('cpu')
    x, n_id = torch.ones(1, 3), torch.tensor([5])
    for factor in math.inf, 1.0:
        optimizer.zero_grad()
        scaler.scale(factor * model(x, x, n_id)[0, 0]).backward()
        scaler.step(optimizer)
        scaler.update()
    state_sum = optimizer.state[model.table]['state_sum']
    assert_close(state_sum, model.table.grad.to_dense().square().mean(1))
    assert 0 < state_sum[5] < 10


def test_exported_state_has_the_checkpoint_keys():
    model = S3GC(3, 4, 8, sparse=True)
    optimizer, restored_optimizer = model.optimizer(), model.optimizer()
    run_training_steps(model, optimizer)
    assert set(optimizer.export_state(model.table)) == {'history'}
    assert set(optimizer.export_state(model.weight)) == {
        'mean',
        'square',
        'step',
    }
    for parameter in model.parameters():
        for key, value in optimizer.export_state(parameter).items():
            restored_optimizer.import_state(parameter, key, value)
    assert_close(
        restored_optimizer.state_dict()['state'],
        optimizer.state_dict()['state'],
    )


def test_frozen_parameters_are_not_updated():
    model = S3GC(3, 4, 8, sparse=True)
    model.table.requires_grad_(False)
    first_loss, *_, last_loss = run_training_steps(model, model.optimizer())
    assert last_loss < first_loss
    assert not model.table.any()


@pytest.mark.parametrize('name', ['lr', 'table_lr'])
def test_negative_learning_rate_raises(name):
    with pytest.raises(ValueError, match=f"'{name}'.*got -1"):
        S3GC(3, 4, 8).optimizer(**{name: -1})


class AllocationTracker(TorchDispatchMode):
    max_numel = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        out = function(*args, **(kwargs or {}))
        if not any(value.alias_info for value in function._schema.returns):
            for value in tree_leaves(out):
                if isinstance(value, torch.Tensor) and not value.is_sparse:
                    self.max_numel = max(self.max_numel, value.numel())
        return out


@pytest.mark.parametrize('dtype', [torch.float32, torch.float64])
@pytest.mark.parametrize('sparse', [False, True])
def test_sparse_step_memory_is_independent_of_num_nodes(sparse, dtype):
    num_nodes = 200_000
    ring = torch.stack(
        [torch.arange(num_nodes), torch.arange(num_nodes).roll(1)]
    )
    data = Data(edge_index=ring, ax=torch.randn(num_nodes, 2, dtype=dtype))
    data.num_nodes = num_nodes
    loader = RandomWalkPositiveSampler(data, seed=0).loader(batch_size=16)
    model = S3GC(2, 4, num_nodes, sparse=sparse).to(dtype)
    optimizer = model.optimizer()

    def run_step():
        batch = next(iter(loader))
        optimizer.zero_grad()
        z = model(batch.ax, batch.ax, batch.n_id)
        model.loss(z, batch.positives, batch.negatives).backward()
        optimizer.step()

    run_step()  # Allocates the optimizer's state.
    with AllocationTracker() as tracker:
        run_step()
    assert (tracker.max_numel < num_nodes // 10) == sparse

    tracemalloc.start()  # Tracks the arrays of NumPy and of the kernels.
    run_step()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < num_nodes
