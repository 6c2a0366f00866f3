import pytest
import torch
from torch.testing import assert_close

from torch_geometric_s3gc.ops import cpu, reference

SHAPES = [(0, 4), (1, 1), (3, 64), (37, 19)]
TOLERANCES = {torch.float32: 1e-5, torch.bfloat16: 1e-2}


@pytest.mark.parametrize('backend', [cpu, reference])
def test_prelu_embedding_known_values(backend):
    a, s = torch.tensor([[[1.0, -2], [-4, 0]], [[-10, 3], [5, -10]]])
    slope = torch.tensor([[0.5, 0.25], [0.1, 0.2]])
    table = torch.tensor([[7.0, 7], [100, 200]])
    out = backend.add_prelu_embedding(
        a, s, slope, table, torch.tensor([1, -1]), False
    )
    assert_close(out, torch.tensor([[100, 202.5], [3, -2]]))


@pytest.mark.parametrize('layout', [None, 'dense', 'sparse'])
@pytest.mark.parametrize('dtype', TOLERANCES)
@pytest.mark.parametrize('shape', SHAPES)
def test_prelu_embedding_matches_reference(shape, dtype, layout, thread_count):
    row_count, width = shape
    a, s = (torch.randn(width, row_count, dtype=dtype).t() for _ in range(2))
    a[:1] = 0
    leaves = [a, s, torch.randn(2, width)]
    leaves += [torch.randn(5, width)] if layout else []
    leaves = [leaf.requires_grad_() for leaf in leaves]
    table = leaves[3] if layout else None
    n_id = torch.randint(-1, 5, (row_count,))
    grad_output = torch.randn(width, row_count).t()

    def compute_value_and_grads(backend):
        out = backend.add_prelu_embedding(
            *leaves[:3], table, n_id, layout == 'sparse'
        )
        grads = torch.autograd.grad(out, leaves, grad_output)
        assert grads[-1].is_sparse == (layout == 'sparse')
        return out, *(grad.to_dense() for grad in grads)

    tolerance = TOLERANCES[dtype]
    assert_close(
        compute_value_and_grads(cpu),
        compute_value_and_grads(reference),
        rtol=tolerance,
        atol=1e-5,
    )


@pytest.mark.parametrize('backend', [cpu, reference])
def test_normalize_known_values(backend):
    out = backend.normalize_rows(torch.tensor([[3.0, -4], [0, 0]]))
    assert_close(out, torch.tensor([[0.6, -0.8], [0, 0]]))


@pytest.mark.parametrize('dtype', TOLERANCES)
@pytest.mark.parametrize('shape', SHAPES)
def test_normalize_matches_reference(shape, dtype, thread_count):
    x = torch.randn(shape[::-1], dtype=dtype).t()
    x[2:3] = 0
    x[3:4] *= 1e-8
    x.requires_grad_()
    grad_output = torch.randn(shape[::-1]).t()

    def compute_value_and_grads(backend):
        out = backend.normalize_rows(x)
        return out, *torch.autograd.grad(out, x, grad_output)

    tolerance = TOLERANCES[dtype]
    assert_close(
        compute_value_and_grads(cpu),
        compute_value_and_grads(reference),
        rtol=tolerance,
        atol=1e-5,
    )
