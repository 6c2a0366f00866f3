import numpy as np
import pytest
import torch
from torch.testing import assert_close

from torch_geometric_s3gc import ops
from torch_geometric_s3gc.data.csr import Csr
from torch_geometric_s3gc.ops import cpu, reference
from torch_geometric_s3gc.utils import chunking

from ..ops.test_edges import generate_edge_lists


def make_random_matrix(shape, weighted=True, device='cpu'):
    dense = (torch.rand(shape) < 0.4).float()
    dense[1:2] = 0
    dense = (dense * torch.randn(shape) if weighted else dense).to(device)
    row, col = dense.nonzero().t()
    value = dense[row, col] if weighted else None
    return Csr.from_coo(row, col, value, shape), dense


@pytest.mark.parametrize('weighted', [False, True])
@pytest.mark.parametrize('shape', [(7, 5), (1, 9), (3, 1), (0, 4), (4, 0)])
def test_csr_matches_dense(shape, weighted, device):
    matrix, dense = make_random_matrix(shape, weighted, device)
    assert (matrix.shape, matrix.device) == (shape, device)
    assert_close(matrix.to_dense(), dense)
    assert_close(matrix.t().to_dense(), dense.t())
    assert_close(matrix.sum_rows(), dense.sum(1))
    assert_close(matrix.to('cpu').to_dense(), dense.cpu())
    assert_close(matrix.with_values(None).to_dense(), (dense != 0).float())
    for column_count in (0, 1, 17):
        x = torch.randn(column_count, shape[1], device=device).t()
        assert_close(matrix @ x, dense @ x)


@pytest.mark.parametrize(
    ('dtype', 'tolerance'), [(torch.float64, 1e-12), (torch.bfloat16, 0.05)]
)
def test_product_preserves_dtype(dtype, tolerance, device):
    matrix, dense = make_random_matrix((7, 5), device=device)
    x = torch.randn(5, 3, device=device, dtype=dtype)
    assert_close(matrix @ x, dense.to(dtype) @ x, atol=tolerance, rtol=0)


def test_row_slices_match_dense():
    matrix, dense = make_random_matrix((7, 5))
    for start, stop in [(0, 7), (2, 5), (3, 3), (5, 99)]:
        assert_close(
            matrix.slice_rows(start, stop).to_dense(), dense[start:stop]
        )


def test_scipy_round_trip():
    matrix, dense = make_random_matrix((7, 5))
    assert np.array_equal(matrix.to_scipy().toarray(), dense)
    assert_close(Csr.from_scipy(matrix.to_scipy().tocoo()).to_dense(), dense)


@pytest.mark.parametrize('sum_duplicates', [False, True])
@pytest.mark.parametrize('symmetrize', [False, True])
def test_from_coo_matches_dense_reductions(symmetrize, sum_duplicates, device):
    for index, weight in generate_edge_lists():
        for value in (weight.abs().ceil(), None):
            dense = torch.zeros(81).scatter_reduce(
                0,
                9 * index[0] + index[1],
                torch.ones_like(weight) if value is None else value,
                'sum' if sum_duplicates else 'amax',
            )
            dense = dense.view(9, 9)
            matrix = Csr.from_coo(
                *index.to(device),
                None if value is None else value.to(device),
                (9, 9),
                symmetrize=symmetrize,
                sum_duplicates=sum_duplicates,
            )
            expected = dense.maximum(dense.t()) if symmetrize else dense
            assert_close(matrix.to_dense().cpu(), expected)
            assert matrix.to_scipy().has_canonical_format


@pytest.mark.parametrize('order', [[0, 1], [1, 0]])
def test_sorted_symmetric_input_is_not_sorted_again(order, device, monkeypatch):
    monkeypatch.setattr(ops, 'convert_coo_to_csr', None)
    index = torch.tensor([[0, 0, 1, 2], [1, 2, 0, 0]], device=device)[order]
    matrix = Csr.from_coo(
        *index, None, (3, 3), symmetrize=True, sum_duplicates=True
    )
    assert matrix.to_dense().tolist() == [[0, 1, 1], [1, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize('max_entries', [5, 2**26])
def test_fused_product_matches_dense(max_entries, device, monkeypatch):
    monkeypatch.setattr(chunking, 'MAX_CHUNK_ENTRIES', max_entries)
    matrix, dense = make_random_matrix((21, 5), device=device)
    x, row_scale = torch.randn(5, 3).to(device), torch.rand(21).to(device)
    out, addend, accumulator = torch.randn(21, 9).to(device).split(3, 1)
    expected = row_scale[:, None] * (dense @ x + 2 * addend)
    expected_sum = accumulator + 0.5 * expected
    matrix.multiply(
        x,
        out,
        addend=addend,
        addend_weight=2,
        row_scale=row_scale,
        accumulator=accumulator,
        accumulator_weight=0.5,
    )
    assert_close((out, accumulator), (expected, expected_sum))


@pytest.fixture
def make_memmap_zeros(tmp_path):
    """Makes zeros in a sparse file, which use disk space only when written."""

    def make_zeros(dtype, *shape):
        path = tmp_path / np.dtype(dtype).name
        return torch.from_numpy(np.memmap(path, dtype, 'w+', shape=shape))

    yield make_zeros
    for path in tmp_path.iterdir():
        path.unlink()


@pytest.fixture
def large_offset_cycle(make_memmap_zeros):
    """The cycle 1 -> 2 -> 3 -> 1, stored after node 0's 2³¹ entries."""
    offset = 2**31 + 5
    col = make_memmap_zeros(np.int32, offset + 3)
    col[offset:] = torch.tensor([2, 3, 1])
    return Csr(
        torch.tensor([0, offset, offset + 1, offset + 2, offset + 3]),
        col,
        None,
        4,
    )


@pytest.mark.parametrize('q', [1.0, 2.0])
@pytest.mark.parametrize('backend', [cpu, reference])
def test_walk_past_offset_2_31(large_offset_cycle, backend, q):
    graph = large_offset_cycle.rowptr, large_offset_cycle.col, None
    out = backend.sample_random_walks(
        *graph, torch.tensor([1, 3]), 3, 1.0, q, 0
    )
    assert out.tolist() == [[2, 3, 1], [1, 2, 3]]


def test_product_with_entries_past_offset_2_31(large_offset_cycle):
    x = torch.tensor([[0.0], [10], [20], [30]])
    assert (large_offset_cycle.slice_rows(1, 4) @ x).tolist() == [
        [20],
        [30],
        [10],
    ]


def test_product_and_update_with_a_row_past_offset_2_31(make_memmap_zeros):
    last_row = 2**25 + 1
    x = make_memmap_zeros(np.float32, last_row + 1, 64)
    x[last_row] = 3
    n_id = torch.tensor([last_row])
    matrix = Csr(torch.tensor([0, 1]), n_id.int(), None, last_row + 1)
    assert (matrix @ x).tolist() == [[3] * 64]

    ones = torch.ones(1, 64)
    z = ops.add_prelu_embedding(ones, ones, torch.ones(2, 64), x, n_id, True)
    assert z.tolist() == [[5] * 64]
    state_sum = x.view(-1)[: last_row + 1]  # Also backed by the sparse file.
    ops.apply_rowwise_adagrad(x, state_sum, n_id, ones, 1.0)
    assert_close(x[n_id], 2 * ones)


def test_select_rows_matches_dense_indexing():
    dense = torch.tensor([[1.0, 0, 2], [0, 0, 0], [0, 3, 0]])
    matrix = Csr.from_scipy(dense.numpy())
    for index in [2, 1, 0, 2], []:
        index = torch.tensor(index, dtype=torch.int64)
        assert torch.equal(matrix.select_rows(index).to_dense(), dense[index])
