import pytest
import torch
from torch.testing import assert_close

from torch_geometric_s3gc import ops
from torch_geometric_s3gc.ops import cpu, reference
from torch_geometric_s3gc.utils import chunking


def make_matrix():
    """Its first and last rows are empty."""
    dense = torch.rand(40, 30) * (torch.rand(40, 30) < torch.rand(40, 1))
    dense[0] = dense[-2:] = 0
    matrix = dense.to_sparse_csr()
    rowptr, col = matrix.crow_indices(), matrix.col_indices().int()
    return dense, rowptr, col, matrix.values()


@pytest.mark.parametrize('dtype', [torch.float32, torch.bfloat16])
@pytest.mark.parametrize('width', [8, 9, 48, 64, 100])
def test_fused_product(width, dtype, thread_count, monkeypatch):
    """The outputs are column ranges, whose other columns must not change."""
    monkeypatch.setattr(chunking, 'MAX_CHUNK_ENTRIES', 100)
    dense, *arrays = make_matrix()
    x, addend = (torch.randn(n, width).to(dtype) for n in (30, 40))
    row_scale, initial = torch.rand(40), torch.randn(40, 3 * width).to(dtype)

    def compute_product(function, dtype):
        result = initial.to(dtype, copy=True)
        out, _, accumulator = result.split(width, 1)
        fused = addend.to(dtype), 2, row_scale, accumulator, -0.5
        function(x.to(dtype), *arrays, out, *fused)
        return result.double()

    expected = compute_product(reference.multiply_sparse, torch.float64)
    product = dense.double() @ x.double() + 2 * addend.double()
    assert_close(expected[:, :width], row_scale[:, None] * product)
    rtol = 1e-5 if dtype == torch.float32 else 2**-8
    actual = compute_product(cpu.multiply_sparse, dtype)
    assert_close(actual, expected, rtol=rtol, atol=1e-5)


@pytest.mark.parametrize('width', [1, 7, 8])
@pytest.mark.parametrize('is_column_major', [False, True])
def test_product_supports_any_layout(width, is_column_major):
    dense, rowptr, col, _ = make_matrix()
    x, out = torch.randn(30, width), torch.full((40, width), torch.nan)
    out = out.t().contiguous().t() if is_column_major else out
    ops.multiply_sparse(x, rowptr, col, None, out=out)
    assert_close(out, dense.ceil() @ x)
