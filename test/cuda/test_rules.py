"""The simulated GPU enforces the rules of a real one."""

import pytest
import torch


@pytest.mark.parametrize(
    'operation',
    [
        lambda x: x + torch.ones(3),
        lambda x: torch.ones(3) * x.sum(),
        lambda x: torch.ones(3)[x.long()],
        lambda x: x.index_select(0, torch.arange(2)),
        lambda x: torch.cat([x, x.cpu()]),
        lambda x: x.long()[None] @ x.long()[:, None],
        lambda x: x.normal_(generator=torch.Generator()),
        lambda x: torch.rand(3, generator=torch.Generator(x.device)),
        lambda x: x[1:].numpy(),
    ],
)
def test_invalid_operations_raise(operation, gpu):
    with pytest.raises((RuntimeError, TypeError)):
        operation(torch.ones(3, device=gpu))


@pytest.mark.parametrize(
    'operation',
    [
        lambda x: x.sum().item(),
        lambda x: x.cpu(),
        lambda x: x.unique(),
        lambda x: x[x > 0],
        lambda x: x[x.argmax()],
        lambda x: torch.ones(3).to(x),
        lambda x: torch.repeat_interleave(x.long()),
    ],
)
def test_synchronizations_are_detected(operation, gpu):
    x = torch.ones(3, device=gpu)
    operation(x)
    torch.cuda.set_sync_debug_mode('error')
    with pytest.raises(RuntimeError, match='synchronizing'):
        operation(x)


@pytest.mark.parametrize(
    'operation', [lambda x: x.long().bincount(x), lambda x: x.median(0)]
)
def test_deterministic_mode_rejects_kernels(operation, gpu, deterministic_mode):
    with pytest.raises(RuntimeError, match='deterministic'):
        operation(torch.ones(3, device=gpu))


def test_values_gradients_and_memory(gpu):
    x = torch.arange(256.0, requires_grad=True)
    baseline_bytes = torch.cuda.memory_allocated()
    transferred = x.to(gpu)
    assert torch.cuda.memory_allocated() == baseline_bytes + 1024
    (transferred * torch.tensor(2.0))[torch.tensor([1])].sum().backward()
    assert (transferred.device, x.grad.is_cpu) == (gpu, True)
    assert x.grad[:3].tolist() == [0, 2, 0]
    del transferred
    assert torch.cuda.memory_allocated() == baseline_bytes
