import pytest
import torch
from torch.testing import assert_close

from torch_geometric_s3gc import ops
from torch_geometric_s3gc.ops import cpu, reference


@pytest.mark.parametrize('backend', [cpu, reference])
def test_adagrad_known_values(backend):
    table, state_sum = torch.ones(3, 2), torch.tensor([0.0, 5, 75])
    grad = torch.tensor([[3.0, 0], [0, 0], [4, -1]])  # Row 2 gets [7, -1].
    backend.apply_rowwise_adagrad(
        table, state_sum, torch.tensor([2, 0, 2]), grad, 0.5
    )
    assert state_sum.tolist() == [0, 5, 100]
    assert_close(table, torch.tensor([[1, 1], [1, 1], [0.65, 1.05]]))


@pytest.mark.parametrize('dtype', [torch.float32, torch.bfloat16])
@pytest.mark.parametrize('shape', [(0, 4), (1, 1), (3, 64), (37, 19)])
def test_adagrad_matches_reference(shape, dtype, thread_count):
    table = torch.randn(20, shape[1], dtype=dtype)
    actual, expected = ((table.clone(), table.new_zeros(20)) for _ in range(2))
    for _ in range(3):
        n_id = torch.randint(20, shape[:1])
        grad = torch.randn(shape[::-1], dtype=dtype).t()
        ops.apply_rowwise_adagrad(*actual, n_id, grad, 0.1)
        reference.apply_rowwise_adagrad(*expected, n_id, grad, 0.1)
    assert_close(actual, expected)


@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16])
def test_half_precision_gradients_are_summed_in_float32(dtype, device):
    table = torch.ones(2, 1, dtype=dtype, device=device)
    state_sum = table.new_zeros(2)
    n_id = torch.arange(4097, device=device).sign()
    grad = (n_id / 4096).to(dtype)[:, None]  # Row 0 gets 0, and row 1 gets 1.
    reference.apply_rowwise_adagrad(table, state_sum, n_id, grad, 0.5)
    assert state_sum.tolist() == [0, 1]
    assert table.tolist() == [[1], [0.5]]
